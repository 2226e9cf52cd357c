package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/derived"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

const (
	// timeSlices is how finely the time axis is kept, however long the run.
	timeSlices = 1500
	// pointBudget bounds all series together, at up to 22 bytes a point.
	pointBudget = 60_000
	// maxLines is how many colours a panel has.
	maxLines = 8
	// gapPeriods is how many periods between two readings mean that one was lost.
	gapPeriods = 1.75
	perMiB     = 1.0 / (1 << 20)
)

// panel is a chart that is still taking readings.
type panel struct {
	layout.Panel
	lines []*thinner
}

// timeline gathers the charts over time.
type timeline struct {
	layout.Timeline
	sliceMS float64
	panels  []*panel
}

func (r *run) newTimeline() *timeline {
	endMS := max(r.record.State().UpToMS, 1)
	return &timeline{Timeline: layout.Timeline{EndMS: endMS}, sliceMS: endMS / timeSlices}
}

func (t *timeline) addGroups(r *run) {
	if r.Idle != nil {
		t.Groups = append(t.Groups, layout.Span{Name: summary.IdleGroup, FromMS: r.Idle.StartMS, ToMS: r.Idle.EndMS})
	}
	// Parts and companions run inside another group.
	hasOwnTime := func(g *summary.Group) bool {
		return g.Role != string(manifest.RolePart) && g.Role != string(manifest.RoleCompanion) && g.StartMS != nil && g.EndMS != nil
	}
	for _, g := range r.started(hasOwnTime) {
		t.Groups = append(t.Groups, layout.Span{Name: g.Name, FromMS: *g.StartMS, ToMS: *g.EndMS})
		if g.Steady != nil {
			t.Steady = append(t.Steady, layout.Span{Name: g.Name + " steady", FromMS: g.Steady.StartMS, ToMS: g.Steady.EndMS})
		}
	}
	// The steps of a range are listed by their load, and ran in another order.
	slices.SortStableFunc(t.Groups, func(a, b layout.Span) int { return cmp.Compare(a.FromMS, b.FromMS) })
}

func (t *timeline) panel(p layout.Panel) *panel {
	at := slices.IndexFunc(t.panels, func(other *panel) bool { return other.Title == p.Title })
	if at < 0 {
		at, t.panels = len(t.panels), append(t.panels, &panel{Panel: p})
	}
	return t.panels[at]
}

func (t *timeline) line(p *panel, name string, gapMS float64) *thinner {
	line := &thinner{name: name, sliceMS: t.sliceMS, gapMS: gapMS}
	p.lines = append(p.lines, line)
	return line
}

// finish thins the lines into the budget, and drops those with no reading.
func (t *timeline) finish() layout.Timeline {
	lines := 1
	for _, p := range t.panels {
		p.lines = slices.DeleteFunc(p.lines, func(line *thinner) bool { return !line.open })
		if more := len(p.lines) - maxLines; more > 0 {
			p.lines, p.Note = p.lines[:maxLines], joinKnown("; ", p.Note, fmt.Sprintf("%d more in the record", more))
		}
		lines += len(p.lines)
	}
	for _, p := range t.panels {
		for _, line := range p.lines {
			p.Series = append(p.Series, line.series(pointBudget/lines))
		}
		if len(p.Series) > 0 {
			t.Panels = append(t.Panels, p.Panel)
		}
	}
	t.Marks = t.mergedMarks()
	return t.Timeline
}

// mergedMarks keeps one mark of each gravity in a slice of time.
func (t *timeline) mergedMarks() (marks []layout.Mark) {
	slices.SortStableFunc(t.Marks, func(a, b layout.Mark) int { return cmp.Compare(a.AtMS, b.AtMS) })
	type slot struct {
		slice float64
		grave bool
	}
	counts := map[slot]int{}
	slotOf := func(mark layout.Mark) slot { return slot{math.Floor(mark.AtMS / t.sliceMS), mark.Grave} }
	for _, mark := range t.Marks {
		if counts[slotOf(mark)]++; counts[slotOf(mark)] == 1 {
			marks = append(marks, mark)
		}
	}
	for i, mark := range marks {
		marks[i].Name = human.Clip(mark.Name, 40) + labelled(" and ", some(counts[slotOf(mark)]-1), " more")
		marks[i].AtMS = math.Floor(mark.AtMS)
	}
	return marks
}

