package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// figuresOf returns what a criterion's group name stands for. A name that the
// manifest lacks gives a group that never started.
func (a *analyser) figuresOf(name string) *summary.Group {
	if g := a.Summary.Group(name); g != nil {
		return g
	}
	switch name {
	case summary.WholeRun:
		return a.Summary.Run.AsGroup(name)
	case summary.IdleGroup:
		return a.Summary.Idle.AsGroup(name)
	}
	return &summary.Group{Name: name, State: summary.StateNotStarted}
}

// targets names each group that a criterion is held against.
func (a *analyser) targets(criterion manifest.Criterion) []string {
	// The steps of a range are meant to fail, so it is judged once. Deaths count in any of them.
	if a.Summary.Range(criterion.Group) != nil && criterion.Metric != "oom_kills" && criterion.Metric != "engine_exits" {
		return []string{criterion.Group}
	}
	var names []string
	for _, plan := range a.test.Named(criterion.Group) {
		names = append(names, plan.Name)
	}
	if names == nil {
		return []string{criterion.Group}
	}
	return names
}

// check holds one group against a criterion.
func (a *analyser) check(criterion manifest.Criterion, name string) summary.Criterion {
	out := summary.Criterion{Group: name, Metric: criterion.Metric, Min: criterion.Min, Max: criterion.Max, Result: summary.Undecided}
	metric, err := metrics.Parse(criterion.Metric)
	if err != nil {
		out.Reason = "this version of edgesoak does not know the metric"
		return out
	}
	if parent, _, _ := strings.Cut(name, "/"); a.Summary.Range(parent) != nil && a.find(name) == nil {
		return a.checkRange(criterion, a.Summary.Range(parent), name)
	}
	g := a.figuresOf(name)
	reading := metric.Lookup(g)
	out.N, out.MinSamples = reading.N, metric.SamplesNeeded(criterion.Max, criterion.MinSamples)
	if g.State == summary.StateNotStarted {
		out.Reason = "it never started"
		return out
	}
	out.Value, out.Upper95 = reading.Value, reading.Upper95
	switch {
	case reading.Value == nil:
		out.Reason = a.whyNull(metric, g, reading)
	case breached(criterion, reading.Value):
		if out.Reason = a.excuse(criterion, metric, g, reading); out.Reason == "" {
			out.Result = summary.Fail
		}
	default:
		c := a.claimOn(metric, g, reading, out.MinSamples)
		c.bounded = criterion.Min != nil || criterion.Max != nil
		if out.Reason = cmp.Or(a.missingEvidence(c), a.stallMayFlatter(criterion, metric, name)); out.Reason == "" {
			out.Result = summary.Pass
		}
	}
	return out
}

func breached(criterion manifest.Criterion, value *float64) bool {
	return value != nil && (criterion.Max != nil && *value > *criterion.Max || criterion.Min != nil && *value < *criterion.Min)
}

// excuse says why a breach is not the device's doing, and is empty if it is.
func (a *analyser) excuse(criterion manifest.Criterion, metric metrics.Metric, figures *summary.Group, reading metrics.Reading) string {
	tooLow := criterion.Min != nil && *reading.Value < *criterion.Min
	if tooLow && metric.Accumulates() && (figures.State == summary.StateCut || len(a.Summary.Record.Damage) > 0) {
		return "the record does not hold the whole group, so it could not reach the bound"
	}
	g := a.find(figures.Name)
	if g == nil {
		return ""
	}
	if why := a.stallExcuse(criterion, metric, g, *reading.Value); why != "" {
		return why
	}
	unfinished := g.whole.requests.Any((*Request).Unfinished)
	if unfinished && strings.Contains(criterion.Metric, "j_per_") {
		return "energy went into requests that were interrupted or cancelled"
	}
	if !metric.OfRequests() || metric.Figure() == "drift" {
		return ""
	}
	// holds judges the finished ones among the requests that amend gives.
	holds := func(amend func(*extent) (requests metrics.List, dropped int)) bool {
		again := func(s *extent) summary.Figures {
			requests, dropped := amend(s)
			if unfinished {
				requests = requests.Filter(func(r *Request) bool { return !r.Unfinished() })
				s = &extent{work: turns(g.plan, requests)}
			}
			return describeRequests(g.plan, requests, dropped, s.windowS())
		}
		amended := &summary.Group{Figures: again(g.whole)}
		if g.steady != nil {
			amended.Steady = &summary.Steady{Figures: again(g.steady)}
		}
		return !breached(criterion, metric.Lookup(amended).Value)
	}
	if unfinished && holds(func(s *extent) (metrics.List, int) { return s.requests, s.dropped }) {
		return "only requests that were interrupted or cancelled breach it"
	}
	if ownLateness(figures) != nil && metric.Needs(metrics.Schedule) && holds((*extent).onSchedule) {
		return "it would hold if edgesoak itself had not fallen behind its schedule"
	}
	return ""
}

