package report

import (
	"cmp"
	"fmt"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

func (r *run) steadyState(screen bool) []layout.Block {
	var blocks []layout.Block
	for _, g := range r.started(func(g *summary.Group) bool {
		return g.Role != string(manifest.RolePart) && g.Role != string(manifest.RoleCompanion)
	}) {
		var parts []string
		if g.Role == string(manifest.RoleRepeat) {
			parts = append(parts, fmt.Sprintf("%d of %d requests succeeded", g.Success, g.Attempts-g.Abandoned))
		}
		if s := g.Steady; s != nil {
			parts = append(parts, fmt.Sprintf("steady from %s to %s", human.Clock(s.StartMS), human.Clock(s.EndMS)))
		}
		blocks = append(blocks, layout.Paragraph(labelled(g.Name+": ", sentence(joinKnown("; ", append(parts, g.SteadyNote)...)), "")))
	}
	var drifts []string
	for _, g := range r.started(func(g *summary.Group) bool { return g.Drift != nil }) {
		if screen {
			drifts = append(drifts, shortDrift(g))
		} else {
			blocks = append(blocks, layout.Paragraph(drift(g)))
		}
	}
	return append(blocks, layout.Paragraph(labelled("Drift of medians: ", strings.Join(drifts, "; "), ".")))
}

func drift(g *summary.Group) string {
	d := g.Drift
	ratios := joinKnown(", ", labelled("TTFT ×", figure(d.TTFTP50), ""), labelled("TPOT ×", figure(d.TPOTP50), ""),
		labelled("latency ×", figure(d.LatencyP50), ""))
	text := fmt.Sprintf("%s drift from %s (n %d, %d): %s", g.Name, d.Baseline, d.BaselineN, d.SteadyN, cmp.Or(ratios, "no medians to divide"))
	return text + labelled("; ", driftHeat(d), "") + "."
}

func shortDrift(g *summary.Group) string {
	d := g.Drift
	ratios := joinKnown(" ", labelled("TTFT ×", figure(d.TTFTP50), ""), labelled("TPOT ×", figure(d.TPOTP50), ""))
	return g.Name + " " + cmp.Or(ratios, labelled("latency ×", figure(d.LatencyP50), ""), layout.Missing) + labelled(" (", driftHeat(d), ")")
}

func driftHeat(d *summary.Drift) (text string) {
	if d.BaselineTemperatureC != nil && d.SteadyTemperatureC != nil {
		text = fmt.Sprintf("%s to %s °C", celsius(*d.BaselineTemperatureC), celsius(*d.SteadyTemperatureC))
	}
	if d.BaselineThrottled {
		text = joinKnown(", ", text, "the baseline itself throttled")
	}
	return text
}
