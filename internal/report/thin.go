package report

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// point is a reading. Points of one stretch have no gap between them.
type point struct {
	atMS, value float64
	stretch     int
	// A point stands for weight readings with this mean.
	mean, weight float64
	// id names the request behind the value, and slice counts the slices before the point's own.
	id    string
	slice int
}

// thinner reduces a series of any length to a bounded number of its own points.
// In each slice of time it keeps the highest and the lowest, and the readings
// that border a gap, so that thinning hides neither a peak nor a gap. The mean
// of the slice goes with them, since extremes alone show no trend.
type thinner struct {
	name    string
	sliceMS float64
	// gapMS is the longest silence that is not a gap.
	gapMS float64

	kept                   []point
	first, low, high, last point
	// beforeGap and afterGap border the gaps inside the open slice, if it has any.
	beforeGap, afterGap point
	sum, weight         float64
	open                bool
	// openSlice is the open slice's place on the time axis.
	openSlice       float64
	stretch, slices int
}

// add takes readings in order of time. NaN is no reading.
func (t *thinner) add(atMS, value float64) { t.addRequest("", atMS, value) }

func (t *thinner) addRequest(id string, atMS, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) || t.open && atMS < t.last.atMS {
		return
	}
	if t.open && atMS-t.last.atMS > t.gapMS {
		t.interrupt()
	}
	t.take(&point{atMS: atMS, value: value, stretch: t.stretch, mean: value, weight: 1, id: id})
}

// interrupt puts a gap before the next reading.
func (t *thinner) interrupt() { t.stretch++ }

func (t *thinner) take(p *point) {
	slice := math.Floor(p.atMS / t.sliceMS)
	if t.open && slice != t.openSlice {
		t.closeSlice(p.stretch != t.last.stretch)
	}
	if !t.open {
		t.first, t.low, t.high, t.sum, t.weight, t.open, t.openSlice = *p, *p, *p, 0, 0, true, slice
	} else if p.stretch != t.last.stretch {
		if t.afterGap = *p; t.last.stretch == t.first.stretch {
			t.beforeGap = t.last
		}
	}
	if p.value < t.low.value {
		t.low = *p
	}
	if p.value > t.high.value {
		t.high = *p
	}
	t.last = *p
	t.sum, t.weight = t.sum+p.mean*p.weight, t.weight+p.weight
}

func (t *thinner) closeSlice(gapFollows bool) {
	points := append(make([]point, 0, 6), t.low, t.high)
	if t.first.stretch != t.last.stretch {
		points = append(points, t.beforeGap, t.afterGap)
	}
	if len(t.kept) == 0 || t.kept[len(t.kept)-1].stretch != t.first.stretch {
		points = append(points, t.first)
	}
	if gapFollows {
		points = append(points, t.last)
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Or(cmp.Compare(a.atMS, b.atMS), cmp.Compare(a.value, b.value)) })
	points = slices.Compact(points)
	for i := range points {
		points[i].mean, points[i].weight = t.sum/t.weight, t.weight/float64(len(points))
		points[i].slice = t.slices
	}
	t.slices++
	t.kept, t.open = append(t.kept, points...), false
}

// series returns what was kept, thinned further until it has at most limit
// entries, gaps included. The limit is at least 12.
func (t *thinner) series(limit int) layout.Series {
	if t.open {
		t.closeSlice(true)
	}
	series := layout.Series{Name: t.name}
	clock := int64(0)
	var readings float64
	series.PerSlice = make([]int, t.slices)
	put := func(p point) {
		// The chart needs distinct times, so readings in one millisecond are set side by side.
		step := max(int64(p.atMS)-clock, 1)
		clock += step
		series.Steps, series.Values = append(series.Steps, step), append(series.Values, p.value)
		series.Means = append(series.Means, p.mean)
		if series.PerSlice[p.slice]++; t.kept[0].id != "" {
			series.IDs = append(series.IDs, human.Clip(p.id, 40))
		}
	}
	for i, p := range t.kept {
		if i > 0 && p.stretch != t.kept[i-1].stretch {
			put(point{atMS: (t.kept[i-1].atMS + p.atMS) / 2, value: math.NaN(), mean: math.NaN(), slice: p.slice})
		}
		put(p)
		readings += p.weight
	}
	if readings < 1.5*float64(len(t.kept)) { // most readings are still there
		series.Means, series.PerSlice = nil, nil
	}
	if len(series.Values) <= limit {
		return series
	}
	wider := thinner{name: t.name, sliceMS: t.sliceMS * 2}
	for _, p := range t.kept {
		p.atMS = max(p.atMS, 0)
		wider.take(&p)
	}
	return wider.series(limit)
}
