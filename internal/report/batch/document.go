package batch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// named bounds each list of units in the verdict box; the table has them all.
const named = 5

// Write writes the batch in one of [report.Formats]. With brief, a document has only its verdict box.
func (b *Batch) Write(w io.Writer, format string, brief bool, screen layout.Screen) error {
	switch format {
	case "json":
		return report.WriteJSON(w, b)
	case "csv":
		var dirs, spans []string
		for _, u := range b.where((*Unit).hasRun) {
			dirs, spans = append(dirs, u.Dir), append(spans, u.spans...)
		}
		slices.Sort(spans)
		return report.WriteCSV(w, dirs, slices.Compact(spans))
	}
	d := b.opening()
	if !brief {
		d.Add("Units", append([]layout.Block{b.table()}, b.charts()...)...)
	}
	if format == "junit" {
		return d.JUnit(w, b.suite())
	}
	return d.Write(w, format, screen)
}

func (b *Batch) suite() layout.Suite {
	suite := layout.Suite{Name: "batch", Properties: [][2]string{{"verdict", string(b.Verdict)}}}
	for _, u := range b.Units {
		outcome := report.VerdictOutcome(u.Verdict)
		if !u.hasRun() {
			outcome = layout.Errored
		}
		suite.Cases = append(suite.Cases, layout.Case{Name: u.name, Outcome: outcome, Message: strings.TrimSpace(u.verdict().Text + ". " + u.remark() + " " + u.Next)})
	}
	return suite
}

func (b *Batch) with(verdict summary.Verdict) []*Unit {
	return b.where(func(u *Unit) bool { return u.Verdict == verdict })
}

// troubles are the verdicts that need attention, worst first.
var troubles = []summary.Verdict{summary.Rejected, Missing, Unreadable, summary.Inconclusive}

func (b *Batch) opening() *layout.Document {
	runs := b.where((*Unit).hasRun)
	d := &layout.Document{Title: "edgesoak batch", Subtitle: human.Count(len(runs), "run"), Tone: report.VerdictTone(b.Verdict), Simulated: b.Simulated}
	if len(runs) > 0 && runs[0].plan != "" && distinct(runs, func(u *Unit) string { return u.plan }) == 1 {
		d.Subtitle += " of " + runs[0].plan
	}
	d.Headline = fmt.Sprintf("%d of %d accepted", len(b.with(summary.Accepted)), len(b.Units))
	for _, verdict := range troubles {
		if units := b.with(verdict); len(units) > 0 {
			d.Headline += fmt.Sprintf(", %d %s", len(units), verdict)
			d.Findings = append(d.Findings, troubled(units)...)
		}
	}
	if n := len(b.with(summary.Measured)) + len(b.with("")); n > 0 {
		d.Headline += fmt.Sprintf(", %d only measured", n)
		d.Summary = append(d.Summary, "A run that was only measured is no pass: it was a trial, or had no criterion on a server or product.")
	}
	outliers := b.Outliers()
	d.Findings = append(d.Findings, outliers...)
	if b.Verdict == summary.Accepted && len(outliers) == 0 {
		d.Findings = append(d.Findings, layout.Item{Tone: layout.Good, Text: "No unit is unlike the rest." + b.leastMargin(), Then: "Next: Keep these runs as the reference for later batches."})
	}
	if odd := b.where(func(u *Unit) bool { return u.hasRun() && (u.Outlier || u.Reason != "") }); len(odd) > 0 {
		d.Summary = append(d.Summary, "A unit's own report has the evidence: edgesoak report "+odd[0].Dir)
	}
	if copies := len(runs) - distinct(runs, func(u *Unit) string { return *u.RunID }); copies > 0 {
		d.Summary = append(d.Summary, "Some folders hold copies of one run, so fewer units were tested than are listed. Compare the run ids.")
	}
	d.Summary = append(d.Summary, cautions(runs)...)
	return d
}

func (b *Batch) leastMargin() string {
	judged := b.where(func(u *Unit) bool { return u.tightest != nil })
	if len(judged) == 0 {
		return ""
	}
	share := func(u *Unit) float64 { margin, bound := report.Margin(*u.tightest); return margin / max(bound, -bound) }
	u := slices.MinFunc(judged, func(a, b *Unit) int { return cmp.Compare(share(a), share(b)) })
	return fmt.Sprintf(" The least margin is on %s: %s.", u.name, report.CriterionWords(*u.tightest))
}

