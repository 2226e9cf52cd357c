package report

import (
	"cmp"
	"io"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// watchForPage returns what fills the charts, and follows the requests that the page lists.
func (r *run) watchForPage() func(trace.Sample) {
	r.notable, r.timeline = pickNotable(r.attempts()), r.newTimeline()
	r.follower = r.follow(r.notable.attempts)
	r.timeline.addPower(r)
	chart := r.timeline.addTelemetry(r)
	return func(sample trace.Sample) {
		chart(sample)
		r.follower.add(sample)
	}
}

// html writes the whole report: the verdict, then ever more of the evidence.
func (r *run) html(w io.Writer) error {
	attempts, notable, t := r.attempts(), r.notable, r.timeline
	if err := notable.readTexts(r.analysed); err != nil {
		return err
	}
	notable.board = r.follower.finish()
	t.addGroups(r)
	t.addRequests(attempts)
	t.addEvents(r)
	t.addLimits(r)

	d := r.opening(true)
	d.Add("Failures", r.failures(), r.oomKills())
	if leads := r.leads(); len(leads) > 0 {
		d.Add("What to look at next", leads, layout.Note("These are leads from patterns in the record, not diagnoses. Change one thing at a time."))
	}
	if charts := t.finish(); len(charts.Panels) > 0 {
		d.Add("Timeline", charts, layout.Note("A break in a line is a time with no reading. Where there are too many readings to draw, the pale marks are "+
			"the highest and lowest of each slice of time, and the strong ones its mean. The strips above each chart repeat the steady window and throttling."))
	}
	d.Add(r.warningsTitle(), r.warnings(), layout.Paragraph(r.notMeasured()))
	r.addLayers(d, false)
	d.Add("Repeats and steady state", r.steadyState(false)...)
	for _, sweep := range r.Sweeps {
		d.Add("Sweep of "+sweep.Name, r.sweepTable(sweep), r.loadCurves(sweep))
	}
	d.Add("Power and energy", r.meterTables()...)
	d.Add("Board", r.firstThrottling(), r.heatTable(), r.memoryTable(), processTable(&r.Run.Board), swapTable(r.Swap))
	r.addDistributions(d, attempts)
	d.Add("Slowest and failed requests", notable.tables(r.Run.Power)...)
	d.Add("Set-up", r.setUp()...)
	return d.HTML(w)
}

func (r *run) loadCurves(sweep summary.Sweep) (plots layout.Plots) {
	steps, decisions := r.sweepSteps(sweep)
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
	// curves takes pairs of a name and a metric.
	curves := func(title, unit string, lines ...[2]string) {
		plot := layout.Plot{Title: title, Unit: unit, X: loads, Levels: levels, XUnit: map[string]string{"rate": "arrivals a second", "concurrency": "clients"}[sweep.Over]}
		for _, line := range lines {
			series := layout.Series{Name: line[0]}
			for _, step := range steps {
				series.Values = append(series.Values, lookUp(r.Group(step.Group), line[1]))
			}
			if slices.ContainsFunc(series.Values, isKnown) {
				plot.Series = append(plot.Series, series)
			}
		}
		if len(plot.Series) > 0 {
			plots = append(plots, plot)
		}
	}
	curves("TTFT against load", "ms", [2]string{"p50", "ttft_ms.p50"}, [2]string{"p95", "ttft_ms.p95"})
	curves("Latency against load", "ms", [2]string{"p50", "latency_ms.p50"}, [2]string{"p95", "latency_ms.p95"},
		[2]string{"p95 from schedule", "latency_from_schedule_ms.p95"})
	if decisions {
		curves("Goodput against load", "decisions/s", [2]string{"all", "requests_per_s"}, [2]string{"within the SLO", "goodput_requests_per_s"})
	} else {
		curves("Goodput against load", "tokens/s", [2]string{"all", "tokens_per_s"}, [2]string{"within the SLO", "goodput_tokens_per_s"})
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
