package standings

import (
	"cmp"
	"fmt"
	"math"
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
	decide.Winner: layout.Good, decide.Rejected: layout.Bad, decide.Failed: layout.Bad, decide.Untested: layout.Doubt,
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
	d := &layout.Document{
		Title: r.Name, Subtitle: strings.Join(parts, ", "), Headline: r.Headline, Tone: report.VerdictTone(r.Verdict), Simulated: r.Simulated,
		Summary: slices.Concat([]string{fmt.Sprintf("It looked for %s among %s.", Goal(s.Search), human.Count(len(r.Candidates), "candidate"))}, r.Notes),
	}
	if r.Winner != nil {
		d.Findings = layout.List{{
			Text: "It passed the whole plan in a fresh run, " + r.Winner.Runs[0] + ", which its figure is from.",
			Then: "Use it with: edgesoak run PLAN --site " + filepath.Join(s.Dir, seriesfile.BestFile),
		}}
	}
	return d
}

func (r *Report) document(format string) *layout.Document {
	d, f := r.opening(), r.front()
	d.Add("Ranking", r.ranking(f, format == "html"))
	if f != nil && format == "html" {
		d.Add("Trade-off", r.chart(f))
	}
	d.Add("What each setting did", r.effectsTable())
	if r.Winner != nil {
		d.Add("The winner against each limit", criteriaTable(r.Winner.whole().Criteria))
	}
	if format == "html" {
		d.Add("Runs", r.runsTable())
	}
	return d
}

func (r *Report) ranking(f *front, page bool) layout.Table {
	const mostUntested, longReason = 20, 60
	more := layout.Columns(layout.Number, "")
	if f != nil && page {
		more[0].Title = f.title()
	}
	var rows []layout.Ranked
	unlisted := -mostUntested
	firstWith := map[string]string{} // a long reason is given once
	for _, c := range r.Candidates {
		if len(c.runs) == 0 {
			if unlisted++; unlisted > 0 {
				continue
			}
		}
		row := layout.Ranked{
			Name: c.Label, Out: !ranked(c), Result: layout.Cell{Text: string(c.State), Tone: tones[c.State]},
			Value: c.Value, Text: human.Optional(c.Value, r.search.Amount), More: layout.Cells("", c.Reason),
		}
		if first, given := firstWith[c.Reason]; given {
			row.More[1].Text = "as for " + first
		} else if len(c.runs) == 0 && len(c.Reason) > longReason {
			firstWith[c.Reason] = c.Label
		}
		if c.Value != nil && c.Confirmed == nil {
			row.Text += "*"
		}
		if len(c.runs) > 0 {
			row.File = cmp.Or(c.whole(), &c.runs[len(c.runs)-1]).ID + "/" + seriesfile.ReportFile
		}
		if f != nil && page {
			if point, ok := f.points[c.standing.Candidate]; ok {
				row.More[0].Text = report.Amount(f.criterion.Metric, point.X)
			}
		}
		rows = append(rows, row)
	}
	table := layout.Ranking("set-up", "objective", rows, append(more, layout.Column{Title: "why", Kind: layout.Prose})...)
	table.Note = "* The mean of its short runs; a figure without it is from the whole plan. Places and gaps compare short runs of the same round."
	if unlisted > 0 {
		table.Note += fmt.Sprintf(" %d more are untested; --format csv lists them.", unlisted)
	}
	return table
}

func (r *Report) effectsTable() layout.Table {
	table := layout.Table{
		Columns: slices.Concat(layout.Columns(layout.Label, "setting"), layout.Columns(layout.Prose, "value"), layout.Columns(layout.Number, "objective", "tried", "out")),
		Note:    "From the short runs, against the best candidate's value, with the other settings equal. It is an average: settings can depend on each other.",
	}
	for _, e := range r.Effects {
		change := human.Optional(e.Ratio, func(ratio float64) string {
			if math.Abs(ratio-1) <= 0.005 {
				return "0 %"
			}
			return fmt.Sprintf("%+.0f %%", 100*(ratio-1))
		})
		table.Rows = append(table.Rows, layout.Cells(e.Key, e.label, change, strconv.Itoa(e.Tried), strconv.Itoa(e.Out)))
	}
	return table
}

func criteriaTable(criteria []summary.Criterion) layout.Table {
	table := layout.Table{Columns: slices.Concat(layout.Columns(layout.Label, "group", "metric"), layout.Columns(layout.Number, "value", "limit", "margin"))}
	for _, c := range criteria {
		table.Rows = append(table.Rows, layout.Cells(c.Group, c.Metric, report.CriterionValue(c, c.Value), report.CriterionLimit(c), report.MarginText(c)))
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
			human.Optional(summary.Number(run.Value), r.search.Amount), human.Duration(1000*run.Seconds), run.Reason)
		row[0].File = run.ID + "/" + seriesfile.ReportFile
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
	return layout.Suite{Name: r.Name, Seconds: r.SpentS, Cases: []layout.Case{{Name: "search", Outcome: outcome, Message: r.opening().Conclusion()}}}
}
