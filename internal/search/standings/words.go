package standings

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/search/decide"
)

// Amount writes a value of the objective.
func (s *Search) Amount(value float64) string { return report.Amount(s.Metric, value) }

// Describe says in a line what a run showed.
func (s *Search) Describe(run Run) string {
	switch {
	case run.Out != "":
		return fmt.Sprintf("%s: %s", run.Out, run.Reason)
	case math.IsNaN(run.Value):
		return "no figure: " + run.Reason
	case run.Passed:
		return "passed, with " + s.Amount(run.Value)
	case run.Round == decide.Whole:
		return "not confirmed: " + run.Reason
	}
	if at := slices.IndexFunc(run.Limits, func(limit decide.Limit) bool { return limit.Over > 0 }); at >= 0 {
		return s.Amount(run.Value) + ", but " + run.Limits[at].Text
	}
	return s.Amount(run.Value)
}

// objective writes a value so that it can be read with no table around it.
func (r *Report) objective(value float64) string {
	amount := r.search.Amount(value)
	if energy, per, found := strings.Cut(amount, " J/"); found {
		return energy + " J a " + per
	}
	return r.Metric + " " + amount
}

func (r *Report) headline() string {
	switch {
	case r.Winner != nil:
		return fmt.Sprintf("Ship %s: %s%s", r.Winner.Label, r.objective(*r.Winner.Value), r.againstOwn())
	case r.BestSoFar != nil:
		return fmt.Sprintf("The best so far is %s, unconfirmed: %s in short runs", r.BestSoFar.Label, r.objective(*r.BestSoFar.Screened))
	case r.Verdict == summary.Rejected:
		return "Nothing to ship: every candidate was rejected or failed"
	}
	return "No set-up is confirmed"
}

// againstOwn sets the winner against the plan's own set-up, like run with like.
func (r *Report) againstOwn() string {
	winner, own := r.Winner.standing, r.Own.standing
	value, other, where := winner.Confirmed, own.Confirmed, ""
	if math.IsNaN(other) {
		value, other, where = winner.Screened, own.Screened, " in short runs"
	}
	change := (value - other) / math.Abs(other)
	switch {
	case own.Candidate == winner.Candidate:
		return "; it is the plan's own set-up"
	case own.State == decide.Rejected:
		return "; the plan's own set-up is rejected"
	case own.State == decide.Failed:
		return "; the plan's own set-up failed"
	case math.IsNaN(change) || math.IsInf(change, 0):
		return ""
	case own.State == decide.Tied && math.Abs(change) < 2*r.result.Noise:
		return ", about the same as the plan's own set-up"
	case change < 0:
		return fmt.Sprintf(", %.0f %% below the plan's own set-up%s", -100*change, where)
	}
	return fmt.Sprintf(", %.0f %% above the plan's own set-up%s", 100*change, where)
}

// notes hold what a reader must know beside the headline.
func (r *Report) notes() []string {
	s, notes := r.search, []string{}
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	switch r.End {
	case "":
		add("The search has no end: it is still going, or was cut off. 'edgesoak resume' goes on with one that was cut off.")
	case seriesfile.EndStopped:
		add("The search was stopped. To go on with it, give its folder to 'edgesoak resume'.")
	case seriesfile.EndSetupFailed:
		add("The search could not go on: %s. Mend that. Then give its folder to 'edgesoak resume', or search again if you changed the plan.", oneLine(s.File.EndMessage))
	case seriesfile.EndBudget:
		add("The budget of %s ran out. Raise it, or vary fewer settings.", human.Duration(1000*s.BudgetS))
	}
	if n := r.count(decide.Untested); n > 0 {
		add("Untested or unconfirmed: %d of %s. One of them may be better.", n, human.Count(len(r.Candidates), "candidate"))
	}
	if n := r.count(decide.Tied); n > 0 {
		add("Tied with the winner: %s.", human.Count(n, "candidate"))
	}
	if slices.ContainsFunc(s.Vary, func(v seriesfile.Setting) bool { return v.Key == "model" && len(v.Values) > 1 }) {
		switch {
		case !s.AnswerChecks:
			add("Across these models, quality not checked: the plan has no answer checks, so a model that answers badly can win.")
		case !slices.ContainsFunc(s.Criteria, func(c manifest.Criterion) bool { return strings.Contains(c.Metric, "answer_pass_rate") }):
			add("Across these models, no limit was set on quality: add a criterion on answer_pass_rate.")
		}
	}
	if r.Winner != nil && r.Winner.whole().TopOfRange {
		add("The winner carries the highest load of the range, and may carry more. Give the range a higher 'to'.")
	}
	if len(s.Criteria) == 0 {
		add("The plan has no criteria, so a candidate only had to run with no failure.")
	}
	if metric, err := metrics.Parse(s.Metric); err == nil && r.Winner != nil {
		if n, need := r.Winner.whole().Samples, metric.SamplesNeeded(nil, nil); n != nil && *n < need {
			add("The winner's figure rests on %s. A criterion on it would need %d.", human.Count(*n, "sample"), need)
		}
	}
	if n := len(slices.DeleteFunc(slices.Clone(s.Runs), func(run Run) bool { return !run.Unread })); n > 0 {
		add("Missing or unreadable: %s. If this is a copy, fetch it again.", human.Count(n, "run"))
	}
	return notes
}
