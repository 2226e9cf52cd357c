package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

const remedyMore = "Give the group more requests or more time."

// figureDetectors ask of any figure whether enough of the record stands behind it.
var figureDetectors = []detector{{
	code: "unknown_metric", effect: summary.BlocksPass, view: asReason,
	find: func(*analyser, target) findings { return saw("this version of edgesoak does not know the metric") },
	when: "a criterion names a metric of a later version", remedy: "Read the folder with the version that wrote it, or a later one.",
}, {
	code: "group_unfinished", effect: summary.BlocksPass, weakens: everything, looks: atHeld | atMissing,
	find: groupUnfinished, view: asReason,
	when: "the group never started, or the record ends before it does", remedy: "Run the plan again and let it finish.",
}, {
	code: "too_few_samples", effect: summary.BlocksPass, weakens: everything, looks: atHeld, find: tooFewSamples, view: asReason,
	when: "a figure has fewer [samples](figures.md#evidence) than its criterion needs", remedy: remedyMore,
}, {
	code: "share_unproven", effect: summary.BlocksPass, weakens: evidence{metrics.Schedule}, looks: atHeld, find: shareUnproven,
	when: "a `min` of m on an attainment holds, but on fewer than 3 ÷ (1 − m) requests, such as 60 for 0.95. The criterion has no " +
		"`min_samples`",
	remedy: remedyMore,
}, {
	code: "no_sensor", effect: summary.BlocksPass, weakens: everything, looks: atHeld | atMissing, find: noSensor, view: asReason,
	when:   "the figure needs a sensor that the run did not have",
	remedy: "Supply it or drop the criterion, and check with 'edgesoak doctor PLAN'.",
}, {
	code: "readings_missing", effect: summary.BlocksPass, weakens: everything, looks: atHeld | atMissing,
	find: readingsMissing, view: asReason,
	when: "a sensor's readings cover less than 95 % of the window", remedy: remedySensor,
}, {
	code: "cut_short", effect: summary.ExcusesFailure, weakens: everything, looks: atBreach, find: cutShort, view: asReason,
	when: "a total is under its `min`, and the record does not hold the whole group", remedy: "Run the plan again and let it finish.",
}, {
	code: "interrupted", effect: summary.ExcusesFailure, weakens: everything, looks: atBreach, suppose: ifUninterrupted, view: asReason,
	find: func(*analyser, target) findings {
		return saw("only requests that were interrupted or cancelled breach it")
	},
	when:   "the limit would hold without the requests that the run's end cut off",
	remedy: "Run the plan again and let it finish.",
}}

// lastResorts come after all other rows, and always have an answer.
var lastResorts = []detector{{
	code: "no_figure", effect: summary.BlocksPass, weakens: everything, looks: atMissing, find: noFigure, view: asReason,
	when: "the figure has no value", remedy: "Supply what is missing or drop the criterion, check with 'edgesoak doctor PLAN', and run again.",
}, {
	code: "in_flight_limit", effect: summary.ExcusesFailure, weakens: evidence{metrics.Schedule}, looks: atBreach, view: asReason,
	suppose: ifNoneDropped, find: droppedByGenerator,
	when:   "a step of a range misses its attainment only through arrivals that `max_in_flight` dropped",
	remedy: "Raise the group's max_in_flight, or leave it out.",
}, {
	code: "capacity_unknown", effect: summary.BlocksPass, find: capacityUnknown, view: asReason,
	when:   "a range ended before it had found its capacity, or even its lowest load failed",
	remedy: "Run the plan again and let it finish.",
}, {
	code: summary.CodeLimitBreached, effect: summary.Rejects, looks: atFailure, find: limitBreached, view: asReason,
	when: "a limit is breached, and no other finding says why", remedy: "Remove the cause, and run again.",
}}

// groupUnfinished leaves the whole run to the verdict, which needs a complete record.
func groupUnfinished(a *analyser, t target) findings {
	cut := t.figures.State == summary.StateCut || t.window == a.idle && !known(a.journal.idle.endMS)
	return firstOf(sawIf(t.figures.State == summary.StateNotStarted, "it never started"),
		sawIf(cut && t.reading.Value != nil, "it holds so far, but the record ends before the group does"))
}

func tooFewSamples(a *analyser, t target) findings {
	n, need := orNaN(t.reading.N), samplesNeeded(t.metric, t.bound)
	if !(n < float64(need)) || shareUnproven(a, t) != nil {
		return nil
	}
	if t.metric.Row.Ratio != nil {
		return saw("it holds on %s, and needs %d", human.Count(int(n), "distinct prompt"), need).
			remedy(fmt.Sprintf("Let %s send at least %d different prompts. Repeating one adds no evidence.", t.figures.Name, need))
	}
	return saw("it holds on %s, and needs %d", human.Count(int(n), "sample"), need).
		remedy(fmt.Sprintf("Give %s more requests or more time, so that at least %d count.", t.figures.Name, need))
}

