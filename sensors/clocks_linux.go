package sensors

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/trace"
)

func readClock(id int32) time.Duration {
	var ts unix.Timespec
	// These clocks exist on every Linux, so the call cannot fail.
	_ = unix.ClockGettime(id, &ts)
	return time.Duration(ts.Nano())
}

// clockOffsets are how far the other clocks are ahead of the monotonic one.
type clockOffsets struct {
	wall, boot time.Duration
}

func (c *clockOffsets) fetch() error {
	before := readClock(unix.CLOCK_MONOTONIC)
	wall, boot := readClock(unix.CLOCK_REALTIME), readClock(unix.CLOCK_BOOTTIME)
	// Being preempted between the readings would look like a step.
	if readClock(unix.CLOCK_MONOTONIC)-before < leastStep/4 {
		c.wall, c.boot = wall-before, boot-before
	}
	return nil
}

func (*clockOffsets) close() {}

const leastStep = 100 * time.Millisecond

// addClockWatch notes when the wall clock is set or the system sleeps. Neither
// moves a stamp, but both matter to anyone who lines another log up with the run.
func (s *Sampler) addClockWatch() {
	var now, last clockOffsets
	src := s.addSource(&now, "clocks", seldom)
	src.apply = func() error {
		if last != (clockOffsets{}) {
			s.compareClocks(last, now)
		}
		last = now
		return nil
	}
}

func (s *Sampler) compareClocks(last, now clockOffsets) {
	note := func(kind trace.EventKind, what string, d time.Duration) {
		if d.Abs() >= leastStep {
			s.options.OnEvent(trace.Event{
				ElapsedMS: s.nowMS, Kind: kind, Values: map[string]float64{"ms": trace.Millis(d)},
				Message: fmt.Sprintf("%s %v", what, d.Round(time.Millisecond)),
			})
		}
	}
	slept := now.boot - last.boot
	note(trace.EventSuspend, "the system slept for", slept)
	note(trace.EventClockStep, "the wall clock was moved by", now.wall-last.wall-slept)
}
