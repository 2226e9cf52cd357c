package selftest

import (
	"math"
	"slices"
	"sort"
)

// Point is one reading.
type Point struct{ MS, Value float64 }

// Series is readings in the order of time.
type Series []Point

func (s Series) between(fromMS, toMS float64) Series {
	first := func(ms float64) int { return sort.Search(len(s), func(i int) bool { return s[i].MS >= ms }) }
	return s[first(fromMS):first(max(fromMS, toMS))]
}

func (s Series) sum() (sum float64) {
	for _, p := range s {
		sum += p.Value
	}
	return sum
}

// mean is NaN for no readings.
func (s Series) mean() float64 { return s.sum() / float64(len(s)) }

func (s Series) extremes() (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, p := range s {
		least, most = min(least, p.Value), max(most, p.Value)
	}
	return least, most
}

// response is how a series followed the pulses.
type response struct {
	idle, loaded float64
	// rises has, for each pulse, its level less the mean of the rests before and after it.
	// A board that is slowly warming or cooling therefore shows no rise by that alone.
	rises []float64
	// noise is the standard deviation within a level.
	noise float64
}

// known reports whether there were readings both at rest and under load.
func (r response) known() bool { return len(r.rises) > 0 }

func (r response) rise() float64 { return r.loaded - r.idle }

// follows reports whether every pulse moved the readings the same way, and by more than they wander.
func (r response) follows() bool {
	const leastOfMean = 0.3 // a later pulse may be throttled
	rise := r.rise()
	return r.known() && math.Abs(rise) > max(2.5*r.noise, 0.01*math.Abs(r.idle)) &&
		!slices.ContainsFunc(r.rises, func(one float64) bool { return one/rise < leastOfMean })
}

// respond takes each level from the later part of its pulse or rest, when it has settled.
func (r *Record) respond(s Series, lagMS float64) response {
	var result response
	var squares, count float64
	level := func(fromMS, toMS float64) float64 {
		settled := s.between(lagMS+fromMS+0.5*(toMS-fromMS), lagMS+toMS-0.05*(toMS-fromMS))
		mean := settled.mean()
		for _, p := range settled {
			squares, count = squares+(p.Value-mean)*(p.Value-mean), count+1
		}
		return mean
	}
	if len(r.Pulses) == 0 {
		return result
	}
	before := level(0, r.Pulses[0].FromMS)
	for i, pulse := range r.Pulses {
		nextMS := r.EndMS
		if i+1 < len(r.Pulses) {
			nextMS = r.Pulses[i+1].FromMS
		}
		loaded, after := level(pulse.FromMS, pulse.ToMS), level(pulse.ToMS, nextMS)
		if idle := (before + after) / 2; !math.IsNaN(loaded - idle) {
			result.idle, result.loaded = result.idle+idle, result.loaded+loaded
			result.rises = append(result.rises, loaded-idle)
		}
		before = after
	}
	if n := float64(len(result.rises)); n > 0 {
		result.idle, result.loaded, result.noise = result.idle/n, result.loaded/n, math.Sqrt(squares/count)
	}
	return result
}

// shortestMS is the length of the shortest pulse, or rest between two.
func (r *Record) shortestMS() float64 {
	shortest, restFromMS := math.Inf(1), 0.0
	for _, pulse := range r.Pulses {
		shortest, restFromMS = min(shortest, pulse.FromMS-restFromMS, pulse.ToMS-pulse.FromMS), pulse.ToMS
	}
	return shortest
}

// lagMS finds the delay at which the pulses best split a series into two levels.
// Delays that fall between the same readings fit equally well, so it takes their middle.
func (r *Record) lagMS(s Series) float64 {
	const steps = 300
	if len(r.Pulses) == 0 {
		return 0
	}
	s = s.between(0, r.EndMS)
	var best, firstMS, lastMS float64
	total, all, shortest := s.sum(), float64(len(s)), r.shortestMS()
	for step := -steps / 2; step <= steps; step++ {
		lagMS := 0.8 * shortest * float64(step) / steps
		var sum, n float64
		for _, pulse := range r.Pulses {
			loaded := s.between(pulse.FromMS+lagMS, pulse.ToMS+lagMS)
			sum, n = sum+loaded.sum(), n+float64(len(loaded))
		}
		difference := sum/n - (total-sum)/(all-n)
		switch explained := difference * difference * n * (all - n); {
		case explained > best:
			best, firstMS, lastMS = explained, lagMS, lagMS
		case explained == best && best > 0:
			lastMS = lagMS
		}
	}
	return (firstMS + lastMS) / 2
}
