package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// maxAlike keeps one recurring trouble from burying the other warnings.
const maxAlike = 5

func (a *analyser) addWarning(code, group, format string, args ...any) {
	w := summary.Warning{Code: code, Group: group, Message: fmt.Sprintf(format, args...)}
	alike := filter(a.Summary.Warnings, func(o summary.Warning) bool { return o.Code == code && o.Group == group })
	switch {
	case slices.Contains(alike, w) || len(alike) > maxAlike:
		return
	case len(alike) == maxAlike:
		w.Message = "there are more of this kind; the record's events hold them all"
	}
	a.Summary.Warnings = append(a.Summary.Warnings, w)
}

func (a *analyser) warn() {
	for _, damage := range a.Summary.Record.Damage {
		a.addWarning("record_damaged", "", "%s", damage)
	}
	a.warnOfEvents()
	a.warnOfFalseTemperatures()
	a.warnOfBusyIdle()
	for _, c := range a.Summary.Criteria {
		if c.Result != summary.Fail && orNaN(c.Upper95) > orNaN(c.Max) {
			a.addWarning("upper_bound_over_limit", c.Group, "%s is %s, but on %d samples it may be as high as %s, and the limit is %s; more requests would settle it",
				c.Metric, human.Short(*c.Value), *c.N, human.Short(*c.Upper95), human.Exact(*c.Max))
		}
		a.warnOfUnprovenShare(c)
	}
	for i, g := range a.groups {
		a.warnOfGroup(g, &a.Summary.Groups[i])
	}
	a.warnOfMeters()
	a.warnOfOwnCost()
}

func (a *analyser) warnOfEvents() {
	rare := a.journal.rare
	for _, e := range rare[trace.EventWarning] {
		a.addWarning(cmp.Or(e.Reason, "warning"), e.Group, "%s", e.Message)
	}
	for _, e := range rare[trace.EventVoid] {
		a.addWarning("group_voided", e.Group, "%s", cmp.Or(e.Message, e.Reason))
	}
	for _, e := range rare[trace.EventServerExit] {
		how := cmp.Or(e.Message, fmt.Sprintf("%s ended (%s)", cmp.Or(e.Source, "the server"), e.Reason))
		a.addWarning("engine_exit", cmp.Or(e.Group, a.groupAt(e.ElapsedMS)), "after %s, %s", human.Duration(e.ElapsedMS), how)
	}
	for _, kill := range a.Summary.OOMKills {
		a.addWarning("oom_kill", kill.Group, "the kernel killed %s for memory after %s", victim(kill), human.Duration(kill.ElapsedMS))
	}
	for _, e := range rare[trace.EventToolRun] {
		if e.Reason == "failed" {
			a.addWarning("tool_failed", e.Group, "the engine tool failed%s", detail(e))
		}
	}
	for _, e := range rare[trace.EventCooldown] {
		if wait := event.Read[event.Cooldown](e); e.Reason == "timeout" {
			a.addWarning("cooldown_timeout", e.Group, "the board was still at %s °C after %s of waiting, and the group started anyway", human.Short(wait.TemperatureC), human.Duration(wait.WaitedMS))
		}
	}
	// The first fault of a source stands for its later ones.
	var faulty []string
	for _, e := range rare[trace.EventSensorFault] {
		if !slices.Contains(faulty, e.Source) {
			faulty = append(faulty, e.Source)
			a.addWarning("sensor_fault", "", "%s had a gap (%s), first after %s%s", e.Source, cmp.Or(e.Reason, "no reading"), human.Duration(e.ElapsedMS), detail(e))
		}
	}
	for _, e := range rare[trace.EventClockStep] {
		a.addWarning("clock_step", "", "the wall clock stepped by %s after %s; no duration depends on it", human.Duration(event.Read[event.ClockStep](e).MS), human.Duration(e.ElapsedMS))
	}
	for _, e := range rare[trace.EventSuspend] {
		a.addWarning("suspend", a.groupAt(e.ElapsedMS), "the board was suspended for %s after %s; no duration counts that time, but the board cooled", human.Duration(event.Read[event.ClockStep](e).MS), human.Duration(e.ElapsedMS))
	}
}

// warnOfBusyIdle catches what the run cannot name: a server that spins, or
// many processes that each do a little.
func (a *analyser) warnOfBusyIdle() {
	const busyPercent = 30
	idle := a.Summary.Idle
	if idle == nil || idle.CPULoadPercent == nil || slices.ContainsFunc(a.Summary.Warnings, func(w summary.Warning) bool { return w.Code == "idle_busy" }) {
		return
	}
	for subject := range idle.Processes {
		if strings.HasPrefix(subject, "background:") {
			return // the plan declares that load
		}
	}
	// A load looks back, so the first reading may still show the server's start.
	if load := idle.CPULoadPercent; load.Mean > busyPercent && load.End > busyPercent {
		a.addWarning("idle_busy", "", "the board was not idle during the baseline: its cores were %s %% busy", human.Short(load.Mean))
	}
}

