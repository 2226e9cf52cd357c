package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// stretch is a row of what the board did.
type stretch struct {
	name    string
	windowS *float64
	*summary.Board
}

func stretchName(s stretch) string { return s.name }

func (s stretch) power() *summary.Power { return cmp.Or(s.Power, &summary.Power{}) }

// stretches lists the idle baseline and the groups; without any, the whole run.
// Unless all is set it leaves out parts and companions, and their steady windows.
func (r *run) stretches(all bool) (rows []stretch) {
	if r.Idle != nil {
		rows = append(rows, stretch{summary.IdleGroup, &r.Idle.WindowS, &r.Idle.Board})
	}
	groups := r.started(func(g *summary.Group) bool { return all || r.Group(g.Parent) == nil })
	for _, w := range windows(groups...) {
		rows = append(rows, stretch{w.name, w.WindowS, &w.Board})
	}
	if all || len(groups) == 0 {
		rows = append(rows, stretch{"whole run", &r.Run.WindowS, &r.Run.Board})
	}
	return rows
}

// meterName gives a meter with its measurement point, which no watt is shown without.
func meterName(name, point string, partial bool) string {
	point = words(point)
	if partial {
		point += ", part of the board"
	}
	return fmt.Sprintf("%s (%s)", name, point)
}

func (r *run) boardTitle() string {
	if p := r.Run.Power; p != nil {
		return "Board, with power from " + meterName(p.Meter, p.Point, p.Partial)
	}
	return "Board"
}

func peakWatts(p *summary.Power) string {
	if p.Clipped {
		return labelled("≥ ", figure(p.MaxW), "")
	}
	return figure(p.MaxW)
}

func (r *run) boardTable() layout.Table {
	rows := r.stretches(false)
	table := tabulate(rows, label("group", stretchName),
		number("time", func(s stretch) string { return human.Optional(s.windowS, seconds) }),
		number("mean W", func(s stretch) string { return figure(s.power().MeanW) }),
		number("peak W", func(s stretch) string { return peakWatts(s.power()) }),
		number("J/token", func(s stretch) string { return figure(s.power().JPerToken) }),
		number("J/request", func(s stretch) string { return figure(s.power().JPerRequest) }),
		number("max °C", func(s stretch) string {
			return level(s.TemperatureC, func(l *summary.Level) string { return celsius(l.Max) })
		}),
		number("throttled", func(s stretch) string { return human.Optional(s.ThrottledS, seconds) }),
		number("peak RSS", func(s stretch) string { return size(s.PeakProcessRSSBytes) }),
		number("min avail", func(s stretch) string { return size(s.SystemAvailableMinBytes) }),
	)
	var thin, shared []string
	for _, s := range rows {
		if s.Power != nil && s.Power.Coverage < summary.MinCoverage && s.windowS != nil {
			thin = append(thin, s.name+" "+human.Percent(s.Power.Coverage))
		}
		if g := r.Group(s.name); g != nil && s.Power != nil && len(g.SharedWith) > 0 {
			shared = append(shared, g.Name+" with "+strings.Join(g.SharedWith, " and "))
		}
	}
	table.Note = joinKnown(" ", r.headroom(),
		labelled("Too little of the time is covered by the meter to give energy: ", strings.Join(thin, ", "), "."),
		labelled("Energy belongs to groups together: ", strings.Join(shared, ", "), "."))
	return table
}

func level(l *summary.Level, write func(*summary.Level) string) string {
	if l == nil {
		return ""
	}
	return write(l)
}

// firstThrottling is empty if there was none.
func (r *run) firstThrottling() layout.List {
	t := r.Run.Throttle
	if t == nil || t.FirstAfterS == nil {
		return nil
	}
	ms := summary.Round(r.Run.StartMS + 1000**t.FirstAfterS)
	text := "First throttled at " + human.Clock(ms) + labelled(" (", secondsByCause(t.CausesS), ")") + "."
	return layout.List{{Tone: layout.Doubt, Text: text, Moment: instant("first throttling", ms)}}
}

func (r *run) headroom() string {
	return labelled("Least headroom to a trip point: ", human.Optional(r.Run.HeadroomC, celsius), " °C.")
}

// temperatures gives those at the start and end of each row of the board's table.
func (r *run) temperatures() layout.Paragraph {
	var parts []string
	for _, s := range r.stretches(false) {
		parts = append(parts, level(s.TemperatureC, func(l *summary.Level) string {
			return s.name + " " + celsius(l.Start) + "/" + celsius(l.End)
		}))
	}
	return layout.Paragraph(labelled("°C at start/end: ", joinKnown(", ", parts...), "."))
}

