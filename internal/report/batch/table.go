package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// rows has a row for each unit, and those that need attention first.
// A terminal has no room for the reasons beside the figures, so there they follow as a list.
func (b *Batch) rows(narrow bool) []layout.Block {
	var reasons layout.List
	attention := func(u *Unit) int {
		if at := slices.Index(troubles, u.state()); at >= 0 {
			return at
		} else if u.Outlier {
			return len(troubles)
		}
		return len(troubles) + 1
	}
	speed, _ := b.speed()
	table := layout.Table{
		Cards: true,
		Columns: slices.Concat(
			layout.Columns(layout.Label, "unit", "verdict", "", "run"), layout.Columns(layout.Number, "margin", "max °C", "mean W", speed.String()),
			layout.Columns(layout.Prose, "why"),
		),
	}
	anyReal := slices.ContainsFunc(b.Units, func(u *Unit) bool { return u.hasRun() && !u.simulated })
	for _, u := range slices.SortedStableFunc(slices.Values(b.Units), func(x, y *Unit) int { return attention(x) - attention(y) }) {
		verdict, unlike, margin := layout.Cell{Text: u.state(), Tone: u.tone()}, layout.Cell{Tone: layout.Doubt}, ""
		if u.simulated && anyReal {
			verdict.Text += " (SIMULATED)"
		}
		if u.Outlier && b.Golden == nil {
			unlike.Text = "outlier"
		}
		run := layout.Cell{Text: *cmp.Or(u.RunID, new(""))}
		if u.hasRun() {
			run.File = report.PagePath(u.Dir)
		}
		figure := func(of subject, write func(float64) string) string {
			if u.Untested { // they may not even be this unit's
				return ""
			}
			return human.Optional(u.figure(of), write)
		}
		if u.tightest != nil && !u.Untested {
			margin = report.MarginText(*u.tightest)
		}
		remark := u.remark()
		if narrow && remark != "" {
			reasons, remark = append(reasons, layout.Item{Label: u.name, Tone: u.tone(), Text: remark}), ""
		}
		row := []layout.Cell{{Text: strings.TrimSuffix(u.name, " ("+run.Text+")")}, verdict, unlike, run}
		table.Rows = append(table.Rows, append(row, layout.Cells(margin, figure(subject{Metric: hottest}, human.Figure),
			figure(subject{Metric: meanWatts}, human.Figure), figure(speed, speed.amount), remark)...))
	}
	table.Note = b.rowsNote()
	return []layout.Block{table, reasons}
}

// rowsNote explains only the columns that the table has.
func (b *Batch) rowsNote() string {
	var notes []string
	tested := where(b.Units, func(u *Unit) bool { return !u.Untested })
	if slices.ContainsFunc(tested, func(u *Unit) bool { return u.tightest != nil }) {
		notes = append(notes, "The margin is the least that the unit has to any of the plan's limits.")
	}
	if slices.ContainsFunc(tested, func(u *Unit) bool {
		return cmp.Or(u.figure(subject{Metric: hottest}), u.figure(subject{Metric: meanWatts})) != nil
	}) {
		notes = append(notes, "Temperature and power are those of the whole run.")
	}
	return strings.Join(notes, " ")
}

// charts show each unit's temperature, watts and speed, and then other figures in which a unit stands out.
func (b *Batch) charts() (blocks []layout.Block) {
	const mostCharts = 6
	subjects := []subject{{Metric: hottest}, {Metric: meanWatts}}
	if speed, found := b.speed(); found {
		subjects = append(subjects, speed)
	}
	for _, u := range b.Units {
		for _, s := range u.oddFigures() {
			if !slices.Contains(subjects, s) && len(subjects) < mostCharts {
				subjects = append(subjects, s)
			}
		}
	}
	for _, s := range subjects {
		blocks = append(blocks, b.chart(s))
	}
	return blocks
}

// oddFigures are those that fail the golden limits or, if there are none, that are unlike the rest.
func (u *Unit) oddFigures() (subjects []subject) {
	for _, c := range u.AgainstGolden {
		if c.Result == summary.Fail {
			subjects = append(subjects, subject{c.Group, c.Metric})
		}
	}
	if u.AgainstGolden == nil {
		for _, d := range u.Unlike {
			subjects = append(subjects, d.subject)
		}
	}
	return subjects
}

func (b *Batch) chart(s subject) layout.Intervals {
	const mostRows = 100
	chart, odd := layout.Intervals{Title: s.String() + report.Gloss(s.Metric) + ", by unit"}, layout.Doubt
	if b.Golden != nil {
		odd = layout.Bad
		if at := slices.IndexFunc(b.Golden.Limits, func(l Limit) bool { return l.subject == s }); at >= 0 {
			l := b.Golden.Limits[at]
			chart.Levels = []layout.Level{{Name: "golden", Value: l.Golden}, {Name: "limit", Value: l.bound(), Limit: true}}
		}
	}
	for _, u := range b.Units {
		if value := u.figure(s); value != nil && !u.Untested {
			row := layout.Interval{Name: u.name, Low: *value, Value: *value, High: *value, Text: s.amount(*value)}
			if slices.Contains(u.oddFigures(), s) {
				row.Tone = odd
			}
			chart.Rows = append(chart.Rows, row)
		}
	}
	slices.SortStableFunc(chart.Rows, func(a, b layout.Interval) int { return cmp.Compare(b.Value, a.Value) })
	if n := len(chart.Rows); n > mostRows {
		chart.Rows = slices.Delete(chart.Rows, mostRows/2, n-mostRows/2)
		chart.Note = fmt.Sprintf("the %d highest and the %[1]d lowest of %d", mostRows/2, n)
	}
	return chart
}

func (g *Golden) table() layout.Table {
	table := layout.Table{
		Columns: append(layout.Columns(layout.Prose, "figure"), layout.Columns(layout.Number, "golden", "limit")...),
		Note:    "The golden runs are " + human.Some(g.Dirs, named) + ".",
	}
	for _, l := range g.Limits {
		table.Rows = append(table.Rows, layout.Cells(l.String()+report.Gloss(l.Metric), l.amount(l.Golden), l.amount(l.bound())))
	}
	return table
}
