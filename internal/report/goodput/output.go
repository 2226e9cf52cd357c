package goodput

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// JSON writes the result for programs.
func (r *Result) JSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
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
	for _, p := range pools {
		title := "Requests"
		if p.Name != "" {
			title = "Group " + p.Name + ", via the " + p.Via
		}
		d.Add(title, r.table(p), layout.Paragraph(p.totals()))
	}
	if len(pools) > 1 {
		d.Add("All these groups", layout.Paragraph(r.totals()))
	}
	return d.Text(w, screen)
}

func rate(value *float64) string {
	return layout.Optional(value, func(v float64) string {
		if text := layout.Exact(v); len(text) <= 5 {
			return text
		}
		return layout.Figure(v)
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
	text := fmt.Sprintf("%d of %d qualify", len(p.IDs), p.Attempts)
	if 0 < len(p.IDs) && len(p.IDs) <= named {
		text += " (" + strings.Join(p.IDs, ", ") + ")"
	}
	return fmt.Sprintf("%s in %s s: %s.", text, cmp.Or(rate(p.WindowS), "unknown"), p.rates())
}

func (r *Result) table(p Pool) layout.Table {
	gap := "max gap ms"
	if p.GapUnit != nil && *p.GapUnit == trace.GapChunk {
		gap = "max chunk gap ms"
	}
	table := layout.Table{
		Caption: "Bounds: " + cmp.Or(report.SLO(*p.SLO), "none, so every success qualifies; give --ttft or --max-gap") + ".",
		Columns: slices.Concat(layout.Columns(layout.Label, "id"), layout.Columns(layout.Number, "TTFT ms", gap, "latency ms", "tokens"),
			layout.Columns(layout.Label, "qualifies"), layout.Columns(layout.Prose, "why")),
	}
	against := func(value, bound *float64) string {
		return layout.Optional(value, func(v float64) string { return layout.Against(v, *cmp.Or(bound, new(0.0))) })
	}
	for _, l := range r.Details {
		if l.Group != p.Name {
			continue
		}
		verdict, why := layout.Cell{Text: "no", Tone: layout.Bad}, layout.Clip(strings.Join(l.Misses, "; "), 200)
		if l.Qualifies {
			verdict, why = layout.Cell{Text: "yes", Tone: layout.Good}, "met every bound"
		}
		table.Rows = append(table.Rows, append(layout.Cells(layout.Clip(l.ID, 40), against(l.TTFTMS, p.SLO.TTFTMS), against(l.MaxGapMS, p.SLO.MaxGapMS),
			against(l.LatencyMS, p.SLO.DeadlineMS), layout.Optional(l.Tokens, layout.Exact)), verdict, layout.Cell{Text: why}))
	}
	return table
}