func (t *timeline) addEvents(r *run) {
	for _, kill := range r.OOMKills {
		t.Marks = append(t.Marks, layout.Mark{Name: "OOM kill" + labelled(": ", kill.Process, ""), AtMS: kill.ElapsedMS, Grave: true})
	}
	for _, event := range r.analysed.Mishaps {
		switch {
		case event.Kind == trace.EventServerExit && event.Reason != string(trace.ErrorOOMKill):
			t.Marks = append(t.Marks, layout.Mark{
				Name: joinKnown(" ", "server", event.Source, "exit:", words(event.Reason)), AtMS: event.ElapsedMS, Grave: true,
			})
		case event.Kind == trace.EventFailure:
			t.Marks = append(t.Marks, layout.Mark{Name: "failed: " + words(event.Reason), AtMS: event.ElapsedMS, Grave: true})
		}
	}
}

// addPower draws the aligned logs, and returns what draws the readings of the run's own meters.
// It passes every reading on to also.
func (t *timeline) addPower(r *run, also func(trace.PowerReading)) func(trace.PowerReading) {
	p := t.panel(layout.Panel{Title: "Power", Unit: "W"})
	lines := map[string]*thinner{}
	addMeter := func(meter trace.Meter) {
		lines[meter.Name] = t.line(p, meterName(meter.Name, meter.Point, meter.Partial), gapPeriods*meter.PeriodMS)
	}
	addReading := func(reading trace.PowerReading) {
		also(reading)
		switch line := lines[reading.Meter]; {
		case line == nil || reading.ElapsedMS < 0 || reading.ElapsedMS > t.EndMS:
		case reading.Status == trace.PowerOK:
			line.add(reading.ElapsedMS, reading.Watts)
		default:
			line.interrupt()
			if reading.Status == trace.PowerClipped {
				p.Note = "clipped readings are gaps, and may hide the peak"
			}
		}
	}
	for _, meter := range r.manifest.Channels.Meters {
		addMeter(meter)
	}
	aligned, _ := derived.Meters(r.dir) // the summary warns of those that cannot be read
	for _, series := range aligned {
		if lines[series.Meter.Name] == nil {
			addMeter(series.Meter)
			for reading := range series.Readings {
				addReading(reading)
			}
		}
	}
	return addReading
}

// feed is a column of the telemetry with the line that it is drawn as.
type feed struct {
	channel
	line  *thinner
	scale float64
}