func secondsByCause(causes map[string]float64) string {
	var parts []string
	for _, cause := range entries(causes) {
		if cause.value > 0 {
			parts = append(parts, words(cause.name)+" "+seconds(cause.value))
		}
	}
	return strings.Join(parts, ", ")
}

// otherMeters gives the mean watts of every meter but the system's.
func (r *run) otherMeters() layout.Paragraph {
	var lines []string
	for _, meter := range entries(r.Run.Meters) {
		if r.Run.Power != nil && r.Run.Power.Meter == meter.name {
			continue
		}
		var means []string
		for _, s := range r.stretches(false) {
			means = append(means, s.name+" "+cmp.Or(figure(cmp.Or(s.Meters[meter.name], &summary.Power{}).MeanW), layout.Missing))
		}
		lines = append(lines, "Mean W from "+meterName(meter.name, meter.value.Point, meter.value.Partial)+": "+strings.Join(means, ", ")+".")
	}
	return layout.Paragraph(strings.Join(lines, " "))
}

// meterTables gives everything that each meter saw, in a table of its own.
func (r *run) meterTables() (blocks []layout.Block) {
	type row = named[*summary.Power]
	phase := func(p *summary.Phase) string {
		if p == nil {
			return ""
		}
		return joinKnown(", ", human.Figure(p.MeanW)+" W", human.Figure(p.JPerRequest)+" J/request",
			labelled("", figure(p.JPerToken), " J/token"))
	}
	both := func(gross, aboveIdle *float64) string { return figure(gross) + labelled(" (", figure(aboveIdle), ")") }
	for _, meter := range entries(r.Run.Meters) {
		var rows []row
		for _, s := range r.stretches(true) {
			if p := s.Meters[meter.name]; p != nil {
				rows = append(rows, row{s.name, p})
			}
		}
		table := tabulate(rows, label("group", nameOf[*summary.Power]),
			number("mean W", func(x row) string { return figure(x.value.MeanW) }),
			number("peak W", func(x row) string { return peakWatts(x.value) }),
			number("energy J", func(x row) string { return both(x.value.EnergyJ, x.value.EnergyAboveIdleJ) }),
			number("J/token", func(x row) string { return both(x.value.JPerToken, x.value.JPerTokenAboveIdle) }),
			number("J/request", func(x row) string { return both(x.value.JPerRequest, x.value.JPerRequestAboveIdle) }),
			number("coverage", func(x row) string { return human.Percent(x.value.Coverage) }),
			prose("gaps", func(x row) string { return secondsByCause(x.value.GapsS) }),
		)
		table.Caption = meterName(meter.name, meter.value.Point, meter.value.Partial)
		table.Note = "In brackets: above idle." + labelled(" Stated accuracy: ", sentence(meter.value.Accuracy), "")
		phased := slices.DeleteFunc(rows, func(x row) bool { return cmp.Or(x.value.Prefill, x.value.Decode, x.value.ColdStart) == nil })
		blocks = append(blocks, table, tabulate(phased, label("group", nameOf[*summary.Power]),
			prose("prefill", func(x row) string { return phase(x.value.Prefill) }),
			prose("decode", func(x row) string { return phase(x.value.Decode) }),
			prose("launch to end of request", func(x row) string { return phase(x.value.ColdStart) }),
		))
	}
	return blocks
}

func (r *run) heatTable() layout.Table {
	columns := []column[stretch]{
		label("group", stretchName),
		number("start °C", func(s stretch) string {
			return level(s.TemperatureC, func(l *summary.Level) string { return celsius(l.Start) })
		}),
		number("end °C", func(s stretch) string {
			return level(s.TemperatureC, func(l *summary.Level) string { return celsius(l.End) })
		}),
		number("max °C", func(s stretch) string {
			return level(s.TemperatureC, func(l *summary.Level) string { return celsius(l.Max) })
		}),
		number("headroom °C", func(s stretch) string { return human.Optional(s.HeadroomC, celsius) }),
	}
	for _, probe := range sortedKeys(r.Run.Probes) {
		columns = append(columns, number(probe+" max °C", func(s stretch) string {
			return level(s.Probes[probe], func(l *summary.Level) string { return celsius(l.Max) })
		}))
	}
	table := tabulate(r.stretches(true), append(columns,
		number("mean MHz", func(s stretch) string {
			return level(s.FrequencyMHz, func(l *summary.Level) string { return human.Figure(l.Mean) })
		}),
		number("mean CPU %", func(s stretch) string {
			return level(s.CPULoadPercent, func(l *summary.Level) string { return human.Figure(l.Mean) })
		}),
		number("throttled", func(s stretch) string { return human.Optional(s.ThrottledS, seconds) }),
	)...)
	table.Caption, table.Note = "Heat and clocks", r.headroom()
	return table
}

