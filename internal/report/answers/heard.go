package answers

import (
	"fmt"
	"iter"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// misheard shows the clips with the most word errors.
func misheard(requests iter.Seq[*metrics.Request], most int) list {
	l := list{caption: "Clips with the most word errors", tone: layout.Doubt}
	edits := map[question]int{}
	for r := range requests {
		if n := r.Number(metrics.WordEdits); n > 0 {
			edits[questionOf(r)] = max(edits[questionOf(r)], int(n))
		}
	}
	if l.total = len(edits); l.total == 0 {
		return l
	}
	worst := highest(edits, most)
	l.picks = make([]pick, len(worst))
	for r := range requests {
		i := slices.Index(worst, questionOf(r))
		if n := edits[questionOf(r)]; i >= 0 && l.picks[i].Request == nil && int(r.Number(metrics.WordEdits)) == n {
			l.picks[i] = pick{Request: r.Clone(), remark: fmt.Sprintf("%s in %g words.", human.Count(n, "error"), r.Number(metrics.Words))}
		}
	}
	return l
}

// addHeard puts what the recogniser heard between what was said and the answer.
func addHeard(exchange *layout.Exchange, row *trace.Request, room room) {
	if heard, given := row.Texts[metrics.Heard]; given {
		exchange.Asked.Label = "Said"
		exchange.Answers = slices.Insert(exchange.Answers, 0, passage("Heard", heard, nil, room))
	}
}
