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
		if largest < 1e-6 {
			break
		}
	}
	return effects
}

// promising returns the one of the fresh candidates that the short runs so far speak for most.
func (k *ranking) promising(fresh []int) int {
	worst := math.Inf(-1)
	for _, c := range k.candidates {
		if known(c.score) {
			worst = max(worst, c.score)
		}
	}
	if k.Levels == nil || math.IsInf(worst, 0) {
		return fresh[0]
	}
	var samples []Sample
	for _, c := range k.candidates[:k.Size] {
		switch {
		case known(c.score) && c.out != Failed:
			samples = append(samples, Sample{k.Levels(c.id), c.score})
		case c.out != "" || c.faults > 0:
			samples = append(samples, Sample{k.Levels(c.id), worst})
		}
	}
	effects := Additive(samples)
	expected := make([]float64, len(fresh))
	for i, id := range fresh {
		for setting, effect := range effects {
			value, tried := effect[k.Levels(id)[setting]]
			if !tried {
				return id
			}
			expected[i] += value
		}
	}
	return fresh[slices.Index(expected, slices.Min(expected))]
}

// bestByOthers gives, for each candidate, the best score that is believable
// from the other candidates' runs alone. It is nil when they are too few to say.
func (k *ranking) bestByOthers() map[int]float64 {
	if k.Levels == nil {
		return nil
	}
	var ids []int
	var samples []Sample
	for _, c := range k.candidates[:k.Size] {
		if known(c.score) {
			ids, samples = append(ids, c.id), append(samples, Sample{k.Levels(c.id), c.score})
		}
	}
	effects, unknowns := Additive(samples), 1
	for _, effect := range effects {
		unknowns += len(effect) - 1
	}
	if len(samples) < 3*unknowns {
		return nil
	}
	// A sample pulls the fit towards itself by about this share, which is taken out again.
	pull := float64(unknowns) / float64(len(samples))
	misses, sizes := make([]float64, len(samples)), make([]float64, len(samples))
	for i, sample := range samples {
		misses[i] = sample.Figure
		for setting, effect := range effects {
			misses[i] -= effect[sample.Levels[setting]]
		}
		misses[i] /= 1 - pull
		sizes[i] = math.Abs(misses[i])
	}
	slices.Sort(sizes)
	reach := 3 * sizes[len(sizes)/2] // two standard deviations, and a few bad runs do not widen it
	best := map[int]float64{}
	for i, id := range ids {
		best[id] = samples[i].Figure - misses[i] - reach
	}
	return best
}
