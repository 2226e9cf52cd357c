package search

import (
	"math"

	"edgesoak/internal/analysis/summary"
)

// Effect is what one value of a setting did.
type Effect struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
	// Ratio is the objective with this value, over that with the best candidate's
	// value, other settings being equal. It is null where the short runs cannot tell.
	Ratio *float64 `json:"ratio"`
	// Tried counts the candidates with this value that ran, and Out those of them that were rejected or failed.
	Tried int `json:"tried"`
	Out   int `json:"out"`

	label string
}

// effects takes each short-run figure as a product of one factor for each
// setting, and fits the factors. Unlike plain means, that holds when only a part
// of the grid has figures.
func (r *Report) effects() []Effect {
	s := r.search
	var effects []Effect
	first := make([]int, len(s.Vary)) // where each setting's values begin in effects
	for i, setting := range s.Vary {
		first[i] = len(effects)
		for level, value := range setting.Values {
			effects = append(effects, Effect{Key: setting.Key, Value: value, label: setting.Label(level)})
		}
	}
	type point struct {
		of       []int // indexes into effects
		residual float64
	}
	var points []point
	counts := make([]float64, len(effects))
	for _, c := range r.Candidates {
		of := s.Levels(c.standing.Candidate)
		for i := range of {
			of[i] += first[i]
			if len(c.runs) > 0 {
				effects[of[i]].Tried++
			}
			if isOut(c) {
				effects[of[i]].Out++
			}
		}
		if c.standing.Screened > 0 {
			points = append(points, point{of, math.Log(c.standing.Screened)})
			for _, at := range of {
				counts[at]++
			}
		}
	}
	unknowns := 1 - len(s.Vary)
	for _, count := range counts {
		unknowns += int(min(count, 1))
	}
	if len(points) == 0 || len(points) < unknowns {
		return effects
	}

	logs := make([]float64, len(effects))
	for range 200 {
		for setting := range s.Vary {
			steps := make([]float64, len(effects))
			for _, p := range points {
				steps[p.of[setting]] += p.residual / counts[p.of[setting]]
			}
			for i, p := range points {
				points[i].residual -= steps[p.of[setting]]
			}
			for at, step := range steps {
				logs[at] += step
			}
		}
	}
	for i, setting := range s.Vary {
		for at := first[i]; at < first[i]+len(setting.Values); at++ {
			if counts[at] > 0 {
				effects[at].Ratio = summary.Number(math.Exp(logs[at] - logs[points[0].of[i]]))
			}
		}
	}
	return effects
}
