package sensors

import (
	"math"
	"sync"
	"time"

	"edgesoak/trace"
)

// Stats tell how well the sampler has kept time.
type Stats struct {
	MissedSamples int64
	// TickDelayP99MS is rounded up, by at most 9 %.
	TickDelayP99MS float64
	TickDelayMaxMS float64
}

// delays is a histogram, so that its size does not grow with the run.
type delays struct {
	mu      sync.Mutex
	buckets [32 * bucketsPerDoubling]int64 // of microseconds
	ticks   int64
	missed  int64
	longest time.Duration
}

const bucketsPerDoubling = 8

func (d *delays) add(delay time.Duration, missed int64) {
	bucket := int(math.Ceil(math.Log2(float64(max(delay.Microseconds(), 1))) * bucketsPerDoubling))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buckets[min(bucket, len(d.buckets)-1)]++
	d.ticks++
	d.missed += missed
	d.longest = max(d.longest, delay)
}

// Stats may be called at any time.
func (s *Sampler) Stats() Stats {
	d := &s.delays
	d.mu.Lock()
	defer d.mu.Unlock()
	stats := Stats{MissedSamples: d.missed, TickDelayMaxMS: trace.Millis(d.longest)}
	rank := (d.ticks*99 + 99) / 100
	for bucket, count := range d.buckets {
		if rank -= count; rank <= 0 {
			stats.TickDelayP99MS = min(math.Ceil(math.Exp2(float64(bucket)/bucketsPerDoubling))/1000, stats.TickDelayMaxMS)
			break
		}
	}
	return stats
}
