package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	remedyMeter = "Check the meter's cable, supply or network with 'edgesoak doctor PLAN', and run again."
	remedyRange = "Give the meter a wider range, such as a smaller shunt, and run again."
)

// powerDetectors find a meter whose watts cannot be trusted.
var powerDetectors = []detector{{
	code: "power_clipped", effect: summary.BlocksPass, weakens: meters, looks: atStretch | atHeld | atMissing, find: eachMeter(powerClipped),
	when: "a meter was over its range", remedy: remedyRange,
}, {
	code: "power_gap", effect: summary.BlocksPass, weakens: meters, looks: atStretch | atHeld | atMissing, find: eachMeter(powerGap),
	when: "a meter's readings cover less than 95 % of the window", remedy: remedyMeter,
}, {
	code: "meter_too_slow", effect: summary.BlocksPass, weakens: meters, looks: atHeld, find: meterTooSlow, view: asReason,
	when: "a window is shorter than 2 of the meter's periods, or the turns of a repeat's part are shorter than one. A limit on " +
		"the peak also needs one unbroken stretch of load that lasts 2 periods plus 4 times the meter's `filter_ms`",
	remedy: "Use a faster meter, or judge this in a group that keeps the board busy for longer without a pause.",
}, {
	code: "meter_lags", effect: summary.BlocksPass, weakens: meters, looks: atHeld, suppose: ifAtPeakThroughout, view: asReason,
	find: func(*analyser, target) findings {
		return saw("it rests on so few readings that it may hold only because the first ones lag behind the load")
	},
	when: "a window is shorter than 5 of the meter's periods, and the limit would fail if the power had been at its highest " +
		"reading throughout",
	remedy: remedyMore,
}, {
	code: "meter_in_step", effect: summary.BlocksPass, weakens: meters, looks: atHeld, find: eachMeter(meterInStep), view: asReason,
	when: "a meter reads instants, and an open loop's requests all start at about the same moment between two readings. This " +
		"matters if they last less than 5 of its periods, and the board rests for over a tenth of the time",
	remedy: `Set arrival = "poisson", or a rate that is out of step with the meter, or use a meter that averages.`,
}, {
	code: "meter_misses_load", effect: summary.BlocksPass, weakens: meters, looks: atHeld, find: meterMissesLoad, view: asReason,
	when: "a meter reads less than 2 % more under unbroken load than at idle, so it does not see the work. Each of the two must " +
		"last 20 periods",
	remedy: "Check with 'edgesoak selftest' that the meter follows this board, and that the board is idle in the baseline.",
}, {
	code: "outer_meter_below_inner", effect: summary.BlocksPass, weakens: meters, looks: atStretch | atHeld, find: outerBelowInner,
	when: "a meter reads over 5 % less than another meter that it feeds, so one of them is wrong and neither can pass. This is " +
		"judged over 20 periods or more",
	remedy: "Check the wiring, the shunt and each meter's point.",
}, {
	code: "meter_counter_disagrees", effect: summary.BlocksPass, weakens: meters, looks: atRun, find: counterDisagrees,
	when: "a meter's readings do not add up to its own energy counter. They differ by more than 5 % plus one step of the counter. " +
		"This is judged over at least 20 periods and 20 steps",
	remedy: "Read the meter more often, or use one that averages.",
}, {
	code: "meter_coarse", effect: summary.BlocksPass, weakens: meters, looks: atRun | atHeld, suppose: ifRoundedDown, find: meterCoarse,
	when: "a meter reads only whole watts, and reads less than 50 W. It is only a note, unless one watt more would breach the " +
		"limit",
	remedy: "Use a finer meter, or on a Tasmota plug set WattRes 2.",
}, {
	code: "battery_charging", effect: summary.BlocksPass, weakens: meters, looks: atHeld, find: eachMeter(batteryCharging), view: asReason,
	when: "a battery was charged or gave nothing for over 1 % of the window, so the board ran on its charger", remedy: remedyCharger,
}, {
	code: "idle_busy", effect: summary.BlocksPass, weakens: evidence{idleBaseline}, looks: atRun, find: idleBusy,
	when:   "another process was busy during the baseline, or the cores were over 30 % busy with no background task",
	remedy: remedyIdle,
}, {
	code: "derived_unreadable", effect: summary.Note, looks: atRun, find: func(a *analyser, _ target) findings { return a.unreadLogs },
	when: "an aligned power log could not be read, and is left out", remedy: "Align the log again with 'edgesoak power LOG --run RUN'.",
}}

