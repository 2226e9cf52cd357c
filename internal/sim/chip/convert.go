package chip

import (
	"context"
	"time"
)

// keepConverting runs one conversion after another. begin gives the length of
// the next and the way to sample for it, and finish takes the means. A signal
// on restart drops the conversion that is under way.
func keepConverting(
	ctx context.Context, restart chan struct{}, begin func() (time.Duration, func() (shunt, bus float64)), finish func(shunt, bus float64),
) {
	// A few samples stand for the chip's many, and none come faster than a scheduler can keep.
	const mostSamples, shortestStep = 16, 5 * time.Millisecond
	timer := time.NewTimer(0)
	defer timer.Stop()
	began := time.Now()
conversions:
	for {
		length, sample := begin()
		length = max(length, shortestStep)
		samples := min(length/shortestStep, mostSamples)
		var shunt, bus float64
		for i := range samples {
			timer.Reset(time.Until(began.Add(length * (i + 1) / samples)))
			select {
			case <-ctx.Done():
				return
			case <-restart:
				began = time.Now()
				continue conversions
			case <-timer.C:
			}
			s, b := sample()
			shunt, bus = shunt+s, bus+b
		}
		began = began.Add(length)
		finish(shunt/float64(samples), bus/float64(samples))
	}
}

func signal(restart chan struct{}) {
	select {
	case restart <- struct{}{}:
	default:
	}
}
