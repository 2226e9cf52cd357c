package growth

import (
	"math"
	"slices"
)

// Shape names what the floors of a series do.
type Shape string

// The shapes. Only Growing will go on.
const (
	Level     Shape = "level"     // no rise stands out from the noise
	Stepped   Shape = "stepped"   // up to three steps, and level between them
	Levelling Shape = "levelling" // a rise that has ended, or is dying away
	Growing   Shape = "growing"
)

// Options say what is known of a series besides its readings.
type Options struct {
	// LoadFromMS is when the load began.
	LoadFromMS float64
	// Grain is the least noise that a floor is taken to have.
	Grain float64
	// Wanders is set for a quantity that nothing pulls back to a level, such as the memory of other programs.
	Wanders bool
	// WorkDone, if set, gives the share of the window's work that was done by a moment. A leak often
	// follows the requests. If those slow down or come in bursts, it is a straight line only against the work.
	WorkDone func(ms float64) float64
}

// Fit describes a series.
type Fit struct {
	Shape Shape
	// PerMS is the slope that lasts. Low and High are its 95 % interval.
	PerMS, Low, High float64
	// Rise is how far the last floor is above those at the start.
	Rise float64
	// Line is the fitted shape, at the floors that it was fitted to.
	Line []Point

	doubt float64 // half of the interval that noise alone gives
}

// Quantiles of the normal distribution: for the interval, and for the stricter test that shows growth.
const z95, z99 = 1.96, 2.576

// Fit reports false if the readings cover too little of the window.
func (s *Series) Fit(options Options) (Fit, bool) {
	byTime, found := s.fitAgainst(func(ms float64) float64 { return (ms - s.FromMS) / (s.ToMS - s.FromMS) }, options)
	if found && options.WorkDone != nil && byTime.Rise > 0 {
		if byWork, _ := s.fitAgainst(options.WorkDone, options); byWork.Shape == Growing && byWork.doubt < byTime.doubt/2 {
			return byWork, true
		}
	}
	return byTime, found
}

// fitAgainst takes a progress that runs from 0 to 1 across the window.
//
// Slices that are shorter than a collector's cycle do not all hold a trough. So longer ones are
// tried too, and are taken if they give a much narrower interval.
func (s *Series) fitAgainst(progress func(ms float64) float64, options Options) (best Fit, found bool) {
	if _, last := s.End(); math.IsNaN(last) {
		return Fit{}, false
	}
	for _, count := range []int{sliceCount, 12, 8, 6} {
		floors := s.floorsOf(count)
		if len(floors) < max(6, count*5/6) {
			continue
		}
		if fit := s.fitFloors(floors, progress, options); !found || fit.doubt < best.doubt/2 {
			best, found = fit, true
		}
	}
	return best, found
}

func (s *Series) fitFloors(floors []Point, progress func(ms float64) float64, options Options) Fit {
	p := newProblem(s, floors, progress, options)
	best := p.bestShape()
	sloped := shape{best.steps, best.curve, true}
	plain := regress(p.values, p.columns(nil, sloped))

	// Few points understate how alike neighbours are, and more so the more alike they are.
	correlation := min(max(float64(1.5*likeness(&plain.residuals))+6/float64(p.n), 0), 1)
	if options.Wanders {
		correlation = 1
	}
	columns := p.columns(nil, sloped)
	for i := range columns {
		columns[i] = whiten(columns[i], p.n, correlation)
	}
	white := regress(whiten(p.values, p.n, correlation), columns)
	freedom, lengthMS := p.freedom(best), s.ToMS-s.FromMS
	noise := dot(&white.residuals, &white.residuals)/float64(freedom) + float64(options.Grain*options.Grain)
	slope, deviation := white.weights[len(columns)-1]/lengthMS, math.Sqrt(noise/white.lastAlone)/lengthMS

	fit := Fit{Shape: Level, PerMS: slope, Rise: p.values[p.n-1] - slices.Max(p.values[:p.n/6])}
	fit.doubt = float64(student(z95, freedom) * deviation)
	fit.Low, fit.High = slope-fit.doubt, slope+fit.doubt
	// One step is an event. Those beyond the largest may be the slow stairs of a leak, and so widen the interval.
	if steps := plain.weights[1 : 1+len(best.steps)]; len(steps) > 1 {
		for _, step := range slices.Sorted(slices.Values(steps))[:len(steps)-1] {
			fit.High += max(step, 0) / lengthMS
		}
	}
	// The rising side of a long sawtooth only comes back to where it has been.
	newHigh := slices.Max(p.values[p.n-p.n/6:p.n]) > slices.Max(p.values[:p.n/2])
	// No curve fits a warm-up exactly. So while one is still rising, a small slope beside it may be only its misfit.
	var stillRising float64
	if last := p.n - 1; best.curve != nil {
		rise := best.curve.values[last] - best.curve.values[last-1]
		stillRising = plain.weights[len(columns)-2] * rise / (floors[last].MS - floors[last-1].MS)
	}
	switch {
	case best.slope && newHigh && slope > student(z99, freedom)*deviation && slope > stillRising/2:
		fit.Shape = Growing
	case best.curve != nil && plain.weights[len(columns)-2] > 0:
		fit.Shape = Levelling
	case len(best.steps) > 0:
		fit.Shape = Stepped
	}
	for i, floor := range floors {
		fit.Line = append(fit.Line, Point{floor.MS, floor.Value - plain.residuals[i]})
	}
	return fit
}
