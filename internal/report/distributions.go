package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/traits"
	"edgesoak/internal/report/layout"
)

// measure is a time that each request of one kind has.
type measure struct {
	title, metric, kind, boundary string
	of                            func(*analysis.Request) float64
}

func ttftOf(r *analysis.Request) float64    { return r.TTFTMS }
func tpotOf(r *analysis.Request) float64    { return r.TPOTMS }
func latencyOf(r *analysis.Request) float64 { return r.LatencyMS }

// chartedMeasures are those on the timeline, for each kind of request that the run has.
func (r *run) chartedMeasures() (measures []measure) {
	for _, kind := range r.kinds() {
		if gives := traits.Of(kind); gives.Whole() {
			title := strings.ToUpper(gives.Noun[:1]) + gives.Noun[1:] + " latency"
			measures = append(measures, measure{title, "latency_ms", kind, "dispatch to the last byte of the body", latencyOf})
		} else {
			measures = append(measures, measure{"TTFT", "ttft_ms", kind, "sent to first answer text", ttftOf},
				measure{"Token pace (TPOT)", "tpot_ms", kind, "first to last text, per token", tpotOf})
		}
	}
	return measures
}

func isKnown(value float64) bool { return !math.IsNaN(value) }

func (r *run) addDistributions(d *layout.Document) {
	groups := r.started(func(g *summary.Group) bool { return traits.Of(g.Kind).Requests })
	if len(groups) > 0 {
		d.Add("Distributions", layout.Note("Successes only, pooled over clients, outliers kept. Percentiles are exact, by nearest rank."))
	}
	for _, g := range groups {
		var plots layout.Plots
		measures := r.chartedMeasures()
		if traits.Of(g.Kind).Streams {
			measures = append(measures, measure{"Latency", "latency_ms", g.Kind, "sent to last text", latencyOf})
		}
		for _, m := range measures {
			var samples []float64
			for a := range r.attempts() {
				if a.Group == g.Name && m.kind == g.Kind && a.Succeeded() && isKnown(m.of(a.Request)) {
					samples = append(samples, m.of(a.Request))
				}
			}
			if len(samples) >= 5 {
				plots = append(plots, r.histogram(g, m, samples))
			}
		}
		tables := []layout.Block{layout.Paragraph(r.describe(g)), plots, distributionTable("", &g.Requests)}
		if g.Steady != nil {
			tables = append(tables, distributionTable("In the steady window", &g.Steady.Requests))
		}
		d.AddNested("Group "+g.Name, append(tables, classTable(g))...)
	}
}

func (r *run) describe(g *summary.Group) string {
	text := joinKnown(" ", sentence(joinKnown(", ", "Via the "+g.Via, words(g.Start), labelled("", g.Loop, " loop"),
		fmt.Sprintf("%d of %d succeeded", g.Success, g.Attempts-g.Abandoned))), labelled("Timed: ", sentence(g.Boundary), ""))
	if c := g.Cache; c != nil {
		text += fmt.Sprintf(" Prompt cache: declared %s, observed %s.", c.Declared, c.Observed)
	}
	if plan := r.manifest.Test.Find(g.Name); plan != nil && plan.SLO != (manifest.SLO{}) {
		text += fmt.Sprintf(" %d met the SLO (%s).", g.Qualifying, SLO(plan.SLO))
	}
	if c := g.Counters; c != nil {
		text += labelled(" The server's own counters: ", joinKnown(", ",
			labelled("", human.Optional(c.PromptTokens, human.Exact), " prompt tokens")+labelled(" in ", human.Optional(c.PromptS, seconds), ""),
			labelled("", human.Optional(c.PredictedTokens, human.Exact), " generated")+labelled(" in ", human.Optional(c.PredictedS, seconds), "")), ".")
	}
	return text
}

// SLO writes the bounds on one request.
func SLO(slo manifest.SLO) string {
	bound := func(name string, ms *float64) string {
		return labelled(name+" ≤ ", human.Optional(ms, human.Exact), " ms")
	}
	return joinKnown(", ", bound("TTFT", slo.TTFTMS), bound("max gap", slo.MaxGapMS), bound("latency", slo.DeadlineMS))
}

