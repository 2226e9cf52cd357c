package standings

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/decide"
)

// Amount writes a value of the objective.
func (s *Search) Amount(value float64) string { return report.Amount(s.Metric, value) }

// Describe says in a line what a run showed.
func (s *Search) Describe(run Run) string {
	switch note := run.note(); {
	case run.Out != "":
		return fmt.Sprintf("%s: %s", run.Out, note)
	case run.Fault != "":
		return note
	case math.IsNaN(run.Value):
		return "no figure: " + note
	case run.Passed:
		return "passed, with " + s.Amount(run.Value)
	case run.Round == decide.Whole:
		return "not confirmed: " + note
	case note != "":
		return s.Amount(run.Value) + ", but " + note
	}
	return s.Amount(run.Value)
}

// note says what was wrong with a run, if anything.
func (run Run) note() string {
	broken := slices.IndexFunc(run.Limits, func(limit decide.Limit) bool { return limit.Over > 0 })
	switch {
	case run.Fault != "" && run.Warm:
		return run.Reason + "; the board was still warm from earlier runs"
	case run.Reason == "" && broken >= 0:
		return run.Limits[broken].Text
	}
	return run.Reason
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
	var gaps string
	if n := r.count(decide.Untested); n > 0 {
		gaps = fmt.Sprintf("; %d of %d candidates untested", n, len(r.Candidates))
	}
	if r.AnswersUnchecked {
		gaps += "; answers not checked"
	}
	switch {
	case r.Winner != nil:
		return fmt.Sprintf("Ship %s: %s%s%s", r.Winner.Label, r.objective(*r.Winner.Value), r.againstOwn(), gaps)
	case r.BestSoFar != nil:
		return fmt.Sprintf("The best so far is %s, unconfirmed: %s in short runs%s",
			r.BestSoFar.Label, r.objective(*r.BestSoFar.Screened), gaps)
	case r.Verdict == summary.Rejected && r.Own.standing.Passed:
		return "Only the plan's own set-up passed: every candidate was rejected or failed"
	case r.Verdict == summary.Rejected:
		return "Nothing to ship: every candidate was rejected or failed"
	}
	return "No set-up is confirmed"
}

// againstOwn sets the winner against the plan's own set-up, whole run with whole run or short with short.
func (r *Report) againstOwn() string {
	winner, own := r.Winner.standing, r.Own.standing
	value, other, where := winner.Whole, own.Whole, ""
	if math.IsNaN(other) {
		value, other, where = winner.Short, own.Short, " in short runs"
		if winner.Worsened || !r.race.Total && (value < other) != (winner.Whole < other) {
			value = math.NaN() // the whole plan has shown that its short runs do not stand for it
		}
	}
	change := (value - other) / math.Abs(other)
	switch {
	case own.Candidate == winner.Candidate:
		return "; it is the plan's own set-up"
	case own.State == decide.Rejected:
		return "; the plan's own set-up is rejected"
	case own.State == decide.Failed:
		return "; the plan's own set-up failed"
	case math.IsNaN(change) || math.IsInf(change, 0) || r.race.Unit == metrics.Celsius:
		return ""
	case own.State == decide.Tied:
		return ", too close to call against the plan's own set-up"
	case change < 0:
		return fmt.Sprintf(", %.0f %% below the plan's own set-up%s", -100*change, where)
	}
	return fmt.Sprintf(", %.0f %% above the plan's own set-up%s", 100*change, where)
}

// betterOwn warns against shipping a winner that is worse than the plan's own set-up. That cannot win if it is no candidate.
func (r *Report) betterOwn() layout.List {
	own := r.Own.standing
	if own.Candidate < r.search.Size() || own.State != decide.Unconfirmed || own.Broke != nil || r.Own.Value == nil ||
		(*r.Own.Value > *r.Winner.Value) != r.Maximize {
		return nil
	}
	item := layout.Item{Tone: layout.Doubt, Text: "The plan's own set-up is no candidate, but it "}
	switch amount := r.search.Amount(*r.Own.Value); {
	case own.Passed:
		item.Text += "passed the whole plan with " + amount + ", which is better than the winner."
		item.Then = "Next: Keep it, unless you have another reason to change."
	case r.Own.whole() == nil:
		item.Text += "may be better than the winner: its short runs gave " + amount + "."
		item.Then = "Next: Before you change it, give it the whole plan: edgesoak run PLAN"
	default:
		return nil
	}
	return layout.List{item}
}

// whyNoWinner names the nearest miss, and what to do next.
func (r *Report) whyNoWinner() layout.Item {
	if miss := r.NearestMiss; miss != nil {
		limit, where := miss.standing.Broke, "in the whole plan"
		if miss.whole() == nil {
			where = "in a short run"
		}
		return layout.Item{
			Text: fmt.Sprintf("The nearest miss is %s: %s, %s.", miss.Label, where, limit.Text),
			Then: "Next: " + limit.Remedy + " Then search again, with values that go further that way.",
		}
	}
	first := r.Candidates[0]
	return layout.Item{
		Text: fmt.Sprintf("No candidate came near to passing. For example, %s: %s.", first.Label, first.Reason),
		Then: "Next: Read the report of that run, " + first.Runs[len(first.Runs)-1] +
			". Check the plan with 'edgesoak doctor PLAN', and search again.",
	}
}

// notes hold what a reader must know beside the headline.
func (r *Report) notes() []string {
	s, notes := r.search, []string{}
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	switch r.End {
	case "":
		add("The search has no end: it is still going, or was cut off. 'edgesoak resume' goes on with one that was cut off.")
	case seriesfile.EndStopped:
		if ids := s.Unscored(); len(ids) > 0 {
			add("The limit on fidelity.surprise needs scores. Give each of these runs to 'edgesoak score RUN --model TRUSTED.gguf', "+
				"and then the search's folder to 'edgesoak resume': %s.", strings.Join(ids, ", "))
		} else {
			add("The search was stopped. To go on with it, give its folder to 'edgesoak resume'.")
		}
	case seriesfile.EndSetupFailed:
		add("The search could not go on: %s. Mend that. Then give its folder to 'edgesoak resume', or search again if you changed the plan.",
			s.stored(s.File.EndMessage))
	case seriesfile.EndBudget:
		add("The budget of %s ran out. Raise it, or vary fewer settings.", human.Duration(1000*s.BudgetS))
	}
	if n := r.count(decide.Untested) + r.count(decide.Unconfirmed); n > 0 {
		add("Untested or unconfirmed: %d of %s. One of them may be better.", n, human.Count(len(r.Candidates), "candidate"))
	}
	if n := r.count(decide.Tied); n > 0 {
		add("Tied with the winner: %s.", human.Count(n, "candidate"))
	}
	if setting := s.Unlimited(); setting != nil && setting.NeedsChecks() {
		add("Answer quality not checked: only a limit on answer_pass_rate can see what %s does, so the set-up that answers worst can win.",
			setting.Key)
	} else if s.LeavesAnswersUnchecked() {
		add("Answer quality not checked: no criterion limits fidelity or answer_pass_rate, so the set-up that answers worst can win.")
	} else if r.AnswersUnchecked {
		add("Answer quality not checked: the checks only forbid phrases, so word salad passes them. Give the prompts an expect.")
	}
	if r.Winner != nil && r.Winner.whole().TopOfRange {
		add("The winner carries the highest load of the range, and may carry more. Give the range a higher 'to'.")
	}
	if len(s.Criteria) == 0 {
		add("The plan has no criteria, so a candidate only had to run with no failure, and with no leak found.")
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
