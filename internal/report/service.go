package report

import (
	"maps"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// addService shows how the device will do on its battery, in another room, and beside its other work.
func (r *run) addService(d *layout.Document) {
	d.Add("Battery and room", r.batteryAndRoom(), r.withheld())
	d.Add("Background work", r.frameTable())
}

func (r *run) batteryAndRoom() layout.Table {
	setting := func(key string) string {
		value, _ := manifest.EnvironmentNumber(r.manifest.Config.Environment, key)
		return human.Exact(value)
	}
	rows := slices.DeleteFunc(r.stretches(false),
		func(s stretch) bool { return s.power().BatteryHours == nil && s.TemperatureRiseC == nil })
	table := tabulate(rows, label("group", stretchName),
		number("battery h", func(s stretch) string { return figure(s.power().BatteryHours) }),
		number("h at duty, reckoned", func(s stretch) string { return figure(s.power().BatteryHoursAtDuty) }),
		number("max rise °C", func(s stretch) string {
			return level(s.TemperatureRiseC, func(l *summary.Level) string { return celsius(l.Max) })
		}),
		number("warmest room °C, reckoned", func(s stretch) string { return human.Optional(s.MaxAmbientC, celsius) }),
	)
	noteIf := func(has func(stretch) bool, note string) {
		if slices.ContainsFunc(rows, has) {
			table.Note = joinKnown(" ", table.Note, note)
		}
	}
	noteIf(func(s stretch) bool { return s.power().BatteryHours != nil }, "The battery holds "+setting(manifest.KeyBatteryWh)+" Wh.")
	noteIf(func(s stretch) bool { return s.power().BatteryHoursAtDuty != nil },
		"The duty is "+setting(manifest.KeyRequestsPerHour)+" requests an hour, with idling between them.")
	room := "the plan's ambient_c of " + setting(manifest.KeyAmbientC) + " °C"
	if r.Run.Probes[manifest.AmbientProbe] != nil {
		room = "the probe named ambient"
	}
	noteIf(func(s stretch) bool { return s.TemperatureRiseC != nil }, "The rise is over "+room+".")
	noteIf(func(s stretch) bool { return s.MaxAmbientC != nil },
		"The warmest room without throttling is an upper bound: only a run in a warm chamber proves it.")
	return table
}

// withheld says why a figure that the plan gives the numbers for is not in the table.
func (r *run) withheld() (list layout.List) {
	for _, f := range r.Findings {
		if f.Code == summary.CodeWithheld {
			list = merged(list, layout.Item{Label: f.Group, Text: "No " + f.About + ": " + f.Message + ".", Then: "Next: " + f.Remedy})
		}
	}
	return list
}

// frameTable sets each task's figures in a group beside those of the idle baseline.
func (r *run) frameTable() layout.Table {
	type row struct {
		group, task string
		loaded      *summary.Frames
	}
	var rows []row
	for _, w := range windows(r.started(nil)...) {
		for _, task := range entries(w.Background) {
			rows = append(rows, row{w.name, task.name, task.value})
		}
	}
	rate := func(f *summary.Frames) float64 { return f.FramesPerS }
	gap := func(f *summary.Frames) float64 { return f.MaxFrameGapMS }
	whenIdle := func(of func(*summary.Frames) float64) func(row) string {
		return func(x row) string {
			if r.Idle == nil || r.Idle.Background[x.task] == nil {
				return ""
			}
			return human.Figure(of(r.Idle.Background[x.task]))
		}
	}
	table := tabulate(rows, label("group", func(x row) string { return x.group }), label("task", func(x row) string { return x.task }),
		number("frames/s", func(x row) string { return human.Figure(rate(x.loaded)) }), number("when idle", whenIdle(rate)),
		number("longest gap ms", func(x row) string { return human.Figure(gap(x.loaded)) }), number("when idle", whenIdle(gap)),
	)
	if at := slices.IndexFunc(rows, func(x row) bool { return whenIdle(rate)(x) == "" }); at >= 0 {
		table.Note = `To compare with an idle board, give [idle] a duration and background = ["` + rows[at].task + `"].`
	}
	return table
}

// addFrames draws each task's rate, and its longest gaps. A line breaks where the task was not running.
func (t *timeline) addFrames(r *run) {
	for _, name := range slices.Sorted(maps.Keys(r.analysed.Frames)) {
		task := r.analysed.Frames[name]
		if !task.HasMarked() {
			continue
		}
		rates := t.line(t.panel(layout.Panel{Title: "Background frames", Unit: "frames/s"}), name, t.EndMS)
		gaps := t.line(t.panel(layout.Panel{Title: "Longest gap between frames", Unit: "ms"}), name, t.EndMS)
		for i, b := range task.Batches {
			if i > 0 && task.Batches[i-1].LastMS < b.SinceMS {
				rates.interrupt()
				gaps.interrupt()
			}
			drawBatch(b, rates, gaps)
		}
	}
}

func drawBatch(b event.Frames, rates, gaps *thinner) {
	// A few frames that came close together are no rate.
	const longWaitMS, shortestMS = 1000, 250
	waitMS, fromMS, count := b.FirstMS-b.SinceMS, b.SinceMS, b.Count
	if waitMS > longWaitMS { // drawn along its whole length, so that a freeze lies flat
		for _, atMS := range []float64{b.SinceMS + 1, b.FirstMS} {
			rates.add(atMS, min(b.Count, 1)*1000/waitMS)
			gaps.add(atMS, waitMS)
		}
	}
	if waitMS > longWaitMS || waitMS == 0 {
		waitMS, fromMS, count = 0, b.FirstMS, b.Count-1
	}
	if b.LastMS-fromMS >= shortestMS {
		rates.add(b.LastMS, count*1000/(b.LastMS-fromMS))
	}
	if b.LastMS > fromMS {
		gaps.add(b.LastMS, max(waitMS, b.MaxGapMS))
	}
}
