package versus

import (
	"math"

	"edgesoak/internal/analysis/metrics"
)

// The smallest differences that matter. Anything less is a tie, however sure it is.
const (
	// SmallestShare is for times, rates, watts and bytes: 2 % of the figure.
	// For a figure that is itself a share, it is 2 percentage points.
	SmallestShare = 0.02
	// SmallestDegrees is for temperatures, in °C. Many chips' sensors have steps of nearly a degree.
	SmallestDegrees = 2
)

// Scale turns the values of one figure into costs, of which lower is better.
//
// The noise of most figures grows with their size. Their cost is a logarithm, so
// a gap of 0.01 is about 1 %. The zero Scale is such a one, with lower values better.
type Scale struct {
	HigherIsBetter bool
	// Unit is set for a figure that has no useful ratio, such as a temperature or
	// a share. Its cost is then its value divided by Unit. A difference of
	// [SmallestShare] × Unit is the smallest that matters.
	Unit float64
}

// ScaleFor chooses the scale for a figure that has these values.
func ScaleFor(unit metrics.Unit, better metrics.Direction, values ...float64) Scale {
	s := Scale{HigherIsBetter: better == metrics.Higher}
	largest, allPositive := 0.0, true
	for _, value := range values {
		if !math.IsNaN(value) {
			largest, allPositive = max(largest, math.Abs(value)), allPositive && value > 0
		}
	}
	switch {
	case unit == metrics.Celsius:
		s.Unit = SmallestDegrees / SmallestShare
	case unit == metrics.Share, !allPositive && largest == 0:
		s.Unit = 1
	case !allPositive:
		s.Unit = largest
	}
	return s
}

// HasRatio reports whether costs are logarithms, so that a gap stands for a ratio.
func (s Scale) HasRatio() bool { return s.Unit == 0 }

func (s Scale) sign() float64 {
	if s.HigherIsBetter {
		return -1
	}
	return 1
}

// Cost turns a value into a cost.
func (s Scale) Cost(value float64) float64 {
	if s.HasRatio() {
		return s.sign() * math.Log(value)
	}
	return s.sign() * value / s.Unit
}

// Value turns a cost into a value. Given the size of a gap, it returns
// A ÷ B if the scale has a ratio, and otherwise A − B.
func (s Scale) Value(cost float64) float64 {
	if s.HasRatio() {
		return math.Exp(s.sign() * cost)
	}
	return s.sign() * cost * s.Unit
}

// Costs turns each value into a cost.
func (s Scale) Costs(values []float64) []float64 {
	costs := make([]float64, len(values))
	for i, value := range values {
		costs[i] = s.Cost(value)
	}
	return costs
}

// Level is the one value that stands for several runs: their geometric mean
// if the scale has a ratio, and otherwise their mean. It is NaN for none.
func (s Scale) Level(values []float64) float64 { return s.Value(Mean(s.Costs(values))) }

// Allowance is the cost of being worse than a level by a share of that level.
func (s Scale) Allowance(level, share float64) float64 {
	switch {
	case !s.HasRatio():
		return share * math.Abs(level) / s.Unit
	case s.HigherIsBetter:
		return -math.Log1p(-min(share, 1))
	}
	return math.Log1p(share)
}

// Change is the opposite of [Scale.Allowance]: the share of a level by which a cost makes it worse.
// It is not finite for a level of 0.
func (s Scale) Change(level, cost float64) float64 {
	if s.HasRatio() {
		return s.sign() * math.Expm1(s.sign()*cost)
	}
	return cost * s.Unit / math.Abs(level)
}