// addTelemetry sets up the panels of the board, and returns what fills them.
func (t *timeline) addTelemetry(r *run) func(trace.Sample) {
	var feeds []feed
	draw := func(p layout.Panel, role trace.Role, scale float64, name func(channel) string) {
		for _, c := range r.channels(role) {
			feeds = append(feeds, feed{c, t.line(t.panel(p), name(c), c.gapMS), scale})
		}
	}
	subject := func(c channel) string { return cmp.Or(c.Subject, c.Name) }
	called := func(name string) func(channel) string { return func(channel) string { return name } }

	heat := layout.Panel{Title: "Temperature", Unit: "°C", Floating: true, Levels: r.tripLevels()}
	draw(heat, trace.RoleTemperature, 1, called("hottest zone"))
	draw(heat, trace.RoleProbe, 1, subject)
	if r.Mode == manifest.ModeRecord {
		draw(heat, trace.RoleZone, 1, subject)
	}
	clocks := layout.Panel{Title: "Clocks", Unit: "MHz"}
	if draw(clocks, trace.RoleClock, 1, subject); len(r.channels(trace.RoleClock)) == 0 {
		draw(clocks, trace.RoleFrequency, 1, called("fastest CPU cluster"))
	}
	if r.Mode == manifest.ModeRecord {
		draw(layout.Panel{Title: "Load", Unit: "%"}, trace.RoleLoad, 1, subject)
	}
	memory := layout.Panel{Title: "Memory", Unit: "MiB"}
	draw(memory, trace.RoleProcessRSS, perMiB, func(c channel) string { return subject(c) + " RSS" })
	draw(memory, trace.RoleGPUMemory, perMiB, called("GPU"))
	draw(memory, trace.RoleSwapUsed, perMiB, called("swap used"))
	draw(layout.Panel{Title: "Held memory", Note: "what each process cannot give back", Unit: "MiB"}, trace.RoleProcessHeld, perMiB, subject)
	// On one chart, a machine with much memory would press the server's line flat.
	draw(layout.Panel{Title: "Available memory", Unit: "MiB"}, trace.RoleMemoryAvailable, perMiB, called("available"))

	throttles := r.channels(trace.RoleThrottle)
	return func(sample trace.Sample) {
		for i := range feeds {
			f := &feeds[i]
			f.line.add(sample.ElapsedMS, sample.Values[f.column]*f.scale)
		}
		for i := range throttles {
			if c := &throttles[i]; sample.Values[c.column] > 0 {
				t.addThrottled(words(c.Subject), sample.ElapsedMS-c.periodMS, sample.ElapsedMS, c.gapMS-c.periodMS)
			}
		}
	}
}

// addThrottled joins spans that are too close to tell apart.
func (t *timeline) addThrottled(cause string, fromMS, toMS, slackMS float64) {
	if n := len(t.Throttled); n > 0 && fromMS-t.Throttled[n-1].ToMS <= max(t.sliceMS, slackMS) {
		last := &t.Throttled[n-1]
		if last.ToMS = math.Round(toMS); !strings.Contains(last.Name, cause) {
			last.Name += ", " + cause
		}
		return
	}
	t.Throttled = append(t.Throttled, layout.Span{Name: cause, FromMS: math.Floor(max(fromMS, 0)), ToMS: math.Round(toMS)})
}

func (r *run) tripLevels() (levels []layout.Level) {
	for _, c := range r.manifest.Channels.Columns {
		if c.ThrottleC != nil && !slices.ContainsFunc(levels, func(l layout.Level) bool { return l.Value == *c.ThrottleC }) {
			levels = append(levels, layout.Level{Name: "trip point", Value: *c.ThrottleC})
		}
	}
	if limit := r.manifest.Config.Limits.MaxTemperatureC; limit != nil {
		levels = append(levels, layout.Level{Name: "stop limit", Value: *limit, Limit: true})
	}
	return levels
}

// addRequests draws a dot for each request, in a panel of its own layer. A part
// has the colour of the group that it repeats, so that drift shows.
func (t *timeline) addRequests(r *run) {
	for _, via := range []string{manifest.ViaServer, manifest.ViaProduct} {
		for _, m := range r.chartedMeasures() {
			p := t.panel(layout.Panel{Title: m.title + " at the " + via, Note: m.boundary, Unit: "ms", Dots: true})
			lines := map[string]*thinner{}
			for a := range r.attempts() {
				if a.plan == nil || a.plan.Via != via || a.plan.Kind != m.kind || !a.Succeeded() {
					continue
				}
				name := cmp.Or(a.plan.Source, a.plan.Name)
				if a.plan.Role == manifest.RoleStep {
					name = a.plan.Parent
				}
				if lines[name] == nil && len(lines) >= maxLines-1 {
					name = "other groups"
				}
				if lines[name] == nil {
					lines[name] = t.line(p, name, math.Inf(1))
				}
				lines[name].addRequest(a.ID, a.SentMS, m.of(a.Request))
			}
		}
	}
	t.addFidelity(r)
	for a := range r.attempts() {
		if !a.Succeeded() && !a.Abandoned {
			t.Marks = append(t.Marks, layout.Mark{Name: a.ID + " " + failureKind(a.Status, a.ErrorCode, a.HTTPStatus), AtMS: a.DoneMS})
		}
	}
}
