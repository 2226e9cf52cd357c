package compare

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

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
		rows := [][]any{{
			"group", "metric", "baseline", "new", "change", "change_at_least", "change_at_most", "tolerance",
			"result", "reason", "gate", "simulated",
		}}
		for _, f := range g.Figures {
			rows = append(rows, []any{
				f.Group, f.Metric, f.Baseline, f.Value, f.Change, f.AtLeast, f.AtMost, &g.Tolerance, f.Result,
				f.Reason, g.Result, simulated(g.Simulated),
			})
		}
		return report.WriteTable(w, rows)
	case "junit":
		d := g.opening()
		outcomes := map[summary.Result]layout.Outcome{summary.Fail: layout.Failed, summary.Undecided: layout.Errored}
		suite := layout.Suite{Name: "gate", Cases: []layout.Case{{Name: "gate", Outcome: outcomes[g.Result], Message: d.Conclusion()}}}
		for _, f := range g.Figures {
			suite.Cases = append(suite.Cases, layout.Case{Name: f.String(), Outcome: outcomes[f.Result], Message: f.words()})
		}
		d.Add("Figures", g.figureBlocks()...)
		return d.JUnit(w, suite)
	}
	d := g.opening()
	d.Add("Figures", g.figureBlocks()...)
	d.Add("Answers that changed", changedAnswers(g.ChangedPrompts, g.Baseline, g.New, g.reading, format))
	d.Add("Runs", g.runTable())
	d.Add("What differs", differenceTable(g.Differences, []*Setup{g.Baseline, g.New}))
	return d.Write(w, format, screen)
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

// worstFirst returns those of the figures that have a result. Wrong answers come before any loss of speed.
func worstFirst(figures []GateFigure, result summary.Result) []GateFigure {
	figures = slices.DeleteFunc(slices.Clone(figures), func(f GateFigure) bool { return f.Result != result })
	size := func(f GateFigure) float64 {
		switch {
		case result != summary.Pass && f.Prompts > 0:
			return 1e9
		case result == summary.Fail:
			return *cmp.Or(f.Change, new(0.0))
		}
		return *cmp.Or(f.AtMost, f.Change, new(0.0))
	}
	slices.SortStableFunc(figures, func(a, b GateFigure) int { return cmp.Compare(size(b), size(a)) })
	return figures
}

// opening is the verdict box.
func (g *Gate) opening() *layout.Document {
	d := &layout.Document{
		Title: "edgesoak gate", Headline: g.headline(), Simulated: g.Simulated, Tone: report.ResultCell(g.Result).Tone,
		Subtitle: fmt.Sprintf("%s against a baseline of %d", human.Count(len(g.New.Runs), "new run"), len(g.Baseline.Runs)),
		Findings: slices.Concat(g.findings, unlikeLengths(g.Baseline, g.New)),
	}
	failed, open, passed := worstFirst(g.Figures, summary.Fail), worstFirst(g.Figures, summary.Undecided), worstFirst(g.Figures, summary.Pass)
	switch {
	case len(failed) > 0:
		next := cmp.Or(failed[0].next, "Undo what changed since the baseline. If the loss is meant, make these runs the baseline.")
		d.Findings = append(d.Findings, layout.Item{Tone: layout.Bad, Text: failed[0].words(), Then: "Next: " + next})
	case len(open) > 0 && open[0].next != "":
		d.Findings = append(d.Findings, layout.Item{Tone: layout.Doubt, Text: open[0].words(), Then: "Next: " + open[0].next})
	case g.Result == summary.Pass:
		d.Findings = append(d.Findings, g.caveats()...)
		d.Findings = append(d.Findings, layout.Item{
			Tone: layout.Good, Text: "The closest: " + passed[0].words(), Then: "Next: " + g.afterAPass(),
		})
	}
	counts := fmt.Sprintf("Figures: %d failed, %d inconclusive, %d passed", len(failed), len(open), len(passed))
	if len(g.Unproven) > 0 {
		counts += fmt.Sprintf(", %d unproven", len(g.Unproven))
	}
	d.Summary = []string{counts + ".", fmt.Sprintf("The baseline is %s. The new side is %s.", g.Baseline.origin(), g.New.origin())}
	if words := changedWords(g.ChangedPrompts); words != "" {
		d.Summary = append(d.Summary, words)
	}
	if g.Baseline.TestID != g.New.TestID && g.Baseline.load == g.New.load {
		d.Summary = append(d.Summary, "The criteria have changed since the baseline. That does not touch its figures.")
	}
	return d
}

func (g *Gate) headline() string {
	tolerance := human.Percent(g.Tolerance)
	var text string
	switch failed := worstFirst(g.Figures, summary.Fail); {
	case g.New.rejected():
		text = "GATE FAILED: the new side is rejected"
	case g.Result == summary.Fail && failed[0].Prompts > 0:
		text = "GATE FAILED: the answers are worse"
	case g.Result == summary.Fail:
		text = fmt.Sprintf("GATE FAILED: %s worse by more than %s", human.Count(len(failed), "figure"), tolerance)
	case g.Result == summary.Undecided:
		text = "GATE INCONCLUSIVE: these runs cannot tell"
	case g.Baseline.rejected():
		text = "GATE PASSED, but the baseline itself was rejected"
	case len(g.Unproven) > 0:
		text = "GATE PASSED: no main figure is worse by more than " + tolerance
	default:
		text = "GATE PASSED: no figure is worse by more than " + tolerance
	}
	if g.Result != summary.Pass && g.Baseline.rejected() {
		text += "; the baseline itself was rejected"
	}
	if g.Result == summary.Pass && !g.AnswersChecked {
		text += "; answers not checked"
	}
	return text
}

