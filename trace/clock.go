package trace

import (
	"math"
	"time"
)

// Clock stamps everything in a run. It follows CLOCK_MONOTONIC, so a step in
// the wall clock moves nothing, and stamps that the kernel or another process
// took from that clock can be placed on it.
type Clock struct {
	origin   time.Time
	originNS int64
}

// NewClock returns a clock whose origin is now.
func NewClock() Clock {
	// Go does not show its monotonic reading, so one is bracketed between two
	// of the kernel's. The tightest bracket is one that was not preempted.
	var clock Clock
	tightest := int64(math.MaxInt64)
	for range 8 {
		before := monotonicNS()
		origin := time.Now()
		if width := monotonicNS() - before; width < tightest {
			tightest = width
			clock = Clock{origin: origin, originNS: before + width/2}
		}
	}
	return clock
}

// Now returns the milliseconds since the origin, to the microsecond.
func (c Clock) Now() float64 { return Millis(time.Since(c.origin)) }

// At places a CLOCK_MONOTONIC reading, in nanoseconds, on this clock.
func (c Clock) At(monotonicNS int64) float64 {
	return Millis(time.Duration(monotonicNS - c.originNS))
}

// OriginNS returns the origin as a CLOCK_MONOTONIC reading.
func (c Clock) OriginNS() int64 { return c.originNS }

// Millis converts a duration to the record's unit.
func Millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Duration converts from the record's unit.
func Duration(ms float64) time.Duration {
	return time.Duration(math.Round(ms * float64(time.Millisecond)))
}
