package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Run is one run, reduced to its figures and the noise of each.
type Run struct {
	RunID    string          `json:"run_id"`
	Dir      string          `json:"dir"`
	Verdict  summary.Verdict `json:"verdict"`
	Complete bool            `json:"complete"`
	// Started is by the board's own clock.
	Started string `json:"test_start_utc"`

	// folder is the one that the user named for it, or that holds it and its repeats.
	folder   string
	summary  *summary.Summary
	manifest *manifest.Manifest
	subjects []Subject
	readings map[Subject]reading
	// answers holds each figure on answers, prompt by prompt.
	answers map[Subject]byPrompt
	// doubts hold what the judge has against a figure that is ranked or gated.
	doubts map[Subject]summary.Finding
}

// reading is one run's value of a figure, with the noise seen inside that run.
type reading struct {
	value  float64
	within versus.Noise
}

const wholeRun = "whole run"

func reduce(dir string, analysed *analysis.Run) *Run {
	s := analysed.Summary
	run := &Run{
		RunID: s.RunID, Dir: dir, Verdict: s.Verdict, Complete: s.Complete, Started: analysed.Manifest.TestStartUTC,
		summary: s, manifest: analysed.Manifest,
		readings: map[Subject]reading{}, answers: map[Subject]byPrompt{}, doubts: map[Subject]summary.Finding{},
	}
	gathered := gather(analysed)
	if s.Idle != nil {
		run.addGroup(s.Idle.AsGroup(summary.IdleGroup), gathered)
	}
	if len(s.Groups) == 0 {
		run.addGroup(s.Run.AsGroup(wholeRun), gathered)
	}
	for i := range s.Groups {
		if g := &s.Groups[i]; g.State != summary.StateNotStarted {
			run.addGroup(g, gathered)
		}
	}
	run.addCapacities(analysed)
	return run
}

// addCapacities takes what each range of loads found. The steps on the way there
// differ from run to run, so they are then left out of the test that is compared.
func (run *Run) addCapacities(analysed *analysis.Run) {
	for _, subject := range capacities(run.summary) {
		if found := analysed.Check(manifest.Criterion{Metric: capacity}, subject.Group); found.Result == summary.Pass && found.Value != nil {
			run.subjects, run.readings[subject] = append(run.subjects, subject), reading{value: *found.Value}
		}
		if frozen := new(manifest.Manifest); analysed.Record.Manifest(frozen) == nil {
			run.manifest = frozen
		}
	}
}

const capacity = "capacity"

func capacities(s *summary.Summary) (subjects []Subject) {
	for _, sweep := range s.Sweeps {
		if sweep.Capacity != nil {
			subjects = append(subjects, Subject{Group: sweep.Name, Metric: capacity})
		}
	}
	return subjects
}

// addGroup takes a group's usual figures, from its steady window if it has
// one, and every figure that a criterion names.
func (run *Run) addGroup(g *summary.Group, gathered map[window]*evidence) {
	prefix, figures := "", &g.Figures
	if g.Steady != nil {
		prefix, figures = "steady.", &g.Steady.Figures
	}
	add := func(subject Subject, path string) {
		metric, err := metrics.Parse(path)
		if _, done := run.readings[subject]; done || err != nil {
			return
		}
		value := metric.Lookup(g)
		if value.Value == nil || value.Clipped || value.Coverage < summary.MinCoverage {
			return
		}
		// Requests that were open where a record ends count as errors, but say nothing of the device.
		if metric.Figure() == "failure_rate" && g.Errors[string(trace.ErrorInterrupted)] > 0 {
			return
		}
		run.subjects = append(run.subjects, subject)
		behind := gathered[window{g.Name, metric.Steady()}]
		run.readings[subject] = reading{*value.Value, behind.noise(metric, g)}
		run.addAnswers(subject, behind)
	}
	plan := cmp.Or(run.manifest.Test.Find(g.Name), &manifest.Group{})
	for _, path := range usualMetrics(g, plan) {
		add(Subject{Group: g.Name, Metric: prefix + path}, prefix+path)
	}
	if g.Role != string(manifest.RoleRepeat) {
		for _, figure := range answerFigures { // a wrong answer counts before the board is steady too
			add(Subject{Group: g.Name, Metric: figure.metric}, figure.metric)
		}
	}
	for _, c := range run.summary.Criteria {
		path := strings.TrimPrefix(c.Metric, "steady.")
		goesByPoint := strings.HasPrefix(path, "power.") || strings.HasPrefix(path, "meters.") // those follow below
		if c.Group == g.Name && !c.Implicit && !goesByPoint {
			add(Subject{Group: g.Name, Metric: c.Metric}, c.Metric)
		}
	}
	if onlyChecksAnswers(g) {
		return
	}
	perWork := "j_per_token"
	if figures.Tokens == nil {
		perWork = "j_per_request"
	}
	for _, meter := range metersByPoint(&figures.Board) {
		for _, name := range []string{"mean_w", perWork} {
			add(Subject{g.Name, prefix + "power." + name, meter.point}, prefix+"meters."+meter.name+"."+name)
		}
	}
}

