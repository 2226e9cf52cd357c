package analysis

import (
	"fmt"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func fidelityChecks(g *manifest.Group) { g.Kind, g.Cache = manifest.KindFidelity, "" }

// stepped adds the row of a prompt of 20 positions, of which so many had the reference's top token.
func (f *fixture) stepped(group string, sentMS float64, promptID string, sameTop float64) *trace.Request {
	row := f.decision(group, sentMS, 900)
	row.PromptID, row.Questions, row.Rows = promptID, nil, nil
	row.Numbers = map[string]float64{"positions": 20, "same_top": sameTop, "kl_sum": (20 - sameTop) / 4}
	return row
}

// twentyPasses makes 20 passes over 10 prompts. The last pass has lastSameTop of 20 where the others have 19.
func twentyPasses(t *testing.T, lastSameTop float64) *fixture {
	f := newFixture(t)
	f.plan("F", fidelityChecks)
	for i := range 200 {
		sameTop := 19.0
		if i >= 190 {
			sameTop = lastSameTop
		}
		f.stepped("F", 1000*float64(i), fmt.Sprint("p", i%10), sameTop)
	}
	return f
}

func TestAMeanDoesNotHideDecayAtTheEnd(t *testing.T) {
	for _, c := range []struct {
		lastSameTop, limit float64
		verdict            summary.Verdict
		decayed            bool
	}{
		{19, 0.9, summary.Accepted, false},
		{10, 0.9, summary.Inconclusive, true}, // the mean is 0.93
		{17, 0.8, summary.Accepted, true},
		{10, 0.94, summary.Rejected, true},
	} {
		f := twentyPasses(t, c.lastSameTop)
		f.atLeast("F", sameTopToken, c.limit)
		if r := f.analyse(); r.Verdict != c.verdict || r.hasFinding("answers_decayed") != c.decayed {
			t.Errorf("%+v: %s, with %+v", c, r.Verdict, r.Findings)
		}
	}
}

func TestRepeatingAPromptAddsNoEvidence(t *testing.T) {
	f := twentyPasses(t, 19)
	for i, row := range f.requests {
		row.PromptID = fmt.Sprint("p", i%4)
	}
	f.atLeast("F", sameTopToken, 0.9)
	f.analyse().expectBlocked([]string{"too_few_samples"}, "F "+sameTopToken)
}

func TestAServerUnlikeItsReferenceNeedsNoLimit(t *testing.T) {
	for name, c := range map[string]struct {
		criteria func(*fixture)
		verdict  summary.Verdict
	}{
		"another limit":  {func(f *fixture) { f.atMost("F", "latency_ms.p50", 5000) }, summary.Rejected},
		"the plan's own": {func(f *fixture) { f.atLeast("F", sameTopToken, 0.2) }, summary.Accepted},
		"no criteria":    {func(*fixture) {}, summary.Measured},
	} {
		f := twentyPasses(t, 19)
		for _, row := range f.requests {
			row.Numbers["same_top"] = 5
		}
		c.criteria(f)
		if r := f.analyse(); r.Verdict != c.verdict || r.hasFinding("unlike_reference") == (c.verdict == summary.Accepted) {
			t.Errorf("%s: %s, with %+v", name, r.Verdict, r.Findings)
		}
	}
}

func TestScoredWordSaladIsRejectedWithNoLimitOnIt(t *testing.T) {
	for surprise, verdict := range map[float64]summary.Verdict{0.45: summary.Accepted, 5.1: summary.Rejected} {
		f := answered(t)
		for _, row := range f.requests {
			row.SetNumber(metrics.ScoredTokens, 10)
			row.SetNumber(metrics.SurpriseSum, 10*surprise)
		}
		if r := f.analyse(); r.Verdict != verdict {
			t.Errorf("at %g it is %s, with %+v", surprise, r.Verdict, r.Findings)
		}
	}
}

func TestAMeanDoesNotHideSomeWordSalad(t *testing.T) {
	for name, c := range map[string]struct {
		answers             int
		tokens, far, others float64
		verdict             summary.Verdict
	}{
		"a few are salad":        {3, 11, 5.1, 0.01, summary.Rejected},
		"two may be chance":      {2, 20, 5.1, 0.01, summary.Accepted},
		"so may short ones":      {3, 4, 5.1, 0.01, summary.Accepted},
		"the worst of a 2-bit":   {9, 20, 1.5, 0.4, summary.Accepted},
		"all are far, as if hot": {9, 20, 3.2, 1.8, summary.Accepted},
	} {
		scored, stepped := answered(t), twentyPasses(t, 19)
		stepped.atLeast("F", sameTopToken, 0.9)
		for i := range 200 {
			distance := c.others
			if i >= 100 && i < 100+c.answers {
				distance = c.far
			}
			scored.requests[i].Numbers = map[string]float64{metrics.ScoredTokens: c.tokens, metrics.SurpriseSum: c.tokens * distance}
			stepped.requests[i].Numbers = map[string]float64{"positions": c.tokens, "same_top": c.tokens, "kl_sum": c.tokens * distance}
		}
		for _, f := range []*fixture{scored, stepped} {
			if r := f.analyse(); r.Verdict != c.verdict || r.hasFinding("some_word_salad") != (c.verdict == summary.Rejected) {
				t.Errorf("%s: %s, with %+v", name, r.Verdict, r.Findings)
			}
		}
	}
}