func (r *run) histogram(g *summary.Group, m measure, samples []float64) layout.Plot {
	low, high := slices.Min(samples), slices.Max(samples)
	bins := min(max(int(2*math.Sqrt(float64(len(samples)))), 8), 40)
	// Samples that are all but equal are not spread out to look as if they differed.
	pad := max(high/20-(high-low), 0.001) / 2
	low, high = max(low-pad, 0), high+pad
	width := (high - low) / float64(bins)
	counts := layout.Series{Name: "requests", Values: make(layout.Values, bins)}
	plot := layout.Plot{Title: fmt.Sprintf("%s, n %d", m.title, len(samples)), XUnit: "ms, " + m.boundary, Unit: "requests", Bars: true}
	for bin := range bins {
		plot.X = append(plot.X, low+(float64(bin)+0.5)*width)
	}
	for _, sample := range samples {
		counts.Values[min(int((sample-low)/width), bins-1)]++
	}
	plot.Series = []layout.Series{counts}
	for _, percentile := range []string{"p50", "p95"} {
		if value := lookUp(g, m.metric+"."+percentile); isKnown(value) {
			plot.Levels = append(plot.Levels, layout.Level{Name: percentile, Value: value})
		}
	}
	for _, c := range r.Criteria {
		// A distant limit would squeeze the bars into a sliver.
		if part, ok := strings.CutPrefix(c.Metric, m.metric+"."); ok && part != "n" && c.Group == g.Name && c.Max != nil && math.Abs(*c.Max-high) <= 3*(high-low) {
			plot.Levels = append(plot.Levels, layout.Level{Name: "limit on " + part, Value: *c.Max, Limit: true})
		}
	}
	return plot
}

func distributionTable(caption string, f *summary.Requests) layout.Table {
	type row struct {
		name, boundary string
		*summary.Distribution
	}
	var rows []row
	for i := range metrics.Table {
		figure := &metrics.Table[i]
		name, unit := figure.Label, labelled(", ", string(figure.Unit), "")
		if figure.Name == "max_gap_ms" && chunked(f) {
			name = "max chunk gap"
		}
		if figure.Sample != nil {
			rows = append(rows, row{name + unit, figure.Timed, figure.Distribution(f)})
		}
	}
	for _, span := range entries(f.Spans) {
		rows = append(rows, row{"span " + span.name + ", ms", "as the product marked it", span.value})
	}
	statistic := func(title string, of func(row) float64) column[row] {
		return number(title, func(x row) string { return human.Against(of(x), 0) })
	}
	table := tabulate(slices.DeleteFunc(rows, func(x row) bool { return x.Distribution == nil }),
		label("figure", func(x row) string { return x.name }), number("n", func(x row) string { return strconv.Itoa(x.N) }),
		statistic("min", func(x row) float64 { return x.Min }), statistic("mean", func(x row) float64 { return x.Mean }),
		statistic("p50", func(x row) float64 { return x.P50 }), statistic("p95", func(x row) float64 { return x.P95 }),
		statistic("p99", func(x row) float64 { return x.P99 }), statistic("max", func(x row) float64 { return x.Max }),
		prose("measured as", func(x row) string { return x.boundary }),
	)
	table.Caption = caption
	return table
}

// classRows splits a mixed group by prompt class.
func classRows(g *summary.Group) (rows []window) {
	if len(g.Classes) < 2 {
		return nil
	}
	for _, class := range entries(g.Classes) {
		rows = append(rows, window{class.name, g, &summary.Figures{Requests: *class.value}})
	}
	return rows
}

func classTable(g *summary.Group) layout.Table {
	table := tabulate(classRows(g), label("class", windowName), number("n/sent", outcomes),
		number("TTFT p50", func(w window) string { return p50(w.TTFTMS) }),
		number("TTFT p95", func(w window) string { return p95(w.TTFTMS) }),
		number("TPOT p50", func(w window) string { return withN(p50(w.TPOTMS), w.TPOTMS, w) }),
		number("latency p50", func(w window) string { return p50(w.LatencyMS) }),
		number("latency p95", func(w window) string { return p95(w.LatencyMS) }),
		number("answers passed", func(w window) string { return share(w.AnswerPassRate) }),
	)
	table.Caption = "By prompt class, in ms"
	return table
}
