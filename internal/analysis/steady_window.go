package analysis

import (
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/steady"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// steadyWindow is the outcome of one group's steady rule.
type steadyWindow struct {
	rule           manifest.SteadyRule
	tracker        *steady.Tracker
	groupStartMS   float64
	startMS, endMS float64
	met            bool

	cycleEndsMS []float64 // not yet handed to the tracker
	// stepC is the smallest change that the sensor made in the group.
	stepC, lastC float64
}

// findSteadyWindows replays the temperature through the tracker that the run
// used. It costs a pass of its own over the telemetry, and only for a slope rule.
func (a *analyser) findSteadyWindows() {
	if a.Manifest.Mode == manifest.ModeTrial {
		return
	}
	var windows, sloped []*steadyWindow
	for _, g := range a.groups {
		if g.plan.Steady == nil || a.test.Host(g.plan) != nil || !known(g.log.startMS) {
			continue
		}
		rule := *g.plan.Steady
		if g.log.endReason != "steady" {
			// The group went on, so all that followed has its say.
			rule.HoldMS = 0
		}
		g.steadyWindow = &steadyWindow{
			rule: rule, tracker: steady.NewTracker(rule, g.log.startMS, g.plan.Role == manifest.RoleRepeat),
			groupStartMS: g.log.startMS, endMS: a.endOf(g.log.edges), cycleEndsMS: g.log.cycleEndsMS,
			stepC: math.Inf(1), lastC: math.NaN(),
		}
		if windows = append(windows, g.steadyWindow); rule.AfterMS == nil {
			sloped = append(sloped, g.steadyWindow)
		}
	}
	if column := a.column(trace.RoleTemperature); column >= 0 && len(sloped) > 0 {
		for ms, tempC := range a.Record.TelemetryColumn(column) {
			sloped = slices.DeleteFunc(sloped, func(w *steadyWindow) bool { return !w.add(ms, tempC) })
			if len(sloped) == 0 {
				break
			}
		}
	}
	for _, w := range windows {
		w.startMS, w.met = w.tracker.Window(w.endMS)
		w.startMS, w.cycleEndsMS = summary.Round(w.startMS), nil
	}
	for _, g := range a.groups {
		g.steadyWindow, g.log.cycleEndsMS = a.find(a.test.Outermost(g.plan).Name).steadyWindow, nil
	}
}

// add reports whether the group wants further rows.
func (w *steadyWindow) add(ms, tempC float64) bool {
	if ms < w.groupStartMS {
		return true
	}
	for len(w.cycleEndsMS) > 0 && w.cycleEndsMS[0] <= ms {
		w.tracker.EndCycle(w.cycleEndsMS[0])
		w.cycleEndsMS = w.cycleEndsMS[1:]
	}
	if ms > w.endMS {
		// This closes the last block that lies inside the group, and no later one.
		w.tracker.Add(w.endMS, math.NaN())
		return false
	}
	w.tracker.Add(ms, tempC)
	if step := summary.Round(math.Abs(tempC - w.lastC)); step > 0 {
		w.stepC = min(w.stepC, step)
	}
	if known(tempC) {
		w.lastC = tempC
	}
	return true
}

// whyNot says why the rule was not met.
func (w *steadyWindow) whyNot() string {
	sinceMS, open := w.tracker.Open()
	switch {
	case w.rule.AfterMS != nil:
		return fmt.Sprintf("the group ended after %s, and its steady window was to open at %s",
			human.Duration(w.endMS-w.groupStartMS), human.Duration(*w.rule.AfterMS))
	case open:
		return fmt.Sprintf("the temperature was level only for the last %s, and the rule asks for %s",
			human.Duration(w.endMS-sinceMS), human.Duration(w.rule.OverMS))
	case known(w.tracker.Slope()):
		return fmt.Sprintf("the temperature still moved by %+.3g °C a minute at the end, and the rule allows %g",
			w.tracker.Slope(), w.rule.SlopeCPerMin)
	case !known(w.lastC):
		return "no temperature was read in the group"
	}
	return fmt.Sprintf("the group ended before it had three blocks of temperature, without a gap, that cover %s",
		human.Duration(w.rule.OverMS))
}

// column returns the place in a telemetry row of the channel with a role, or -1.
func (a *analyser) column(role trace.Role) int {
	for _, channel := range a.Manifest.Channels.Columns {
		if channel.Role == role {
			return slices.Index(a.Record.Columns(), channel.Name)
		}
	}
	return -1
}