const remedyIdle = "Stop what is busy, or declare it as [[background]] if the product has it too."

// meterOf names the meter that a figure comes from. It is empty for any other figure.
func (a *analyser) meterOf(t target) string {
	if t.metric.Row == nil || !t.metric.Needs(metrics.SensorMeter) {
		return ""
	}
	return cmp.Or(t.metric.Name(), *cmp.Or(a.Manifest.SystemPowerSource, new("")))
}

// eachMeter makes a detector that looks at the meter of a figure, or with no figure at all of them.
func eachMeter(find func(*meter, *summary.Power, target) findings) func(*analyser, target) findings {
	return func(a *analyser, t target) (found findings) {
		for _, m := range a.meters {
			// A coverage is true of whatever readings there are.
			if t.window.work.DurationMS() > 0 && (t.metric.Row == nil || a.meterOf(t) == m.Name && t.metric.Statistic() != "coverage") {
				found = append(found, find(m, t.window.energy[m.Name].work.Power(), t).about(m.Name)...)
			}
		}
		return found
	}
}

func powerClipped(m *meter, power *summary.Power, _ target) findings {
	return sawIf(power.Clipped, "meter %s was over its range for %s, so its clipped peak is only a lower bound",
		m.Name, human.Duration(1000*power.GapsS[trace.PowerClipped]))
}

func powerGap(m *meter, power *summary.Power, t target) findings {
	switch {
	case power.Clipped || power.Coverage >= summary.MinCoverage:
		return nil
	case power.GapsS[trace.PowerCharging] > 0:
		return saw("no energy is given: for %s, meter %s saw a charging battery or a charger, and not the board's draw",
			human.Duration(1000*power.GapsS[trace.PowerCharging]), m.Name).remedy(remedyCharger)
	case power.GapsS[gapNoDraw] > 0:
		return saw("no energy is given: for %s, meter %s read 0.1 W or less, which no running board draws",
			human.Duration(1000*power.GapsS[gapNoDraw]), m.Name).remedy("Check that the board's supply goes through the meter.")
	}
	return saw("meter %s covers only %s of the window (%s), so no energy is given%s", m.Name, human.Percent(power.Coverage),
		strings.Join(slices.Sorted(maps.Keys(power.GapsS)), ", "), m.longestGapIn(t.window.work))
}

// meterTooSlow finds readings that are mostly of the time before the load, or between its bursts.
func meterTooSlow(a *analyser, t target) findings {
	return eachMeter(func(m *meter, _ *summary.Power, t target) findings {
		if ms := t.window.work.DurationMS(); ms < 2*m.PeriodMS || t.window.plan != nil && m.blurs(t.window) {
			return saw("meter %s has a new reading only every %s, which is too slow for a load that lasts %s",
				m.Name, human.Duration(m.PeriodMS), human.Duration(ms/float64(len(t.window.work))))
		}
		if t.metric.Row.Name != "power.max_w" || t.window.requests.Len() == 0 {
			return nil
		}
		neededMS := float64(2*m.PeriodMS) + float64(4*m.FilterMS)
		burstMS := a.longestBurstMS(t.window, neededMS/10)
		return sawIf(burstMS < neededMS, "meter %s needs %s of load to show its peak, and the longest lasted %s",
			m.Name, human.Duration(neededMS), human.Duration(burstMS))
	})(a, t)
}

