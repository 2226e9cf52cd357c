package report

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/layout"
)

// chartOf names the panel that draws what a criterion bounds, with the factor
// from the criterion's unit to the panel's. Counts, shares and energy have none.
func (r *run) chartOf(c summary.Criterion) (title string, scale float64) {
	metric, err := metrics.Parse(c.Metric)
	last := c.Metric[strings.LastIndexByte(c.Metric, '.')+1:]
	if err != nil || last == "n" || last == "coverage" {
		return "", 0
	}
	switch figure := metric.Figure(); {
	case figure == "temperature_c" || figure == "probes":
		return "Temperature", 1
	case last == "mean_w" || last == "max_w":
		return "Power", 1
	case figure == "frequency_mhz":
		return "Clocks", 1
	case figure == "system_available_min_bytes":
		return "Available memory", perMiB
	case last == "peak_process_rss_bytes" || last == "peak_rss_bytes" || last == "peak_gpu_memory_bytes" || last == "peak_swap_used_bytes":
		return "Memory", perMiB
	}
	if g := r.Group(c.Group); g != nil {
		for _, m := range r.chartedMeasures() {
			if m.metric == metric.Figure() && m.kind == g.Kind {
				return m.title + " at the " + g.Via, 1
			}
		}
	}
	return "", 0
}

// addLimits draws each criterion on its chart, across the time that it judges.
func (t *timeline) addLimits(r *run) {
	for _, c := range r.Criteria {
		title, scale := r.chartOf(c)
		at := slices.IndexFunc(t.panels, func(p *panel) bool { return p.Title == title })
		during, started := r.judgedTime(c)
		if at < 0 || !started {
			continue
		}
		for _, bound := range []*float64{c.Min, c.Max} {
			if bound != nil {
				level := layout.Level{Name: limitName(c), Value: *bound * scale, Limit: true, During: during}
				t.panels[at].Levels = append(t.panels[at].Levels, level)
			}
		}
	}
}

// limitName is short enough for a chart: "limit on B p95".
func limitName(c summary.Criterion) string {
	what := c.Metric
	for _, evident := range []string{
		"temperature_c.", "frequency_mhz.", "ttft_ms.", "tpot_ms.", "latency_ms.", "power.", "meters.", "probes.", "processes.", "classes.",
	} {
		what = strings.Replace(what, evident, "", 1)
	}
	what = strings.TrimSuffix(strings.TrimSuffix(what, "_w"), "_bytes")
	return "limit on " + joinKnown(" ", c.Group, strings.NewReplacer(".", " ", "_", " ").Replace(what)) + ":"
}

// judgedTime is the stretch that a criterion is about, or nil for the whole run.
func (r *run) judgedTime(c summary.Criterion) (during *layout.Span, started bool) {
	switch g := r.Group(c.Group); {
	case c.Group == summary.WholeRun:
		return nil, true
	case g == nil && r.Idle != nil && c.Group == summary.IdleGroup:
		return &layout.Span{FromMS: r.Idle.StartMS, ToMS: r.Idle.EndMS}, true
	case g == nil || g.StartMS == nil:
		return nil, false
	case g.Steady != nil && strings.HasPrefix(c.Metric, "steady."):
		return &layout.Span{FromMS: g.Steady.StartMS, ToMS: g.Steady.EndMS}, true
	default:
		return &layout.Span{FromMS: *g.StartMS, ToMS: *cmp.Or(g.EndMS, &r.Record.ReadToMS)}, true
	}
}
