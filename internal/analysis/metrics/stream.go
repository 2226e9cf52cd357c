package metrics

import (
	"iter"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// StreamFigures is [Pool.Figures] for more requests than fit in memory, such as
// those of another tool's file. They may have no error code, span, server timing
// or cache count. It goes through all several times, and keeps no pointer.
func StreamFigures(all iter.Seq[*Request], windowS float64) summary.Requests {
	// The rows that ask whether any request is of some kind get one of each.
	type kind struct {
		status       trace.Status
		counted, gap bool
	}
	kinds, few, n := map[kind]bool{}, Pool{WindowS: windowS}, 0
	for r := range all {
		if k := (kind{r.Status, known(r.OutputTokens), known(r.MaxGapMS)}); !kinds[k] {
			kinds[k], few.Requests = true, append(few.Requests, new(*r))
		}
		n++
	}
	f, samples := summary.Requests{GapUnit: gapUnit(few.Requests)}, make([]float64, 0, n)
	for i := range requestFigures {
		switch row := &requestFigures[i]; {
		case row.Given != nil && !row.Given(few.Requests):
		case row.Sample != nil:
			samples = samples[:0]
			for r := range all {
				if row.OfAttempts || r.Succeeded() {
					samples = append(samples, row.Sample(r))
				}
			}
			row.Store(&f, DistributionOf(samples))
		case row.Total != nil || row.Rate != nil || row.Share != nil:
			total := sum{row: row}
			for r := range all {
				total.add(r)
			}
			row.Store(&f, total.value(windowS))
		}
	}
	for i := range requestFigures {
		if row := &requestFigures[i]; row.Fill != nil {
			row.Fill(few, &f)
		}
	}
	return f
}
