package analysis

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// target is what a detector looks at: a group or a stretch, and for a criterion also one figure of it.
type target struct {
	figures *summary.Group
	// group is nil for the idle baseline and the whole run.
	group *group
	// window is the time that the figure is taken over: the whole group, or its steady window.
	window *window

	// The rest is set only for a criterion. Without one, metric.Row is nil.
	metric  metrics.Metric
	reading metrics.Reading
	bound   manifest.Criterion
	// supposed is what the detector's own suppose gave.
	supposed *float64
}

// targetOf takes a name that the manifest lacks for a group that never started.
func (a *analyser) targetOf(name string) target {
	t := target{figures: a.Summary.Group(name), window: a.all}
	switch {
	case t.figures != nil:
		t.group = a.find(t.figures.Name)
		t.window = t.group.whole
	case name == summary.WholeRun:
		t.figures = a.Summary.Run.AsGroup(name)
	case name == summary.IdleGroup:
		t.figures, t.window = a.Summary.Idle.AsGroup(name), cmp.Or(a.idle, a.all)
	default:
		t.figures = &summary.Group{Name: name, State: summary.StateNotStarted}
	}
	return t
}

// successes are those of the target's window, class and turn.
func (t target) successes() metrics.List {
	return t.window.requests.Filter(func(r *Request) bool { return r.Succeeded() && t.metric.Selects(r) })
}

func (t target) tooLow() bool { return orNaN(t.reading.Value) < orNaN(t.bound.Min) }

func (t target) breaches(value *float64) bool {
	return orNaN(value) > orNaN(t.bound.Max) || orNaN(value) < orNaN(t.bound.Min)
}

// restsOn reports whether the figure needs a piece of evidence.
func (t target) restsOn(source metrics.Source) bool {
	switch source {
	case everyFigure:
		return true
	case steadyState:
		return t.metric.Steady()
	case idleBaseline:
		return strings.Contains(t.metric.Row.Name, "_above_idle")
	case driftBaseline:
		return t.metric.Figure() == "drift"
	case metrics.Deadline: // of the bounds of an SLO, only the deadline depends on a reply's length
		return t.metric.Needs(source) && t.window.requests.Any(func(r *Request) bool { return r.SLO != nil && r.SLO.DeadlineMS != nil })
	}
	return t.metric.Needs(source)
}

// recount gives the figure as it would be with other requests, drops and window.
func (t target) recount(requests metrics.List, dropped int, windowS float64) *float64 {
	if t.group == nil || !t.metric.OfRequests() || t.metric.ComparesTimes() {
		return t.reading.Value
	}
	figures := describeRequests(t.group.plan, requests, dropped, windowS)
	return t.metric.Lookup(&summary.Group{Figures: figures, Steady: &summary.Steady{Figures: figures}}).Value
}

// without gives the figure as it would be without some of its requests.
func (t target) without(unwanted func(*Request) bool) *float64 {
	if !t.window.requests.Any(unwanted) {
		return t.reading.Value
	}
	return t.recount(t.window.requests.Filter(func(r *Request) bool { return !unwanted(r) }), t.window.dropped, t.window.windowS())
}

// Check holds a group against any criterion, with every finding that touches its figure.
// With no bound, a pass says that the figure can be trusted.
func (run *Run) Check(criterion manifest.Criterion, group string) summary.Criterion {
	c := run.analyser.judge(criterion, group)
	run.analyser.explainFailure(&c)
	return c
}

// judge gives a criterion its result. A failure still lacks its finding, which may rest on the leads.
func (a *analyser) judge(criterion manifest.Criterion, name string) summary.Criterion {
	out := summary.Criterion{Group: name, Metric: criterion.Metric, Min: criterion.Min, Max: criterion.Max, Result: summary.Pass}
	if parent, _, _ := strings.Cut(name, "/"); a.Summary.Range(parent) != nil && a.find(name) == nil {
		return a.judgeRange(out, criterion, a.Summary.Range(parent))
	}
	t := a.figureOf(criterion, name)
	if t.metric.Row != nil {
		out.Value, out.Upper95, out.N, out.MinSamples = t.reading.Value, t.reading.Upper95, t.reading.N, samplesNeeded(t.metric, criterion)
	}
	switch {
	case t.metric.Row == nil:
		return undecided(out, a.row("unknown_metric").run(a, t))
	case out.Value == nil && showsNoGrowth(t) && criterion.Min != nil && criterion.Max == nil:
		t.reading.Value = new(math.Inf(1))
		return undecided(out, append(a.listedAgainst(t), a.ask(atHeld, t)...))
	case out.Value == nil:
		return undecided(out, a.ask(atMissing, t))
	case !t.breaches(out.Value):
		return undecided(out, append(a.listedAgainst(t), a.ask(atHeld, t)...))
	}
	out.Result = summary.Fail
	return undecided(out, a.ask(atBreach, t))
}

