package standings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/decide"
)

var tones = map[decide.State]layout.Tone{
	decide.Winner: layout.Good, decide.Rejected: layout.Bad, decide.Failed: layout.Bad,
	decide.Unconfirmed: layout.Doubt, decide.Untested: layout.Doubt,
}

// Goal says what the search is after, as in "the lowest power.j_per_token of B".
func Goal(s *seriesfile.Search) string {
	if s.Maximize {
		return fmt.Sprintf("the highest %s of %s", s.Metric, s.Group)
	}
	return fmt.Sprintf("the lowest %s of %s", s.Metric, s.Group)
}

func (r *Report) opening() *layout.Document {
	s := r.search
	parts := []string{"search " + r.ID, human.Count(len(s.Runs), "run"), human.Duration(1000 * r.SpentS)}
	if len(s.Runs) > 0 && s.Runs[0].Device != "" {
		parts = append(parts, s.Runs[0].Device)
	}
	goal := fmt.Sprintf("It looked for %s among %s.", Goal(s.Search), human.Count(len(r.Candidates), "candidate"))
	d := &layout.Document{
		Title: r.Name, Subtitle: strings.Join(parts, ", "), Headline: r.Headline,
		Tone: report.VerdictTone(r.Verdict), Simulated: r.Simulated,
		Summary: slices.Concat([]string{goal}, r.Notes),
	}
	if r.Winner != nil {
		d.Findings = layout.List{{
			Text: "It passed the whole plan in a fresh run, " + r.Winner.Runs[0] + ", which its figure is from.",
			Then: "Use it with: edgesoak run PLAN --site " + filepath.Join(s.Dir, seriesfile.BestFile),
		}}
		d.Findings = append(d.Findings, r.betterOwn()...)
	}
	if r.Verdict == summary.Rejected || r.NearestMiss != nil {
		d.Findings = layout.List{r.whyNoWinner()}
	}
	return d
}

func (r *Report) pageOf(run *Run) string { return report.PagePath(filepath.Join(r.search.Dir, run.ID)) }

func (r *Report) document(format string) *layout.Document {
	d, tradeOffs := r.opening(), r.tradeOffs()
	if format != "html" { // a terminal has room for the answers' figure alone
		tradeOffs = slices.DeleteFunc(tradeOffs, func(t *tradeOff) bool { return !t.ofAnswers })
	}
	d.Add("Ranking", r.ranking(tradeOffs))
	if format == "html" {
		var charts []layout.Block
		for _, t := range tradeOffs {
			if len(t.points) > 1 {
				charts = append(charts, r.chart(t))
			}
		}
		d.Add("Trade-off", charts...)
	}
	d.Add("What each setting did", r.effectsTable())
	if r.Winner != nil {
		d.Add("The winner against each limit", criteriaTable(r.Winner.whole().Criteria))
		d.Add(report.ShipTitle, r.Winner.whole().Commands...)
	}
	if format == "html" {
		d.Add("Runs", r.runsTable())
	}
	return d
}

