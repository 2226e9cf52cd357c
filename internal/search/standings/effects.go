package standings

import (
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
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
	// Degrees takes the place of Ratio for a temperature, of which a percentage means nothing.
	Degrees *float64 `json:"degrees,omitempty"`
	// Tried counts the candidates with this value that ran, and Out those of them that were rejected or failed.
	Tried int `json:"tried"`
	Out   int `json:"out"`

	label string
}

// change writes an effect, or nothing if it is not known.
func (e Effect) change() string {
	switch {
	case e.Degrees != nil && math.Abs(*e.Degrees) <= 0.05:
		return "0 °C"
	case e.Degrees != nil:
		return fmt.Sprintf("%+.1f °C", *e.Degrees)
	case e.Ratio == nil:
		return ""
	case math.Abs(*e.Ratio-1) <= 0.005:
		return "0 %"
	}
	return fmt.Sprintf("%+.0f %%", 100*(*e.Ratio-1))
}

// effects takes each figure as a product of one factor for each setting, and a temperature as a sum.
func (r *Report) effects() (effects []Effect) {
	s, short, inDegrees := r.search, r.hasShortRuns(), r.race.Unit == metrics.Celsius
	var samples []decide.Sample
	for _, c := range r.Candidates {
		figure := c.standing.Whole
		if short {
			figure = c.standing.Short
		}
		if !inDegrees {
			figure = math.Log(figure)
		}
		if summary.Number(figure) != nil && !c.standing.Worsened {
			samples = append(samples, decide.Sample{Levels: s.Levels(c.standing.Candidate), Figure: figure})
		}
	}
	fitted, unknowns := decide.Additive(samples), 1
	for _, levels := range fitted {
		unknowns += len(levels) - 1
	}
	for i, setting := range s.Vary {
		own := make([]Effect, len(setting.Values))
		for level, value := range setting.Values {
			own[level] = Effect{Key: setting.Key, Value: value, label: setting.Label(level)}
			if len(samples) < unknowns {
				continue
			}
			effect, tried := fitted[i][level]
			effect -= fitted[i][samples[0].Levels[i]]
			if tried && inDegrees {
				own[level].Degrees = summary.Number(effect)
			} else if tried {
				own[level].Ratio = summary.Number(math.Exp(effect))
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
