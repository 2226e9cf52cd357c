// Package source is what every meter's driver has in common.
package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// Source is an open meter. Its methods are called by one goroutine at a time.
type Source interface {
	// Next waits for the next reading, so it sets the pace. An error is a gap,
	// and the next call tries again. A clipped reading comes with its values.
	Next(ctx context.Context) (Reading, error)
	Close() error
}

// Info describes an open meter.
type Info struct {
	Period   time.Duration
	Averages bool
	// Filter is the time constant of a meter that smooths its readings, or 0.
	Filter   time.Duration
	Accuracy string
	Partial  bool
	Settings map[string]string
	Notes    []string
	// StuckAfter is how long equal readings can last on a working meter; 0 is for ever.
	StuckAfter time.Duration
	// StepWatts is the resolution, where it can be coarse enough to matter.
	StepWatts float64
	// CounterStep is the resolution, in joules, of the meter's energy counter, if it has one.
	CounterStep float64
	// FullScaleAmps is where the readings clip, if that is known.
	FullScaleAmps float64
}

// Reading is one result. What the meter did not give is NaN.
type Reading struct {
	At                 time.Time
	Watts, Volts, Amps float64
	Joules             float64 // the meter's own counter
}

// Empty returns a reading at this moment that holds no value yet.
func Empty() Reading {
	nan := math.NaN()
	return Reading{At: time.Now(), Watts: nan, Volts: nan, Amps: nan, Joules: nan}
}

// The names of gaps, as the status column gives them.
const (
	Clipped   = trace.PowerClipped
	NoReply   = "no_reply"
	Garbage   = "garbage"
	Unplugged = "unplugged"
	Stuck     = "stuck"
	BrownOut  = "brown_out"
	Negative  = "negative"
	Charging  = trace.PowerCharging
	Invalid   = "invalid" // the meter answers, but with no value or an impossible one
	Refused   = "refused" // the device is not the meter that the plan names, or not ours to use
)

// Gap is the cause of a missing reading.
type Gap struct {
	Status string
	Cause  error
}

func (g *Gap) Error() string { return g.Cause.Error() }

func (g *Gap) Unwrap() error { return g.Cause }

// Gapf returns a [*Gap] whose cause is formatted like [fmt.Errorf].
func Gapf(status, format string, args ...any) error {
	return &Gap{status, fmt.Errorf(format, args...)}
}

// Status names the outcome of [Source.Next].
func Status(err error) string {
	if err == nil {
		return trace.PowerOK
	}
	if gap, ok := errors.AsType[*Gap](err); ok {
		return gap.Status
	}
	return NoReply
}

// Answered reports whether the meter gave a well-formed answer, usable or not.
func Answered(err error) bool {
	switch Status(err) {
	case trace.PowerOK, Clipped, Negative, Charging, Invalid:
		return true
	}
	return false
}

// SleepUntil waits for a moment, or returns the context's error.
func SleepUntil(ctx context.Context, moment time.Time) error {
	alarm.Sleep(ctx, time.Until(moment))
	return ctx.Err()
}

// Pace spaces polls evenly, on the process's beat. It never hurries to make up for one that was missed.
type Pace struct {
	Period time.Duration
	due    time.Time
	alarm  *alarm.Alarm
}

// Wait returns when the next poll is due; the first is due at once.
func (p *Pace) Wait(ctx context.Context) error {
	if p.alarm == nil {
		p.alarm = alarm.New()
	}
	if time.Since(p.due) > p.Period/2 {
		p.due = alarm.Align(time.Now(), p.Period)
	} else {
		p.alarm.Wait(ctx, p.due)
	}
	p.due = p.due.Add(p.Period)
	return ctx.Err()
}
