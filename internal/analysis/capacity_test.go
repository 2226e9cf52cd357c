package analysis

import (
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// rangeStep has 60 requests with these many misses.
type rangeStep struct {
	load   float64
	misses int
}

func ranged(t *testing.T, steps ...rangeStep) *fixture {
	f := newFixture(t)
	f.plan("load", slo(manifest.SLO{TTFTMS: new(500.0)}), func(g *manifest.Group) {
		g.Role, g.Sweep, g.Range = manifest.RoleRange, "concurrency", &manifest.Range{From: 1, To: 16, Attainment: 0.95}
	})
	tries := map[float64]int{}
	for i, step := range steps {
		tries[step.load]++
		name, startMS := manifest.TryName("load", step.load, tries[step.load]), 1000+70_000*float64(i)
		f.edges(name, startMS, startMS+60_000, "done")
		f.replies(name, startMS, 60-step.misses)
		for range step.misses {
			f.failure(name, startMS+59_000, startMS+60_000, trace.StatusTimeout, "")
		}
	}
	return f
}

func TestACriterionOnCapacityIsDecidedOnlyByStepsThatShowIt(t *testing.T) {
	found, unfinished := []rangeStep{{4, 0}, {8, 30}, {6, 4}, {5, 3}}, []rangeStep{{4, 0}, {8, 30}}
	for name, c := range map[string]struct {
		steps         []rangeStep
		min, capacity float64
		want          summary.Verdict
	}{
		"reached":                 {found, 5, 5, summary.Accepted},
		"not reached":             {found, 6, 5, summary.Rejected},
		"unfinished, but reached": {unfinished, 4, 4, summary.Accepted},
		"unfinished, in doubt":    {unfinished, 6, 4, summary.Inconclusive},
		"unfinished, but failed":  {unfinished, 8, 4, summary.Rejected},
		"from fails":              {[]rangeStep{{4, 60}, {2, 60}, {1, 10}}, 1, 0, summary.Rejected},
		"a pause is outvoted":     {[]rangeStep{{4, 9}, {3, 0}, {4, 0}, {4, 0}, {5, 9}, {5, 9}}, 4, 4, summary.Accepted},
		"luck is outvoted":        {[]rangeStep{{4, 9}, {3, 0}, {4, 0}, {4, 9}}, 4, 3, summary.Rejected},
		"no third try":            {[]rangeStep{{4, 9}, {3, 0}, {4, 0}}, 4, 3, summary.Inconclusive},
		"no step":                 {nil, 1, 0, summary.Inconclusive},
	} {
		f := ranged(t, c.steps...)
		f.atLeast("load", "capacity", c.min)
		r := f.analyse()
		if got := r.Range("load").Load; r.Verdict != c.want || (got == nil) != (c.capacity == 0) || got != nil && *got != c.capacity {
			t.Errorf("%s: %s with %+v, want %s with %v", name, r.Verdict, r.Criteria[0], c.want, c.capacity)
		}
	}
}

func TestAStepThatEdgesoakStalledInSetsNoCapacity(t *testing.T) {
	f := ranged(t, rangeStep{4, 0}, rangeStep{8, 30}, rangeStep{6, 4}, rangeStep{5, 0})
	f.stall(220_000, 240_000)
	f.atLeast("load", "capacity", 5)
	r := f.analyse()
	r.expectVerdict(summary.Inconclusive, "load capacity inconclusive")
	r.expectText(r.Criteria[0].Reason, "load/5 is inconclusive")
}

func TestAStepHoldsOnlyIfItsCompanionDoes(t *testing.T) {
	f := ranged(t, rangeStep{4, 0}, rangeStep{3, 0})
	f.plan("load/Q", inside(manifest.RoleCompanion), decisions)
	for name, startMS := range map[string]float64{"load/4/Q": 1000, "load/3/Q": 71_000} {
		f.edges(name, startMS, startMS+60_000, "done")
	}
	f.failure("load/4/Q", 2000, 2100, trace.StatusError, trace.ErrorHTTP)
	for i := range 5 {
		f.decision("load/3/Q", 72_000+1000*float64(i), 100)
	}
	f.atMost("load/Q", "latency_ms.max", 200)
	r := f.analyse()
	r.expectVerdict(summary.Accepted)
	if sweep := r.Range("load"); *sweep.Load != 3 || *sweep.FirstFailing != 4 || r.Criteria[0].Group != "load/3/Q" {
		t.Errorf("%+v, and %+v", sweep, r.Criteria[0])
	}
}

func TestEdgesoaksOwnLimitOfOpenRequestsIsNotTheDevices(t *testing.T) {
	for misses, want := range map[int]summary.Verdict{0: summary.Inconclusive, 9: summary.Rejected} {
		f := ranged(t, rangeStep{4, 0}, rangeStep{5, misses})
		for i := range 10 {
			f.event(trace.Event{ElapsedMS: 80_000 + 100*float64(i), Kind: trace.EventDropped, Group: "load/5"})
		}
		if want == summary.Inconclusive { // also with no criterion
			f.analyse().expectVerdict(want, "load/5 dropped inconclusive")
		} else {
			f.analyse().expectVerdict(summary.Measured)
		}
		f.atLeast("load", "capacity", 5)
		r := f.analyse()
		if r.Verdict != want || strings.Contains(r.Criteria[0].Reason, "max_in_flight") != (want == summary.Inconclusive) {
			t.Errorf("with %d misses: %s, %+v", misses, r.Verdict, r.Criteria[0])
		}
	}
}
