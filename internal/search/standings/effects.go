package standings

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/search/decide"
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

// effects takes each figure as a product of one factor for each setting.
func (r *Report) effects() (effects []Effect) {
	s, short := r.search, r.hasShortRuns()
	var samples []decide.Sample
	for _, c := range r.Candidates {
		figure := c.standing.Whole
		if short {
			figure = c.standing.Short
		}
		if figure > 0 && !c.standing.Worsened {
			samples = append(samples, decide.Sample{Levels: s.Levels(c.standing.Candidate), Figure: math.Log(figure)})
		}
	}
	logs, unknowns := decide.Additive(samples), 1
	for _, levels := range logs {
		unknowns += len(levels) - 1
	}
	for i, setting := range s.Vary {
		own := make([]Effect, len(setting.Values))
		for level, value := range setting.Values {
			own[level] = Effect{Key: setting.Key, Value: value, label: setting.Label(level)}
			if len(samples) < unknowns {
				continue
			}
			if log, tried := logs[i][level]; tried {
				own[level].Ratio = summary.Number(math.Exp(log - logs[i][samples[0].Levels[i]]))
			}
		}
		for _, c := range r.Candidates {
			e := &own[s.Levels(c.standing.Candidate)[i]]
			if c.State != decide.Untested {
				e.Tried++
			}
			if isOut(c) {
				e.Out++
			}
		}
		effects = append(effects, own...)
	}
	return effects
}

// hasShortRuns is false for a search that went straight to the whole plan. One short run may have shown that this was quicker.
func (r *Report) hasShortRuns() bool {
	return len(slices.DeleteFunc(slices.Clone(r.rows), func(c Candidate) bool { return c.Screened == nil })) > 1
}