func shareUnproven(_ *analyser, t target) findings {
	n, need := orNaN(t.reading.N), samplesNeeded(t.metric, t.bound)
	if !(n < float64(need)) || need <= t.metric.SamplesNeeded(t.bound.Max, t.bound.MinSamples) {
		return nil
	}
	return saw("%s holds on %s, but it takes %d to show a share of %s",
		t.metric, human.Count(int(n), "request"), need, human.Exact(*t.bound.Min))
}

// noSensor matters also where a figure has a value without its sensor, as a cause of throttling that reads 0.
func noSensor(a *analyser, t target) findings {
	for _, source := range t.metric.Row.Evidence {
		if why := a.sensors.lacks(source, t.metric.Name(), t.window.plan); why != "" && source != metrics.SensorMeter {
			return saw("%s", why)
		}
	}
	// A log that was aligned afterwards is a meter too, although the manifest lacks it.
	return sawIf(t.metric.Needs(metrics.SensorMeter) && t.window.energy[a.meterOf(t)] == nil, "there is no power meter %s", t.metric.Name()).
		with(func(f *summary.Finding) {
			f.Message, f.Remedy = strings.TrimSpace(f.Message), "Add one to the plan as [[power]]."
		})
}

// readingsMissing leaves a meter's gaps to power_gap, which can say more.
func readingsMissing(a *analyser, t target) findings {
	if t.reading.Coverage >= summary.MinCoverage || t.metric.Needs(metrics.SensorMeter) {
		return nil
	}
	return saw("readings cover only %s of the window%s", human.Percent(t.reading.Coverage), a.lostHeat(t))
}

// lostHeat is the end of a message, where a figure of heat lost its sensor.
func (a *analyser) lostHeat(t target) string {
	if loss := a.telemetry.heat.firstLoss; loss != "" && (t.metric.Needs(metrics.SensorTemperature) || t.metric.Needs(metrics.SensorTrip)) {
		return ": " + loss
	}
	return ""
}

func cutShort(a *analyser, t target) findings {
	return sawIf(t.tooLow() && t.metric.Accumulates() && (t.figures.State == summary.StateCut || len(a.Summary.Record.Damage) > 0),
		"the record does not hold the whole group, so it could not reach the bound")
}

func ifUninterrupted(_ *analyser, t target) *float64 {
	switch {
	case !t.window.requests.Any((*Request).Unfinished):
		return t.reading.Value
	case t.metric.Unit() == metrics.Joules && t.metric.Needs(metrics.Work) && !t.metric.Accumulates():
		return nil // their energy cannot be told from that of the others
	}
	finished := t.window.requests.Filter(func(r *Request) bool { return !r.Unfinished() })
	return t.recount(finished, t.window.dropped, (&window{work: turns(t.group.plan, finished)}).windowS())
}

func noFigure(a *analyser, t target) findings {
	g := t.figures
	return firstOf(
		sawIf(t.metric.Steady() && g.Steady == nil, "no steady window: %s", cmp.Or(g.SteadyNote, "the group has no steady rule")),
		sawIf(a.lostHeat(t) != "", "the temperature was lost%s", a.lostHeat(t)).remedy(remedySensor),
		sawIf(t.metric.OfRequests() && g.Attempts == 0, "no request was sent").remedy(remedyMore),
		sawIf(g.Attempts > 0 && g.Abandoned == g.Attempts, "every request was abandoned").
			remedy("Lower the share of cancel, or raise its after."),
		sawIf(g.Attempts > 0 && g.Success == 0, "no request succeeded").remedy(remedyFailures),
		sawIf(whyUnmarked(t.metric, g) != "", "%s", whyUnmarked(t.metric, g)).
			remedy("Make the product report it with 'edgesoak mark', and run again."),
		whyNoPace(t.metric.Row, t.successes()), saw("the figure was not measured"))
}

// whyUnmarked explains a null figure that only the product's marks could give.
func whyUnmarked(metric metrics.Metric, g *summary.Group) string {
	switch figure := metric.Figure(); {
	case figure == "first_visible_ms":
		return "the product marked no first-visible text"
	case metric.Row == metrics.FirstAudio && g.Via == manifest.ViaProduct:
		return "the product marked no first audio after the end of speech"
	case metric.Row == metrics.WordErrorRate && g.Via == manifest.ViaProduct:
		return "the product did not mark what it heard"
	case figure == "spans" && len(g.Spans) == 0:
		return "the product marked no span"
	case figure == "spans":
		return "the product did not mark that span; it marked " + strings.Join(slices.Sorted(maps.Keys(g.Spans)), ", ")
	}
	return ""
}
