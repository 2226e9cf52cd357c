package report

import (
	"slices"

	"edgesoak/internal/analysis/summary"
)

// NeverStarted reports whether a run ended before any of its groups began, as when its server did not start.
// Its record then lacks much of the set-up, so its config_id says nothing of what was set up.
func NeverStarted(s *summary.Summary) bool {
	return !s.Complete && !slices.ContainsFunc(s.Groups, func(g summary.Group) bool { return g.State != summary.StateNotStarted })
}
