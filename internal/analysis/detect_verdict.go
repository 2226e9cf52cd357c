package analysis

import (
	"cmp"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// verdictDetectors decide the verdict whether or not a criterion asks.
var verdictDetectors = []detector{{
	code: "start_failed", effect: summary.Rejects, looks: atVerdict, find: startFailed, view: asReason,
	when: "a cold launch, a warm-up or a restart failed. If edgesoak itself stalled for 1 s in the 3 s before that, the run is " +
		"inconclusive instead",
	remedy: "Start the server by hand with the command under 'commands' in manifest.json, send it a request, and read what it prints.",
}, {
	code: "too_hot", effect: summary.Rejects, looks: atVerdict, find: tooHot, view: asReason,
	when: "the board reached `max_temperature_c`", remedy: remedyCooling,
}, {
	code: "reset", effect: summary.Rejects, looks: atVerdict, find: deviceReset, view: asReason,
	when: "the device caused a [reset](headless.md#after-a-reset)", remedy: "Run again with a serial console attached.",
}, {
	code: "nothing_succeeded", effect: summary.Rejects, looks: atVerdict, find: nothingSucceeded, view: asReason,
	when:   "the plan has criteria, and no request of a whole group succeeded, or a group's tool failed",
	remedy: "Run the tool by hand with the same model, and read what it prints.",
}, {
	code: summary.CodeUnfinished, effect: summary.BlocksPass, looks: atVerdict, find: unfinished, view: asReason,
	when:   "the run did not reach its planned end, or its record is not sealed and whole",
	remedy: "Mend what the message names, check with 'edgesoak doctor PLAN', and run again.",
}, {
	code: summary.CodeMostlyFailed, effect: summary.BlocksPass, looks: atVerdict, find: mostlyFailed, view: asReason,
	when: "in a plan with no criteria, over half of a group's requests failed, or nothing gave a figure", remedy: remedyFailures,
}, {
	code: "capacity_capped", effect: summary.BlocksPass, looks: atVerdict, find: capacityCapped, view: asReason,
	when:   "`max_in_flight` kept a range from finding its capacity, and no criterion judges that range",
	remedy: "Raise the group's max_in_flight, or leave it out.",
}, {
	code: "limit_unwatched", effect: summary.BlocksPass, looks: atVerdict, find: limitUnwatched, view: asReason,
	when:   "the plan has a `max_temperature_c`, and the hottest zone could no longer be read",
	remedy: remedySensor,
}, {
	code: "upper_bound_over_limit", effect: summary.Note, looks: atVerdict, find: upperBoundOverLimit,
	when: "a percentile holds on enough samples, but its `upper_95` does not", remedy: "Send more requests to settle it.",
}}

// counting makes findings show as an implicit criterion.
func (all findings) counting(metric string, value *float64) findings {
	return all.with(func(f *summary.Finding) { f.Metric, f.Value = metric, value })
}

func startFailed(a *analyser, _ target) (found findings) {
	const longMS, reportedWithinMS = 1000, 3000
	what := map[string]string{
		"warmup": "a warm-up request failed", "cold_launch": "the server did not start from cold", "restart": "the server did not start again",
	}
	for _, e := range filter(a.journal.rare[trace.EventFailure], func(e trace.Event) bool { return e.Reason != "max_temperature" }) {
		metric := e.Reason + "_failures"
		if i := slices.IndexFunc(found, func(f summary.Finding) bool { return f.Group == e.Group && f.Metric == metric }); i >= 0 {
			*found[i].Value++
			continue
		}
		failure := saw("%s%s", cmp.Or(what[e.Reason], e.Reason), detail(e)).in(e.Group).counting(metric, new(1.0))
		// Its time limit may have run out while edgesoak could not see the answer.
		if slices.ContainsFunc(a.journal.stalls.during(e.ElapsedMS-reportedWithinMS, e.ElapsedMS),
			func(s stall) bool { return s.lateMS >= longMS }) {
			failure[0].Effect, failure[0].Remedy = summary.ExcusesFailure, remedyStall
			failure[0].Message += "; but edgesoak itself was stalled just then"
		}
		found = append(found, failure...)
	}
	return found
}

func tooHot(a *analyser, _ target) findings {
	stop := a.journal.end
	for _, e := range filter(a.journal.rare[trace.EventFailure], func(e trace.Event) bool { return e.Reason == "max_temperature" }) {
		stop = e
	}
	var peak *float64
	if level := a.Summary.Run.TemperatureC; level != nil {
		peak = &level.Max
	}
	// The power may have gone before the run could say so.
	reached := orNaN(peak) >= orNaN(a.Manifest.Config.Limits.MaxTemperatureC) && !a.damaged(trace.ManifestFile)
	return firstOf(sawIf(stop.Reason == "max_temperature", "the board reached the temperature at which a run stops%s", detail(stop)),
		sawIf(reached, "the board reached its temperature limit")).counting("max_temperature_c", peak)
}

func limitUnwatched(a *analyser, t target) findings {
	limit := a.Manifest.Config.Limits.MaxTemperatureC
	if limit == nil || a.telemetry.heat.firstLoss == "" && deadTemperature(a, t) == nil || tooHot(a, t) != nil {
		return nil
	}
	t = a.figureOf(manifest.Criterion{Metric: "temperature_c.max"}, summary.WholeRun)
	return firstOf(deadTemperature(a, t), readingsMissing(a, t), sawIf(t.reading.Value == nil, "%s", a.telemetry.heat.firstLoss)).
		counting("max_temperature_c", t.reading.Value)
}

func nothingSucceeded(a *analyser, _ target) (found findings) {
	for _, g := range filter(a.groups, func(g *group) bool { return len(a.test.Criteria) > 0 && a.judged(g.plan) }) {
		found = append(found, a.noSuccess(g)...)
	}
	return found
}

// noSuccess finds a group that ran to its end with nothing to show, whatever share of failures it allows.
func (a *analyser) noSuccess(g *group) findings {
	t := a.targetOf(g.plan.Name)
	switch failed := filter(t.figures.ToolRuns, func(run summary.ToolRun) bool { return run.Failed }); {
	case t.figures.State != summary.StateDone:
	case len(failed) > 0:
		return saw("the engine's own tool failed: %s", failed[0].Message).in(g.plan.Name).counting("tool_failures", new(float64(len(failed))))
	case t.figures.Success == 0 && !g.whole.requests.Any((*Request).Unfinished) && !g.whole.requests.Any(a.spoiltByStall):
		return requestsFailed(a, t).in(g.plan.Name).counting("success", new(0.0))
	}
	return nil
}

// mostFailedShare is the share of failures above which a group's figures are only those of a few survivors.
const mostFailedShare = 0.5

// mostlyFailed is for a plan with no criteria, since implicit ones say so in any other.
func mostlyFailed(a *analyser, _ target) (found findings) {
	s := a.Summary
	if len(a.test.Criteria) > 0 || !s.Complete || len(s.Groups) == 0 {
		return nil
	}
	for _, g := range filter(a.groups, func(g *group) bool { return !g.isRepeat() && a.judged(g.plan) }) {
		if t := a.targetOf(g.plan.Name); orNaN(t.figures.FailureRate) > mostFailedShare {
			found = append(found, requestsFailed(a, t).in(g.plan.Name).counting("failure_rate", t.figures.FailureRate)...)
		}
	}
	gaveFigures := slices.ContainsFunc(s.Groups, func(g summary.Group) bool { return g.Success > 0 || g.Abandoned > 0 || len(g.Tool) > 0 })
	return firstOf(found, sawIf(!gaveFigures, "nothing succeeded, so nothing was measured").counting("success", new(0.0)))
}

func upperBoundOverLimit(a *analyser, _ target) (found findings) {
	for _, c := range a.Summary.Criteria {
		if c.Result != summary.Fail && orNaN(c.Upper95) > orNaN(c.Max) {
			found = append(found, saw("%s is %s, but on %d samples it may be as high as %s, and the limit is %s",
				c.Metric, human.Short(*c.Value), *c.N, human.Short(*c.Upper95), human.Exact(*c.Max)).in(c.Group)...)
		}
	}
	return found
}

func deviceReset(a *analyser, _ target) findings {
	if reset := a.Summary.Reset; reset == nil || !reset.Rejects() {
		return nil
	}
	return a.howItEnded().counting("resets", new(1.0))
}

// unfinished leaves an end that rejects the device to its own finding.
func unfinished(a *analyser, t target) findings {
	if a.Summary.Complete || a.Summary.Record.EndReason == "max_temperature" || deviceReset(a, t) != nil {
		return nil
	}
	return a.howItEnded()
}

var resetRemedies = map[cutnote.Cause]string{
	cutnote.Watchdog: "The system hung. Look at the last memory readings and the kernel's last lines, " +
		"and run again with a serial console attached.",
	cutnote.Panic:        "Read the kernel's last lines, which name the driver at fault.",
	cutnote.Heat:         remedyCooling,
	cutnote.UnderVoltage: "Use a stronger supply or a shorter, thicker cable, or a lower power mode.",
	cutnote.OverVoltage:  "Check the supply's voltage, and try another supply.",
	cutnote.PowerLoss:    "If nobody cut the power, suspect the supply or its cable. Run again: a loss at the same load is a brown-out.",
	cutnote.Reboot:       "Find what restarted the board ('journalctl -b -1' may tell), and run again.",
	cutnote.Unknown:      "Run again with a serial console attached.",
}

// howItEnded words a record that is not complete.
func (a *analyser) howItEnded() findings {
	const detach, fetch = "With --detach it goes on after you log out.", "Fetch the folder again, and check it with 'edgesoak verify'."
	record, reset, said := a.Summary.Record, a.Summary.Reset, detail(a.journal.end)
	at := human.Duration(record.ReadToMS)
	switch reason := record.EndReason; {
	case reset != nil:
		return saw("%s after %s, %s%s", reset.What(), at, reset.Last.Load(), resetDoubt(reset)).remedy(resetRemedies[reset.Cause])
	case record.Killed:
		return saw("edgesoak was killed or crashed after %s; the board stayed up", at).remedy("Run it again. " + detach)
	case reason == "":
		return saw("the record has no end and is read up to %s: the run is still going, was cut off, or is not wholly copied", at).
			remedy("If it is still going, wait: 'edgesoak status' says how long. If this is a copy, fetch it again. " +
				"If it was cut off, 'sudo edgesoak resume' on the board tells why.")
	case reason == "done" && len(record.Damage) > 0:
		return saw("the run finished, but this copy of its record is not whole").remedy(fetch)
	case reason == "done":
		return saw("the run finished, but this copy of its record has no seal").remedy(fetch)
	case reason == "setup_failed":
		return saw("the set-up failed%s", said)
	case reason == "stopped":
		return saw("the run was stopped after %s%s", at, said).remedy("Run the plan again and let it finish. " + detach)
	case reason == "max_temperature":
		return saw("the temperature limit stopped the run after %s%s", at, said)
	case reason == "no_temperature":
		return saw("the loss of the temperature stopped the run after %s%s", at, said).remedy(remedySensor)
	case reason == "disk":
		return saw("the disk stopped the run after %s%s", at, said).remedy("Free space or choose another disk with --out, and run again.")
	}
	return saw("an error ended the run after %s%s", at, said)
}

func resetDoubt(reset *cutnote.Note) string {
	switch {
	case len(reset.Unread) > 0 && !reset.Rejects():
		return "; the kernel's last log could not be read without root, so a panic is not ruled out"
	case reset.Cause == cutnote.PowerLoss && reset.Reason == "":
		return "; it keeps no reason for a reset, so this may be a brown-out, a pulled plug or a crash"
	case reset.Cause == cutnote.PowerLoss:
		return "; it cannot tell a brown-out from a pulled plug"
	}
	return ""
}
