package compare

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// Formats lists what [Comparison.Write] can write. A gate can write JUnit too.
var Formats = []string{"text", "json", "md", "html", "csv"}

// Write writes the comparison; screen applies to text.
func (c *Comparison) Write(w io.Writer, format string, screen layout.Screen) error {
	switch format {
	case "json":
		return report.WriteJSON(w, c)
	case "csv":
		return report.WriteTable(w, c.rows())
	}
	return c.document(format).Write(w, format, screen)
}

func simulated(is bool) string { return map[bool]string{true: "SIMULATED", false: "no"}[is] }

// rows has one for each set-up of a ranking, or else for each figure of each pair, or of each repeat.
func (c *Comparison) rows() (rows [][]any) {
	mark := simulated(c.Simulated)
	switch r := c.Ranking; {
	case r != nil && r.named:
		rows = [][]any{{"rank", "setup", "verdict", "runs", "group", "metric", "value", "ratio", "low", "high", "result", "reason", "simulated"}}
		for _, s := range r.Rows {
			rows = append(rows, []any{
				human.Optional(s.Rank, human.Exact), s.Name, s.Verdict, len(s.setup.Runs), r.Group, r.Metric,
				s.Value, s.Ratio, s.Low, s.High, s.Result, s.Reason, mark,
			})
		}
	case len(c.Pairs) == 0:
		rows = [][]any{{"run_id", "host", "verdict", "group", "metric", "point", "value", "simulated"}}
		for _, run := range c.Setups[0].Runs {
			for _, s := range run.subjects {
				rows = append(rows, []any{
					run.RunID, run.manifest.Agent.Host, run.Verdict, s.Group, s.Metric, s.Point, new(run.readings[s].value), mark,
				})
			}
		}
	default:
		rows = [][]any{{
			"baseline_setup", "setup", "verdict", "group", "metric", "point",
			"baseline", "value", "ratio", "low", "high", "result", "reason", "simulated",
		}}
		for _, p := range c.Pairs {
			for _, f := range p.Figures {
				rows = append(rows, []any{
					p.base.Name, p.other.Name, p.other.Verdict, f.Group, f.Metric, f.Point,
					f.Baseline, f.Value, f.Ratio, f.Low, f.High, f.Result, f.Reason, mark,
				})
			}
		}
	}
	return rows
}

func (c *Comparison) document(format string) *layout.Document {
	d := &layout.Document{Title: "edgesoak compare", Simulated: c.Simulated}
	runs := 0
	for _, s := range c.Setups {
		runs += len(s.Runs)
	}
	d.Subtitle = human.Count(runs, "run") + " of " + human.Count(len(c.Setups), "set-up")
	c.answer(d)
	addAnswers := func(p Pair) {
		d.Add("Answers that changed from "+p.base.Name+" to "+p.other.Name,
			changedAnswers(p.ChangedPrompts, p.base, p.other, c.options.Reading, format))
	}
	if c.Ranking != nil {
		d.Add("Ranking", c.Ranking.blocks()...)
	}
	if c.Ranking != nil && c.Ranking.named {
		d.Add("What differs", differenceTable(c.Differences, c.Setups))
		for _, p := range c.Pairs {
			addAnswers(p)
		}
		return d
	}
	d.Add("Set-ups", c.setupTable())
	if len(c.Pairs) == 1 {
		d.Add("Ratios", c.Pairs[0].chart())
	}
	d.Add("Criteria", c.criteriaTable())
	d.Add("What differs", differenceTable(c.Differences, c.Setups))
	for _, p := range c.Pairs {
		var notes layout.List
		var chart layout.Intervals
		if len(c.Pairs) > 1 {
			chart = p.chart()
			headline, _ := p.answer()
			notes = layout.List{{Label: "Result", Text: headline + "."}}
		}
		for _, note := range p.Notes {
			notes = append(notes, layout.Item{Text: note, Tone: layout.Doubt})
		}
		d.Add(p.other.Name+" against "+p.base.Name, append([]layout.Block{notes, chart}, c.figureTables(p)...)...)
		addAnswers(p)
	}
	if len(c.Pairs) == 0 {
		d.Add("Spread of the runs", spreadTable(c.Setups[0]))
	}
	return d
}

func (c *Comparison) setupTable() layout.Table {
	table := layout.Table{Keys: 2, Columns: []layout.Column{
		{Title: "set-up", Kind: layout.Prose}, {Title: "verdict"}, {Title: "runs", Kind: layout.Number}, {Title: "run ids", Kind: layout.Prose},
	}}
	for _, s := range c.Setups {
		var ids []string
		for _, run := range s.Runs {
			ids = append(ids, run.RunID)
		}
		table.Rows = append(table.Rows, []layout.Cell{
			{Text: s.Name}, s.verdictCell(), {Text: strconv.Itoa(len(s.Runs))}, {Text: human.Some(ids, 3), Tone: layout.Quiet},
		})
	}
	return table
}

