package analysis

import (
	"cmp"
	"fmt"
	"math"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// sensorsPresent matters where a figure has a value without its sensor, as a cause of throttling that reads 0.
func sensorsPresent(a *analyser, c claim) string {
	for _, source := range c.metric.Row.Evidence {
		// A log that was aligned afterwards is a meter too, although the manifest lacks it.
		if why := a.sensors.lacks(source, c.metric.Name(), c.extent.plan); why != "" && source != metrics.SensorMeter {
			return why
		}
	}
	return ""
}

// whyUncovered says how little of a window the readings of a figure cover, and what became of the rest.
func (a *analyser) whyUncovered(metric metrics.Metric, s *extent, coverage float64) string {
	why := fmt.Sprintf("readings cover only %s of the window", human.Percent(coverage))
	if metric.Needs(metrics.SensorMeter) {
		for _, m := range a.meters {
			name := cmp.Or(metric.Name(), *cmp.Or(a.Manifest.SystemPowerSource, new("")))
			if m.Name == name && s.energy[m.Name].work.Power().GapsS[gapNoDraw] > 0 {
				return why + ": " + noDraw(m)
			}
		}
	}
	if metric.Needs(metrics.SensorTemperature) || metric.Needs(metrics.SensorTrip) {
		if lost := a.telemetry.heat.firstLoss; lost != "" {
			return why + ": " + lost
		}
	}
	return why + "; the warnings name any sensor that had a gap"
}

// steadyWasSeen holds a window that a slope rule opened to the temperature that it rests on.
func steadyWasSeen(a *analyser, c claim) string {
	if !c.metric.Steady() || c.group.window.rule.AfterMS != nil {
		return ""
	}
	if share := c.extent.sensorTotals.coverage(trace.RoleTemperature, anySubject); share < summary.MinCoverage {
		return fmt.Sprintf("the temperature is known for only %s of the steady window, so the board may not have been steady; %s",
			human.Percent(share), cmp.Or(a.telemetry.heat.firstLoss, "the warnings name any sensor that had a gap"))
	}
	return ""
}

// driftTemperatureSeen is for drift's two means, which carry no coverage of their own.
func driftTemperatureSeen(a *analyser, c claim) string {
	if c.metric.Figure() != "drift" {
		return ""
	}
	share := min(c.extent.sensorTotals.coverage(trace.RoleTemperature, anySubject), c.group.baseline.sensorTotals.coverage(trace.RoleTemperature, anySubject))
	if share < summary.MinCoverage {
		return a.whyUncovered(c.metric, c.extent, share)
	}
	return ""
}

// readsOnlyZero is true of a sensor that was dead from the start. A cold board reads near 0 °C, but not just that under load.
func (a *analyser) readsOnlyZero() bool {
	level := a.Summary.Run.TemperatureC
	return level != nil && level.Min == 0 && level.Max == 0
}

func temperatureRead(a *analyser, _ claim) string {
	if a.readsOnlyZero() {
		return "the temperature read exactly 0 °C for the whole run, as a dead sensor does; check it, and repeat the run"
	}
	return ""
}

// batteryFeeds refuses the joules of a battery that was being charged: the board then ran on the charger.
func batteryFeeds(a *analyser, c claim) string {
	power := c.extent.energy[cmp.Or(c.metric.Name(), *cmp.Or(a.Manifest.SystemPowerSource, new("")))]
	if power != nil && c.metric.Unit() == metrics.Joules && orNaN(power.work.Power().MeanW) < 0 {
		return "the battery was being charged, so its energy is not what the work took; unplug the charger, and repeat the run"
	}
	return ""
}

// causesWatched needs every cause that the figure adds up to have been read throughout, heat above all.
func causesWatched(a *analyser, c claim) (why string) {
	cause := c.metric.Name()
	if cause == "" {
		if why = a.sensors.heatUnwatched(); why != "" {
			return why
		}
	}
	c.extent.sensorTotals.each(trace.RoleThrottle, cmp.Or(cause, anySubject), func(subject string, _ *tally) {
		watched, _ := a.sensors.hasColumn(trace.RoleThrottle, subject)
		if share := c.extent.sensorTotals.coverage(trace.RoleThrottle, subject); watched && share < summary.MinCoverage {
			why = fmt.Sprintf("throttling by %s was watched for only %s of the window; the warnings name any sensor that had a gap", subject, human.Percent(share))
		}
	})
	return why
}

func (s sensors) heatUnwatched() string {
	watched, whyNot := s.hasColumn(trace.RoleThrottle, "heat")
	if watched {
		return ""
	}
	return fmt.Sprintf("throttling by heat is not watched (%s); mend that, or bound temperature_c.max and the other causes in throttle.causes_s",
		cmp.Or(whyNot, "the board shows no sign of it"))
}

// killsWatched needs the kernel's counter to the end of the window, where nothing else reports a kill.
// A gap before that does no harm, since the counter keeps its total.
func killsWatched(a *analyser, c claim) string {
	if method := a.Manifest.MemoryWatch.Method; method == "ebpf" || method == "kmsg" || len(c.extent.board) == 0 {
		return ""
	}
	endMS := c.extent.board[len(c.extent.board)-1].ToMS
	if c.extent == a.all {
		endMS = min(a.telemetry.rowMS, least(endMS, a.journal.workEndMS))
	}
	readUntilMS := math.NaN()
	for _, s := range a.telemetry.series {
		if s.role == trace.RoleOOMKills {
			readUntilMS = s.lastMS + s.staleMS
		}
	}
	if !(readUntilMS >= endMS) {
		return "the kernel's count of OOM kills was not read to the end of the window; check that /proc/vmstat can be read"
	}
	return ""
}

// agreesWithRequests refuses a count of 0 where requests failed of that very cause.
func agreesWithRequests(code trace.ErrorCode) evidenceCheck {
	return func(_ *analyser, c claim) string {
		n := c.extent.requests.Count(func(r *Request) bool { return r.ErrorCode == code && !r.ViaProduct })
		if n > 0 && *c.reading.Value == 0 {
			return fmt.Sprintf("none is on record, but %s failed with %s; read their messages", human.Count(n, "request"), code)
		}
		return ""
	}
}

// processFollowed is for a process that comes and goes, whose empty cells are no
// gap in themselves. It must not have gone unread for good while it was at work.
func processFollowed(a *analyser, c claim) string {
	subject := mainProcess(a.test, c.extent.plan)
	if c.group == nil || c.metric.Name() != "" && c.metric.Name() != subject {
		return ""
	}
	for _, s := range a.telemetry.series {
		if s.role != trace.RoleProcessRSS || s.subject != subject {
			continue
		}
		var unread []energy.Window
		for _, r := range c.extent.requests.All() {
			if r.Succeeded() && r.DoneMS-max(r.SentMS, s.lastMS) > s.staleMS {
				unread = append(unread, energy.Window{FromMS: max(r.SentMS, s.lastMS), ToMS: r.DoneMS})
			}
		}
		if c.extent.plan.Kind == manifest.KindTool {
			unread = c.extent.work.Clip(s.lastMS+s.staleMS, math.Inf(1))
		}
		if energy.Union(unread...).DurationMS() > (1-summary.MinCoverage)*c.extent.work.DurationMS() {
			return fmt.Sprintf("%s was not read after %s, although it went on working; check that edgesoak may read its files in /proc", subject, human.Duration(s.lastMS))
		}
	}
	return ""
}
