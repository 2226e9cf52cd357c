package decide

import (
	"math"
	"slices"
)

// Sample is a candidate's value of each setting, as an index, and a figure of it.
type Sample struct {
	Levels []int
	Figure float64
}

// Additive takes each figure as a sum of one effect for each setting, and fits
// the effects by least squares. Unlike plain means, that holds on a part of a
// grid. The result is by setting and level, and lacks the levels that no sample has.
func Additive(samples []Sample) []map[int]float64 {
	if len(samples) == 0 {
		return nil
	}
	effects, counts := make([]map[int]float64, len(samples[0].Levels)), make([]map[int]float64, len(samples[0].Levels))
	residuals := make([]float64, len(samples))
	for setting := range effects {
		effects[setting], counts[setting] = map[int]float64{}, map[int]float64{}
		for i, sample := range samples {
			counts[setting][sample.Levels[setting]]++
			residuals[i] = sample.Figure
		}
	}
	steps := map[int]float64{}
	for range 100 {
		largest := 0.0
		for setting := range effects {
			clear(steps)
			for i, sample := range samples {
				steps[sample.Levels[setting]] += residuals[i] / counts[setting][sample.Levels[setting]]
			}
			for i, sample := range samples {
				residuals[i] -= steps[sample.Levels[setting]]
			}
			for level, step := range steps {
				effects[setting][level] += step
				largest = max(largest, math.Abs(step))
			}
		}
		if largest < 1e-9 {
			break
		}
	}
	return effects
}

// promising returns the one of the fresh candidates that the short runs so far speak for most.
func (f *ranking) promising(fresh []int) int {
	worst := math.Inf(-1)
	for _, e := range f.candidates {
		if known(e.score) {
			worst = max(worst, e.score)
		}
	}
	var samples []Sample
	for _, e := range f.candidates[:f.Size] {
		switch {
		case f.Levels == nil || math.IsInf(worst, 0):
			return fresh[0]
		case known(e.score) && e.out != Failed:
			samples = append(samples, Sample{f.Levels(e.id), e.score})
		case e.out != "":
			samples = append(samples, Sample{f.Levels(e.id), worst})
		}
	}
	effects := Additive(samples)
	expected := make([]float64, len(fresh))
	for i, id := range fresh {
		for setting, effect := range effects {
			value, tried := effect[f.Levels(id)[setting]]
			if !tried {
				return id
			}
			expected[i] += value
		}
	}
	return fresh[slices.Index(expected, slices.Min(expected))]
}
