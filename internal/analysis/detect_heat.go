package analysis

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

const (
	remedyCooling = "Improve the cooling, or use a lower power mode."
	remedySensor  = "Check the sensor with 'edgesoak doctor PLAN', and run again."
)

// settledBoard is all that is in doubt if the board may still have been warming.
var settledBoard = slices.Concat(boardState, evidence{steadyState})

// heatDetectors find a board that was cooler than it will be in service, and heat that went unseen.
var heatDetectors = []detector{{
	code: "steady_not_reached", effect: summary.BlocksPass, weakens: settledBoard,
	looks: atStretch | atHeld | atMissing, find: steadyNotReached,
	when: "a group's steady rule was never met", remedy: "Give the group a longer duration, so that the board can settle.",
}, {
	code: "slope_below_resolution", effect: summary.BlocksPass, weakens: settledBoard, looks: atStretch, find: slopeBelowResolution,
	when: "a slope rule was met, but the sensor could not have shown otherwise. It never moved, or its smallest step is larger " +
		"than the slope × `over`",
	remedy: "Lengthen the rule's over.",
}, {
	code: "steady_unseen", effect: summary.BlocksPass, weakens: evidence{steadyState}, looks: atHeld, find: steadyUnseen, view: asReason,
	when: "the temperature is known for less than 95 % of a window that needs it. That is the steady window of a slope rule, or " +
		"either window of a drift's temperatures",
	remedy: remedySensor,
}, {
	code: "baseline_throttled", effect: summary.BlocksPass, weakens: evidence{driftBaseline}, looks: atGroup | atHeld, find: baselineThrottled,
	when:   "a drift compares the hot board with a cool one, but the cool one was throttled, or had not cooled yet",
	remedy: "Let the board cool before the baseline, with a cooldown.",
}, {
	code: "cooldown_timeout", effect: summary.Note, looks: atRun, find: eachEvent(trace.EventCooldown, "timeout", stillWarm),
	when:   "the board had not cooled when a group began; see `baseline_throttled`",
	remedy: "Allow the cooldown more time, or a higher temperature.",
}, {
	code: "power_mode_changed", effect: summary.BlocksPass, weakens: boardState, looks: atRun | atHeld, find: powerModeChanged,
	when:   "the power mode or a CPU governor changed before the figure's window ended",
	remedy: "Find what changes the mode, stop it, and run again.",
}, {
	code: "fan_in_passive_plan", effect: summary.BlocksPass, weakens: slices.Concat(speed, heat), looks: atRun, find: fanTurns,
	when: "the plan declares passive cooling, and a fan turned. It is only a note if no tachometer shows that, because a board " +
		"may drive an empty fan header",
	remedy: "Take the fan out, or declare the cooling that the product has.",
}, {
	code: "suspend", effect: summary.BlocksPass, weakens: boardState, looks: atRun, find: suspended,
	when:   "the board slept, and so cooled. It is only a note if that was outside a group",
	remedy: "Turn automatic suspend off, and run again.",
}, {
	code: "clock_step", effect: summary.Note, looks: atRun, find: eachEvent(trace.EventClockStep, "", clockStepped),
	when: "the wall clock jumped; no duration depends on it", remedy: "Go by elapsed_ms when you match the record with other logs.",
}, {
	code: "temperature_dead", effect: summary.BlocksPass, weakens: evidence{metrics.SensorTemperature, metrics.SensorTrip}, looks: atHeld,
	find: deadTemperature, view: asReason, remedy: remedySensor,
	when: "the temperature read exactly 0 °C for the whole run. Or it never moved, in a run of 5 minutes or more that loaded the " +
		"board",
}, {
	code: "throttling_unwatched", effect: summary.BlocksPass, weakens: evidence{metrics.SensorThrottle}, looks: atHeld,
	find: throttlingUnwatched, view: asReason, remedy: "Mend that, or bound temperature_c.max and the other causes in throttle.causes_s.",
	when: "the board does not show throttling for heat, or one cause of throttling was watched for less than 95 % of the window",
}, {
	code: "throttle_bursts_unseen", effect: summary.BlocksPass, weakens: evidence{metrics.SensorThrottle}, looks: atHeld,
	find: burstsUnseen, view: asReason,
	when:   "a Pi's flags come from `/dev/vcio`, it has throttled since the boot, and a limit rests on no throttling at all",
	remedy: "Reboot the board, which clears the firmware's flags, and run the cooler groups first.",
}, {
	code: "sensor_fault", effect: summary.Note, looks: atRun, find: sensorFaults,
	when: "a sensor or a meter had a gap, or an impossible reading; coverage shows the loss", remedy: remedySensor,
}, {
	code: summary.CodeThrottled, effect: summary.Note, looks: atRun, view: asReason,
	find: func(_ *analyser, t target) findings { return throttledFor(t, 0) },
	when: "heat, under-voltage or over-current throttled the board", remedy: remedyCooling,
}}

