// Package alarm wakes goroutines on time, and together.
//
// A timer of Go's own rings up to a millisecond late, and wakes the runtime's
// poller twice and its monitor thread besides. Here one kernel timer serves the
// whole process, and periodic work shares a beat, so that a tick costs one
// wake-up however many instruments are due. A program asks for that with
// [UseKernelTimer]; until then the alarms are Go's own timers.
package alarm

import (
	"context"
	"time"
)

// Alarm rings on C, once for each [Alarm.Set]. It belongs to one goroutine.
type Alarm struct {
	C    <-chan time.Time
	ring chan time.Time
	// standIn is used where there is no kernel timer.
	standIn *time.Timer
	// again is the period of [NewPeriodic].
	again time.Duration

	// The queue's lock guards these.
	due, period time.Duration
}

// New returns an alarm that is not set.
func New() *Alarm {
	if shared() == nil {
		timer := time.NewTimer(time.Hour)
		timer.Stop()
		return &Alarm{C: timer.C, standIn: timer}
	}
	ring := make(chan time.Time, 1)
	return &Alarm{C: ring, ring: ring}
}

// NewPeriodic returns an alarm for one who sets it a period ahead after each ring. The kernel's
// timer is then set once a period and not twice. It may ring again if it is left as it is.
func NewPeriodic(period time.Duration) *Alarm {
	a := New()
	a.again = period
	return a
}

// Set makes the alarm ring at due, and forgets any earlier setting or ring.
func (a *Alarm) Set(due time.Time) {
	if a.standIn != nil {
		a.standIn.Reset(time.Until(due))
		return
	}
	shared().set(a, due.Sub(epoch), a.again)
}

// Stop forgets any setting or ring.
func (a *Alarm) Stop() {
	if a.standIn != nil {
		a.standIn.Stop()
		return
	}
	shared().remove(a)
}

// Wait returns at due, or false when ctx ends.
func (a *Alarm) Wait(ctx context.Context, due time.Time) bool {
	if time.Until(due) > 0 {
		a.Set(due)
		select {
		case <-a.C:
		case <-ctx.Done():
			a.Stop()
		}
	}
	return ctx.Err() == nil
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	return New().Wait(ctx, time.Now().Add(d))
}

// Every is like [time.NewTicker], with its ticks on the beat.
func Every(period time.Duration) (ticks <-chan time.Time, stop func()) {
	a := New()
	if a.standIn != nil {
		ticker := time.NewTicker(period)
		return ticker.C, ticker.Stop
	}
	shared().set(a, Align(time.Now().Add(period), period).Sub(epoch), period)
	return a.C, a.Stop
}

// Beat is the default sampling interval. Work whose period is a multiple of it
// never wakes the process between two samples.
const Beat = 100 * time.Millisecond

// epoch is the first beat.
var epoch = time.Now()

// Align returns the beat nearest to t. A shorter period has a beat of its own.
func Align(t time.Time, period time.Duration) time.Time {
	if shared() == nil {
		return t
	}
	return epoch.Add(t.Sub(epoch).Round(min(period, Beat)))
}
