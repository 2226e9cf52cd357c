package standings

import (
	"fmt"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/search/decide"
)

// lengthNote warns when the winner may lead only because it says less.
func (r *Report) lengthNote() []string {
	const sameWithin = 1.1
	if metric, err := metrics.Parse(r.Metric); err != nil || r.Winner == nil || !metric.Row.WholeReply && r.Metric != "capacity" {
		return nil
	}
	short := r.hasShortRuns() // only runs of one kind send the same prompts
	tokens := func(c Candidate) float64 {
		like := func(run Run) bool { return short == (run.Round != decide.Whole) && run.ReplyTokens > 0 }
		if at := slices.IndexFunc(c.runs, like); at >= 0 {
			return c.runs[at].ReplyTokens
		}
		return 0
	}
	own := tokens(*r.Winner)
	for _, c := range r.Candidates {
		if other := tokens(c); ranked(c) && own > 0 && other > sameWithin*own {
			return []string{fmt.Sprintf(`The winner's replies were shorter than those of %s (%.0f tokens against %.0f), `+
				`which alone improves %s. To compare speed, set length = "fixed".`, c.Label, own, other, r.Metric)}
		}
	}
	return nil
}
