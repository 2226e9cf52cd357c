package report

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// growthRow is one holder in one group.
type growthRow struct {
	group string
	summary.Growth
}

func (row growthRow) rises() bool {
	return row.Shape == summary.ShapeGrowing || row.Shape == summary.ShapeEarly
}

func (row growthRow) amount(value float64) string {
	if row.Of == summary.OfFiles {
		return human.Short(value)
	}
	return human.Bytes(value)
}

// trends says what changed with time. A screen has room only for what rose or slowed down.
func (r *run) trends(screen bool) []layout.Block {
	timed := r.started(func(g *summary.Group) bool { return g.Trend != nil })
	var rows []growthRow
	for _, g := range timed {
		for _, grown := range g.Trend.Growth {
			// Open files are nearly always level, and the rest of the system is seldom of interest.
			ofProcess := grown.Of == summary.OfMemory && grown.Holder != summary.HolderRest
			if row := (growthRow{g.Name, grown}); row.Shape == summary.ShapeGrowing || !screen && (ofProcess || row.rises()) {
				rows = append(rows, row)
			}
		}
	}
	speeds := slices.DeleteFunc(slices.Clone(timed), func(g *summary.Group) bool {
		return g.Trend.LatencyP50 == nil || screen && !g.Trend.Slower
	})
	return []layout.Block{growthTable(rows), layout.Paragraph(r.leakBounds(timed)), growthPlots(rows), speedTable(speeds)}
}

func growthTable(rows []growthRow) layout.Table {
	table := tabulate(rows, label("group", func(x growthRow) string { return x.group }),
		label("holder", func(x growthRow) string { return holderName(x.Growth) }),
		label("shape", func(x growthRow) string { return words(x.Shape) }),
		number("an hour", func(x growthRow) string { return x.amount(x.PerH) }),
		number("95 % interval", func(x growthRow) string { return x.amount(x.Interval.Low) + " to " + x.amount(x.Interval.High) }),
		number("a request", func(x growthRow) string { return human.Optional(x.PerRequest, x.amount) }),
		number("full in", func(x growthRow) string { return human.Optional(x.HoursToFull, hoursText) }),
	)
	for i, row := range rows {
		if row.Shape == summary.ShapeGrowing {
			table.Rows[i][2].Tone = layout.Doubt
		}
	}
	table.Keys, table.Caption = 2, "Growth of what is held and cannot be given back"
	table.Note = "Steps, and a rise that is dying away, are left out of the rate. The time until it is full is reckoned."
	return table
}

func holderName(g summary.Growth) string {
	name := cmp.Or(map[string]string{summary.HolderGPU: "GPU", summary.HolderRest: "rest of the system"}[g.Holder], g.Holder)
	if g.Of == summary.OfFiles {
		return name + ", open files"
	}
	return name
}

func hoursText(hours float64) string {
	if hours > 24*365 {
		return "over a year"
	}
	return human.Duration(hours * 3600e3)
}

// leakBounds says how slow a leak must be to have gone unseen.
func (r *run) leakBounds(timed []*summary.Group) string {
	const mostNamed = 6
	var bounds, short []string
	for _, g := range timed {
		if t := g.Trend; t.HoursToFull == nil && t.HoursToFullAtLeast != nil {
			bounds = append(bounds, g.Name+" ("+hoursText(*t.HoursToFullAtLeast)+")")
		}
	}
	for _, f := range r.Findings {
		if f.Code == summary.CodeTrendTooShort {
			short = append(short, f.Group)
		}
	}
	return joinKnown(" ",
		labelled("No leak is shown in ", human.Some(bounds, mostNamed),
			". The time in brackets is how long the memory would last, if the processes had the largest leak that the noise could hide."),
		labelled("For ", human.Some(short, mostNamed), ", the run is too short to rule out every leak that would fill the memory in 30 days."))
}

// growthPlots draws each holder's rise since its window began, since a few MiB would not show on top of a GiB.
func growthPlots(rows []growthRow) (plots layout.Plots) {
	const mostPlots = 12
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b growthRow) int { return map[bool]int{true: 1}[b.rises()] - map[bool]int{true: 1}[a.rises()] })
	for _, row := range rows[:min(len(rows), mostPlots)] {
		if len(row.Floors) == 0 {
			continue
		}
		scale, unit := perMiB, "MiB gained"
		if row.Of == summary.OfFiles {
			scale, unit = 1, "files gained"
		}
		least := slices.MinFunc(slices.Concat(row.Floors, row.Line), func(a, b summary.Reading) int { return cmp.Compare(a.Value, b.Value) })
		plot := layout.Plot{Title: row.group + ": " + holderName(row.Growth), XUnit: "minutes into the run", Unit: unit}
		floors, line := layout.Series{Name: "lowest readings"}, layout.Series{Name: "fitted"}
		for _, floor := range row.Floors {
			plot.X = append(plot.X, floor.MS/60e3)
			floors.Values = append(floors.Values, scale*(floor.Value-least.Value))
			line.Values = append(line.Values, scale*(valueAt(row.Line, floor.MS)-least.Value))
		}
		plot.Series = []layout.Series{floors, line}
		plots = append(plots, plot)
	}
	return plots
}

// valueAt joins the readings by straight lines, and is NaN outside them.
func valueAt(line []summary.Reading, ms float64) float64 {
	i, exact := slices.BinarySearchFunc(line, ms, func(r summary.Reading, ms float64) int { return cmp.Compare(r.MS, ms) })
	switch {
	case exact:
		return line[i].Value
	case i == 0 || i == len(line):
		return math.NaN()
	}
	before, after := line[i-1], line[i]
	return before.Value + (after.Value-before.Value)*(ms-before.MS)/(after.MS-before.MS)
}

func speedTable(groups []*summary.Group) layout.Table {
	times := func(ratio *float64) string { return labelled("×", figure(ratio), "") }
	table := tabulate(groups, label("group", func(g *summary.Group) string { return g.Name }),
		number("TTFT", func(g *summary.Group) string { return times(g.Trend.TTFTP50) }),
		number("TPOT", func(g *summary.Group) string { return times(g.Trend.TPOTP50) }),
		number("latency", func(g *summary.Group) string { return times(g.Trend.LatencyP50) }),
		number("n first", func(g *summary.Group) string { return count(&g.Trend.FirstN) }),
		number("n last", func(g *summary.Group) string { return count(&g.Trend.LastN) }),
		label("", func(g *summary.Group) string { return map[bool]string{true: "clearly slower"}[g.Trend.Slower] }),
	)
	table.Caption = "Medians of the last third of the time, against the first"
	return table
}

// processMemory has each watched process in each group, where the table of memory has only the server.
func (r *run) processMemory() layout.Table {
	stretches := r.stretches(true)
	columns := []column[stretch]{label("group", stretchName)}
	for _, subject := range sortedKeys(r.Run.Processes) {
		columns = append(columns, number(subject, func(s stretch) string {
			if process := s.Processes[subject]; process != nil {
				return size(process.PeakRSSBytes)
			}
			return ""
		}))
	}
	if len(r.Run.Processes) < 2 {
		return layout.Table{}
	}
	table := tabulate(stretches, columns...)
	table.Caption = "Peak RSS of each process"
	return table
}
