package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// Formats lists what [Comparison.Write] can write.
var Formats = []string{"text", "json", "md", "html"}

// Write writes the comparison; screen applies to text.
func (c *Comparison) Write(w io.Writer, format string, screen layout.Screen) error {
	switch format {
	case "text":
		return c.document().Text(w, screen)
	case "md":
		return c.document().Markdown(w)
	case "html":
		return c.document().HTML(w)
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(c)
	}
	return fmt.Errorf("there is no comparison format %q", format)
}

func (c *Comparison) document() *layout.Document {
	d := &layout.Document{Title: "edgesoak compare", Simulated: c.Simulated}
	runs := 0
	for _, s := range c.Setups {
		runs += len(s.Runs)
		var verdicts []string
		for _, run := range s.Runs {
			verdicts = append(verdicts, run.RunID+" "+string(run.Verdict))
		}
		d.Summary = append(d.Summary, fmt.Sprintf("Set-up %d: %s (%s).", s.Number, strings.Trim(s.Device+", "+s.Models, ", "), strings.Join(verdicts, ", ")))
	}
	d.Subtitle = layout.Count(runs, "run") + " of " + layout.Count(len(c.Setups), "set-up")
	switch len(c.Pairs) {
	case 0:
		d.Headline = "Repeats of one set-up: their spread is the noise"
	case 1:
		d.Headline = c.Pairs[0].conclusion()
	default:
		d.Headline = layout.Count(len(c.Pairs), "set-up") + " against set-up 1"
		for _, p := range c.Pairs {
			d.Summary = append(d.Summary, fmt.Sprintf("%d against 1. %s.", p.Setup, p.conclusion()))
		}
	}
	d.Add("Criteria", c.criteriaTable())
	d.Add("What differs", c.differenceTable())
	for _, p := range c.Pairs {
		var notes layout.List
		for _, note := range p.Notes {
			notes = append(notes, layout.Item{Text: note, Tone: layout.Doubt})
		}
		d.Add(fmt.Sprintf("Set-up %d against set-up %d", p.Setup, p.Baseline), append([]layout.Block{notes}, c.figureTables(p)...)...)
	}
	if len(c.Pairs) == 0 {
		d.Add("Spread of the repeats", spreadTable(c.Setups[0]))
	}
	return d
}

func (p *Pair) conclusion() string {
	counts := map[Finding]int{}
	for _, f := range p.Figures {
		counts[f.Result]++
	}
	var text string
	switch {
	case p.NoWinner != "":
		text = "No winner: " + p.NoWinner
	case p.Winner != nil:
		text = fmt.Sprintf("Set-up %d is better in %s and worse in none", *p.Winner, layout.Count(counts[Better]+counts[Worse], "figure"))
	case counts[Better] > 0:
		text = fmt.Sprintf("Mixed: set-up %d is better in %s and worse in %d", p.Setup, layout.Count(counts[Better], "figure"), counts[Worse])
	case counts[Unconfirmed] > 0:
		text = fmt.Sprintf("Beyond the noise in %s, but %s", layout.Count(counts[Unconfirmed], "figure"), Unconfirmed)
	case counts[Higher]+counts[Lower] > 0:
		text = "Neither is better; they differ in " + layout.Count(counts[Higher]+counts[Lower], "figure")
	case counts[NoClearDifference] > 0:
		text = "No clear difference"
	default:
		text = "No figure could be tested"
	}
	if slices.ContainsFunc(p.Notes, func(note string) bool { return strings.Contains(note, qualityNotChecked) }) {
		text += "; " + qualityNotChecked
	}
	return text
}

func signedPercent(share float64) string {
	if share > 0 {
		return "+" + layout.Figure(100*share) + " %"
	}
	return layout.Figure(100*share) + " %"
}

