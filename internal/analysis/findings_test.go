package analysis

import (
	"slices"

	"edgesoak/internal/analysis/summary"
)

// expectBlocked checks that just these findings touched the verdict, and left just these criteria inconclusive.
// With no code, it checks that the run is accepted.
func (r result) expectBlocked(codes []string, criteria ...string) {
	r.t.Helper()
	var touched, unpassed []string
	for _, f := range r.Findings {
		if f.TouchedVerdict && !slices.Contains(touched, f.Code) {
			touched = append(touched, f.Code)
		}
	}
	if !slices.Equal(touched, codes) {
		r.t.Errorf("the verdict was touched by %q, want %q", touched, codes)
	}
	if len(codes) == 0 {
		r.expectVerdict(summary.Accepted)
		return
	}
	for _, name := range criteria {
		unpassed = append(unpassed, name+" inconclusive")
	}
	r.expectVerdict(summary.Inconclusive, unpassed...)
}
