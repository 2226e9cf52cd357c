package goodput

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// JSON writes the result for programs. The two long lists come last, item by item, since there may be millions.
func (r *Result) JSON(w io.Writer) error {
	head, err := json.MarshalIndent(struct {
		*Result
		IDs []string `json:"qualifying,omitempty"` // hides the result's own
	}{Result: r}, "", "  ")
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("\n}")))
	if err := cmp.Or(writeList(out, "qualifying", iter.Seq[string](r.IDs)), writeList(out, "requests", r.lines)); err != nil {
		return err
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

// writeList adds one more field to an open JSON object.
func writeList[T any](out *bufio.Writer, name string, items iter.Seq[T]) error {
	fmt.Fprintf(out, ",\n  %q: [", name)
	before := "\n    "
	for item := range items {
		text, err := json.MarshalIndent(item, "    ", "  ")
		if err != nil {
			return err
		}
		_, _ = out.WriteString(before)
		_, _ = out.Write(text)
		before = ",\n    "
	}
	_, _ = out.WriteString("\n  ]")
	return nil
}

// Text writes each request, then the totals, which a long list would otherwise scroll away.
func (r *Result) Text(w io.Writer, screen layout.Screen) error {
	d := &layout.Document{Title: r.Source, Subtitle: "read as " + r.Format, Headline: "Goodput: " + r.rates(), Simulated: r.Simulated}
	d.Summary = []string{"By the " + Rule + "."}
	if r.WhatIf {
		d.Summary = append(d.Summary, "This is a what-if: the bounds or the window are not the source's own, and it gives no verdict.")
	}
	if r.Unfinished {
		d.Summary = append(d.Summary, "The run is unfinished.")
	}
	pools := r.Groups
	if len(pools) == 0 {
		pools = []Pool{r.Pool}
	}
	if err := d.Text(w, screen); err != nil {
		return err
	}
	for _, p := range pools {
		if err := r.writePool(w, screen, p); err != nil {
			return err
		}
	}
	if len(pools) > 1 {
		return layout.Section{Title: "All these groups", Blocks: []layout.Block{layout.Paragraph(r.totals())}}.Text(w, screen)
	}
	return nil
}

// writePool writes a long list as several tables, so that it is never all in memory.
func (r *Result) writePool(w io.Writer, screen layout.Screen, p Pool) error {
	const mostRows = 5000
	title, table := "Requests", emptyTable(p)
	if p.Name != "" {
		title = "Group " + p.Name + ", via the " + p.Via
	}
	for l := range r.lines {
		if l.Group != p.Name {
			continue
		}
		if len(table.Rows) == mostRows {
			if err := (layout.Section{Title: title, Blocks: []layout.Block{table}}).Text(w, screen); err != nil {
				return err
			}
			title, table.Caption, table.Rows = "", "", nil
		}
		table.Rows = append(table.Rows, l.cells(p.SLO))
	}
	return layout.Section{Title: title, Blocks: []layout.Block{table, layout.Paragraph(p.totals())}}.Text(w, screen)
}

func rate(value *float64) string {
	return human.Optional(value, func(v float64) string {
		if text := human.Exact(v); len(text) <= 5 {
			return text
		}
		return human.Figure(v)
	})
}

func (p *Pool) rates() string {
	text := cmp.Or(rate(p.GoodputRequestsPerS), "unknown") + " good requests/s"
	if p.TokensPerS != nil {
		return fmt.Sprintf("%s good tokens/s of %s raw, %s", cmp.Or(rate(p.GoodputTokensPerS), "unknown"), rate(p.TokensPerS), text)
	}
	return text
}

func (p *Pool) totals() string {
	const named = 12
	text := fmt.Sprintf("%d of %d qualify", p.Qualifying, p.Attempts)
	if 0 < p.Qualifying && p.Qualifying <= named {
		text += " (" + strings.Join(slices.Collect(iter.Seq[string](p.IDs)), ", ") + ")"
	}
	return fmt.Sprintf("%s in %s s: %s.", text, cmp.Or(rate(p.WindowS), "unknown"), p.rates())
}

func emptyTable(p Pool) layout.Table {
	first, gap := "TTFT ms", "max gap ms"
	if p.kind.IsHeard() {
		first, gap = p.kind.FirstOutput.Label+" ms", p.kind.LongestPause.Label+" ms"
	} else if p.GapUnit != nil && *p.GapUnit == trace.GapChunk {
		gap = "max chunk gap ms"
	}
	return layout.Table{
		Caption: "Bounds: " + cmp.Or(report.SLO(*p.SLO, p.kind), "none, so every success qualifies; give --ttft or --max-gap") + ".",
		Columns: slices.Concat(layout.Columns(layout.Label, "id"), layout.Columns(layout.Number, first, gap, "latency ms", "tokens"),
			layout.Columns(layout.Label, "qualifies"), layout.Columns(layout.Prose, "why")),
	}
}

func (l Line) cells(slo *manifest.SLO) []layout.Cell {
	against := func(value, bound *float64) string {
		return human.Optional(value, func(v float64) string { return human.Against(v, *cmp.Or(bound, new(0.0))) })
	}
	verdict, why := layout.Cell{Text: "no", Tone: layout.Bad}, human.Clip(strings.Join(l.Misses, "; "), 200)
	if l.Qualifies {
		verdict, why = layout.Cell{Text: "yes", Tone: layout.Good}, "met every bound"
	}
	return append(layout.Cells(human.Clip(l.ID, 40), against(l.firstMS, slo.TTFTMS), against(l.pauseMS, slo.MaxGapMS),
		against(l.LatencyMS, slo.DeadlineMS), human.Optional(l.Tokens, human.Exact)), verdict, layout.Cell{Text: why})
}
