package tick

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTicksAreNeverEarlyAndEndWhenStopped(t *testing.T) {
	const interval = 2 * time.Millisecond
	if file := openTimer(interval); file == nil || file.Close() != nil {
		t.Fatal("the kernel's timer is not used")
	}
	start := time.Now()
	ticks, stop := Every(interval)
	for n := range time.Duration(20) {
		if since := (<-ticks).Sub(start); since < (n+1)*interval {
			t.Fatalf("tick %d came after %v", n+1, since)
		}
		if n == 10 {
			time.Sleep(5 * interval) // ticks that nobody takes must not end the rest
		}
	}
	stop()
	stopped := time.Now()
	time.Sleep(5 * interval)
	if len(ticks) > 0 && (<-ticks).After(stopped) {
		t.Error("a tick came after the stop")
	}
}

func TestAVirtualClockIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ticks, stop := Every(time.Hour)
		defer stop()
		if since := (<-ticks).Sub(start); since != time.Hour {
			t.Errorf("the tick came after %v", since)
		}
	})
}