// meterInStep finds readings that always fall into a request, or always between two. More of them do not mend that.
func meterInStep(m *meter, _ *summary.Power, t target) findings {
	const fewestRequests, mostBusy, mostAlike = 10, 0.9, 0.9
	if t.group == nil || t.group.plan.Rate == 0 || m.Averages || m.FilterMS >= m.PeriodMS {
		return nil
	}
	// Each start is a point on a circle of one period. The mean of the points is near the rim only if they lie together.
	var x, y, busyMS float64
	for r := range t.window.requests.Values() {
		sin, cos := math.Sincos(2 * math.Pi * r.SentMS / m.PeriodMS)
		x, y, busyMS = x+cos, y+sin, busyMS+(r.DoneMS-r.SentMS)
	}
	n := float64(t.window.requests.Len())
	short := busyMS/n < periodsPerPhase*m.PeriodMS && busyMS < mostBusy*t.window.work.DurationMS()
	return sawIf(n >= fewestRequests && short && math.Hypot(x, y)/n > mostAlike,
		"the requests are in step with meter %s, which reads an instant every %s, so it always sees the same moments of them",
		m.Name, human.Duration(m.PeriodMS))
}

// ifAtPeakThroughout bounds what a meter's lag can have taken from a short window.
func ifAtPeakThroughout(a *analyser, t target) *float64 {
	i := slices.IndexFunc(a.meters, func(m *meter) bool { return m.Name == a.meterOf(t) })
	if i < 0 || t.metric.Row.Name == "power.max_w" || t.metric.Unit() == metrics.Share ||
		t.window.work.DurationMS() >= periodsPerPhase*a.meters[i].PeriodMS {
		return t.reading.Value
	}
	power := t.window.energy[a.meterOf(t)].work.Power()
	factor := orNaN(power.MaxW) / orNaN(power.MeanW)
	if t.metric.Unit() == metrics.Hours {
		factor = 1 / factor
	}
	return cmp.Or(summary.Number(*t.reading.Value*factor), t.reading.Value)
}

// longestBurstMS is the longest time in a window for which some request, of any group, was open. A short pause does not end it.
func (a *analyser) longestBurstMS(s *window, pauseMS float64) (longestMS float64) {
	fromMS, toMS := math.Inf(-1), math.Inf(-1)
	for r := range a.Requests.Values() {
		if startMS := least(r.LaunchMS, r.SentMS); startMS > toMS+pauseMS {
			fromMS = startMS
		}
		if toMS = max(toMS, r.DoneMS); s.work.Contains((r.SentMS + r.DoneMS) / 2) {
			longestMS = max(longestMS, toMS-fromMS)
		}
	}
	return longestMS
}

// meterMissesLoad finds a meter that is frozen, or on another device's supply.
func meterMissesLoad(a *analyser, t target) findings {
	const leastRise = 1.02
	if a.idle == nil || t.group == nil || t.figures.Success == 0 || t.group.plan.Rate > 0 || t.group.plan.ThinkMS > 0 {
		return nil
	}
	return eachMeter(func(m *meter, power *summary.Power, t target) findings {
		// A partial rail may feed a unit that the model does not use. Gaps and chargers have findings of their own.
		if m.Partial || power.EnergyJ == nil || m.fedByCharger(t.window) != nil || a.idleHadMore(t.window) != nil {
			return nil
		}
		loadedW, idleW := orNaN(power.MeanW), orNaN(a.idle.energy[m.Name].work.Power().MeanW)
		longEnough := min(t.window.work.DurationMS(), a.idle.work.DurationMS()) >= fewestPeriods*m.PeriodMS
		return sawIf(longEnough && loadedW < leastRise*idleW,
			"meter %s read %s W under load and %s W when idle, so it does not see the work", m.Name, human.Short(loadedW), human.Short(idleW))
	})(a, t)
}

// batteryCharging spares a limit on watts that asks for a charging battery, or for a least draw.
func batteryCharging(m *meter, _ *summary.Power, t target) findings {
	if t.metric.Unit() == metrics.Watts && !(orNaN(t.bound.Max) > 0) {
		return nil
	}
	return m.fedByCharger(t.window)
}

// encloses reports whether all that flows through one point has passed the other.
func encloses(outer, inner *meter) bool {
	return !outer.Partial && (outer.Point == "wall" && inner.Point == "dc_input" || outer.Point != "board_rail" && inner.Point == "board_rail")
}