// onlyChecksAnswers reports whether a group's speed and cost are those of a test, which no user of the product waits or pays for.
func onlyChecksAnswers(g *summary.Group) bool { return g.Kind == manifest.KindFidelity }

// usualMetrics are few, since each one more widens every interval.
func usualMetrics(g *summary.Group, plan *manifest.Group) (paths []string) {
	bounded := plan.SLO != manifest.SLO{}
	switch {
	case onlyChecksAnswers(g):
		return []string{"failure_rate"}
	case g.Kind == manifest.KindTool:
		for _, name := range slices.Sorted(maps.Keys(g.Tool)) {
			paths = append(paths, "tool."+name+".mean")
		}
	case plan.Cold:
		paths = []string{"startup_ms.p50", "cold_wait_ms.p50"}
	case metrics.KindOf(g.Kind).Streams:
		paths = []string{"ttft_ms.p50", "ttft_ms.p95", "first_visible_ms.p50", "tpot_ms.mean", "max_gap_ms.p50", "latency_ms.p50", "tokens_per_s"}
		if bounded {
			paths = append(paths, "goodput_tokens_per_s")
		}
	case metrics.KindOf(g.Kind).Requests:
		paths = []string{"latency_ms.p50", "latency_ms.p95", "latency_from_schedule_ms.p95", "requests_per_s"}
		if bounded {
			paths = append(paths, "goodput_requests_per_s")
		}
	}
	paths = append(paths, ownMetrics(g)...)
	if g.Role != string(manifest.RoleRepeat) {
		paths = append(paths, "failure_rate")
	}
	if g.Role != string(manifest.RolePart) && g.Role != string(manifest.RoleCompanion) {
		paths = append(paths, "temperature_c.max", "peak_process_rss_bytes")
	}
	return paths
}

// ownMetrics are the headline figures that only this kind of request has, apart from those on answers.
func ownMetrics(g *summary.Group) (paths []string) {
	kind := metrics.KindOf(g.Kind)
	for _, path := range kind.Headline {
		metric, err := metrics.Parse(path)
		if err == nil && kind.Has(metric.Row) && metric.Better() != metrics.Neither && answerFigureOf(path) == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

type meterAtPoint struct{ name, point string }

// metersByPoint names each meter by its point. A rail that feeds part of a
// board, and a second meter at one point, keep their own name too.
func metersByPoint(board *summary.Board) (meters []meterAtPoint) {
	names := slices.Sorted(maps.Keys(board.Meters))
	if board.Power != nil {
		names = slices.Insert(slices.DeleteFunc(names, func(name string) bool { return name == board.Power.Meter }), 0, board.Power.Meter)
	}
	for _, name := range names {
		power := board.Meters[name]
		if power == nil {
			continue
		}
		point := power.Point
		if power.Partial || slices.ContainsFunc(meters, func(m meterAtPoint) bool { return m.point == point }) {
			point += " " + name
		}
		meters = append(meters, meterAtPoint{name, point})
	}
	return meters
}

func (run *Run) voided(group string) bool {
	g := run.summary.Group(group)
	return g != nil && len(g.Voided) > 0
}

// outputLength is the median length of the replies behind a figure.
func (run *Run) outputLength(subject Subject) (float64, bool) {
	g := run.summary.Group(subject.Group)
	metric, err := metrics.Parse(subject.Metric)
	if g == nil || err != nil {
		return 0, false
	}
	path := subject.Metric[:strings.LastIndex(subject.Metric, metric.Figure())] + "output_tokens.p50"
	groups := []*summary.Group{g}
	for _, part := range run.manifest.Test.Inside(g.Name, manifest.RolePart) { // a repeat pools no lengths
		groups = append(groups, run.summary.Group(part.Name))
	}
	if metric, err = metrics.Parse(path); err != nil {
		return 0, false
	}
	var sum float64
	for _, g := range groups {
		sum += *cmp.Or(metric.Lookup(g).Value, new(0.0))
	}
	return sum, sum > 0
}

// metricTraits are what a comparison must know of a metric.
type metricTraits struct {
	better metrics.Direction
	unit   metrics.Unit
	// hasRatio is false for temperatures, shares and counts.
	hasRatio bool
	// wholeRequest figures depend on how long the replies were.
	wholeRequest bool
}

func traitsOf(path string) metricTraits {
	metric, err := metrics.Parse(path)
	if err != nil {
		return metricTraits{}
	}
	// Tokens a second do too, since a longer reply spreads the wait for its first token over more of them.
	byLength := metric.Row.WholeReply || metric.Row.Rate != nil && metric.Needs(metrics.Length)
	return metricTraits{metric.Better(), metric.Unit(), metric.Unit().HasRatio() || path == capacity, byLength && metric.Statistic() != "n"}
}
