package analysis

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	secondsPerHour  = 3600
	remedyCharger   = "Unplug the charger, and repeat the run."
	remedyWholeLoad = "Put a meter in the battery's lead or at the DC input, and make it the first [[power]] of the plan."
	// mostResting is the share of a window for which a battery may give nothing. More would show in its mean.
	mostResting = 0.01
)

// setting returns a number of [environment], or NaN.
func (s sensors) setting(key string) float64 {
	if value, usable := manifest.EnvironmentNumber(s.Config.Environment, key); usable {
		return value
	}
	return math.NaN()
}

// batteryHours is how long the battery would carry the window's own load. The findings say why there is no figure.
func (a *analyser) batteryHours(m *meter, s *window) (*float64, findings) {
	wattHours := a.sensors.setting(manifest.KeyBatteryWh)
	if !known(wattHours) {
		return nil, saw("battery_wh is not a number above 0").
			remedy("Give the battery's usable energy under [environment], as in battery_wh = 99.")
	}
	if why := m.whyNotTheDraw(s); why != nil {
		return nil, why
	}
	return summary.Number(wattHours / *s.energy[m.Name].work.Power().MeanW), nil
}

// whyNotTheDraw says why a meter's mean in a window is not what the whole device takes from a battery.
func (m *meter) whyNotTheDraw(s *window) findings {
	power, t := s.energy[m.Name].work.Power(), target{window: s}
	return firstOf(
		sawIf(seesOnlyARail(m.Meter), "meter %s sees only a rail of the board, and a battery feeds all of the device", m.Name).
			remedy(remedyWholeLoad),
		powerClipped(m, power, t).remedy(remedyRange),
		powerGap(m, power, t),
		m.fedByCharger(s),
		sawIf(!(orNaN(power.MeanW) > 0), "meter %s saw no draw", m.Name).remedy(remedyMeter),
		m.updatesTooSeldom(s),
	)
}

// fedByCharger finds a battery that gave nothing for a part of the time. That part lowers its mean.
func (m *meter) fedByCharger(s *window) findings {
	share := s.energy[m.Name].work.RestingShare()
	return sawIf(m.Point == "battery" && share > mostResting,
		"the battery was being charged, or gave nothing, for %s of the time, so its readings are not what the work took",
		human.Percent(share)).
		remedy(remedyCharger)
}

// gauge follows how often a battery's gauge has a new value. Some take half a minute, however often they are read.
type gauge struct {
	watts, changedMS, quickestMS float64
	changes                      int
}

func (g *gauge) add(ms, watts float64) {
	if watts == g.watts {
		return
	}
	// The first reading is no change, so the first whole wait ends at the third value.
	if g.changes++; g.changes == 3 || g.changes > 3 && ms-g.changedMS < g.quickestMS {
		g.quickestMS = ms - g.changedMS
	}
	g.watts, g.changedMS = watts, ms
}

// updatesTooSeldom finds a window that begins with too much of the value that a slow gauge held before it.
func (m *meter) updatesTooSeldom(s *window) findings {
	const fewestChanges = 6
	g := m.gauge
	if m.Driver != "power_supply" || s.plan == nil || g.changes < fewestChanges || g.quickestMS < 1.5*m.PeriodMS {
		return nil
	}
	neededMS := fewestPeriods * g.quickestMS
	return sawIf(s.work.DurationMS() < neededMS*float64(len(s.work)),
		"the gauge of meter %s has a new value only every %s, so it lags behind this load", m.Name, human.Duration(g.quickestMS)).
		remedy("Let the group run without a break for at least " + human.Duration(neededMS) + ".")
}

// hoursAtDuty is how long the battery would last if the device idled, and served requests_per_hour of the window's requests.
func (a *analyser) hoursAtDuty(m *meter, s *window) (*float64, findings) {
	perHour := a.sensors.setting(manifest.KeyRequestsPerHour)
	if _, why := a.batteryHours(m, s); why != nil {
		return nil, why
	}
	if why := a.whyNoDuty(s, perHour); why != nil {
		return nil, why
	}
	if why := a.whyNoIdleWatts(m, s); why != nil {
		return nil, why
	}
	idleW, loadedW := *a.idle.energy[m.Name].work.Power().MeanW, *s.energy[m.Name].work.Power().MeanW
	if loadedW < (1-meterTolerance)*idleW {
		return nil, saw("the device drew less under load (%s W) than in the idle baseline (%s W)",
			human.Short(loadedW), human.Short(idleW)).
			remedy(remedyIdle)
	}
	// A baseline that is too high shortens the hours, unless the duty is busier than the group was.
	if perHour > float64(s.counted.Success)/s.windowS()*secondsPerHour && idleBusy(a, target{}) != nil {
		return nil, idleBusy(a, target{})[:1].remedy(remedyIdle)
	}
	joulesEach := max(0, loadedW-idleW) * s.windowS() / float64(s.counted.Success)
	return summary.Number(a.sensors.setting(manifest.KeyBatteryWh) / (idleW + joulesEach*perHour/secondsPerHour)), nil
}