func detail(e trace.Event) string {
	if e.Message == "" {
		return ""
	}
	return ": " + e.Message
}

func victim(kill summary.OOMKill) string {
	if kill.PID == 0 {
		return cmp.Or(kill.Process, "a process")
	}
	return fmt.Sprintf("%s (pid %d)", cmp.Or(kill.Process, "a process"), kill.PID)
}

// warnOfUnprovenShare holds a share of successes to the rule for a share of
// failures: n clean requests show only that under 3 in n go wrong.
func (a *analyser) warnOfUnprovenShare(c summary.Criterion) {
	if c.Result != summary.Pass || !strings.HasSuffix(c.Metric, "_attainment") || !(orNaN(c.Min) < 1) {
		return
	}
	if need := math.Ceil(summary.Round(3 / (1 - *c.Min))); orNaN(c.N) < need {
		a.addWarning("share_unproven", c.Group, "%s holds on %s, but it takes %.0f to show a share of %s", c.Metric, human.Count(*c.N, "request"), need, human.Exact(*c.Min))
	}
}

func (a *analyser) warnOfGroup(g *group, figures *summary.Group) {
	name := figures.Name
	if code, text := cacheBreach(figures.Cache); code != "" {
		a.addWarning(code, name, "%s", text)
	}
	// Parts speak for their repeat.
	if g.plan.Role != manifest.RoleRepeat {
		a.warnOfEvidence(g, figures)
		if figures.CutByContext > 0 {
			a.addWarning("context_full", name, "%d of %d replies stopped short of max_tokens because the context was full", figures.CutByContext, figures.Success)
		}
		uncounted := g.whole.requests.Filter(func(r *Request) bool {
			return known(r.FirstTokenMS) && !known(r.OutputTokens) && !r.FalseCount && !r.Unfinished()
		})
		if figures.OutputTokens != nil && uncounted.Len() > 0 {
			a.addWarning("tokens_uncounted", name, "%s came with no token count, so the token totals are too low or not given", human.Count(uncounted.Len(), "response"))
		}
	}
	a.warnOfLateness(g, figures)
	a.warnOfStalls(g)
	if figures.Drift != nil && figures.Drift.BaselineThrottled {
		a.addWarning("baseline_throttled", name, "the baseline of the drift (%s) was itself throttled, so the drift understates the loss", figures.Drift.Baseline)
	}
	if g.window == nil || a.test.Host(g.plan) != nil {
		return
	}
	if !g.window.met {
		a.addWarning("steady_not_reached", name, "no steady window: %s", figures.SteadyNote)
	}
	rule := g.window.rule
	allowedC := summary.Round(rule.SlopeCPerMin * rule.OverMS / 60e3)
	switch {
	case rule.AfterMS != nil || !known(g.window.lastC):
	case math.IsInf(g.window.stepC, 1):
		a.addWarning("slope_below_resolution", name, "the temperature read %s °C throughout, so the sensor did not show that it can resolve the %s °C that the steady rule allows", human.Short(g.window.lastC), human.Short(allowedC))
	case allowedC < g.window.stepC:
		a.addWarning("slope_below_resolution", name, "the steady rule allows %s °C in %s, but the sensor moves in steps of %s °C; lengthen over", human.Short(allowedC), human.Duration(rule.OverMS), human.Short(g.window.stepC))
	}
}

// encloses reports whether all that flows through one point has passed the other.
func encloses(outer, inner *meter) bool {
	return !outer.Partial && (outer.Point == "wall" && inner.Point == "dc_input" || outer.Point != "board_rail" && inner.Point == "board_rail")
}