// criteriaTable has a row for each criterion and set-up, and first the criteria that some set-up failed.
func (c *Comparison) criteriaTable() layout.Table {
	table := layout.Table{
		Columns: slices.Concat(layout.Columns(layout.Prose, "criterion", "set-up"), layout.Columns(layout.Label, "result"),
			layout.Columns(layout.Number, "value", "margin", "n")),
		Keys: 3, Note: "The margin is the room that is left to the limit.",
	}
	if slices.ContainsFunc(c.Setups, func(s *Setup) bool { return len(s.Runs) > 1 }) {
		table.Note += " Of a set-up's runs, the worst is shown."
	}
	passes := func(c Criterion) int {
		return map[bool]int{false: 1}[slices.ContainsFunc(c.Outcomes, func(o *Outcome) bool { return o != nil && o.Result == summary.Fail })]
	}
	for _, criterion := range slices.SortedStableFunc(slices.Values(c.Criteria), func(a, b Criterion) int { return passes(a) - passes(b) }) {
		judged := criterion.bound()
		_, limit, _ := report.ValueAndLimit(judged)
		name := report.CriterionGroup(judged) + " " + criterion.Metric + " " + limit
		for i, o := range criterion.Outcomes {
			row := append(layout.Cells(name, c.Setups[i].Name), layout.Cell{Text: "not asked", Tone: layout.Quiet})
			row = append(row, layout.Cells("", "", "")...)
			if name = ""; o != nil {
				judged.Value, judged.Result = o.Value, o.Result
				value, _, unit := report.ValueAndLimit(judged)
				if o.Value != nil {
					value = strings.TrimSpace(value + " " + unit)
				}
				row = append(append(row[:2], report.ResultCell(o.Result)),
					layout.Cells(value, report.MarginText(judged), human.Optional(o.N, human.Exact))...)
			}
			table.Rows = append(table.Rows, row)
		}
	}
	return table
}

// differenceTable has a column for each of two set-ups, and a row for each of more.
func differenceTable(differences []Difference, setups []*Setup) layout.Table {
	const shown = 40
	var table layout.Table
	if more := len(differences) - shown; more > 0 {
		differences, table.Note = differences[:shown], fmt.Sprintf("%d more, in the JSON format.", more)
	}
	if len(setups) == 2 {
		table.Keys, table.Columns = 1, layout.Columns(layout.Prose, "key", setups[0].Name, setups[1].Name)
		for _, d := range differences {
			table.Rows = append(table.Rows, layout.Cells(strings.TrimPrefix(d.Key, "config.engines.main.settings."), d.text(0), d.text(1)))
		}
		return table
	}
	table.Keys, table.Columns = 1, layout.Columns(layout.Prose, "set-up", "its own values")
	for i, s := range setups {
		var values []string
		for _, d := range differences {
			if !strings.Contains(d.Key, ".files.") || strings.HasSuffix(d.Key, "sha256") && d.Values[i] != nil {
				values = append(values, strings.NewReplacer("config.", "", "engines.main.", "", "settings.", "").Replace(d.Key)+" = "+d.text(i))
			}
		}
		if len(values) > 0 {
			table.Rows = append(table.Rows, layout.Cells(s.Name, strings.Join(values, "; ")))
		}
	}
	return table
}

func (d Difference) text(setup int) string {
	// An empty value is a setting too: CUDA_VISIBLE_DEVICES="" turns the GPU off.
	text := cmp.Or(*cmp.Or(d.Values[setup], new(layout.Missing)), `""`)
	if strings.HasSuffix(d.Key, "sha256") {
		return human.Clip(text, 13)
	}
	return text
}

// layer names where a group's figures were taken, since layers never share a column.
func (p *Pair) layer(group string) string {
	g := cmp.Or(p.base.group(group), p.other.group(group))
	if g == nil || g.Via == "" {
		return "The board, and repeats as a whole"
	}
	return "Layer " + g.Via + strings.TrimSuffix(": "+g.Boundary, ": ")
}

func (p *Pair) chart() layout.Intervals {
	chart := layout.Intervals{
		Title: p.other.Name + " ÷ " + p.base.Name, Note: "each bar holds the true ratio; a difference under 2 % is a tie",
		Ratios: true, Levels: []layout.Level{{Name: "equal", Value: 1}},
	}
	for _, f := range p.Figures {
		if f.Ratio != nil && f.Low != nil {
			chart.Rows = append(chart.Rows, f.interval(f.String()))
		}
	}
	return chart
}

