package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func impatient(t *testing.T, abandoned int) *fixture {
	f := newFixture(t)
	f.plan("B", slo(manifest.SLO{DeadlineMS: new(2000.0)}), func(g *manifest.Group) { g.Cancel = &manifest.Cancel{Share: 0.5, AfterMS: 500} })
	for i := range abandoned {
		sentMS := 1000 * float64(i+1)
		row := f.failure("B", sentMS, sentMS+500, trace.StatusCancelled, "")
		row.Abandoned, row.ServerIdleMS = true, new(sentMS+800)
	}
	return f
}

func TestAbandonedRequestsEnterNoShare(t *testing.T) {
	f := impatient(t, 10)
	f.replies("B", 11_000, 9)
	f.failure("B", 20_000, 20_100, trace.StatusError, trace.ErrorHTTP)
	f.atMost("B", "failure_rate", 0.05)
	r := f.analyse()
	r.expect("B", figures{
		"attempts": 20, "abandoned": 10, "cancelled": 0, "busy_after_abandon_ms.p50": 300,
		"failure_rate": 0.1, "error_shares.http": 0.1, "deadline_attainment": 0.9, "slo_attainment": 0.9,
	})
	r.expectVerdict(summary.Rejected, "B failure_rate fail")
}

func TestAGroupWhoseUsersAllGaveUpIsStillMeasured(t *testing.T) {
	impatient(t, 5).analyse().expectVerdict(summary.Measured)
}