// troubled says why units with one verdict have it.
func troubled(units []*Unit) (list layout.List) {
	first := units[0]
	if first.Verdict == Missing || len(units) > 3 {
		item := layout.Item{Label: names(units), Tone: first.verdict().Tone, Text: string(first.Verdict) + ". " + first.name + ": " + first.Reason, Then: "Next: " + first.Next}
		if first.Verdict == Missing {
			item.Text = "missing: no run arrived."
		}
		return layout.List{item}
	}
	for _, u := range units {
		list = append(list, layout.Item{Label: u.name, Tone: u.verdict().Tone, Text: string(u.Verdict) + ". " + u.Reason, Then: "Next: " + u.Next})
	}
	return list
}

func names(units []*Unit) string {
	var all []string
	for _, u := range units {
		all = append(all, u.name)
	}
	return human.Some(all, named)
}

// Outliers says which units are unlike the rest, and in what.
func (b *Batch) Outliers() (list layout.List) {
	const shown = 3
	outliers := b.where(func(u *Unit) bool { return u.Outlier })
	slices.SortStableFunc(outliers, func(a, b *Unit) int { return cmp.Compare(b.Unlike[0].size, a.Unlike[0].size) })
	for _, u := range outliers[:min(len(outliers), shown)] {
		item := layout.Item{Label: u.name, Tone: layout.Doubt, Text: u.unlikeness(2), Then: "Next: Swap its place and its supply with a good unit's and run both again, to see whether the difference follows the unit."}
		if u.Unlike[0].Metric == hottest && u.Unlike[0].Value > u.Unlike[0].Others {
			item.Then = "Next: Check its heat sink, thermal pad and fan, and the air where it stands."
		}
		if keys := b.setUpDiffers(u); len(keys) > 0 {
			item.Text += " Its set-up differs too: " + human.Some(keys, 2) + "."
			item.Then = "Next: Give it the same set-up as the others, and run it again."
		}
		list = append(list, item)
	}
	if len(outliers) > shown {
		list = append(list, layout.Item{Label: names(outliers[shown:]), Tone: layout.Doubt, Text: "also unlike the rest."})
	}
	return list
}

func (s subject) String() string { return strings.TrimSpace(s.Group + " " + s.Metric) }

func (u *Unit) unlikeness(figures int) string {
	var parts []string
	for _, d := range u.Unlike[:min(len(u.Unlike), figures)] {
		parts = append(parts, fmt.Sprintf("%s is %s against %s", d.subject, report.Amount(d.Metric, d.Value), report.Amount(d.Metric, d.Others)))
	}
	return "Unlike the rest: " + strings.Join(parts, "; ") + "."
}

// setUpDiffers lists the settings that u has otherwise than all the units that are no outliers.
func (b *Batch) setUpDiffers(u *Unit) (keys []string) {
	const enough = 20
	others := b.where(func(other *Unit) bool { return other.testID == u.testID && !other.Outlier && other.hasRun() })
	if len(others) == 0 {
		return nil
	}
	own, usual := report.Flatten(u.config), report.Flatten(others[0].config)
	for _, other := range others[1:min(len(others), enough)] {
		theirs := report.Flatten(other.config)
		maps.DeleteFunc(usual, func(key, value string) bool { return theirs[key] != value })
	}
	for _, key := range slices.Sorted(maps.Keys(usual)) {
		if own[key] != usual[key] {
			keys = append(keys, fmt.Sprintf("%s is %s against %s", key, human.Clip(cmp.Or(own[key], "not set"), 30), human.Clip(usual[key], 30)))
		}
	}
	return keys
}