func (c *Comparison) criteriaTable() layout.Table {
	table := layout.Table{Columns: layout.Columns(layout.Label, "criterion"), Note: "The margin is the distance to the limit."}
	for _, s := range c.Setups {
		table.Columns = slices.Concat(table.Columns, layout.Columns(layout.Number, "set-up "+strconv.Itoa(s.Number), "margin"), layout.Columns(layout.Label, "result"))
		if len(s.Runs) > 1 {
			table.Note = "The margin is the distance to the limit. Of repeats, the worst is shown."
		}
	}
	for _, criterion := range c.Criteria {
		bound := criterion.bound()
		row := layout.Cells(report.CriterionGroup(bound) + " " + criterion.Metric + " " + report.CriterionLimit(bound))
		for _, o := range criterion.Outcomes {
			if o == nil {
				row = append(row, layout.Cell{}, layout.Cell{}, layout.Cell{Text: "not asked", Tone: layout.Quiet})
				continue
			}
			value := report.CriterionValue(bound, o.Value)
			if o.N != nil && o.Value != nil {
				value += fmt.Sprintf(" (n %d)", *o.N)
			}
			margin := cmp.Or(layout.Optional(o.MarginShare, signedPercent), layout.Optional(o.Margin, func(m float64) string { return layout.Against(m, 0) }))
			row = append(append(row, layout.Cells(value, margin)...), report.ResultCell(o.Result))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func (c *Comparison) differenceTable() layout.Table {
	const shown = 40
	table := layout.Table{Columns: layout.Columns(layout.Prose, "key")}
	for _, s := range c.Setups {
		table.Columns = append(table.Columns, layout.Column{Title: "set-up " + strconv.Itoa(s.Number), Kind: layout.Prose})
	}
	for _, difference := range c.Differences[:min(len(c.Differences), shown)] {
		row := layout.Cells(difference.Key)
		for _, value := range difference.Values {
			text := *cmp.Or(value, new(layout.Missing))
			if strings.HasSuffix(difference.Key, "sha256") {
				text = layout.Clip(text, 13)
			}
			row = append(row, layout.Cell{Text: text})
		}
		table.Rows = append(table.Rows, row)
	}
	if more := len(c.Differences) - shown; more > 0 {
		table.Note = fmt.Sprintf("%d more, in the JSON format.", more)
	}
	return table
}

func (s Subject) cells() []layout.Cell {
	metric := s.Metric
	if s.Point != "" {
		metric = strings.Replace(metric, "power.", "", 1) + " at " + s.Point
	}
	return layout.Cells(s.Group, metric)
}

func (s Subject) write(value float64) string {
	if strings.HasSuffix(s.Metric, "_bytes") {
		return layout.Bytes(value)
	}
	return layout.Figure(value)
}

// layer names where a group's figures were taken, since layers never share a column.
func (c *Comparison) layer(p Pair, group string) string {
	g := cmp.Or(c.Setups[p.Baseline-1].group(group), c.Setups[p.Setup-1].group(group))
	if g == nil || g.Via == "" {
		return "The board, and repeats as a whole"
	}
	return "Layer " + g.Via + strings.TrimSuffix(": "+g.Boundary, ": ")
}

func (c *Comparison) figureTables(p Pair) (blocks []layout.Block) {
	var tables []layout.Table
	var reasons []string
	affected := map[string][]string{}
	for _, f := range p.Figures {
		if strings.HasSuffix(f.Metric, "failure_rate") && f.Baseline != nil && f.Value != nil && *f.Baseline+*f.Value == 0 {
			continue
		}
		caption := c.layer(p, f.Group)
		at := slices.IndexFunc(tables, func(t layout.Table) bool { return t.Caption == caption })
		if at < 0 {
			at = len(tables)
			tables = append(tables, layout.Table{Caption: caption, Columns: slices.Concat(layout.Columns(layout.Label, "group", "figure"),
				layout.Columns(layout.Number, "set-up "+strconv.Itoa(p.Baseline), "set-up "+strconv.Itoa(p.Setup), "ratio", "interval"),
				layout.Columns(layout.Label, "", "result"))})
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
	if c.FiguresTested > 0 {
		blocks = append(blocks, layout.Note(fmt.Sprintf("The ratio is set-up %d ÷ set-up %d. The %s hold together at %.0f %% confidence.",
			p.Setup, p.Baseline, layout.Count(c.FiguresTested, "interval"), 100*c.Confidence)))
	}
	return blocks
}

func (f Figure) cells() []layout.Cell {
	tone := cmp.Or(map[Finding]layout.Tone{Better: layout.Good, Worse: layout.Bad, Unconfirmed: layout.Doubt, Higher: layout.Doubt, Lower: layout.Doubt}[f.Result], layout.Quiet)
	ratio := func(value float64) string { return layout.Against(value, 1) }
	var interval string
	var gauge *layout.Gauge
	if f.Low != nil && f.High != nil {
		if interval = ratio(*f.Low) + " to " + ratio(*f.High); *f.High > 100**f.Ratio {
			interval = "very wide"
		}
		// From a half to double, with no difference in the middle.
		place := func(ratio float64) float64 { return 0.5 + math.Log2(ratio)/2 }
		gauge = &layout.Gauge{Low: place(*f.Low), Value: place(*f.Ratio), High: place(*f.High), Mark: 0.5}
	}
	return slices.Concat(f.Subject.cells(),
		layout.Cells(layout.Optional(f.Baseline, f.write), layout.Optional(f.Value, f.write), layout.Optional(f.Ratio, layout.Figure), interval),
		[]layout.Cell{{Tone: tone, Gauge: gauge}, {Text: string(f.Result), Tone: tone}})
}

func spreadTable(s *Setup) layout.Table {
	table := layout.Table{
		Columns: append(layout.Columns(layout.Label, "group", "figure"), layout.Columns(layout.Number, "runs", "least", "most", "spread")...),
		Note:    "The spread is one standard deviation.",
	}
	for _, spread := range s.Spreads {
		table.Rows = append(table.Rows, append(spread.cells(), layout.Cells(strconv.Itoa(len(spread.Values)),
			spread.write(slices.Min(spread.Values)), spread.write(slices.Max(spread.Values)), layout.Optional(spread.Relative, layout.Percent))...))
	}
	return table
}
