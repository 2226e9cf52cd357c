package product

import (
	"math"
	"math/rand/v2"
	"testing"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/frames"
	"edgesoak/internal/record/event"
)

// batch puts frames through the run's batching, with no clock.
func batch(times []float64) *frames.Task {
	task, log := new(frames.Task), frameLog{Frames: event.Frames{SinceMS: math.NaN()}}
	for _, atMS := range times {
		if log.endsBefore(atMS) {
			task.Add(log.Frames)
			log.Frames = event.Frames{SinceMS: log.LastMS}
		}
		log.add(atMS)
	}
	task.Add(log.Frames)
	return task
}

func TestBatchesKeepTheRateAndTheLongestGapOfAnyWindow(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 28))
		periodMS := []float64{8, 33, 200, 1500}[seed%4]
		times := []float64{0}
		for last := 0.0; last < 120_000; times = append(times, last) {
			if last += periodMS * (0.9 + 0.2*random.Float64()); random.Float64() < periodMS/10_000 {
				last += 300 + 2000*random.Float64()
			}
		}
		window := energy.Window{FromMS: 30_000 * random.Float64(), ToMS: 90_000 + 20_000*random.Float64()}
		var count, longestMS float64
		for i, atMS := range times[1:] {
			longestMS = max(longestMS, min(atMS, window.ToMS)-max(times[i], window.FromMS))
			if atMS > window.FromMS && atMS <= window.ToMS {
				count++
			}
		}
		task := batch(times)
		got, seconds := task.In(energy.Windows{window}).Figures(), frames.Length(window)/1000
		if math.Abs(got.FramesPerS*seconds-count) > 2+count/1000 || math.Abs(got.MaxFrameGapMS-longestMS) > 1 || got.Coverage != 1 {
			t.Errorf("seed %d: %+v, want %.3f frames a second and a gap of %.0f ms", seed, got, count/seconds, longestMS)
		}
		if len(task.Batches) > 200 {
			t.Errorf("seed %d: two minutes take %d events", seed, len(task.Batches))
		}
	}
}

func TestFramesOutOfOrderAreStillCounted(t *testing.T) {
	got := batch([]float64{0, 50, 40, 100, 1100, 1090, 1150, 2000}).In(energy.Windows{{FromMS: 0, ToMS: 2000}}).Figures()
	if got.FramesPerS != 3.5 || got.MaxFrameGapMS != 1000 {
		t.Errorf("%+v, want 7 frames in 2 s after the first, and a gap of 1 s", got)
	}
}
