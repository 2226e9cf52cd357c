package analysis

import (
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/trace"
)

// claim is a figure that meets its criterion. It passes once its evidence is shown.
type claim struct {
	metric     metrics.Metric
	reading    metrics.Reading
	minSamples int
	// bounded is set if a criterion has a min or a max on it.
	bounded bool
	figures *summary.Group
	// group is nil for the idle baseline and the whole run.
	group *group
	// extent is the time that the figure is taken over: the whole group, or its steady window.
	extent *extent
}

func (a *analyser) claimOn(metric metrics.Metric, figures *summary.Group, reading metrics.Reading, minSamples int) claim {
	c := claim{metric: metric, reading: reading, minSamples: minSamples, figures: figures, group: a.find(figures.Name), extent: a.all}
	switch {
	case c.group != nil && metric.Steady():
		c.extent = c.group.steady
	case c.group != nil:
		c.extent = c.group.whole
	case figures.Name == summary.IdleGroup:
		c.extent = a.idle
	}
	return c
}

// An evidenceCheck says what the record fails to show for a claim, and how to
// get it. It is empty if the evidence is there.
type evidenceCheck func(*analyser, claim) string

// evidenceChecks holds what a source must show, beyond what missingEvidence asks of every figure.
var evidenceChecks = map[metrics.Source][]evidenceCheck{
	metrics.Work:              {outcomesRecorded, classesSent, classesAnswered, turnsReached, promptsAtLength},
	metrics.Timing:            {timesInOrder},
	metrics.Schedule:          {scheduleRecorded},
	metrics.TokenCounts:       {countsTrue},
	metrics.Length:            {lengthKept},
	metrics.Deadline:          {deadlineAtLength},
	metrics.Marks:             {marksKeptComing},
	metrics.Answers:           {answersChecked},
	metrics.ServerTimers:      {serverTimersTrue},
	metrics.ServerTotals:      {serverTotalsMoved},
	metrics.CacheCounts:       {cacheCounted},
	metrics.ToolOutput:        {toolFinished},
	metrics.SensorTemperature: {driftTemperatureSeen, temperatureRead},
	metrics.SensorTrip:        {temperatureRead},
	metrics.SensorMeter:       {batteryFeeds},
	metrics.SensorThrottle:    {causesWatched},
	metrics.SensorOOM:         {killsWatched, agreesWithRequests(trace.ErrorOOMKill)},
	metrics.SensorExits:       {agreesWithRequests(trace.ErrorEngineExit)},
	metrics.SensorProcess:     {processFollowed},
}

// missingEvidence is empty if the record shows everything that the claim rests on.
func (a *analyser) missingEvidence(c claim) string {
	checks := []evidenceCheck{conditionsHeld, enoughSamples, ranToItsEnd, sensorsPresent, readingsCover, steadyWasSeen}
	for _, source := range c.metric.Row.Evidence {
		checks = append(checks, evidenceChecks[source]...)
	}
	for _, check := range append(checks, samplesFromAll) {
		if why := check(a, c); why != "" {
			return why
		}
	}
	return ""
}

func conditionsHeld(_ *analyser, c claim) string { return strings.Join(c.figures.Voided, "; ") }

func enoughSamples(_ *analyser, c claim) string {
	if n := c.reading.N; n != nil && *n < c.minSamples {
		return fmt.Sprintf("it holds on %s, and needs %d", human.Count(*n, "sample"), c.minSamples)
	}
	return ""
}

// ranToItsEnd leaves the whole run to the verdict, which needs a complete record.
func ranToItsEnd(a *analyser, c claim) string {
	if c.figures.State == summary.StateCut || c.extent == a.idle && !known(a.journal.idle.endMS) {
		return "it holds so far, but the record ends before the group does"
	}
	return ""
}

func readingsCover(a *analyser, c claim) string {
	switch {
	case c.reading.Clipped:
		return "a reading was clipped, so the true figure may be higher"
	case c.reading.Coverage < summary.MinCoverage:
		return a.whyUncovered(c.metric, c.extent, c.reading.Coverage)
	}
	return ""
}

// nothingMeasured keeps a run in which all work failed from passing for a measurement.
// Where there are criteria, they say so already.
func (a *analyser) nothingMeasured() []summary.Criterion {
	s := a.Summary
	gaveFigures := func(g summary.Group) bool { return g.Success > 0 || g.Abandoned > 0 || len(g.Tool) > 0 }
	if len(s.Criteria) > 0 || !s.Complete || len(s.Groups) == 0 || slices.ContainsFunc(s.Groups, gaveFigures) {
		return nil
	}
	return []summary.Criterion{{
		Metric: "success", Min: new(1.0), Value: new(0.0), Implicit: true, Result: summary.Undecided,
		Reason: "nothing succeeded, so nothing was measured; read the first message of the failures",
	}}
}

// limitUnwatched is inconclusive where the board may have passed its temperature limit unseen.
func (a *analyser) limitUnwatched() []summary.Criterion {
	const name = "max_temperature_c"
	limit := a.Manifest.Config.Limits.MaxTemperatureC
	if limit == nil || a.telemetry.heat.firstLoss == "" && !a.readsOnlyZero() || slices.ContainsFunc(a.Summary.Criteria, func(c summary.Criterion) bool { return c.Metric == name }) {
		return nil
	}
	out := a.checkImplicit(summary.WholeRun, "temperature_c.max", *limit)
	if out.Metric = name; out.Result == summary.Pass {
		return nil
	}
	return []summary.Criterion{out}
}
