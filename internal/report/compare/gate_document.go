package compare

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// Write writes the gate in one of [Formats].
func (g *Gate) Write(w io.Writer, format string, screen layout.Screen) error {
	switch format {
	case "json":
		return report.WriteJSON(w, g)
	case "csv":
		rows := [][]any{{"group", "metric", "baseline", "new", "change", "change_at_least", "change_at_most", "tolerance", "result", "reason", "gate", "simulated"}}
		for _, f := range g.Figures {
			rows = append(rows, []any{f.Group, f.Metric, f.Baseline, f.Value, f.Change, f.AtLeast, f.AtMost, &g.Tolerance, f.Result, f.Reason, g.Result, simulated(g.Simulated)})
		}
		return report.WriteTable(w, rows)
	case "junit":
		d := g.document()
		outcomes := map[summary.Result]layout.Outcome{summary.Fail: layout.Failed, summary.Undecided: layout.Errored}
		suite := layout.Suite{Name: "gate", Cases: []layout.Case{{Name: "gate", Outcome: outcomes[g.Result], Message: d.Conclusion()}}}
		for _, f := range g.Figures {
			suite.Cases = append(suite.Cases, layout.Case{Name: f.String(), Outcome: outcomes[f.Result], Message: f.words()})
		}
		return d.JUnit(w, suite)
	}
	return g.document().Write(w, format, screen)
}

func changeWords(change float64) string {
	switch {
	case change == 0:
		return "no change"
	case change < 0:
		return human.Figure(-100*change) + " % better"
	}
	return human.Figure(100*change) + " % worse"
}

// words says how a figure changed: "B tpot_ms.p50 is 98.0 % worse: 19.8 ms against 10.0 ms".
func (f GateFigure) words() string {
	text := f.explained() + " is " + cmp.Or(f.amount(f.Value), "not known") + " against " + cmp.Or(f.amount(f.Baseline), "no value")
	if f.Change != nil {
		text += ", " + changeWords(*f.Change)
	}
	if f.Reason != "" {
		text += ", but " + f.Reason
	}
	return text + "."
}

func (g *Gate) with(result summary.Result) []GateFigure {
	figures := slices.DeleteFunc(slices.Clone(g.Figures), func(f GateFigure) bool { return f.Result != result })
	size := func(f GateFigure) float64 { return *cmp.Or(f.AtMost, f.Change, new(0.0)) }
	slices.SortStableFunc(figures, func(a, b GateFigure) int { return cmp.Compare(size(b), size(a)) })
	return figures
}

func (g *Gate) document() *layout.Document {
	tolerance := human.Percent(g.Tolerance)
	d := &layout.Document{
		Title: "edgesoak gate", Subtitle: fmt.Sprintf("%s against a baseline of %d", human.Count(len(g.New.Runs), "new run"), len(g.Baseline.Runs)),
		Simulated: g.Simulated, Tone: report.ResultCell(g.Result).Tone, Findings: slices.Clone(g.findings),
	}
	failed, open, passed := g.with(summary.Fail), g.with(summary.Undecided), g.with(summary.Pass)
	switch {
	case g.New.rejected():
		d.Headline = "GATE FAILED: the new side is rejected"
	case g.Result == summary.Fail:
		d.Headline = fmt.Sprintf("GATE FAILED: %s worse by more than %s", human.Count(len(failed), "figure"), tolerance)
	case g.Result == summary.Undecided:
		d.Headline = "GATE INCONCLUSIVE: these runs cannot tell"
	default:
		d.Headline = "GATE PASSED: no figure is worse by more than " + tolerance
		d.Findings = layout.List{{Tone: layout.Good, Text: "The closest: " + passed[0].words(), Then: "Next: Go ahead, and keep the same baseline, so that small losses cannot add up."}}
	}
	if len(failed) > 0 {
		d.Findings = append(d.Findings, layout.Item{Tone: layout.Bad, Text: failed[0].words(), Then: "Next: Undo what changed since the baseline. If the loss is meant, make these runs the baseline."})
	} else if len(open) > 0 && open[0].next != "" {
		d.Findings = append(d.Findings, layout.Item{Tone: layout.Doubt, Text: open[0].words(), Then: "Next: " + open[0].next})
	}
	d.Summary = []string{fmt.Sprintf("Figures: %d failed, %d inconclusive, %d passed.", len(failed), len(open), len(passed))}
	if g.Baseline.TestID != g.New.TestID && g.Baseline.load == g.New.load {
		d.Summary = append(d.Summary, "The criteria have changed since the baseline. That does not touch its figures.")
	}

	table := layout.Table{
		Keys: 2, Cards: true, Note: "A change above 0 is for the worse. A figure passes when 'at most', its one-sided 95 % bound, is within " + tolerance + ".",
		Columns: append(layout.Columns(layout.Label, "result", "figure"), layout.Columns(layout.Number, "baseline", "new", "change", "at most")...),
	}
	chart := layout.Intervals{Title: "Change for the worse, in %", Note: "from the least to the most that it may be", Levels: []layout.Level{{}, {Name: "tolerance", Value: 100 * g.Tolerance, Limit: true}}}
	var reasons []string
	for _, f := range slices.Concat(failed, open, passed) {
		result := report.ResultCell(f.Result)
		percent := func(share float64) string {
			return map[bool]string{true: "+"}[share > 0] + human.Against(summary.Round(100*share), summary.Round(100*g.Tolerance)) + " %"
		}
		table.Rows = append(table.Rows, append([]layout.Cell{result}, layout.Cells(f.String(), f.amount(f.Baseline), f.amount(f.Value),
			human.Optional(f.Change, percent), human.Optional(f.AtMost, percent))...))
		if f.Change != nil {
			chart.Rows = append(chart.Rows, layout.Interval{
				Name: f.String(), Tone: result.Tone, Text: percent(*f.Change),
				Low: 100 * *cmp.Or(f.AtLeast, f.Change), Value: 100 * *f.Change, High: 100 * *cmp.Or(f.AtMost, f.Change),
			})
		}
		if f.Reason != "" && !slices.Contains(reasons, f.Reason) {
			reasons = append(reasons, f.Reason)
		}
	}
	if len(reasons) > 0 {
		table.Note += " Inconclusive because " + strings.Join(reasons, "; ") + "."
	}
	d.Add("Figures", table, chart)
	d.Add("What differs", differenceTable(g.Differences, []*Setup{g.Baseline, g.New}))
	return d
}