func (r *Report) ranking(tradeOffs []*tradeOff) layout.Table {
	const mostUntested, longReason = 20, 60
	var more []layout.Column
	for _, t := range tradeOffs {
		more = append(more, layout.Column{Title: strings.TrimPrefix(t.criterion.Metric, "fidelity."), Kind: layout.Number})
	}
	var rows []layout.Ranked
	unlisted, starred := -mostUntested, false
	firstWith := map[string]string{} // a long reason is given once
	for _, c := range r.rows {
		isOwn := c.standing.Candidate == r.search.Own
		if len(c.runs) == 0 && !isOwn {
			if unlisted++; unlisted > 0 {
				continue
			}
		}
		row := layout.Ranked{
			Name: c.Label, Out: !ranked(c), Result: layout.Cell{Text: cmp.Or(string(c.State), "compared"), Tone: tones[c.State]},
			Value: c.Value, Text: human.Optional(c.Value, r.search.Amount),
		}
		if len(c.runs) == 0 && c.State == "" {
			row.Result.Text = "not run"
		}
		if isOwn && r.search.Own < r.search.Size() {
			row.Name += " (own)"
		}
		for _, t := range tradeOffs {
			row.More = append(row.More, layout.Cell{})
			if point, ok := t.points[c.standing.Candidate]; ok {
				row.More[len(row.More)-1].Text = t.amount(point.X)
			}
		}
		reason := c.Reason
		for _, criterion := range r.search.Criteria { // a column has no room for what each metric means
			reason = strings.ReplaceAll(reason, criterion.Metric+report.Gloss(criterion.Metric), criterion.Metric)
		}
		if first, given := firstWith[c.Reason]; given {
			reason = "as for " + first
		} else if len(c.runs) == 0 && len(c.Reason) > longReason {
			firstWith[c.Reason] = c.Label
		}
		if row.More = append(row.More, layout.Cell{Text: reason}); c.Value != nil && c.Confirmed == nil {
			row.Text, starred = row.Text+"*", true
		}
		if len(c.runs) > 0 {
			row.File = r.pageOf(cmp.Or(c.whole(), &c.runs[len(c.runs)-1]))
		}
		rows = append(rows, row)
	}
	table := layout.Ranking("set-up", "objective", rows, append(more, layout.Column{Title: "why", Kind: layout.Prose})...)
	var notes []string
	if starred {
		notes = append(notes, "* From short runs. A figure with no star is from the whole plan.")
	}
	if r.search.Own < r.search.Size() {
		notes = append(notes, "(own) marks the plan's own set-up.")
	}
	if unlisted > 0 {
		notes = append(notes, fmt.Sprintf("%d more are untested; --format csv lists them.", unlisted))
	}
	table.Note = strings.Join(notes, " ")
	return table
}

func (r *Report) effectsTable() layout.Table {
	table := layout.Table{
		Columns: slices.Concat(layout.Columns(layout.Label, "setting"), layout.Columns(layout.Prose, "value"),
			layout.Columns(layout.Number, "objective", "tried", "out")),
	}
	if slices.ContainsFunc(r.Effects, func(e Effect) bool { return e.change() != "" }) {
		table.Note = "Against the value that shows 0, with the other settings equal. It is an average: settings can depend on each other."
		if r.hasShortRuns() {
			table.Note += " It is from short runs, without the set-ups that did worse in the whole plan."
		}
	}
	for _, e := range r.Effects {
		table.Rows = append(table.Rows, layout.Cells(e.Key, e.label, e.change(), strconv.Itoa(e.Tried), strconv.Itoa(e.Out)))
	}
	return table
}

func criteriaTable(criteria []summary.Criterion) layout.Table {
	table := layout.Table{
		Columns: slices.Concat(layout.Columns(layout.Label, "group", "metric"), layout.Columns(layout.Number, "value", "limit", "margin")),
	}
	for _, c := range criteria {
		value, limit, _ := report.ValueAndLimit(c)
		table.Rows = append(table.Rows, layout.Cells(c.Group, c.Metric, value, limit, report.MarginText(c)))
	}
	return table
}

func (r *Report) runsTable() layout.Table {
	table := layout.Table{Columns: []layout.Column{
		{Title: "run", Kind: layout.Label}, {Title: "stage", Kind: layout.Label}, {Title: "set-up", Kind: layout.Prose},
		{Title: "objective", Kind: layout.Number}, {Title: "length", Kind: layout.Number}, {Title: "note", Kind: layout.Prose},
	}}
	for i, run := range r.search.Runs {
		row := layout.Cells(strconv.Itoa(i+1), Stage(run.Round), r.search.Label(run.Candidate),
			human.Optional(summary.Number(run.Value), r.search.Amount), human.Duration(1000*run.Seconds), run.note())
		row[0].File = r.pageOf(&run)
		table.Rows = append(table.Rows, row)
	}
	return table
}

// Stage names a round.
func Stage(round int) string {
	if round == decide.Whole {
		return "whole plan"
	}
	return fmt.Sprintf("short run, round %d", round)
}

func (r *Report) suite() layout.Suite {
	outcome := report.VerdictOutcome(r.Verdict)
	cases := []layout.Case{{Name: "search", Outcome: outcome, Message: r.opening().Conclusion()}}
	return layout.Suite{Name: r.Name, Seconds: r.SpentS, Cases: cases}
}
