package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/layout"
)

// VerdictOutcome is how a CI system is to show a verdict. Inconclusive is an
// error rather than a skip, since a skip shows as green.
func VerdictOutcome(verdict summary.Verdict) layout.Outcome {
	return map[summary.Verdict]layout.Outcome{
		summary.Rejected: layout.Failed, summary.Inconclusive: layout.Errored, "": layout.Skipped,
	}[verdict]
}

// junit writes a test case for the verdict and for each criterion.
func (r *run) junit(w io.Writer) error {
	document := r.tables(false)
	suite := layout.Suite{
		Name: document.Title, Seconds: r.Record.ReadToMS / 1000,
		Cases: []layout.Case{{Name: "verdict", Outcome: VerdictOutcome(r.Verdict), Message: document.Conclusion()}},
		Properties: [][2]string{
			{"run_id", r.RunID}, {"verdict", cmp.Or(string(r.Verdict), layout.Missing)}, {"scope", r.Scope}, {"simulated", fmt.Sprint(r.Simulated)},
			{"not_covered", strings.Join(r.NotCovered, " ")}, {"test_id", r.TestID}, {"config_id", r.ConfigID},
		},
	}
	for _, c := range r.Criteria {
		name := joinKnown(" ", CriterionGroup(c), c.Metric, CriterionLimit(c))
		if c.Implicit {
			name += " (implicit)"
		}
		value := cmp.Or(CriterionValue(c, c.Value), "not measured")
		if passedWithoutGrowth(c) {
			value = noGrowth
		}
		suite.Cases = append(suite.Cases, layout.Case{
			Name: name, Outcome: map[summary.Result]layout.Outcome{summary.Fail: layout.Failed, summary.Undecided: layout.Errored}[c.Result],
			Message: joinKnown(", ", string(c.Result)+": value "+value, labelled("n ", count(c.N), ""), c.Reason),
		})
	}
	return document.JUnit(w, suite)
}
