package report

import (
	"cmp"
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
	"edgesoak/internal/report/layout"
)

// measure is a time that each request of one kind has.
type measure struct {
	title, metric, kind, boundary string
	of                            func(*analysis.Request) float64
}

// timesOf lists the times in a kind's headline, but for the pauses inside a reply.
func timesOf(kind *metrics.Kind) []*metrics.Figure {
	return slices.DeleteFunc(headlineFigures(kind), func(figure *metrics.Figure) bool {
		return figure.Sample == nil || figure.Unit != metrics.Millis || figure == kind.LongestPause
	})
}

// times lists those of all the run's kinds, each once.
func (r *run) times() (figures []*metrics.Figure) {
	for _, kind := range r.kinds() {
		for _, figure := range timesOf(kind) {
			if !slices.Contains(figures, figure) {
				figures = append(figures, figure)
			}
		}
	}
	return figures
}

func measuresOf(kind *metrics.Kind) (measures []measure) {
	for _, figure := range timesOf(kind) {
		title := cmp.Or(figure.Title, figure.Label)
		if figure.Name == "latency_ms" && kind.Name != manifest.KindChat {
			title = kind.Noun + " " + title
		}
		measures = append(measures, measure{capital(title), figure.Name, kind.Name, figure.Timed, figure.Sample})
	}
	return measures
}

// chartedMeasures are those on the timeline. Where users wait only for the first output, latency is left out.
func (r *run) chartedMeasures() (measures []measure) {
	for _, kind := range r.kinds() {
		for _, m := range measuresOf(kind) {
			if m.metric != "latency_ms" || kind.FirstOutput == nil {
				measures = append(measures, m)
			}
		}
	}
	return measures
}

func isKnown(value float64) bool { return !math.IsNaN(value) }

func (r *run) addDistributions(d *layout.Document) {
	groups := r.started(func(g *summary.Group) bool { return metrics.KindOf(g.Kind).Requests })
	if len(groups) > 0 {
		d.Add("Distributions", layout.Note("Successes only, pooled over clients, outliers kept. Percentiles are exact, by nearest rank."))
	}
	for _, g := range groups {
		var plots layout.Plots
		kind := metrics.KindOf(g.Kind)
		for _, m := range measuresOf(kind) {
			var samples []float64
			for a := range r.attempts() {
				if a.Group == g.Name && a.Succeeded() && isKnown(m.of(a.Request)) {
					samples = append(samples, m.of(a.Request))
				}
			}
			if len(samples) >= 5 {
				plots = append(plots, r.histogram(g, m, samples))
			}
		}
		tables := []layout.Block{layout.Paragraph(r.describe(g)), plots}
		for _, w := range windows(g) {
			caption := ""
			if w.steady() {
				caption = "In the steady window"
			}
			tables = append(tables, distributionTable(caption, kind, &w.Requests), ownTable(caption, kind, w))
		}
		d.AddNested("Group "+g.Name, append(tables, r.classTable(kind, g))...)
	}
}

func (r *run) describe(g *summary.Group) string {
	text := joinKnown(" ", sentence(joinKnown(", ", "Via the "+g.Via, words(g.Start), labelled("", g.Loop, " loop"),
		fmt.Sprintf("%d of %d succeeded", g.Success, g.Attempts-g.Abandoned))), labelled("Timed: ", sentence(g.Boundary), ""))
	if c := g.Cache; c != nil {
		text += fmt.Sprintf(" Prompt cache: declared %s, observed %s.", c.Declared, c.Observed)
	}
	if plan := r.manifest.Test.Find(g.Name); plan != nil && plan.SLO != (manifest.SLO{}) {
		text += fmt.Sprintf(" %d met the SLO (%s).", g.Qualifying, SLO(plan.SLO, metrics.KindOf(plan.Kind)))
	}
	if c := g.Counters; c != nil {
		text += labelled(" The server's own counters: ", joinKnown(", ",
			labelled("", human.Optional(c.PromptTokens, human.Exact), " prompt tokens")+labelled(" in ", human.Optional(c.PromptS, seconds), ""),
			labelled("", human.Optional(c.PredictedTokens, human.Exact), " generated")+labelled(" in ", human.Optional(c.PredictedS, seconds), "")),
			".")
	}
	return text
}

// SLO writes the bounds on one request of a kind, which may be nil.
func SLO(slo manifest.SLO, kind *metrics.Kind) string {
	first, pause := "TTFT", "max gap"
	if kind.IsHeard() {
		first, pause = kind.FirstOutput.Label, kind.LongestPause.Label
	}
	bound := func(name string, ms *float64) string {
		return labelled(name+" ≤ ", human.Optional(ms, human.Exact), " ms")
	}
	return joinKnown(", ", bound(first, slo.TTFTMS), bound(pause, slo.MaxGapMS), bound("latency", slo.DeadlineMS))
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
		near := c.Max != nil && math.Abs(*c.Max-high) <= 3*(high-low)
		if part, ok := strings.CutPrefix(c.Metric, m.metric+"."); ok && part != "n" && c.Group == g.Name && near {
			plot.Levels = append(plot.Levels, layout.Level{Name: "limit on " + part, Value: *c.Max, Limit: true})
		}
	}
	return plot
}

func distributionTable(caption string, kind *metrics.Kind, f *summary.Requests) layout.Table {
	type row struct {
		name, boundary string
		*summary.Distribution
	}
	figures := slices.Clone(kind.Figures)
	for i := range metrics.Table {
		figures = append(figures, &metrics.Table[i])
	}
	var rows []row
	for _, figure := range figures {
		name, unit := figure.Label, labelled(", ", string(figure.Unit), "")
		if figure.Name == "max_gap_ms" && chunked(f) {
			name = "max chunk gap"
		}
		if figure.Sample != nil {
			rows = append(rows, row{name + unit, figure.Timed, figure.Distribution(f)})
		}
	}
	for _, span := range entries(f.Spans) {
		timed := "as the product marked it"
		if slices.Contains(kind.Spans, span.name) {
			timed = "one part of the request"
		}
		rows = append(rows, row{"span " + span.name + ", ms", timed, span.value})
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

func (r *run) classTable(kind *metrics.Kind, g *summary.Group) layout.Table {
	var paths []string
	for _, figure := range headlineFigures(kind) {
		switch {
		case figure.Sample != nil:
			paths = append(paths, figure.Name+".p50", figure.Name+".p95")
		case figure.Rate == nil: // a class's rate says more of the mix than of the class
			paths = append(paths, figure.Name)
		}
	}
	if !slices.Contains(paths, "answer_pass_rate") {
		paths = append(paths, "answer_pass_rate")
	}
	rows := classRows(g)
	first := []column[window]{label("class", windowName), number("n/sent", outcomes)}
	table := tabulate(rows, append(first, r.metricColumns(kind, rows, paths...)...)...)
	table.Caption = "By prompt class, in ms"
	return table
}