// cautions say where the rows are not what they seem.
func cautions(runs []*Unit) (lines []string) {
	if n := distinct(runs, func(u *Unit) string { return u.testID }); n > 1 {
		lines = append(lines, fmt.Sprintf("These runs are of %d different tests. A unit is held only against those with its own.", n))
	}
	if copies := len(runs) - distinct(runs, func(u *Unit) string { return u.Host + " " + *u.RunID }); copies > 0 {
		lines = append(lines, fmt.Sprintf("Copies of a run have a row each: %d of these repeat another.", copies))
	}
	if distinct(runs, func(u *Unit) string { return strconv.FormatBool(u.simulated) }) > 1 {
		lines = append(lines, "Some of these runs are simulated, and say nothing about real hardware.")
	}
	return lines
}

func (u *Unit) verdict() layout.Cell {
	if !u.hasRun() {
		return layout.Cell{Text: string(u.Verdict), Tone: layout.Doubt}
	}
	return layout.Cell{Text: cmp.Or(string(u.Verdict), "trial"), Tone: report.VerdictTone(u.Verdict)}
}

func (u *Unit) remark() string {
	text := u.Reason
	if u.Outlier {
		text += " " + u.unlikeness(1)
	}
	return strings.TrimSpace(text)
}

// table has a row for each unit, and those that need attention first.
func (b *Batch) table() layout.Table {
	attention := func(u *Unit) int {
		if at := slices.Index(troubles, u.Verdict); at >= 0 {
			return at
		} else if u.Outlier {
			return len(troubles)
		}
		return len(troubles) + 1
	}
	table := layout.Table{
		Cards: true, Note: "The margin is the least that the unit has to any of the plan's limits. Temperature and power are those of the whole run.",
		Columns: slices.Concat(layout.Columns(layout.Label, "host", "verdict", "", "run"), layout.Columns(layout.Number, "margin", "max °C", "mean W")),
	}
	for _, u := range slices.SortedStableFunc(slices.Values(b.Units), func(x, y *Unit) int { return attention(x) - attention(y) }) {
		verdict, unlike, margin := u.verdict(), layout.Cell{Tone: layout.Doubt}, ""
		if u.simulated && slices.ContainsFunc(b.Units, func(other *Unit) bool { return other.hasRun() && !other.simulated }) {
			verdict.Text += " (SIMULATED)"
		}
		if u.Outlier {
			unlike.Text = "outlier"
		}
		if u.tightest != nil {
			margin = report.MarginText(*u.tightest)
		}
		runID := *cmp.Or(u.RunID, new(""))
		table.Rows = append(table.Rows, append([]layout.Cell{{Text: strings.TrimSuffix(u.name, " ("+runID+")")}, verdict, unlike}, layout.Cells(runID, margin,
			human.Optional(u.figure(subject{Metric: hottest}), human.Figure), human.Optional(u.figure(subject{Metric: meanWatts}), human.Figure))...))
	}
	return table
}

// charts show each figure that makes an outlier, unit by unit, or else the temperatures.
func (b *Batch) charts() (blocks []layout.Block) {
	const mostCharts, mostRows = 3, 24
	var subjects []subject
	for _, u := range b.Units {
		if u.Outlier && !slices.Contains(subjects, u.Unlike[0].subject) && len(subjects) < mostCharts {
			subjects = append(subjects, u.Unlike[0].subject)
		}
	}
	if len(subjects) == 0 {
		subjects = []subject{{Metric: hottest}}
	}
	for _, s := range subjects {
		chart := layout.Intervals{Title: s.String() + ", by unit"}
		for _, u := range b.Units {
			if value := u.figure(s); value != nil {
				row := layout.Interval{Name: u.name, Low: *value, Value: *value, High: *value, Text: report.Amount(s.Metric, *value)}
				if slices.ContainsFunc(u.Unlike, func(d Deviation) bool { return d.subject == s }) {
					row.Tone = layout.Doubt
				}
				chart.Rows = append(chart.Rows, row)
			}
		}
		slices.SortStableFunc(chart.Rows, func(a, b layout.Interval) int { return cmp.Compare(b.Value, a.Value) })
		if n := len(chart.Rows); n > mostRows {
			chart.Rows, chart.Note = slices.Delete(chart.Rows, mostRows/2, n-mostRows/2), fmt.Sprintf("the %d highest and lowest of %d", mostRows/2, n)
		}
		blocks = append(blocks, chart)
	}
	return blocks
}
