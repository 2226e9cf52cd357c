package report

import (
	"cmp"
	"fmt"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// parsed returns the metrics of paths that the table of figures itself gave. Its tests check them.
func parsed(paths ...string) (all []metrics.Metric) {
	for _, path := range paths {
		if metric, err := metrics.Parse(path); err == nil {
			all = append(all, metric)
		}
	}
	return all
}

// headlineFigures lists the rows behind a kind's headline, each once.
func headlineFigures(kind *metrics.Kind) (figures []*metrics.Figure) {
	for _, metric := range parsed(kind.Headline...) {
		if !slices.Contains(figures, metric.Row) {
			figures = append(figures, metric.Row)
		}
	}
	return figures
}

func (w window) read(metric metrics.Metric) metrics.Reading {
	return metric.Lookup(&summary.Group{Figures: *w.Figures})
}

// isGoodput marks a rate that counts only the requests within the SLO.
func isGoodput(figure *metrics.Figure) bool {
	return figure.Rate != nil && slices.Contains(figure.Evidence, metrics.Schedule)
}

func (r *run) hasSLO(w window) bool {
	g := r.manifest.Test.Find(w.group.Name)
	return g != nil && g.SLO != manifest.SLO{}
}

// metricColumns gives each metric a column. Of several statistics of one figure, only the first names it.
func (r *run) metricColumns(kind *metrics.Kind, rows []window, paths ...string) (columns []column[window]) {
	previous := ""
	for _, metric := range parsed(paths...) {
		// A span has its own name in place of its row's.
		title := cmp.Or(metric.Name(), columnTitle(kind, metric.Row, rows))
		isStatistic, first := metric.Row.Timed != "", title != previous
		switch previous = title; {
		case isStatistic && first:
			title += " " + metric.Statistic()
		case isStatistic:
			title = metric.Statistic()
		}
		columns = append(columns, number(title, func(w window) string {
			reading := w.read(metric)
			if reading.Value == nil || isGoodput(metric.Row) && !r.hasSLO(w) {
				return ""
			}
			text := cellText(metric, *reading.Value)
			if isStatistic && first && *reading.N != w.Success {
				text += fmt.Sprintf(" (n %d)", *reading.N)
			}
			return text
		}))
	}
	return columns
}

func columnTitle(kind *metrics.Kind, figure *metrics.Figure, rows []window) string {
	switch figure.Name {
	case "requests_per_s":
		return kind.Noun + "s/s"
	case "max_gap_ms":
		return gapName(rows...)
	}
	return cmp.Or(figure.Short, figure.Label)
}

// cellText leaves the unit to the table's heading or note, but for a share or a size.
func cellText(metric metrics.Metric, value float64) string {
	switch {
	case metric.Unit() == metrics.Share:
		return human.Percent(value)
	case metric.Unit() == metrics.Bytes:
		return human.Bytes(value)
	case metric.Unit() == metrics.Count && metric.Row.Total != nil:
		return human.Exact(value)
	}
	return human.Figure(value)
}

// ownMeanings explains the columns that only this kind has. A rate explains itself.
func ownMeanings(kind *metrics.Kind, rows []window) (text string) {
	for _, figure := range headlineFigures(kind) {
		shown := func(w window) bool { return figure.Sample != nil || w.read(parsed(figure.Name)[0]).Value != nil }
		if kind.Has(figure) && figure.Rate == nil && slices.ContainsFunc(rows, shown) {
			text += fmt.Sprintf(" %s: %s.", capital(columnTitle(kind, figure, rows)), figure.Meaning)
		}
	}
	return text
}

// intervalText is empty for a figure that is no ratio of sums, or rests on one prompt.
func intervalText(metric metrics.Metric, interval *summary.Interval) string {
	if interval == nil || interval.Low == nil || interval.High == nil {
		return ""
	}
	return cellText(metric, *interval.Low) + " to " + cellText(metric, *interval.High)
}

// intervalLines give a line to each ratio of sums in a kind's headline.
func intervalLines(kind *metrics.Kind, groups []*summary.Group) (lines []layout.Block) {
	for _, metric := range parsed(kind.Headline...) {
		var parts []string
		for _, g := range groups {
			if interval := metric.Lookup(g).Interval; interval != nil {
				parts = append(parts, labelled(g.Name+" ", intervalText(metric, interval), " ("+human.Count(interval.Prompts, "prompt")+")"))
			}
		}
		lines = append(lines, layout.Paragraph(labelled(capital(metric.Row.Label)+", 95 % interval: ", joinKnown(", ", parts...), ".")))
	}
	return lines
}

// ownTable shows those of a kind's own figures that are single numbers.
func ownTable(caption string, kind *metrics.Kind, w window) layout.Table {
	type row struct {
		metrics.Metric
		metrics.Reading
	}
	var rows []row
	for _, figure := range kind.Figures {
		for _, metric := range parsed(figure.Name) { // a distribution's name alone is no metric
			if reading := w.read(metric); reading.Value != nil {
				rows = append(rows, row{metric, reading})
			}
		}
	}
	table := tabulate(rows, label("figure", func(x row) string { return x.String() }),
		number("value", func(x row) string { return cellText(x.Metric, *x.Value) }),
		number("95 % interval", func(x row) string { return intervalText(x.Metric, x.Interval) }),
		number("distinct prompts", func(x row) string {
			if x.Interval == nil {
				return ""
			}
			return some(x.Interval.Prompts)
		}),
		prose("meaning", func(x row) string { return x.Row.Meaning }),
	)
	table.Caption = caption
	return table
}

func firstWaitOf(kind *metrics.Kind) *metrics.Figure { return parsed(kind.FirstWait() + ".p50")[0].Row }