// figureOf returns the target of a criterion.
func (a *analyser) figureOf(criterion manifest.Criterion, name string) target {
	t := a.targetOf(name)
	metric, err := metrics.Parse(criterion.Metric)
	if err != nil {
		return t
	}
	t.metric, t.bound, t.reading = metric, criterion, metric.Lookup(t.figures)
	if t.group != nil && metric.Steady() && t.group.steady != nil {
		t.window = t.group.steady
	}
	switch {
	case t.figures.State == summary.StateNotStarted:
		t.reading.Value, t.reading.Upper95 = nil, nil
	case t.reading.Value == nil && metric.Figure() == "max_gap_ms" && criterion.Max != nil && (!metric.Steady() || t.figures.Steady != nil):
		// An answer of one token, and its end-of-text token, has no pause in it.
		if all := t.successes(); all.Len() > 0 && !all.Any(func(r *Request) bool { return !(r.OutputTokens <= 2) }) {
			t.reading.Value, t.reading.N = new(0.0), new(all.Len())
		}
	}
	return t
}

func samplesNeeded(metric metrics.Metric, criterion manifest.Criterion) int {
	if criterion.MinSamples == nil && metric.Figure() == passRate {
		return 1 // of distinct prompts, since a product may have only a few. See tooFewAnswers.
	}
	return metric.SamplesFor(criterion)
}

// ask returns what the detectors of a place find against a figure. This is the one place that asks "would it hold if".
func (a *analyser) ask(where place, t target) (found findings) {
	for i := range a.detectors {
		d := &a.detectors[i]
		if d.looks&where == 0 || d.weakens != nil && !slices.ContainsFunc(d.weakens, t.restsOn) {
			continue
		}
		if d.suppose != nil {
			// A figure that would have no value proves nothing, neither a pass nor a failure.
			if t.supposed = d.suppose(a, t); t.supposed != nil && t.breaches(t.supposed) == t.breaches(t.reading.Value) {
				continue
			}
		}
		found = append(found, filter(d.run(a, t), func(f summary.Finding) bool { return f.Effect != summary.Note })...)
		if len(found) > 0 && where != atHeld {
			return found[:1]
		}
	}
	return found
}

// listedAgainst returns the findings of the run's list that block a figure's pass.
func (a *analyser) listedAgainst(t target) (found findings) {
	for _, f := range a.findings {
		// A detector that can look at the figure itself is asked again, since it may spare this class or window.
		if f.Effect == summary.BlocksPass && f.row.looks&(atHeld|atVerdict) == 0 && f.Metric == "" && a.reaches(f.Group, t.figures.Name) &&
			slices.ContainsFunc(f.row.weakens, t.restsOn) && (f.About == "" || a.meterOf(t) == f.About) {
			found = append(found, f.Finding)
		}
	}
	return found
}

// reaches reports whether a finding in one group holds for another: for what runs inside it, and for the repeat that it is a part of.
func (a *analyser) reaches(from, to string) bool {
	for g := a.test.Find(to); g != nil; g = a.test.Host(g) {
		if g.Name == from {
			return true
		}
	}
	part := a.test.Find(from)
	return from == summary.WholeRun || from == to || part != nil && part.Role == manifest.RolePart && part.Parent == to
}

// undecided makes a criterion inconclusive, if there is any finding against it.
func undecided(c summary.Criterion, against findings) summary.Criterion {
	if len(against) > 0 {
		first := against[0]
		c.Result, c.Findings = summary.Undecided, against
		c.Reason = first.Message + "; " + strings.ToLower(first.Remedy[:1]) + strings.TrimSuffix(first.Remedy[1:], ".")
	}
	return c
}

// explainFailure gives a failed criterion the finding that holds its remedy.
func (a *analyser) explainFailure(c *summary.Criterion) {
	if c.Result == summary.Fail && len(c.Findings) == 0 {
		t := a.figureOf(manifest.Criterion{Metric: c.Metric, Min: c.Min, Max: c.Max}, c.Group)
		t.reading.Value = c.Value
		c.Findings = a.ask(atFailure, t).in(c.Group)
	}
}