func (a *analyser) warnOfMeters() {
	// Cheap meters are good to a few percent, and lag by a period or so.
	const tolerance, fewestPeriods, fewestCounts = 0.05, 20, 20
	stretches := []*summary.Group{a.figuresOf(summary.IdleGroup)}
	for i := range a.Summary.Groups {
		if a.test.Host(a.groups[i].plan) == nil {
			stretches = append(stretches, &a.Summary.Groups[i])
		}
	}
	if len(a.groups) == 0 {
		stretches = append(stretches, a.figuresOf(summary.WholeRun))
	}
	for _, m := range a.meters {
		for _, g := range stretches {
			power := g.Meters[m.Name]
			switch {
			case power == nil:
			case power.Clipped:
				a.addWarning("power_clipped", g.Name, "meter %s was over its range for %s, so its peak is only a lower bound", m.Name, human.Duration(1000*power.GapsS[trace.PowerClipped]))
			case power.Coverage < summary.MinCoverage && power.GapsS[gapNoDraw] > 0:
				a.addWarning("power_gap", g.Name, "no energy is given: for %s, %s", human.Duration(1000*power.GapsS[gapNoDraw]), noDraw(m))
			case power.Coverage < summary.MinCoverage:
				a.addWarning("power_gap", g.Name, "meter %s covers only %s of the window%s, so no energy is given", m.Name, human.Percent(power.Coverage), gapNames(power))
			}
		}
		for _, inner := range a.meters {
			for _, g := range stretches {
				outside, inside := g.Meters[m.Name], g.Meters[inner.Name]
				if encloses(m, inner) && outside != nil && 1000*orNaN(g.WindowS) >= fewestPeriods*max(m.PeriodMS, inner.PeriodMS) &&
					orNaN(outside.EnergyJ) < (1-tolerance)*orNaN(inside.EnergyJ) {
					a.addWarning("outer_meter_below_inner", g.Name, "meter %s (%s) reads %s W, less than the %s W of %s (%s) inside it; check the wiring, the shunt and each point",
						m.Name, m.Point, human.Short(*outside.MeanW), human.Short(*inside.MeanW), inner.Name, inner.Point)
					break
				}
			}
		}
		counted, step, window := m.log.counter.Energy()
		integrated := orNaN(m.counted.Power().EnergyJ)
		if max(counted, integrated) >= fewestCounts*step && window.ToMS-window.FromMS >= fewestPeriods*m.PeriodMS &&
			math.Abs(integrated-counted) > step+float64(tolerance*counted) {
			a.addWarning("meter_counter_disagrees", "", "meter %s counted %s ± %s J itself, but its readings add up to %s J", m.Name, human.Short(counted), human.Short(step), human.Short(integrated))
		}
	}
}

func gapNames(power *summary.Power) string {
	return " (" + strings.Join(slices.Sorted(maps.Keys(power.GapsS)), ", ") + ")"
}

// warnOfOwnCost speaks only when edgesoak's cost is of a size to move a figure.
func (a *analyser) warnOfOwnCost() {
	const (
		shortestMS   = 10e3 // a shorter run is mostly start-up
		coreShare    = 0.1
		missedShare  = 0.05
		delayMS      = 20
		latencyShare = 0.05
		memoryShare  = 0.25
	)
	agent := a.Summary.Agent
	if agent == nil {
		return
	}
	cpuMS, overMS := a.journal.measuringCost()
	if overMS >= shortestMS && cpuMS > coreShare*overMS {
		a.addWarning("agent_cost", "", "edgesoak itself used %s of a core, enough to slow and warm the board; raise [telemetry] interval", human.Percent(cpuMS/overMS))
	}
	ticks := 1000 * a.Summary.Run.WindowS / a.Manifest.TelemetryIntervalMS
	if missed := orNaN(agent.MissedSamples); missed >= 5 && missed > missedShare*ticks {
		a.addWarning("agent_cost", "", "edgesoak missed %s of its telemetry samples, so a short peak may be unseen", human.Percent(missed/ticks))
	}
	quickestMS := math.NaN()
	for _, g := range a.Summary.Groups {
		quickestMS = least(quickestMS, least(metrics.Median(g.TTFTMS), metrics.Median(g.LatencyMS)))
	}
	if delay := orNaN(agent.TickDelayP99MS); delay > delayMS && delay > latencyShare*quickestMS {
		a.addWarning("agent_cost", "", "edgesoak waited up to %s (p99) for a core, which may show in times as short as %s", human.Duration(delay), human.Duration(quickestMS))
	}
	if rss, free := orNaN(agent.PeakRSSBytes), orNaN(a.Summary.Run.SystemAvailableMinBytes); rss > memoryShare*free {
		a.addWarning("agent_cost", "", "edgesoak itself held %s while available memory fell to %s", human.Bytes(rss), human.Bytes(free))
	}
}

// measuringCost leaves out edgesoak's CPU time for hashing the model and for
// sync markers, since nothing is measured meanwhile.
func (j *journal) measuringCost() (cpuMS, overMS float64) {
	if len(j.ownCPU) == 1 && len(j.pulses) == 0 {
		return j.ownCPU[0].cpuMS, j.ownCPU[0].atMS
	}
	for i, to := range j.ownCPU[1:] {
		from := j.ownCPU[i]
		if !slices.ContainsFunc(j.pulses, func(p edges) bool { return p.startMS < to.atMS && p.endMS > from.atMS }) {
			cpuMS, overMS = cpuMS+to.cpuMS-from.cpuMS, overMS+to.atMS-from.atMS
		}
	}
	return cpuMS, overMS
}
