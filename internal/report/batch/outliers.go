package batch

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
)

// Deviation is a figure in which a unit is unlike the others.
type Deviation struct {
	subject
	Value float64 `json:"value"`
	// Others is the median of the usual units.
	Others float64 `json:"others"`
	// size is the distance from them, in multiples of the least that counts.
	size float64
}

// scatter is a figure that differs widely among the units.
type scatter struct {
	subject
	lowest, highest *Unit
}

// findOutliers holds each unit against those that ran the same test.
func (b *Batch) findOutliers() {
	type key struct {
		testID    string
		simulated bool
		subject
	}
	having := map[key][]*Unit{}
	for _, u := range where(b.Units, func(u *Unit) bool { return !u.Untested }) {
		for _, f := range u.figures {
			// A run that ended early has the whole run's figures of another time. A peak that it did reach still counts.
			if u.complete || f.Group != summary.WholeRun || f.Metric == hottest && u.Verdict == summary.Rejected {
				k := key{u.testID, u.simulated, f.subject}
				having[k] = append(having[k], u)
			}
		}
	}
	for k, units := range having {
		slices.SortStableFunc(units, func(x, y *Unit) int { return cmp.Compare(*x.figure(k.subject), *y.figure(k.subject)) })
		values := make([]float64, len(units))
		for i, u := range units {
			values[i] = *u.figure(k.subject)
		}
		found := k.deviations(values)
		for i, d := range found {
			units[i].Outlier, units[i].Unlike = true, append(units[i].Unlike, d)
		}
		if len(found) == 0 && k.isScattered(values) {
			b.scattered = append(b.scattered, scatter{k.subject, units[0], units[len(units)-1]})
		}
	}
	for _, u := range b.Units {
		slices.SortFunc(u.Unlike, func(x, y Deviation) int {
			return cmp.Or(cmp.Compare(y.size, x.size), cmp.Compare(x.String(), y.String()))
		})
	}
	slices.SortFunc(b.scattered, func(x, y scatter) int {
		return cmp.Or(cmp.Compare(x.String(), y.String()), cmp.Compare(x.lowest.name, y.lowest.name))
	})
}

// least is the smallest difference from a value that makes a unit unlike the rest.
func (s subject) least(value float64) float64 {
	return max(s.main().share*math.Abs(value), s.main().amount)
}

// deviations finds, by their index, the sorted values that are unlike the rest. Those are the ones that
// a wide gap parts from the usual units, and any of the usual units that lies far outside their noise.
func (s subject) deviations(sorted []float64) map[int]Deviation {
	scale := s.scale(sorted)
	from, to := s.usual(sorted, scale)
	if 2*(to-from) < len(sorted) {
		return nil // there are no usual units
	}
	usual, found := sorted[from:to], map[int]Deviation{}
	centre := (usual[(len(usual)-1)/2] + usual[len(usual)/2]) / 2
	for i, value := range sorted {
		size := math.Abs(value-centre) / s.least(centre)
		unlike := i < from || i >= to
		if !unlike && size > 1 {
			others := slices.Concat(sorted[from:i], sorted[i+1:to])
			result := versus.Runs([]float64{scale.Cost(value)}, scale.Costs(others)).Decide(len(sorted))
			unlike = result == versus.Better || result == versus.Worse
		}
		if unlike {
			found[i] = Deviation{subject: s, Value: value, Others: summary.Round(centre), size: size}
		}
	}
	return found
}

// usual cuts the sorted values at each wide gap, and returns the largest part. Of equal parts it takes the best.
func (s subject) usual(sorted []float64, scale versus.Scale) (from, to int) {
	start := 0
	for end := 1; end <= len(sorted); end++ {
		if end < len(sorted) {
			wide := s.least(sorted[end-1])
			if len(sorted) == 2 { // nothing shows how much good units differ
				wide *= 2
			}
			if sorted[end]-sorted[end-1] <= wide {
				continue
			}
		}
		if end-start > to-from || end-start == to-from && scale.HigherIsBetter {
			from, to = start, end
		}
		start = end
	}
	return from, to
}

// isScattered reports whether the sorted values, apart from a twentieth at each end, span twice the least gap.
func (s subject) isScattered(sorted []float64) bool {
	ends := len(sorted) / 20
	low, high := sorted[ends], sorted[len(sorted)-1-ends]
	return high-low > 2*s.least(low)
}
