package headless

import (
	"math"
	"time"
)

// TrendPoints is the length of a full trend.
const TrendPoints = 60

// longestTrendStep makes the trends of a long run cover its last half hour.
const longestTrendStep = 32 * time.Second

// Trends are the recent course of a run, oldest point first. Each point is the
// mean of the values seen in its step, and nil if there were none.
type Trends struct {
	StepS        float64    `json:"step_s"`
	TTFTMS       []*float64 `json:"ttft_ms"`
	Watts        []*float64 `json:"system_power_w"`
	TemperatureC []*float64 `json:"temperature_c"`
}

// trendBook keeps trends in a fixed amount of memory.
type trendBook struct {
	step   time.Duration
	first  time.Duration // when points[0] began
	points []trendPoint
}

// trendPoint holds the TTFT, the watts and the temperature.
type trendPoint [3]struct{ sum, n float64 }

func (b *trendBook) add(at time.Duration, values [3]*float64) {
	b.step = max(b.step, time.Second)
	for at >= b.first+time.Duration(len(b.points))*b.step {
		switch {
		case len(b.points) < TrendPoints:
			b.points = append(b.points, trendPoint{})
		case b.step < longestTrendStep:
			b.halve()
		default:
			b.points = b.points[:copy(b.points, b.points[1:])]
			b.first += b.step
		}
	}
	for i, value := range values {
		if point := &b.points[len(b.points)-1][i]; value != nil && !math.IsNaN(*value) && !math.IsInf(*value, 0) {
			point.sum, point.n = point.sum+*value, point.n+1
		}
	}
}

func (b *trendBook) halve() {
	for to := range len(b.points) / 2 {
		b.points[to] = b.points[2*to]
		for i, next := range b.points[2*to+1] {
			b.points[to][i].sum += next.sum
			b.points[to][i].n += next.n
		}
	}
	b.points, b.step = b.points[:len(b.points)/2], 2*b.step
}

func (b *trendBook) trends() *Trends {
	means := func(i int) []*float64 {
		list := make([]*float64, len(b.points))
		for at, point := range b.points {
			if point[i].n > 0 {
				list[at] = new(point[i].sum / point[i].n)
			}
		}
		return list
	}
	return &Trends{b.step.Seconds(), means(0), means(1), means(2)}
}
