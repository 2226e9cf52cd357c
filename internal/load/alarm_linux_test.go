package load

import (
	"context"
	"testing"
	"time"
)

func TestTheAlarmIsNeverEarlyAndCanBeCancelled(t *testing.T) {
	alarm := NewAlarm()
	defer alarm.Close()

	brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	if alarm.Wait(brief, time.Now().Add(time.Hour)) {
		t.Fatal("a cancelled wait reported its time as come")
	}
	for range 20 {
		due := time.Now().Add(300 * time.Microsecond)
		if !alarm.Wait(t.Context(), due) {
			t.Fatal("the wait was cut short")
		}
		if early := time.Until(due); early > 0 {
			t.Fatalf("woke %v early", early)
		}
	}
}
