package report

import (
	"math"
	"slices"

	"edgesoak/trace"
)

// peaks finds each meter's highest reading during each of some requests. It reads the meter's
// own rows, because the telemetry holds only a late copy of some of them.
type peaks struct {
	requests []attempt // in the order in which they were sent
	meters   map[string]*meterPeaks
}

type meterPeaks struct {
	// watts is NaN for a request with no reading, and +Inf for one with a clipped reading.
	watts []float64
	// next is the first request that was not yet sent at the latest reading, and open are those not yet done.
	next int
	open []int
}

// add takes each meter's readings in the order of their times.
func (p *peaks) add(reading trace.PowerReading) {
	m := p.meters[reading.Meter]
	if m == nil {
		m = &meterPeaks{watts: slices.Repeat([]float64{math.NaN()}, len(p.requests))}
		p.meters[reading.Meter] = m
	}
	for ; m.next < len(p.requests) && p.requests[m.next].SentMS <= reading.ElapsedMS; m.next++ {
		m.open = append(m.open, m.next)
	}
	m.open = slices.DeleteFunc(m.open, func(i int) bool { return p.requests[i].DoneMS < reading.ElapsedMS })
	for _, i := range m.open {
		if reading.Status == trace.PowerClipped {
			m.watts[i] = math.Inf(1)
		} else if reading.Status == trace.PowerOK && !(reading.Watts <= m.watts[i]) {
			m.watts[i] = reading.Watts
		}
	}
}

// of returns NaN where the peak is not known.
func (p *peaks) of(meter string, request int) float64 {
	if m := p.meters[meter]; m != nil && !math.IsInf(m.watts[request], 1) {
		return m.watts[request]
	}
	return math.NaN()
}
