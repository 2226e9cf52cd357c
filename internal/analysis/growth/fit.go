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
	// HasCause is set where a reason for lasting growth is known. A rise in the window's second half is then taken for a straight line.
	HasCause bool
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

	doubt float64 // half of the interval that noise alone gives, to choose among fits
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

// slopeFit is a shape's slope across the window, with its standard error.
type slopeFit struct {
	slope, deviation float64
	freedom          int
	// plain takes the noise for independent. Its weights are those of the level, the steps, the curve and the slope.
	plain solution
	parts int
}

// measure adds a slope to a shape that has none.
func (p *problem) measure(s shape, options Options) (m slopeFit) {
	s.slope, m.freedom = true, p.freedom(s)
	m.plain, m.parts = p.solve(s)
	// Few points understate how alike neighbours are, and more so the more alike they are.
	s.correlation = min(max(float64(1.5*likeness(&m.plain.residuals))+6/float64(p.n), 0), 1)
	if options.Wanders {
		s.correlation = 1
	}
	white, _ := p.solve(s)
	noise := dot(&white.residuals, &white.residuals)/float64(m.freedom) + float64(options.Grain*options.Grain)
	m.slope, m.deviation = white.weights[m.parts-1], math.Sqrt(noise/white.lastAlone)
	return m
}

// doubt is half of the slope's interval.
func (m slopeFit) doubt(z float64) float64 { return float64(student(z, m.freedom) * m.deviation) }

func (s *Series) fitFloors(floors []Point, progress func(ms float64) float64, options Options) Fit {
	p := newProblem(s, floors, progress, options)
	last, lengthMS := p.n-1, s.ToMS-s.FromMS
	best := shape{slope: true}
	if !options.HasCause || p.values[last] <= p.values[p.n/2] {
		best = p.bestShape()
	}
	proven := p.proven(best)
	m := p.measure(proven, options)
	fit := Fit{
		Shape: Level, PerMS: m.slope / lengthMS, Low: (m.slope - m.doubt(z95)) / lengthMS, High: (m.slope + m.doubt(z95)) / lengthMS,
		Rise: p.values[last] - slices.Max(p.values[:p.n/6]), doubt: max(m.doubt(z95), p.measure(best, options).doubt(z95)),
	}
	// One step is an event. Those beyond the largest may be the slow stairs of a leak, and so widen the interval.
	if steps := m.plain.weights[1 : 1+len(proven.steps)]; len(steps) > 1 {
		for _, step := range slices.Sorted(slices.Values(steps))[:len(steps)-1] {
			fit.High += max(step, 0) / lengthMS
		}
	}
	// The rising side of a long sawtooth only comes back to where it has been.
	newHigh := slices.Max(p.values[p.n-p.n/6:p.n]) > slices.Max(p.values[:p.n/2])
	// No curve fits a warm-up exactly. So while one is still rising, a small slope beside it may be only its misfit.
	var stillRising float64
	if c := proven.curve; c != nil {
		stillRising = m.plain.weights[m.parts-2] * (c.values[last] - c.values[last-1]) * lengthMS / (floors[last].MS - floors[last-1].MS)
	}
	switch {
	case best.slope && newHigh && m.slope > m.doubt(z99) && m.slope > stillRising/2:
		fit.Shape = Growing
	case best.curve != nil && !best.slope || stillRising > 0:
		fit.Shape = Levelling
	case len(best.steps) > 0:
		fit.Shape = Stepped
	}
	for i, floor := range floors {
		fit.Line = append(fit.Line, Point{floor.MS, floor.Value - m.plain.residuals[i]})
	}
	return fit
}
