package report

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/answers"
	"edgesoak/internal/report/layout"
)

// Ending is what a run prints when it is over: the brief report, the criteria, and one table of the main figures.
func (r *Report) Ending() *layout.Document {
	d := r.Brief()
	d.Add("Unfinished record", r.unfinished()...)
	d.Add("Criteria", r.criteriaInShort()...)
	d.Add("Failures", r.failures(), r.oomKills())
	d.Add("Projection of the full plan", r.projection()...)
	if r.Mode == manifest.ModeRecord {
		d.Add(r.boardTitle(), r.boardTable())
	} else {
		d.Add("Main figures"+r.powerSource(), r.mainTable(), r.serviceInShort())
	}
	d.Add("Answers", r.answersInShort()...)
	d.Add("Read these figures with care", r.doubts())
	more := "Everything else is"
	if n := len(r.warnings()); n > 0 {
		more = "The rest, with " + human.Count(n, "warning") + ", is"
	}
	d.Add(more+" in 'edgesoak report' and report.html.", layout.Note("The run's folder:"))
	return d
}

// answersInShort shows one broken answer. In a first look at a model, which has no criteria, it also shows a wrong and an ordinary one.
func (r *run) answersInShort() []layout.Block {
	switch {
	case r.record.NoText:
		return nil
	case len(r.manifest.Test.Criteria) == 0:
		return answers.Blocks(r.analysed, answers.Screen.WithExample())
	}
	return answers.Blocks(r.analysed, answers.Ending)
}

// criteriaInShort leaves out the upper bounds, with which the table would often be too wide for one piece.
func (r *run) criteriaInShort() []layout.Block {
	blocks := r.criteria(false)
	for _, block := range blocks {
		if table, isTable := block.(layout.Table); isTable {
			at := slices.IndexFunc(table.Columns, func(c layout.Column) bool { return c.Title == "95 % upper" })
			for _, row := range table.Rows {
				row[at] = layout.Cell{} // an empty column is not shown
			}
		}
	}
	return blocks
}

// doubts are the findings that can make a figure look better than it is, and that no criterion has brought up.
// A leak is one, even if the plan's own limit allows it.
func (r *run) doubts() (list layout.List) {
	for _, f := range r.Findings {
		warned := slices.ContainsFunc(r.Warnings, func(w summary.Warning) bool { return w.Message == f.Message })
		isLeak := f.Code == summary.CodeMemoryLeak || f.Code == summary.CodeFileLeak || f.Code == summary.CodeMayBeGarbage
		if warned && (f.Effect == summary.BlocksPass || isLeak) && !f.TouchedVerdict {
			list = merged(list, layout.Item{Label: f.Group, Tone: layout.Doubt, Text: sentence(f.Message)})
		}
	}
	return list
}

func (r *run) powerSource() string {
	if p := r.Run.Power; p != nil {
		return ", with power from " + meterName(p.Meter, p.Point, p.Partial)
	}
	return ""
}

// mainTable has a row for each group. A column that no group has is left out.
func (r *run) mainTable() layout.Table {
	rows := slices.DeleteFunc(windows(r.started(nil)...), window.steady)
	power := func(w window) *summary.Power { return cmp.Or(w.Power, &summary.Power{}) }
	table := tabulate(rows, label("group", windowName), label("load", r.loadAndLayer),
		number("n/sent", func(w window) string {
			if w.group.Kind == manifest.KindTool {
				return ""
			}
			return outcomes(w)
		}),
		number("TTFT ms", func(w window) string { return p50(w.TTFTMS) }),
		number("TPOT ms", func(w window) string { return p50(w.TPOTMS) }),
		number("latency ms", func(w window) string { return p50(w.LatencyMS) }),
		number("tok/s", func(w window) string { return figure(w.TokensPerS) }),
		number("W", func(w window) string { return figure(power(w).MeanW) }),
		number("J/token", func(w window) string { return figure(power(w).JPerToken) }),
		number("max °C", func(w window) string {
			return level(w.TemperatureC, func(l *summary.Level) string { return celsius(l.Max) })
		}),
		prose("also", ownInShort),
	)
	table.Note = "Times are medians."
	if t := r.Run.ThrottledS; t != nil && *t > 0 {
		table.Note += " The board was throttled for " + seconds(*t) + "."
	}
	return table
}

// loadAndLayer names the product's path, since its times hold more than the server's.
func (r *run) loadAndLayer(w window) string {
	switch {
	case w.group.Role == string(manifest.RoleRepeat):
		return "repeat"
	case w.group.Kind == manifest.KindTool:
		return "engine alone"
	case w.group.Via == manifest.ViaProduct:
		return "product, " + r.load(w)
	}
	return r.load(w)
}

// ownInShort gives the figure for which a group is run, where no column has it.
func ownInShort(w window) string {
	var parts []string
	for _, tool := range entries(w.group.Tool) {
		parts = append(parts, tool.name+" "+human.Figure(tool.value.Mean))
	}
	kind := metrics.KindOf(w.group.Kind)
	for _, metric := range parsed(kind.Headline...) {
		if value := w.read(metric).Value; kind.Has(metric.Row) && value != nil {
			return joinKnown(" ", metric.Row.Label, cellText(metric, *value), metric.Symbol())
		}
	}
	return strings.Join(parts, ", ")
}

// serviceInShort has the reckoned figures of the last group that gives each, which is usually the longest.
func (r *run) serviceInShort() layout.Paragraph {
	var battery, room string
	for _, s := range r.stretches(false) {
		if r.Group(s.name) == nil { // the idle baseline, or a steady window
			continue
		}
		if p := s.power(); p.BatteryHours != nil {
			battery = "The battery lasts " + figure(p.BatteryHours) + " h under the load of " + s.name +
				labelled(", and is reckoned to last ", figure(p.BatteryHoursAtDuty), " h at the plan's duty") + "."
		}
		if s.MaxAmbientC != nil {
			room = "Under " + s.name + ", throttling is reckoned to begin in a room of " + celsius(*s.MaxAmbientC) + " °C."
		}
	}
	return layout.Paragraph(joinKnown(" ", battery, room))
}