func (a *analyser) whyNull(metric metrics.Metric, g *summary.Group, reading metrics.Reading) string {
	c := a.claimOn(metric, g, reading, 0)
	var why string
	for _, source := range metric.Row.Evidence {
		why = cmp.Or(why, a.sensors.lacks(source, metric.Name(), a.test.Find(g.Name)))
	}
	switch {
	case metric.Steady() && g.Steady == nil:
		return "no steady window: " + cmp.Or(g.SteadyNote, "the group has no steady rule")
	case reading.Coverage < summary.MinCoverage:
		return a.whyUncovered(metric, c.extent, reading.Coverage)
	case why != "":
		return why
	case (metric.Needs(metrics.SensorTemperature) || metric.Needs(metrics.SensorTrip)) && a.telemetry.heat.firstLoss != "":
		return a.telemetry.heat.firstLoss
	case metric.OfRequests() && g.Attempts == 0:
		return "no request was sent"
	case g.Attempts > 0 && g.Abandoned == g.Attempts:
		return "every request was abandoned; lower the share of cancel, or raise its after"
	case g.Attempts > 0 && g.Success == 0:
		return "no request succeeded"
	}
	return cmp.Or(whyUnmarked(metric, g), whyNoPace(metric.Row, c.successes()), "the figure was not measured")
}

// whyUnmarked explains a null figure that only the product's marks could give.
func whyUnmarked(metric metrics.Metric, g *summary.Group) string {
	switch figure := metric.Figure(); {
	case figure == "first_visible_ms":
		return "the product marked no first-visible text"
	case figure == "spans" && len(g.Spans) == 0:
		return "the product marked no span"
	case figure == "spans":
		return "the product did not mark that span; it marked " + strings.Join(slices.Sorted(maps.Keys(g.Spans)), ", ")
	}
	return ""
}

// named reports whether a criterion names the group, its sweep, or a group that it runs inside.
func (a *analyser) named(plan *manifest.Group, matches func(manifest.Criterion) bool) *manifest.Criterion {
	for g := plan; g != nil; g = a.test.Host(g) {
		for i, criterion := range a.test.Criteria {
			if (criterion.Group == g.Name || g.Role == manifest.RoleStep && criterion.Group == g.Parent) && matches(criterion) {
				return &a.test.Criteria[i]
			}
		}
	}
	return nil
}

// judged is false for a sweep step that no criterion names, and for what runs
// beside one: they are there to find the limit. So are all the steps of a range.
func (a *analyser) judged(plan *manifest.Group) bool {
	if a.test.Outermost(plan).Range != nil {
		return false
	}
	return a.test.Outermost(plan).Role != manifest.RoleStep || a.named(plan, func(manifest.Criterion) bool { return true }) != nil
}

// boundOn returns the criterion whose max on a figure replaces the group's implicit one.
func (a *analyser) boundOn(plan *manifest.Group, metric string) *manifest.Criterion {
	return a.named(plan, func(c manifest.Criterion) bool { return c.Metric == metric && c.Max != nil })
}

func (a *analyser) checkImplicit(name, metric string, limit float64) summary.Criterion {
	out := a.check(manifest.Criterion{Metric: metric, Max: &limit, MinSamples: new(0)}, name)
	out.Implicit = true
	return out
}

// implicitCriteria keep fast survivors from passing for a healthy device.
func (a *analyser) implicitCriteria(plan *manifest.Group) []summary.Criterion {
	var criteria []summary.Criterion
	figures := a.figuresOf(plan.Name)
	for _, metric := range []string{"failure_rate", "dropped"} {
		bound := a.boundOn(plan, metric)
		partBound := slices.ContainsFunc(a.test.Inside(plan.Name, manifest.RolePart), func(part manifest.Group) bool { return a.boundOn(&part, metric) != nil })
		switch {
		case plan.Kind == manifest.KindTool || partBound:
		case metric == "failure_rate" && figures.Abandoned > 0 && figures.Abandoned == figures.Attempts:
		case bound == nil:
			criteria = append(criteria, a.checkImplicit(plan.Name, metric, 0))
		case plan.Role == manifest.RoleCompanion && bound.Group != plan.Name:
			// Its host's figure leaves it out, so it is held to the same bound by itself.
			criteria = append(criteria, a.checkImplicit(plan.Name, metric, *bound.Max))
		}
	}
	return criteria
}

// wholeRunCriterion bounds OOM kills or engine exits at 0, apart from those in
// a group that has its own max. It is nil where there is no source or no need.
func (a *analyser) wholeRunCriterion(metric string, kind trace.EventKind) *summary.Criterion {
	out := a.checkImplicit(summary.WholeRun, metric, 0)
	if out.Value == nil {
		a.addWarning(metric+"_not_watched", "", "%s is not checked: %s", metric, out.Reason)
		return nil
	}
	var allowed []energy.Window
	for _, criterion := range a.test.Criteria {
		if criterion.Metric != metric || criterion.Max == nil {
			continue
		}
		if criterion.Group == summary.WholeRun {
			return nil
		}
		for _, name := range a.targets(criterion) {
			if g := a.find(name); g != nil {
				allowed = append(allowed, g.whole.events()...)
			} else if name == summary.IdleGroup && a.idle != nil {
				allowed = append(allowed, a.idle.events()...)
			}
		}
	}
	if n := a.eventsIn(&extent{events: fixed(energy.Union(allowed...))}, kind, ""); n > 0 {
		out.Value, out.Reason = new(max(0, *out.Value-float64(n))), "counted outside the groups that have their own bound"
		if *out.Value == 0 {
			out.Result = summary.Pass
		}
	}
	return &out
}