func (f Figure) interval(name string) layout.Interval {
	judgement := f.judgement()
	return layout.Interval{
		Name: name, Low: *cmp.Or(f.Low, f.Ratio), Value: *f.Ratio, High: *cmp.Or(f.High, f.Ratio),
		Text: times(*f.Ratio) + ": " + judgement.Text, Tone: judgement.Tone,
	}
}

// judgement also says which way an unconfirmed figure points.
func (f Figure) judgement() layout.Cell {
	switch {
	case f.Tie:
		return layout.Cell{Text: "tie", Tone: layout.Quiet}
	case f.Result == Unconfirmed && f.favours > 0:
		return layout.Cell{Text: "ahead, unconfirmed", Tone: layout.Good}
	case f.Result == Unconfirmed && f.favours < 0:
		return layout.Cell{Text: "behind, unconfirmed", Tone: layout.Bad}
	case f.Result == Unconfirmed:
		return layout.Cell{Text: map[bool]string{true: "higher", false: "lower"}[*f.Ratio > 1] + ", unconfirmed", Tone: layout.Doubt}
	}
	tones := map[Judgement]layout.Tone{Better: layout.Good, Worse: layout.Bad, Higher: layout.Doubt, Lower: layout.Doubt}
	return layout.Cell{Text: string(f.Result), Tone: cmp.Or(tones[f.Result], layout.Quiet)}
}

func (c *Comparison) figureTables(p Pair) (blocks []layout.Block) {
	var tables []layout.Table
	var reasons []string
	affected := map[string][]string{}
	for _, f := range p.Figures {
		countsFaults := strings.HasSuffix(f.Metric, "failure_rate") || f.Metric == brokenRate
		if countsFaults && f.Baseline != nil && f.Value != nil && *f.Baseline+*f.Value == 0 {
			continue
		}
		caption := p.layer(f.Group)
		at := slices.IndexFunc(tables, func(t layout.Table) bool { return t.Caption == caption })
		if at < 0 {
			at = len(tables)
			names := human.ClipApart([]string{p.base.Name, p.other.Name}, 16)
			tables = append(tables, layout.Table{Caption: caption, Keys: 2, Cards: true, Columns: slices.Concat(
				layout.Columns(layout.Prose, "figure"), layout.Columns(layout.Label, "result"),
				layout.Columns(layout.Number, names[0], names[1], "ratio", "interval"),
			)})
		}
		tables[at].Rows = append(tables[at].Rows, f.cells())
		if reason := string(f.Result) + ": " + f.Reason; f.Reason != "" && !slices.Contains(affected[reason], f.Group) {
			if affected[reason] == nil {
				reasons = append(reasons, reason)
			}
			affected[reason] = append(affected[reason], f.Group)
		}
	}
	for _, table := range tables {
		blocks = append(blocks, table)
	}
	for _, reason := range reasons {
		blocks = append(blocks, layout.Note(fmt.Sprintf("In %s, %s.", strings.Join(affected[reason], ", "), reason)))
	}
	if p.tested() > 0 {
		blocks = append(blocks, layout.Note(fmt.Sprintf(
			"The result is that of %s, and the ratio is its figure over that of %s. The %s hold together at %.0f %% confidence.",
			p.other.Name, p.base.Name, human.Count(p.tested(), "interval"), 100*c.Confidence)))
	}
	return blocks
}

func (s Subject) write(value float64) string {
	if strings.HasSuffix(s.Metric, "_bytes") {
		return human.Bytes(value)
	}
	return human.Figure(value)
}

func (f Figure) cells() []layout.Cell {
	var interval string
	ratio := human.Optional(f.Ratio, func(ratio float64) string { return human.Against(ratio, 1) })
	if f.prompts > 0 {
		interval = human.Count(f.prompts, "prompt")
	}
	if f.Low != nil && f.High != nil {
		if interval = human.Against(*f.Low, 1) + " to " + human.Against(*f.High, 1); *f.High > 100**f.Ratio {
			interval = "very wide"
		}
	}
	return append([]layout.Cell{{Text: f.String()}, f.judgement()},
		layout.Cells(human.Optional(f.Baseline, f.write), human.Optional(f.Value, f.write), ratio, interval)...)
}

func spreadTable(s *Setup) layout.Table {
	table := layout.Table{
		Columns: append(layout.Columns(layout.Label, "figure"), layout.Columns(layout.Number, "runs", "least", "most", "spread")...),
		Note:    "The spread is one standard deviation.",
	}
	for _, spread := range s.Spreads {
		table.Rows = append(table.Rows, layout.Cells(spread.String(), strconv.Itoa(len(spread.Values)),
			spread.write(slices.Min(spread.Values)), spread.write(slices.Max(spread.Values)), human.Optional(spread.Relative, human.Percent)))
	}
	return table
}