func steadyNotReached(a *analyser, t target) findings {
	// A figure that is missing for another reason is left to that reason.
	if t.group == nil || t.group.steadyWindow == nil || t.group.steadyWindow.met ||
		t.metric.Row != nil && t.reading.Value == nil && !t.metric.Steady() {
		return nil
	}
	return saw("no steady window: %s", t.figures.SteadyNote).in(a.test.Outermost(t.group.plan).Name)
}

func slopeBelowResolution(_ *analyser, t target) findings {
	if t.group == nil || t.group.steadyWindow == nil || t.group.steadyWindow.rule.AfterMS != nil || !known(t.group.steadyWindow.lastC) {
		return nil
	}
	w := t.group.steadyWindow
	allowedC := summary.Round(w.rule.SlopeCPerMin * w.rule.OverMS / 60e3)
	if math.IsInf(w.stepC, 1) {
		return saw("the temperature read %s °C throughout, so the sensor did not show that it can resolve the %s °C that the steady rule allows",
			human.Short(w.lastC), human.Short(allowedC)).remedy(`Check the sensor, or use steady = { after = "1h" }, which needs none.`).
			noteIf(!w.met)
	}
	return sawIf(allowedC < w.stepC, "the steady rule allows %s °C in %s, but the sensor moves in steps of %s °C",
		human.Short(allowedC), human.Duration(w.rule.OverMS), human.Short(w.stepC)).noteIf(!w.met)
}

// steadyUnseen also serves drift's two mean temperatures, which carry no coverage of their own.
func steadyUnseen(a *analyser, t target) findings {
	share := t.window.sensorTotals.coverage(trace.RoleTemperature, anySubject)
	if t.metric.Figure() == "drift" && t.metric.Needs(metrics.SensorTemperature) {
		share = min(share, t.group.baseline.sensorTotals.coverage(trace.RoleTemperature, anySubject))
	} else if t.group.steadyWindow.rule.AfterMS != nil {
		return nil
	}
	return sawIf(share < summary.MinCoverage,
		"the temperature is known for only %s of the steady window, so the board may not have been steady; %s",
		human.Percent(share), cmp.Or(a.telemetry.heat.firstLoss, "the warnings name any sensor that had a gap"))
}

func baselineThrottled(a *analyser, t target) findings {
	drift := t.figures.Drift
	if drift == nil {
		return nil
	}
	first := a.test.Outermost(t.group.baseline.plan).Name
	warm := slices.ContainsFunc(a.journal.rare[trace.EventCooldown], func(e trace.Event) bool {
		return e.Reason == "timeout" && e.Group == first
	})
	return firstOf(
		sawIf(drift.BaselineThrottled, "the baseline of the drift (%s) was itself throttled, so the drift understates the loss", drift.Baseline),
		sawIf(warm, "the baseline of the drift (%s) began before the board had cooled, so the drift understates the loss", drift.Baseline))
}

func stillWarm(e trace.Event, _ string) findings {
	wait := event.Read[event.Cooldown](e)
	return saw("the board was still at %s °C after %s of waiting, and the group started anyway",
		human.Short(wait.TemperatureC), human.Duration(wait.WaitedMS))
}

func powerModeChanged(a *analyser, t target) findings {
	return a.recordedBeforeEnd("power_mode_changed", t.window)
}

// burstsUnseen spares a time above 0, in which a burst that is missed and one that is counted too long even out.
func burstsUnseen(a *analyser, t target) findings {
	if *t.reading.Value > 0 {
		return nil
	}
	return a.recordedBeforeEnd("throttle_bursts_unseen", t.window)
}

// recordedBeforeEnd finds a warning that holds from its time on, if that came before a window ended.
func (a *analyser) recordedBeforeEnd(code string, s *window) findings {
	events := a.recordedEvents(code)
	if len(events) == 0 || len(s.board) == 0 || events[0].ElapsedMS > s.board[len(s.board)-1].ToMS {
		return nil
	}
	return saw("%s, after %s", cmp.Or(events[0].Message, code), human.Duration(events[0].ElapsedMS))
}

