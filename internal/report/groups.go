package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// window is a row of figures: a group's, or those of its steady window.
type window struct {
	name  string
	group *summary.Group
	*summary.Figures
}

func (w window) steady() bool { return w.Figures != &w.group.Figures }

func windowName(w window) string { return w.name }

func windows(groups ...*summary.Group) (rows []window) {
	for _, g := range groups {
		rows = append(rows, window{g.Name, g, &g.Figures})
		if g.Steady != nil {
			rows = append(rows, window{g.Name + " steady", g, &g.Steady.Figures})
		}
	}
	return rows
}

// started returns the groups that ran and that keep accepts.
func (r *run) started(keep func(*summary.Group) bool) (groups []*summary.Group) {
	for i := range r.Groups {
		if g := &r.Groups[i]; g.State != summary.StateNotStarted && (keep == nil || keep(g)) {
			groups = append(groups, g)
		}
	}
	return groups
}

// addLayers gives each layer and kind of work a table of its own, so that they never share a column.
func (r *run) addLayers(d *layout.Document, screen bool) {
	d.Add("Engine alone", r.engineTools()...)
	for _, via := range []string{manifest.ViaServer, manifest.ViaProduct} {
		for _, kind := range r.kinds() {
			groups := r.started(func(g *summary.Group) bool { return g.Via == via && g.Kind == kind.Name })
			rows := slices.DeleteFunc(windows(groups...), func(w window) bool { return screen && w.steady() })
			title := "Server"
			if via == manifest.ViaProduct {
				title = "Product path"
			}
			if kind.Name != manifest.KindChat {
				title += ": " + kind.Noun + "s"
			}
			first := []column[window]{label("group", windowName), label("load", r.load), number("n/sent", outcomes)}
			table := tabulate(rows, append(first, r.metricColumns(kind, rows, kind.Headline...)...)...)
			table.Note = r.boundaries(via, kind, rows)
			d.Add(title, slices.Concat([]layout.Block{table, waitTable(rows), stageChart(kind, groups)},
				intervalLines(kind, groups), r.trustedLines(kind, groups),
				r.asides(kind, groups, screen))...)
		}
	}
}

// kinds lists the kinds of request that the run has.
func (r *run) kinds() []*metrics.Kind {
	return slices.DeleteFunc(slices.Clone(metrics.Kinds), func(kind *metrics.Kind) bool {
		return !slices.ContainsFunc(r.Groups, func(g summary.Group) bool { return g.Kind == kind.Name })
	})
}

func p50(d *summary.Distribution) string {
	if d == nil {
		return ""
	}
	return human.Figure(d.P50)
}

func p95(d *summary.Distribution) string {
	if d == nil {
		return ""
	}
	return human.Figure(d.P95)
}

func outcomes(w window) string { return fmt.Sprintf("%d/%d", w.Success, w.Attempts-w.Abandoned) }

// load says how a group was driven, in a word or two.
func (r *run) load(w window) string {
	g := r.manifest.Test.Find(w.group.Name)
	switch {
	case g == nil || w.steady():
		return ""
	case g.Cold:
		return "cold"
	case g.Rate > 0 && r.Mode == manifest.ModeTrial:
		return "trial" // its requests go back to back
	case g.Rate > 0:
		return human.Exact(g.Rate) + "/s"
	}
	return human.Count(max(g.Concurrency, 1), "client")
}

func chunked(f *summary.Requests) bool {
	return f.MaxGapMS != nil && (f.GapUnit == nil || *f.GapUnit != trace.GapToken)
}

// gapName is "chunk gap" unless every delivery is known to be one token.
func gapName(rows ...window) string {
	if slices.ContainsFunc(rows, func(w window) bool { return chunked(&w.Requests) }) {
		return "chunk gap"
	}
	return "gap"
}

// waitTable shows the open loops among the rows.
func waitTable(rows []window) layout.Table {
	rows = slices.DeleteFunc(slices.Clone(rows), func(w window) bool { return w.group.Loop != "open" })
	return tabulate(rows, label("open loop", windowName),
		number("scheduled", func(w window) string { return strconv.Itoa(w.Scheduled) }),
		number("started", func(w window) string { return strconv.Itoa(w.Started) }),
		number("dropped", func(w window) string { return strconv.Itoa(w.Dropped) }),
		number("lateness p95", func(w window) string { return p95(w.LatenessMS) }),
		number("latency from schedule p50", func(w window) string { return p50(w.LatencyFromScheduleMS) }),
		number("p95", func(w window) string { return p95(w.LatencyFromScheduleMS) }),
	)
}

// boundaries says where each latency in a layer's table starts and stops.
func (r *run) boundaries(via string, kind *metrics.Kind, rows []window) string {
	start := "sent"
	if via == manifest.ViaProduct {
		start = "the product's input"
	}
	text := fmt.Sprintf("In ms, from %s: TTFT to first answer text, latency to last. "+
		"TPOT: first to last text, per token. %s: a reply's longest wait.", start, capital(gapName(rows...)))
	if kind.Name == manifest.KindFidelity { // its table has no times
		return strings.TrimSpace(ownMeanings(kind, rows))
	}
	if !kind.Streams {
		text = "In ms, from dispatch to the last byte of the body."
	}
	if kind.Timed != "" {
		text = "In ms, " + kind.Timed + "."
	}
	text += ownMeanings(kind, rows)
	hasGoodput := func(w window) bool { return r.hasSLO(w) && w.GoodputRequestsPerS != nil }
	if slices.ContainsFunc(headlineFigures(kind), isGoodput) && slices.ContainsFunc(rows, hasGoodput) {
		text += " Good: within the SLO."
	}
	if slices.ContainsFunc(rows, func(w window) bool { return w.group.Loop == "closed" }) {
		text += " A closed loop hides demand on a slow server."
	}
	return text
}