// caveats say what a pass does not show.
func (g *Gate) caveats() (list layout.List) {
	if !g.AnswersChecked {
		list = append(list, layout.Item{
			Tone: layout.Doubt,
			Text: "The answers were not checked. Without checks on the prompts or a fidelity group, the gate cannot see wrong answers.",
		})
	}
	if unproven := worstFirst(g.Unproven, summary.Undecided); len(unproven) > 0 {
		list = append(list, layout.Item{
			Text: fmt.Sprintf("Unproven, with no clear loss: %s. %s", human.Count(len(unproven), "further figure"), unproven[0].words()),
		})
	}
	return list
}

func (g *Gate) afterAPass() string {
	keep := "Keep the same baseline, so that small losses cannot add up."
	if g.Baseline.rejected() {
		keep = "Make a new baseline from runs that are accepted."
	}
	switch {
	case !g.AnswersChecked:
		return "Read some of the new answers before you ship, or give the prompts checks. " + keep
	case g.Baseline.rejected():
		return keep
	}
	return "Go ahead. " + keep
}

// origin names a side's folder and the days of its runs.
func (s *Setup) origin() string {
	text := human.Some(s.folders(), 2)
	var days []string
	for _, run := range s.Runs {
		if day := run.started(time.DateOnly); day != "" {
			days = append(days, day)
		}
	}
	slices.Sort(days)
	if days = slices.Compact(days); len(days) == 1 {
		text += ", from " + days[0]
	} else if len(days) > 1 {
		text += ", from " + days[0] + " to " + days[len(days)-1]
	}
	return text
}

func (run *Run) started(format string) string {
	start, err := time.Parse(time.RFC3339Nano, run.Started)
	if err != nil {
		return ""
	}
	return start.UTC().Format(format)
}

func (g *Gate) runTable() layout.Table {
	table := layout.Table{Keys: 2, Cards: true, Columns: layout.Columns(layout.Label, "side", "run", "started, UTC", "verdict")}
	for i, side := range []*Setup{g.Baseline, g.New} {
		for _, run := range side.Runs {
			table.Rows = append(table.Rows, []layout.Cell{
				{Text: []string{"baseline", "new"}[i]}, {Text: run.RunID, File: report.PagePath(run.Dir)},
				{Text: run.started("2006-01-02 15:04")}, {Text: string(run.Verdict), Tone: report.VerdictTone(run.Verdict)},
			})
		}
	}
	return table
}

func (g *Gate) percent(share float64) string {
	text := human.Against(summary.Round(100*share), summary.Round(100*g.Tolerance)) + " %"
	if share > 0 {
		return "+" + text
	}
	return text
}

func (g *Gate) figureBlocks() []layout.Block {
	table := layout.Table{
		Keys: 2, Cards: true,
		Note: "A change above 0 is for the worse. A figure passes when 'at most', its one-sided 95 % bound, is within " +
			human.Percent(g.Tolerance) + ".",
		Columns: append(layout.Columns(layout.Label, "result", "figure"),
			layout.Columns(layout.Number, "baseline", "new", "change", "at most", "prompts")...),
	}
	chart := layout.Intervals{
		Title: "Change for the worse, in %", Note: "from the least to the most that it may be", Whole: true,
		Levels: []layout.Level{{}, {Name: "tolerance", Value: 100 * g.Tolerance, Limit: true}},
	}
	add := func(figures []GateFigure, result layout.Cell) {
		var reasons []string
		for _, f := range figures {
			var prompts string
			if f.Prompts > 0 {
				prompts = human.Exact(float64(f.Prompts))
			}
			table.Rows = append(table.Rows, append([]layout.Cell{result}, layout.Cells(f.String(), f.amount(f.Baseline), f.amount(f.Value),
				human.Optional(f.Change, g.percent), human.Optional(f.AtMost, g.percent), prompts)...))
			if f.Change != nil {
				chart.Rows = append(chart.Rows, g.interval(f, result.Tone))
			}
			if f.Reason != "" && !slices.Contains(reasons, f.Reason) {
				reasons = append(reasons, f.Reason)
			}
		}
		if len(reasons) > 0 {
			table.Note += fmt.Sprintf(" A figure is %s because %s.", result.Text, strings.Join(reasons, "; "))
		}
	}
	add(worstFirst(g.Figures, summary.Fail), report.ResultCell(summary.Fail))
	add(worstFirst(g.Figures, summary.Undecided), report.ResultCell(summary.Undecided))
	add(worstFirst(g.Figures, summary.Pass), report.ResultCell(summary.Pass))
	add(worstFirst(g.Unproven, summary.Undecided), layout.Cell{Text: "unproven", Tone: layout.Quiet})
	return []layout.Block{table, chart}
}

func (g *Gate) interval(f GateFigure, tone layout.Tone) layout.Interval {
	row := layout.Interval{
		Name: f.String(), Tone: tone, Text: g.percent(*f.Change),
		Low: 100 * *cmp.Or(f.AtLeast, f.Change), Value: 100 * *f.Change, High: 100 * *cmp.Or(f.AtMost, f.Change),
	}
	if f.AtMost != nil {
		row.Text += ", at most " + g.percent(*f.AtMost)
	}
	return row
}
