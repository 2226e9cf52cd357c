package growth

import (
	"math"
	"slices"
)

// mostSteps is how many rises can pass for steps. More of them are growth.
const mostSteps = 3

// Each part of a shape must pay for itself by a better fit. The costs are in units of twice the log-likelihood.
// A step or a curve costs more than a slope, since it is the best of many that were tried.
const (
	slopeCost = 4
	curveCost = 6
	stepCost  = 7
)

// curve is a rise that ends.
type curve struct {
	values vector
	// mayFall lets it have a weight below 0. Beside a slope, it then stands for a leak that began late.
	mayFall bool
}

// shape is an explanation of the floors: a level, and any of these.
type shape struct {
	steps []int // the first floor after each
	curve *curve
	slope bool
	// correlation is that of neighbours in its noise.
	correlation float64
}

// problem is a set of floors to be explained. Time runs from 0 to 1 across the window.
type problem struct {
	n            int
	time, values vector
	// leastNoise is a variance. It keeps a fit from chasing what is too small to matter.
	leastNoise float64
	curves     []curve
}

func newProblem(s *Series, floors []Point, progress func(ms float64) float64, options Options) *problem {
	p := &problem{n: len(floors)}
	for i, floor := range floors {
		p.time[i], p.values[i] = progress(floor.MS), floor.Value-floors[0].Value
	}
	least := max(options.Grain, (slices.Max(p.values[:])-slices.Min(p.values[:]))/200)
	p.leastNoise = float64(least * least)

	add := func(mayFall bool, at func(time float64) float64) {
		p.curves = append(p.curves, curve{p.column(at), mayFall})
	}
	for pace := 0.04; pace < 0.7; pace *= 1.1 { // warming up, with a time constant of up to two thirds of the window
		add(false, func(time float64) float64 { return -exp(-time / pace) })
	}
	// Ever rarer records, such as the longest prompt so far, make a rise like a logarithm's.
	age := max((s.FromMS-options.LoadFromMS)/(s.ToMS-s.FromMS), 0.01)
	add(false, func(time float64) float64 { return log(age + time) })
	for half := 2; half <= 2*(p.n-2); half++ { // a cache that is full at a floor, or between two
		full := float64((p.time[half/2] + p.time[(half+1)/2]) / 2)
		add(full < 2.0/3 && p.n == sliceCount, func(time float64) float64 { return min(time, full) })
	}
	return p
}

func (p *problem) column(at func(time float64) float64) (column vector) {
	for i := range p.n {
		column[i] = at(p.time[i])
	}
	return column
}

// columns appends those of a shape: its level, its steps, its curve and its slope.
func (p *problem) columns(columns []vector, s shape) []vector {
	from := func(first int) (column vector) {
		for i := first; i < p.n; i++ {
			column[i] = 1
		}
		return column
	}
	columns = append(columns, from(0))
	for _, step := range s.steps {
		columns = append(columns, from(step))
	}
	if s.curve != nil {
		columns = append(columns, s.curve.values)
	}
	if s.slope {
		columns = append(columns, p.time)
	}
	return columns
}

// solve finds the sizes of a shape's parts. The slope's is the last of so many.
func (p *problem) solve(s shape) (fit solution, parts int) {
	var room [mostColumns]vector
	columns := p.columns(room[:0], s)
	for i := range columns {
		columns[i] = whiten(columns[i], p.n, s.correlation)
	}
	return regress(whiten(p.values, p.n, s.correlation), columns), len(columns)
}

// freedom is how many floors a shape and a slope leave over. A step and a curve each use two: for their size and their place.
func (p *problem) freedom(s shape) int {
	if s.curve != nil {
		return p.n - 4 - 2*len(s.steps)
	}
	return p.n - 2 - 2*len(s.steps)
}

// badness is the noise that a shape leaves, raised by the cost of its parts. Steps and curves may
// only rise, and a slope beside them may not fall. Otherwise a sawtooth would pass for a steep slope.
func (p *problem) badness(s shape) float64 {
	if p.freedom(s) < 2 {
		return math.Inf(1)
	}
	fit, parts := p.solve(s)
	cost, rising := stepCost*len(s.steps), len(s.steps)
	if s.curve != nil {
		if cost += curveCost; !s.slope || !s.curve.mayFall {
			rising++
		}
	}
	if s.slope {
		cost += slopeCost
	}
	if hasParts := len(s.steps) > 0 || s.curve != nil; s.slope && hasParts && fit.weights[parts-1] < 0 {
		return math.Inf(1)
	}
	if slices.ContainsFunc(fit.weights[1:1+rising], func(weight float64) bool { return weight <= 0 }) {
		return math.Inf(1)
	}
	n := float64(p.n)
	return (dot(&fit.residuals, &fit.residuals)/n + p.leastNoise) * exp(float64(cost)/n)
}

// improve changes a shape, one part at a time, for as long as that makes it better.
func (p *problem) improve(best shape, withCurve bool) (shape, float64) {
	least := p.badness(best)
	for before := math.Inf(1); least < before; {
		before = least
		from := best
		try := func(steps []int, c *curve) {
			s := shape{steps: steps, curve: c, slope: from.slope}
			if badness := p.badness(s); badness < least {
				best, least = s, badness
			}
		}
		for i := 0; i < len(p.curves) && withCurve; i++ {
			try(from.steps, &p.curves[i])
		}
		for at := 1; at < p.n && len(from.steps) < mostSteps; at++ {
			try(append(slices.Clip(from.steps), at), from.curve)
		}
		for i := range from.steps {
			try(slices.Delete(slices.Clone(from.steps), i, i+1), from.curve)
		}
	}
	return best, least
}

// proven drops the parts that noise which wanders could well have made.
// An interval beside such a part would be too narrow, since the part takes up the very wander that should widen it.
func (p *problem) proven(s shape) shape {
	const wander, furtherCost = 0.7, 8
	noise := func(s shape) float64 {
		fit, _ := p.solve(shape{s.steps, s.curve, true, wander})
		return dot(&fit.residuals, &fit.residuals)/float64(p.n) + p.leastNoise
	}
	for {
		simplest, least := s, noise(s)*exp((stepCost+furtherCost)/float64(p.n))
		try := func(simpler shape) {
			if left := noise(simpler); left < least {
				simplest, least = simpler, left
			}
		}
		if s.curve != nil {
			try(shape{steps: s.steps})
		}
		for i := range s.steps {
			try(shape{steps: slices.Delete(slices.Clone(s.steps), i, i+1), curve: s.curve})
		}
		if simplest.curve == s.curve && len(simplest.steps) == len(s.steps) {
			return s
		}
		s = simplest
	}
}

// bestShape also begins with the steps alone, since a curve that is taken first can hide them.
func (p *problem) bestShape() (best shape) {
	least := math.Inf(1)
	for _, plain := range []shape{{}, {slope: true}} {
		starts := []shape{plain}
		if stepped, _ := p.improve(starts[0], false); len(stepped.steps) > 0 {
			starts = append(starts, stepped)
		}
		for _, start := range starts {
			if s, badness := p.improve(start, true); badness < least {
				best, least = s, badness
			}
		}
	}
	return best
}