// Cheap meters are good to a few percent, and lag by a period or so.
const meterTolerance, fewestPeriods = 0.05, 20

func outerBelowInner(a *analyser, t target) (found findings) {
	s, name := t.window, t.figures.Name
	if t.group != nil { // the turns of a part may be too short to tell
		name = a.test.Outermost(t.group.plan).Name
		s = a.find(name).whole
	}
	for _, outer := range a.meters {
		for _, inner := range a.meters {
			concerned := t.metric.Row == nil || a.meterOf(t) == outer.Name || a.meterOf(t) == inner.Name
			if !concerned || !encloses(outer, inner) || s.work.DurationMS() < fewestPeriods*max(outer.PeriodMS, inner.PeriodMS) {
				continue
			}
			outside, inside := s.energy[outer.Name].work.Power(), s.energy[inner.Name].work.Power()
			if orNaN(outside.EnergyJ) < (1-meterTolerance)*orNaN(inside.EnergyJ) {
				found = append(found, saw("meter %s (%s) reads %s W, less than the %s W of %s (%s) inside it",
					outer.Name, outer.Point, human.Short(*outside.MeanW), human.Short(*inside.MeanW), inner.Name, inner.Point)...)
			}
		}
	}
	return found.in(name)
}

func counterDisagrees(a *analyser, _ target) (found findings) {
	const fewestCounts = 20
	for _, m := range a.meters {
		counted, step, during := m.log.counter.Energy()
		integrated := orNaN(m.counted.Power().EnergyJ)
		if max(counted, integrated) >= fewestCounts*step && during.ToMS-during.FromMS >= fewestPeriods*m.PeriodMS &&
			math.Abs(integrated-counted) > step+float64(meterTolerance*counted) {
			found = append(found, saw("meter %s counted %s ± %s J itself, but its readings add up to %s J",
				m.Name, human.Short(counted), human.Short(step), human.Short(integrated)).about(m.Name)...)
		}
	}
	return found
}

func meterCoarse(a *analyser, t target) findings {
	if t.metric.Row == nil {
		return a.recorded("meter_coarse").noteIf(true)
	}
	return filter(a.recorded("meter_coarse"), func(f summary.Finding) bool { return f.About == a.meterOf(t) })
}

// ifRoundedDown gives a figure of a coarse meter as it would be if each reading hid one more watt.
func ifRoundedDown(a *analyser, t target) *float64 {
	power := t.figures.Meters[a.meterOf(t)]
	switch {
	case power == nil || meterCoarse(a, t) == nil || t.metric.Unit() == metrics.Share:
		return t.reading.Value
	case t.metric.Unit() == metrics.Watts:
		return new(*t.reading.Value + 1)
	case t.metric.Unit() == metrics.Hours:
		wattHours := a.sensors.setting(manifest.KeyBatteryWh)
		return summary.Number(wattHours / (1 + wattHours / *t.reading.Value))
	case t.restsOn(idleBaseline):
		return summary.Number(*t.reading.Value * (1 + orNaN(t.figures.WindowS)/orNaN(power.EnergyAboveIdleJ)))
	}
	return summary.Number(*t.reading.Value * (1 + 1/orNaN(power.MeanW)))
}

// idleBusy also catches what the run cannot name: a server that spins, or many processes that each do a little.
func idleBusy(a *analyser, _ target) findings {
	const busyPercent = 30
	idle, named := a.Summary.Idle, a.recorded("idle_busy")
	if named != nil || idle == nil || idle.CPULoadPercent == nil {
		return named
	}
	declared := slices.ContainsFunc(slices.Collect(maps.Keys(idle.Processes)), func(name string) bool {
		return strings.HasPrefix(name, "background:")
	})
	// A load looks back, so the first reading may still show the server's start.
	load := idle.CPULoadPercent
	return sawIf(!declared && load.Mean > busyPercent && load.End > busyPercent,
		"the board was not idle during the baseline: its cores were %s %% busy", human.Short(load.Mean))
}
