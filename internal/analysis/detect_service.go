package analysis

import (
	"maps"
	"slices"

	"edgesoak/internal/analysis/frames"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// serviceDetectors are about the battery, the room and the work that runs beside the model.
var serviceDetectors = []detector{{
	code: "background_silent", effect: summary.BlocksPass, weakens: everything, looks: atGroup, find: backgroundSilent,
	when: "a task that marks frames sent none for 10 s, or for the group's last 2 s. The silence must also be over 10 times its " +
		"usual gap. The plan's own `max` on its gap allows a longer pause",
	remedy: "Find what stopped the task. If such a pause is normal, allow it with a max on background.NAME.max_frame_gap_ms.",
}, {
	code: "no_frames", effect: summary.BlocksPass, weakens: evidence{metrics.FrameMarks}, looks: atMissing, find: noFrames, view: asReason,
	when:   "a background task marked no frame",
	remedy: "Have the task send the mark 'NAME frame NS' after each frame, or run 'edgesoak mark frame NAME'.",
}, {
	code: "not_reckoned", effect: summary.BlocksPass, weakens: everything, looks: atMissing, find: notReckoned, view: asReason,
	when:   "the battery's life, the rise over the room, or the warmest room [cannot be computed](in-service.md) from this group",
	remedy: remedyMeter,
}, {
	code: "idle_may_explain", effect: summary.ExcusesFailure, weakens: meters, looks: atBreach, find: idleMayExplain, view: asReason,
	when: "the battery's life at duty is too short, and the idle baseline was busy", remedy: remedyIdle,
}, {
	code: "gauge_too_slow", effect: summary.BlocksPass, weakens: meters, looks: atHeld, view: asReason,
	find:   eachMeter(func(m *meter, _ *summary.Power, t target) findings { return m.updatesTooSeldom(t.window) }),
	when:   "a battery's gauge gives new values less often than it is read, and the window had time for fewer than 20 of them",
	remedy: remedyMore,
},
	notes("malformed_frames", "frame marks were left out, which can only make a task's figures worse",
		"Mend the mark that the message shows."),
}

// describeFrames gives the figures of each task that marked frames during a window.
func (a *analyser) describeFrames(s *window) (tasks map[string]*summary.Frames) {
	for name, task := range a.Frames {
		// The whole run also holds the times in which a task was not meant to run.
		if s == a.all || !task.HasMarked() {
			continue
		}
		if figures := task.In(s.work).Figures(); figures != nil {
			if tasks == nil {
				tasks = map[string]*summary.Frames{}
			}
			tasks[name] = figures
		}
	}
	return tasks
}

// backgroundSilent finds a task that hung. It no longer took its share of the board, so the group had an easier time than declared.
func backgroundSilent(a *analyser, t target) (found findings) {
	const pauseMS, lastPauseMS, usualGaps = 10_000, 2000, 10
	declared := a.test.TasksBeside(t.group.plan)
	for _, name := range slices.Sorted(maps.Keys(a.Frames)) {
		task := a.Frames[name]
		if !slices.Contains(declared, name) || !task.HasMarked() {
			continue
		}
		usualMS, usually := usualGaps*task.UsualGapMS(), "usually marks one every "+human.Duration(task.UsualGapMS())
		if !known(usualMS) { // it may have hung at its second frame
			usualMS, usually = pauseMS, "never marked two in a row"
		}
		seen, allowedMS := task.In(t.window.work), max(usualMS, a.allowedGapMS(t.group.plan, name))
		silence := seen.Longest
		if frames.Length(silence) <= max(pauseMS, allowedMS) {
			silence = seen.Last
		}
		found = append(found, sawIf(frames.Length(silence) > max(lastPauseMS, allowedMS),
			"background task %s went silent: it marked no frame from %s to %s, and %s",
			name, human.Clock(silence.FromMS), human.Clock(silence.ToMS), usually)...)
	}
	return found
}

// allowedGapMS is the plan's own limit on a task's gap in a group, or in one that it runs inside. It is 0 without one.
func (a *analyser) allowedGapMS(plan *manifest.Group, task string) (ms float64) {
	for _, c := range a.test.Criteria {
		holds := func(g manifest.Group) bool { return a.reaches(g.Name, plan.Name) }
		if c.Metric == "background."+task+".max_frame_gap_ms" && c.Max != nil && slices.ContainsFunc(a.test.Named(c.Group), holds) {
			ms = max(ms, *c.Max)
		}
	}
	return ms
}

func noFrames(a *analyser, t target) findings {
	name := t.metric.Name()
	return firstOf(sawIf(!a.Frames[name].HasMarked(), "background task %s marked no frame", name),
		saw("background task %s marked frames, but not in this window", name))
}

func idleMayExplain(a *analyser, t target) findings {
	return sawIf(t.metric.Row.Name == metrics.BatteryHoursAtDuty && t.tooLow() && idleBusy(a, t) != nil,
		"the board was not idle during the baseline, so it may draw less between requests than was measured")
}

func notReckoned(a *analyser, t target) findings {
	return a.whyWithheld(t.metric.Row.Name, a.meterOf(t), t)
}

// whyWithheld gives the reason for which one of the reckoned figures is null.
func (a *analyser) whyWithheld(figure, meterName string, t target) (why findings) {
	at := slices.IndexFunc(a.meters, func(m *meter) bool { return m.Name == meterName })
	switch {
	case figure == metrics.TemperatureRise:
		room := t.window.sensorTotals.level(trace.RoleProbe, manifest.AmbientProbe)
		return firstOf(sawIf(!a.sensors.knowsRoom(), "the room's temperature is not known").remedy(remedyRoom),
			sawIf(a.sensors.hasRoomProbe() && room == nil, "the probe named ambient gave no reading").remedy(remedySensor))
	case figure == metrics.MaxAmbient && t.group != nil:
		_, why = a.maxAmbient(t.group)
	case figure != metrics.BatteryHours && figure != metrics.BatteryHoursAtDuty:
	case at < 0:
		return saw("there is no meter that sees the whole device").remedy(remedyWholeLoad)
	case figure == metrics.BatteryHours:
		_, why = a.batteryHours(a.meters[at], t.window)
	default:
		_, why = a.hoursAtDuty(a.meters[at], t.window)
	}
	return why
}

// withheldInService lists the reckoned figures that the plan gives the numbers for, and that a group has not got.
func (a *analyser) withheldInService(t target) (found findings) {
	if t.group == nil || t.window.work.DurationMS() == 0 || a.Manifest.Mode != manifest.ModeRun {
		return nil
	}
	var system string
	if a.Manifest.SystemPowerSource != nil {
		system = *a.Manifest.SystemPowerSource
	}
	given := func(key string) bool { return a.Manifest.Config.Environment[key] != nil }
	if given(manifest.KeyBatteryWh) {
		found = a.whyWithheld(metrics.BatteryHours, system, t).about("battery life")
		if found == nil && given(manifest.KeyRequestsPerHour) && !t.group.plan.Cold && t.group.plan.Kind != manifest.KindTool {
			found = a.whyWithheld(metrics.BatteryHoursAtDuty, system, t).about("battery life at duty")
		}
	}
	if a.sensors.knowsRoom() && t.group.steadyWindow != nil {
		found = append(found, a.whyWithheld(metrics.MaxAmbient, "", t).about("warmest room")...)
	}
	return found
}
