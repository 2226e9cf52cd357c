// Package syncmark plays a known pattern of load pulses at each end of a run,
// so that the log of a meter with a clock of its own can be aligned to the run.
package syncmark

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

// The two ends of a run, as the Reason of their pulses.
const (
	Start = "start"
	End   = "end"
)

// Quiet is the time without load before the first pulse and after the last.
const Quiet = 3 * time.Second

// Duration is how long [Play] takes.
const Duration = 32 * time.Second

// Pulse is a span of full load, as times since the pattern began.
type Pulse struct{ On, Off time.Duration }

// Pattern returns the pulses of one end of a run.
//
// Every span lasts over 2 s, so that a 1 Hz meter has a whole reading inside
// it. The edges fall on different fractions of a second, which lets such a
// meter place the pattern more finely than its period. No shift of the pattern
// looks like the pattern, and the two ends do not look like each other.
func Pattern(reason string) []Pulse {
	// On, off, on, … in tenths of a second.
	spans := []time.Duration{21, 22, 54, 21, 22, 46, 31, 22, 21}
	if reason == End {
		spans = []time.Duration{43, 44, 21, 21, 22, 21, 21, 24, 43}
	}
	var pulses []Pulse
	at := Quiet
	for pair := range slices.Chunk(spans, 2) {
		pulse := Pulse{On: at, Off: at + pair[0]*time.Second/10}
		pulses = append(pulses, pulse)
		at = pulse.Off + pair[len(pair)-1]*time.Second/10
	}
	return pulses
}

// Play loads every core in the pattern for reason, [Start] or [End], and logs
// each pulse as it really was. It returns after [Duration], or once ctx ends.
func Play(ctx context.Context, clock trace.Clock, reason string, log func(trace.Event)) {
	play(ctx, clock, reason, log, loadCores)
}

func play(ctx context.Context, clock trace.Clock, reason string, log func(trace.Event), load func() (stop func())) {
	began := time.Now()
	reach := func(at time.Duration) bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Until(began.Add(at))):
			return true
		}
	}
	for _, pulse := range Pattern(reason) {
		if !reach(pulse.On) {
			return
		}
		stop := load()
		on := clock.Now()
		reach(pulse.Off)
		stop()
		off := clock.Now()
		log(event.With(trace.Event{ElapsedMS: off, Reason: reason}, event.SyncPulse{OnMS: on, OffMS: off}))
	}
	reach(Duration)
}

// loadCores keeps every core busy until stop is called.
func loadCores() (stop func()) {
	cores := runtime.NumCPU()
	// The sampler and the meters keep the threads that they had.
	threads := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(threads + cores)
	var done atomic.Bool
	var workers sync.WaitGroup
	for range cores {
		workers.Go(func() {
			// Independent sums keep more of a core's units switching than one chain would.
			var sums [64]float64
			for !done.Load() {
				for i := range sums {
					sums[i] = math.FMA(sums[i], -0.999, float64(i)+0.1)
				}
			}
		})
	}
	return func() {
		done.Store(true)
		workers.Wait()
		runtime.GOMAXPROCS(threads)
	}
}
