//go:build linux

package run

import (
	"context"
	"sync"
	"time"

	"edgesoak/internal/record/event"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// leastStall is how late a heartbeat must be to go on record. It is above the
// delay that a busy scheduler usually adds, and the wait for a slow sensor.
const leastStall = 100 * time.Millisecond

// stallWatch records the times in which edgesoak itself did not run, because it
// was suspended, swapped out or starved. Its stamps and timeouts are wrong then.
type stallWatch struct {
	emit   func(trace.Event)
	period time.Duration
	begun  bool
	lastMS float64
}

// beat is called once a period, by one goroutine.
func (w *stallWatch) beat(nowMS float64) {
	if late := trace.Duration(nowMS-w.lastMS) - w.period; w.begun && late >= leastStall {
		w.emit(event.With(trace.Event{ElapsedMS: nowMS}, event.Stall{SinceMS: w.lastMS, LateMS: trace.Millis(late)}))
	}
	w.begun, w.lastMS = true, nowMS
}

// samplesAreHeartbeats reports whether the samples come often enough to show a
// stall. They do by default, and watching then costs no wake-up.
func (r *recorder) samplesAreHeartbeats() bool { return r.plan.Interval <= alarm.Beat }

// watchForStalls gives a run with slow samples a heartbeat of its own until stop
// is called. It is for the groups alone, so that the idle baseline stays as quiet as asked.
func (r *recorder) watchForStalls() (stop func()) {
	if r.samplesAreHeartbeats() {
		return func() {}
	}
	watch := stallWatch{emit: r.journal.event, period: alarm.Beat}
	watch.beat(r.clock.Now())
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		ticks, stopTicks := alarm.Every(watch.period)
		defer stopTicks()
		for ctx.Err() == nil {
			select {
			case <-ticks:
			case <-ctx.Done():
			}
			watch.beat(r.clock.Now())
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}