// asides are the figures that only some groups of a layer have, a line for each kind.
func (r *run) asides(kind *metrics.Kind, groups []*summary.Group, screen bool) []layout.Block {
	each := func(heading string, describe func(*summary.Group) string) layout.Block {
		var parts []string
		for _, g := range groups {
			parts = append(parts, labelled(g.Name+" ", describe(g), ""))
		}
		return layout.Paragraph(labelled(heading+": ", joinKnown(", ", parts...), "."))
	}
	median := func(name string, d *summary.Distribution) string {
		if d == nil {
			return ""
		}
		return fmt.Sprintf("%s%s (n %d)", name, p50(d), d.N)
	}
	spansHeading, firstWait := "Product's spans, p50 ms", firstWaitOf(kind)
	if kind.Spans != nil {
		spansHeading = "Spans, p50 ms"
	}
	blocks := []layout.Block{
		each("Tokens in/out, p50", func(g *summary.Group) string {
			if cmp.Or(g.InputTokens, g.OutputTokens) == nil {
				return ""
			}
			tokens := func(d *summary.Distribution) string {
				if d == nil {
					return layout.Missing
				}
				return human.Exact(d.P50)
			}
			return tokens(g.InputTokens) + "/" + tokens(g.OutputTokens)
		}),
		each("Cold, p50 ms from launch", func(g *summary.Group) string {
			times := joinKnown(", ", median("to ready ", g.StartupMS), median("to first answer ", g.ColdWaitMS))
			return labelled("("+words(g.Start)+") ", times, "")
		}),
		each("First visible, p50 ms from sent to drawn", func(g *summary.Group) string { return median("", g.FirstVisibleMS) }),
		each(spansHeading, func(g *summary.Group) string {
			var spans []string
			// A workload's own stages stand in the order in which they happen.
			inOrder := entries(g.Spans)
			slices.SortStableFunc(inOrder, func(a, b named[*summary.Distribution]) int {
				return slices.Index(kind.Spans, a.name) - slices.Index(kind.Spans, b.name)
			})
			for _, span := range inOrder {
				spans = append(spans, median(span.name+" ", span.value))
			}
			return joinKnown(", ", spans...)
		}),
		each("Server's own prompt/decode tok/s", func(g *summary.Group) string {
			if g.Server == nil || screen && g.Role == string(manifest.RolePart) {
				return ""
			}
			return cmp.Or(figure(g.Server.PromptTokensPerS), layout.Missing) + "/" + cmp.Or(figure(g.Server.DecodeTokensPerS), layout.Missing)
		}),
		each("By class, p50 ms of "+firstWait.Label, func(g *summary.Group) string {
			if screen || kind.Name == manifest.KindFidelity {
				return ""
			}
			var classes []string
			for _, w := range classRows(g) {
				classes = append(classes, median(human.Clip(w.name, 24)+" ", firstWait.Distribution(&w.Requests)))
			}
			return joinKnown(", ", classes...)
		}),
		each("Within the deadline", func(g *summary.Group) string {
			if g.DeadlineAttainment == nil || g.Dropped == 0 {
				return share(g.DeadlineAttainment)
			}
			return fmt.Sprintf("%s of those sent, but %d of %d arrivals were dropped (%s of all met the SLO)",
				share(g.DeadlineAttainment), g.Dropped, g.Scheduled, share(g.SLOAttainment))
		}),
		each("Answer checks passed", func(g *summary.Group) string {
			return labelled("", share(g.AnswerPassRate), fmt.Sprintf(" (n %d)", g.AnswersChecked))
		}),
		each("Cut by max_tokens", func(g *summary.Group) string {
			if plan := r.manifest.Test.Find(g.Name); plan != nil && plan.FixedLength { // all are, on purpose
				return ""
			}
			return some(g.CutByMaxTokens)
		}),
		each("Cut by a full context", func(g *summary.Group) string { return some(g.CutByContext) }),
	}
	var voided layout.List
	for _, g := range groups {
		for _, condition := range g.Voided {
			voided = append(voided, layout.Item{Label: g.Name + " did not run as declared", Tone: layout.Doubt, Text: condition})
		}
	}
	return append(blocks, voided)
}

func (r *run) engineTools() []layout.Block {
	type row struct {
		group *summary.Group
		named[*summary.Repeats]
	}
	var rows []row
	var failed layout.List
	for _, g := range r.started(func(g *summary.Group) bool { return g.Kind == manifest.KindTool }) {
		for _, entry := range entries(g.Tool) {
			rows = append(rows, row{g, entry})
		}
		for _, toolRun := range g.ToolRuns {
			if toolRun.Failed {
				failed = append(failed, layout.Item{Label: g.Name + " failed", Tone: layout.Bad, Text: human.Clip(toolRun.Message, maxMessage)})
			}
		}
	}
	table := tabulate(rows, label("group", func(x row) string { return x.group.Name }),
		label("tool", func(x row) string { return cmp.Or(r.manifest.Test.Find(x.group.Name), &manifest.Group{}).Tool }),
		label("figure", func(x row) string { return x.name }),
		number("n", func(x row) string { return strconv.Itoa(x.value.N) }),
		number("mean", func(x row) string { return human.Figure(x.value.Mean) }),
		number("std dev", func(x row) string { return figure(x.value.StdDev) }),
		number("min", func(x row) string { return human.Figure(x.value.Min) }),
		number("max", func(x row) string { return human.Figure(x.value.Max) }),
	)
	table.Note = "By the engine's own clock, with no queue or transport: none of this is a user's wait."
	return []layout.Block{table, failed}
}