// whyNoDuty says why the window's requests cannot stand for those of another duty.
func (a *analyser) whyNoDuty(s *window, perHour float64) findings {
	switch {
	case !known(perHour):
		return saw("requests_per_hour is not a number").remedy("Give the duty under [environment], as in requests_per_hour = 30.")
	case s.counted == nil || s.counted.Success == 0:
		return saw("no request succeeded").remedy(remedyFailures)
	case s.plan.Cold || len(a.test.SharedWith(s.plan)) > 0 || a.lostOutcomes(s):
		return saw("the energy of the group's own requests is not known").remedy("Use a warm group that runs alone.")
	}
	// Requests that ran together, or on a throttled clock, took fewer joules each than lone ones on a cool board will.
	const muchBusier, together, throttled = 1.25, 1.05, 0.02
	busyMS, openMS := busyTime(s.requests)
	served := float64(s.counted.Success)
	mostPerHour, busier := served/busyMS*1000*secondsPerHour, served/s.windowS()*secondsPerHour > muchBusier*perHour
	remedy := "Use a group with one client and pauses, or one with the duty's own rate."
	return firstOf(
		sawIf(perHour > mostPerHour, "with no pause the group would serve %s requests an hour, and the duty is %s",
			human.Short(mostPerHour), human.Short(perHour)).remedy("Lower requests_per_hour, or use a faster set-up or more clients."),
		sawIf(busier && openMS > together*busyMS,
			"the group's requests overlapped, which saves energy that the lighter duty will not save").
			remedy(remedy),
		sawIf(busier && s.sensorTotals.amount(roleThrottled, anySubject) > throttled*s.sensorTotals.totalMS,
			"the board was throttled, so a request took other joules than it will at the lighter duty").remedy(remedy),
	)
}

// busyTime gives the time in which any request was open, and the sum of all their times.
func busyTime(requests metrics.List) (busyMS, openMS float64) {
	untilMS := math.Inf(-1)
	for _, r := range requests.All() {
		busyMS, openMS = busyMS+max(0, r.DoneMS-max(r.SentMS, untilMS)), openMS+(r.DoneMS-r.SentMS)
		untilMS = max(untilMS, r.DoneMS)
	}
	return busyMS, openMS
}

// whyNoIdleWatts says why the idle baseline is not what the device draws between the window's requests.
func (a *analyser) whyNoIdleWatts(m *meter, s *window) findings {
	if a.idle == nil {
		return saw("the run has no idle baseline").remedy(`Give [idle] a duration, such as "60s".`)
	}
	tasks := a.test.TasksBeside(s.plan)
	for _, part := range a.test.Inside(s.plan.Name, manifest.RolePart) {
		tasks = append(tasks, a.test.TasksBeside(&part)...)
	}
	for _, name := range tasks {
		if a.Summary.Idle.Processes["background:"+name] == nil && !slices.Contains(a.test.IdleBackground, name) {
			return saw("the task %s did not run in the idle baseline, so its energy would count as that of the requests", name).
				remedy(`Add background = ["` + name + `"] under [idle].`)
		}
	}
	inIdle := func(f *summary.Finding) { f.Message = "in the idle baseline, " + f.Message }
	return firstOf(a.idleHadMore(s), m.whyNotTheDraw(a.idle).with(inIdle))
}

// idleHadMore finds a baseline that ran a task which the window did not. Nothing in the window is then "above idle".
func (a *analyser) idleHadMore(s *window) findings {
	for _, name := range a.test.IdleBackground {
		if !slices.Contains(a.test.TasksBeside(s.plan), name) {
			return saw("the task %s ran in the idle baseline, and not in this group", name).
				remedy(`Give the group background = ["` + name + `"].`)
		}
	}
	return nil
}

// addBatteryHours fills in a meter's figures of battery life.
func (a *analyser) addBatteryHours(power *summary.Power, m *meter, s *window) {
	if known(a.sensors.setting(manifest.KeyBatteryWh)) {
		power.BatteryHours, _ = a.batteryHours(m, s)
		power.BatteryHoursAtDuty, _ = a.hoursAtDuty(m, s)
	}
}

// railBehind names the meter of a figure of battery life, if that meter cannot give one. Otherwise it is empty.
func (s sensors) railBehind(metric metrics.Metric) string {
	name := cmp.Or(metric.Name(), *cmp.Or(s.SystemPowerSource, new("")))
	isRail := func(m trace.Meter) bool { return m.Name == name && seesOnlyARail(m) }
	if metric.Unit() == metrics.Hours && metric.Needs(metrics.SensorMeter) && slices.ContainsFunc(s.Channels.Meters, isRail) {
		return name
	}
	return ""
}

// seesOnlyARail is true of a module's own total too, which leaves out the carrier board, the storage and the fan.
func seesOnlyARail(m trace.Meter) bool { return m.Point == "board_rail" || m.Partial }
