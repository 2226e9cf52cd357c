package report

import (
	"cmp"
	"io"
	"math"
	"slices"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/answers"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// gatherForPage returns what fills the charts, and follows the requests that the page lists.
func (r *run) gatherForPage() analysis.Watcher {
	r.notable, r.timeline = pickNotable(r.attempts(), r.times()), r.newTimeline()
	listed := r.notable.attempts
	r.notable.board = make([]during, len(listed))
	r.follower = r.follow(len(listed), func(i int) *analysis.Request { return listed[i].Request }, func(i int, found *during) {
		r.notable.board[i] = *found
	})
	power := r.timeline.addPower(r, r.notable.peaks.add)
	chart := r.timeline.addTelemetry(r)
	return analysis.Watcher{Power: power, Sample: func(sample trace.Sample) {
		chart(sample)
		r.follower.add(sample)
	}}
}

// html writes the whole report: the verdict, then ever more of the evidence.
func (r *run) html(w io.Writer) error {
	notable, t := r.notable, r.timeline
	if err := notable.readTexts(r.analysed); err != nil {
		return err
	}
	r.follower.finish()
	t.addGroups(r)
	t.addRequests(r)
	t.addFrames(r)
	t.addEvents(r)
	t.addLimits(r)

	d := r.opening(true)
	d.Add("Failures", r.failures(), r.oomKills())
	d.Add("Users who gave up", r.abandoned())
	if leads := r.leads(); len(leads) > 0 {
		d.Add("What to look at next",
			leads, layout.Note("These are leads from patterns in the record, not diagnoses. Change one thing at a time."))
	}
	if charts := t.finish(); len(charts.Panels) > 0 {
		d.Add("Timeline", charts,
			layout.Note("A break in a line is a time with no reading. Where there are too many readings to draw, the pale marks are "+
				"the highest and lowest of each slice of time, and the strong ones its mean. "+
				"The strips above each chart repeat the steady window and throttling."))
	}
	d.Add(r.warningsTitle(), r.warnings(), layout.Paragraph(r.notMeasured()))
	r.addLayers(d, false)
	r.addConversations(d, true)
	r.addAnswers(d, answers.Page)
	d.Add("Repeats and steady state", r.steadyState(false)...)
	for _, sweep := range r.Sweeps {
		d.Add("Sweep of "+sweep.Name, r.sweepTable(sweep), r.loadCurves(sweep))
	}
	r.addService(d)
	d.Add("Power and energy", r.meterTables()...)
	d.Add("Board", r.firstThrottling(), r.heatTable(), r.memoryTable(), r.processMemory(), processTable(&r.Run.Board), swapTable(r.Swap))
	d.Add("Trend", r.trends(false)...)
	r.addDistributions(d)
	d.Add("Slowest and failed requests", notable.tables(r.Run.Power)...)
	r.addCommands(d)
	d.Add("Set-up", r.setUp()...)
	return d.HTML(w)
}

func (r *run) loadCurves(sweep summary.Sweep) (plots layout.Plots) {
	if sweep.Over == manifest.SweepLength {
		return r.lengthCurves(sweep)
	}
	steps, kind := r.sweepSteps(sweep)
	slices.SortFunc(steps, func(a, b summary.Step) int { return cmp.Compare(a.Load, b.Load) })
	var loads layout.Values
	var levels []layout.Level
	for _, step := range steps {
		loads = append(loads, step.Load)
		if sweep.HighestPassing != nil && *sweep.HighestPassing == step.Group {
			levels = append(levels, layout.Level{Name: "highest that passed", Value: step.Load})
		}
		if sweep.QueueGrowsAt != nil && *sweep.QueueGrowsAt == step.Group {
			levels = append(levels, layout.Level{Name: "queue grows", Value: step.Load, Limit: true})
		}
	}
	xUnit := map[string]string{"rate": "arrivals a second", "concurrency": "clients"}[sweep.Over]
	curves := func(title, unit string, lines ...line) {
		for _, plot := range curve(title, xUnit, unit, loads,
			func(i int, path string) float64 { return lookUp(r.Group(steps[i].Group), path) }, lines...) {
			plot.Levels = levels
			plots = append(plots, plot)
		}
	}
	if first := kind.FirstOutput; first != nil {
		curves(capital(first.Label)+" against load", "ms", line{"p50", first.Name + ".p50"}, line{"p95", first.Name + ".p95"})
	}
	curves("Latency against load", "ms", line{"p50", "latency_ms.p50"}, line{"p95", "latency_ms.p95"},
		line{"p95 from schedule", "latency_from_schedule_ms.p95"})
	if !kind.Streams {
		curves("Goodput against load", kind.Noun+"s/s", line{"all", "requests_per_s"}, line{"within the SLO", "goodput_requests_per_s"})
	} else {
		curves("Goodput against load", "tokens/s", line{"all", "tokens_per_s"}, line{"within the SLO", "goodput_tokens_per_s"})
	}
	return plots
}

// lookUp reads a metric of a group, or gives NaN.
func lookUp(g *summary.Group, path string) float64 {
	if metric, err := metrics.Parse(path); err == nil {
		if value := metric.Lookup(g).Value; value != nil {
			return *value
		}
	}
	return math.NaN()
}
