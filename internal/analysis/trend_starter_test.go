package analysis

import (
	"math/rand/v2"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// starterSoak is init's long group with its limit. Its second hour is the steady one.
func starterSoak(t *testing.T) *fixture {
	f := timedRun(t, 2*hourMS)
	f.m.Test.Groups[0].Steady = &manifest.SteadyRule{AfterMS: new(hourMS)}
	f.atLeast("soak", "trend.hours_to_full_at_least", 168)
	return f
}

func TestTheStarterLimitLeavesTheThirtyDaysInForce(t *testing.T) {
	t.Parallel()
	for days, want := range map[float64]summary.Verdict{0.5: summary.Rejected, 10: summary.Inconclusive, 365: summary.Accepted} {
		f := starterSoak(t)
		f.holds("engine:main", sum(always(gib), perHour(2*gib/(24*days))), 2*hourMS, 2*gib)
		if r := f.analyse(); r.Verdict != want {
			t.Errorf("full in %v days: %s, %+v", days, r.Verdict, r.Findings)
		}
	}

	f := starterSoak(t)
	f.holds("engine:main", sum(always(gib), dice{rand.New(rand.NewPCG(1, 1))}.wander(200*mib, 20*minuteMS, 2*hourMS)), 2*hourMS, gib)
	f.analyse().expectVerdict(summary.Inconclusive, "soak trend.hours_to_full_at_least inconclusive")
}