// A fanless product often drives an empty header, so only a tachometer proves a fan.
func fanTurns(a *analyser, _ target) findings {
	tachometer := slices.ContainsFunc(a.Manifest.Channels.Columns, func(c trace.Channel) bool {
		return c.Role == trace.RoleFan && c.Unit == "rpm"
	})
	return a.recorded("fan_in_passive_plan").noteIf(!tachometer)
}

func suspended(a *analyser, _ target) (found findings) {
	for _, e := range a.journal.rare[trace.EventSuspend] {
		var name string
		if g := a.find(a.groupAt(e.ElapsedMS)); g != nil {
			name = a.test.Outermost(g.plan).Name
		}
		found = append(found, saw("the board was suspended for %s after %s; no duration counts that time, but the board cooled",
			human.Duration(event.Read[event.ClockStep](e).MS), human.Duration(e.ElapsedMS)).in(name).noteIf(name == "")...)
	}
	return found
}

func clockStepped(e trace.Event, after string) findings {
	return saw("the wall clock stepped by %s after %s; no duration depends on it", human.Duration(event.Read[event.ClockStep](e).MS), after)
}

// deadTemperature finds a sensor that was dead from the start. Even a coarse one moves in minutes of load.
func deadTemperature(a *analyser, _ target) findings {
	const longEnoughS = 300
	level := a.Summary.Run.TemperatureC
	if level == nil || level.Min != level.Max {
		return nil
	}
	return sawIf(level.Max == 0 || a.Requests.Len() > 0 && a.Summary.Run.WindowS >= longEnoughS,
		"the temperature read exactly %g °C for the whole run, as a dead sensor does", level.Max)
}

// throttlingUnwatched needs every cause that the figure adds up to have been read throughout, heat above all.
func throttlingUnwatched(a *analyser, t target) (found findings) {
	if why := a.sensors.heatUnwatched(); why != "" && t.metric.Name() == "" {
		return saw("%s", why)
	}
	t.window.sensorTotals.each(trace.RoleThrottle, cmp.Or(t.metric.Name(), anySubject), func(cause string, _ *tally) {
		watched, _ := a.sensors.hasColumn(trace.RoleThrottle, cause)
		if share := t.window.sensorTotals.coverage(trace.RoleThrottle, cause); watched && share < summary.MinCoverage {
			found = saw("throttling by %s was watched for only %s of the window", cause, human.Percent(share)).remedy(remedySensor)
		}
	})
	return found
}

// sensorFaults lets the first fault of a source stand for its later ones.
func sensorFaults(a *analyser, _ target) (found findings) {
	for _, e := range a.journal.rare[trace.EventSensorFault] {
		if slices.ContainsFunc(found, func(f summary.Finding) bool { return f.About == e.Source }) {
			continue
		}
		fault := saw("%s had a gap (%s), first after %s%s", e.Source, cmp.Or(e.Reason, "no reading"), human.Duration(e.ElapsedMS), detail(e))
		// A meter's silence is noticed late, so its own rows say when it began and ended.
		if i := slices.IndexFunc(a.meters, func(m *meter) bool { return m.Name == e.Source }); i >= 0 {
			if when := a.meters[i].longestGapIn(a.all.board); when != "" && e.Reason == "no_reply" {
				fault = saw("meter %s fell silent%s", e.Source, when)
			}
			fault.remedy(remedyMeter)
		}
		found = append(found, fault.about(e.Source)...)
	}
	for _, s := range filter(a.telemetry.heat.sensors, func(s heatSensor) bool { return s.fall != "" }) {
		found = append(found, saw("%s", s.fall).about(s.Name)...)
	}
	return found
}

// throttledFor finds that the board held itself back for over a share of the window. A cap is the user's own setting, and does not count.
func throttledFor(t target, share float64) findings {
	var found findings
	totals := t.window.sensorTotals
	longestMS := share * totals.totalMS
	for _, cause := range []struct{ name, words, remedy string }{
		{"heat", "heat", remedyCooling},
		{"under_voltage", "under-voltage", "Try a stronger supply or a shorter cable: the board reports under-voltage."},
		{"over_current", "over-current", "Try a lower power mode: the board reports over-current."},
	} {
		if ms := totals.amount(trace.RoleThrottle, cause.name); ms > longestMS {
			longestMS = ms
			found = saw("%s throttled the board for %s of %s", cause.words, human.Duration(ms), human.Duration(totals.totalMS)).remedy(cause.remedy)
		}
	}
	return found
}
