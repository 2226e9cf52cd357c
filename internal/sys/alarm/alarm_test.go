package alarm

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func init() { UseKernelTimer() }

func TestLinuxUsesTheKernelsTimer(t *testing.T) {
	if used := New().standIn == nil; used != (runtime.GOOS == "linux") {
		t.Errorf("the kernel's timer is used: %v", used)
	}
}

// A lost ring would hang this test.
func TestAlarmsThatShareTheTimerAllRingAndNoneEarly(t *testing.T) {
	var all sync.WaitGroup
	for seed := range uint64(8) {
		all.Go(func() {
			a, random := New(), rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				a.Set(time.Now().Add(time.Duration(random.IntN(100)) * time.Microsecond)) // replaced below
				due := time.Now().Add(time.Duration(random.IntN(600)-100) * time.Microsecond)
				a.Set(due)
				if early := due.Sub(<-a.C); early > 0 {
					t.Errorf("an alarm rang %v early", early)
				}
			}
		})
	}
	all.Wait()
}

func TestAStoppedAlarmIsSilent(t *testing.T) {
	for _, after := range []time.Duration{0, 5 * time.Millisecond} {
		a := New()
		a.Set(time.Now().Add(time.Millisecond))
		time.Sleep(after)
		a.Stop()
		select {
		case <-a.C:
			t.Errorf("it rang, stopped after %v", after)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestAWaitCanBeCancelled(t *testing.T) {
	a := New()
	brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	if a.Wait(brief, time.Now().Add(time.Hour)) {
		t.Fatal("a cancelled wait reported its time as come")
	}
	for _, due := range []time.Time{{}, time.Now().Add(time.Millisecond)} {
		if !a.Wait(t.Context(), due) || time.Until(due) > 0 {
			t.Errorf("the wait until %v was cut short", due)
		}
	}
}

func TestTicksAreNeverEarlyAndEndWhenStopped(t *testing.T) {
	const period = 2 * time.Millisecond
	start := Align(time.Now(), period)
	ticks, stop := Every(period)
	for n := range time.Duration(20) {
		if since := (<-ticks).Sub(start); since < (n+1)*period {
			t.Fatalf("tick %d came after %v", n+1, since)
		}
		if n == 10 {
			time.Sleep(5 * period) // ticks that nobody takes must not end the rest
		}
	}
	stop()
	select {
	case <-ticks:
		t.Error("a tick came after the stop")
	case <-time.After(5 * period):
	}
}

func TestAlignFindsTheNearestBeat(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ at, period, want time.Duration }{
		{349 * ms, Beat, 300 * ms}, {351 * ms, Beat, 400 * ms}, {349 * ms, time.Minute, 300 * ms}, {349 * ms, 20 * ms, 340 * ms},
	} {
		if got := Align(epoch.Add(c.at), c.period).Sub(epoch); got != c.want {
			t.Errorf("%v with a period of %v went to %v, want %v", c.at, c.period, got, c.want)
		}
	}
}

func TestSettingAllocatesNothing(t *testing.T) {
	a := New()
	if n := testing.AllocsPerRun(20, func() { a.Wait(t.Context(), time.Now().Add(100*time.Microsecond)) }); n > 0 {
		t.Errorf("%v allocations for a wait", n)
	}
}

func TestGosOwnTimersFollowAVirtualClock(t *testing.T) {
	wanted.Store(false)
	defer UseKernelTimer()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Millisecond)
		start := time.Now()
		ticks, stop := Every(time.Hour)
		defer stop()
		if since := (<-ticks).Sub(start); since != time.Hour {
			t.Errorf("the tick came after %v", since)
		}
		if New().Wait(t.Context(), Align(start.Add(3*time.Hour), Beat)); time.Since(start) != 3*time.Hour {
			t.Errorf("the wait ended after %v", time.Since(start))
		}
	})
}

func TestAPeriodicAlarmNeverRingsForAnEarlierSetting(t *testing.T) {
	const period = time.Millisecond
	a := NewPeriodic(period)
	defer a.Stop()
	for range 10 {
		due := time.Now().Add(3 * period)
		a.Set(due)
		if early := due.Sub(<-a.C); early > 0 {
			t.Errorf("it rang %v early", early)
		}
		time.Sleep(2 * period) // it rings again meanwhile
	}
}
