package report

import (
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// stageChart draws where each group's first wait goes, with each stage starting where the one before it ends.
// It shows means, since medians would not add up.
func stageChart(kind *metrics.Kind, groups []*summary.Group) layout.Intervals {
	chart := layout.Intervals{Title: "The wait, stage by stage", Note: "mean ms from sent", Whole: true}
	for _, g := range groups {
		if slices.ContainsFunc(kind.Spans, func(stage string) bool { return g.Spans[stage] == nil }) {
			continue
		}
		startMS, longestMS := 0.0, 0.0
		for _, stage := range kind.Spans {
			longestMS = max(longestMS, g.Spans[stage].Mean)
		}
		for _, stage := range kind.Spans {
			ms := g.Spans[stage].Mean
			row := layout.Interval{Name: g.Name + ": " + stage, Low: startMS, Value: startMS + ms, High: startMS + ms, Text: human.Duration(ms)}
			if startMS += ms; ms == longestMS {
				row.Text += ", the longest"
			}
			chart.Rows = append(chart.Rows, row)
		}
	}
	return chart
}