func (r *run) memoryTable() layout.Table {
	table := tabulate(r.stretches(true), label("group", stretchName),
		number("peak RSS", func(s stretch) string { return size(s.PeakProcessRSSBytes) }),
		number("least available", func(s stretch) string { return size(s.SystemAvailableMinBytes) }),
		number("peak GPU memory", func(s stretch) string { return size(s.PeakGPUMemoryBytes) }),
		number("peak swap", func(s stretch) string { return size(s.PeakSwapUsedBytes) }),
		number("pages out", func(s stretch) string { return count(s.SwapOutPages) }),
		number("pages in", func(s stretch) string { return count(s.SwapInPages) }),
		number("major faults", func(s stretch) string { return count(s.MajorFaults) }),
		number("disk read", func(s stretch) string { return size(s.DiskReadBytes) }),
		number("OOM kills", func(s stretch) string { return count(s.OOMKills) }),
		number("server exits", func(s stretch) string { return count(s.UnplannedExits) }),
	)
	table.Caption, table.Note = "Memory", "RSS shares mapped pages and misses GPU memory, so it is not the device's whole cost."
	return table
}

// levelTable follows each level through the whole of a record of telemetry.
func levelTable(b *summary.Board) layout.Table {
	type row = named[*summary.Level]
	rows := []row{{"temperature °C", b.TemperatureC}, {"CPU clock MHz", b.FrequencyMHz}, {"CPU load %", b.CPULoadPercent}}
	for _, probe := range entries(b.Probes) {
		rows = append(rows, row{probe.name + " °C", probe.value})
	}
	table := tabulate(slices.DeleteFunc(rows, func(x row) bool { return x.value == nil }), label("", nameOf[*summary.Level]),
		number("start", func(x row) string { return human.Figure(x.value.Start) }),
		number("end", func(x row) string { return human.Figure(x.value.End) }),
		number("min", func(x row) string { return human.Figure(x.value.Min) }),
		number("mean", func(x row) string { return human.Figure(x.value.Mean) }),
		number("max", func(x row) string { return human.Figure(x.value.Max) }),
		number("coverage", func(x row) string { return human.Percent(x.value.Coverage) }),
	)
	table.Note = sentence(joinKnown(", ",
		runEnergy(b.Power), labelled("OOM kills ", count(b.OOMKills), ""),
		labelled("pages swapped out ", count(b.SwapOutPages), ""), labelled("in ", count(b.SwapInPages), "")))
	return table
}

// runEnergy names its time, which ends up to a meter's period before the run does.
func runEnergy(power *summary.Power) string {
	if power == nil || power.EnergyJ == nil {
		return ""
	}
	text := "Energy " + figure(power.EnergyJ) + " J"
	if power.MeanW != nil && *power.MeanW > 0 {
		text += " in " + human.Duration(1000**power.EnergyJ / *power.MeanW)
	}
	return text
}

func processTable(b *summary.Board) layout.Table {
	type row = named[*summary.Process]
	return tabulate(entries(b.Processes), label("process tree", nameOf[*summary.Process]),
		number("peak RSS", func(x row) string { return size(x.value.PeakRSSBytes) }),
		number("peak PSS", func(x row) string { return size(x.value.PeakPSSBytes) }),
		number("% of a core", func(x row) string { return figure(x.value.CPUPercent) }),
		number("major faults", func(x row) string { return count(x.value.MajorFaults) }),
		number("disk read", func(x row) string { return size(x.value.DiskReadBytes) }),
	)
}

// swapTable shows the kernel's counts for the processes that swapped or stalled most.
func swapTable(counts map[string]map[string]float64) layout.Table {
	const shown = 10
	type row = named[map[string]float64]
	kinds, totals := map[string]bool{}, map[string]float64{}
	for _, process := range entries(counts) {
		for _, kind := range entries(process.value) {
			kinds[kind.name] = true
			totals[process.name] += kind.value
		}
	}
	rows := entries(counts)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(totals[b.name], totals[a.name]) })
	columns := []column[row]{label("process", nameOf[map[string]float64])}
	for _, kind := range sortedKeys(kinds) {
		columns = append(columns, number(words(kind), func(x row) string { return human.Against(x.value[kind], 0) }))
	}
	table := tabulate(rows[:min(len(rows), shown)], columns...)
	table.Caption = "Swap and reclaim, by process"
	return table
}
