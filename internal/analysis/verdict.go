package analysis

import (
	"cmp"
	"slices"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// decide judges the plan's criteria and the implicit ones, and reads the verdict from the list of findings.
func (a *analyser) decide() {
	s := a.Summary
	for _, criterion := range a.test.Criteria {
		for _, name := range a.groupsOf(criterion) {
			s.Criteria = append(s.Criteria, a.judge(criterion, name))
		}
	}
	for _, g := range filter(a.groups, func(g *group) bool { return a.judged(g.plan) }) {
		s.Criteria = append(s.Criteria, a.implicitCriteria(g.plan)...)
		// A void shows in the group's criteria; one that has none needs a line of its own.
		name := g.plan.Name
		if voids := a.voids(name); voids != nil && !slices.ContainsFunc(s.Criteria, func(c summary.Criterion) bool { return c.Group == name }) {
			s.Criteria = append(s.Criteria, undecided(summary.Criterion{Group: name, Metric: "conditions", Implicit: true}, voids))
		}
	}
	s.Criteria = append(s.Criteria, a.wholeRunCriterion("oom_kills", trace.EventOOMKill)...)
	s.Criteria = append(s.Criteria, a.wholeRunCriterion("engine_exits", trace.EventServerExit)...)

	a.detect(atLead)
	for i := range s.Criteria {
		c := &s.Criteria[i]
		a.explainFailure(c)
		for _, f := range findings(c.Findings).with(func(f *summary.Finding) { f.TouchedVerdict = true }) {
			a.list(f, cmp.Or(a.row(f.Code), a.row("group_voided")))
		}
	}
	a.detect(atVerdict)

	if s.Verdict = summary.Measured; len(a.test.Criteria) > 0 && a.scope() != manifest.ViaEngine {
		s.Verdict = summary.Accepted
	}
	for _, f := range filter(a.findings, func(f listed) bool { return f.TouchedVerdict }) {
		if f.row.looks == atVerdict && f.Metric != "" {
			s.Criteria = append(s.Criteria, a.asCriterion(f.Finding))
		}
		if f.Effect == summary.Rejects {
			s.Verdict = summary.Rejected
		} else if s.Verdict != summary.Rejected {
			s.Verdict = summary.Inconclusive
		}
	}
}

// asCriterion shows a finding that decides the verdict by itself as an implicit criterion.
func (a *analyser) asCriterion(f summary.Finding) summary.Criterion {
	c := summary.Criterion{Group: f.Group, Metric: f.Metric, Value: f.Value, Implicit: true}
	switch f.Metric {
	case "success":
		c.Min = new(1.0)
	case "failure_rate":
		c.Max = new(mostFailedShare)
	case passRate:
		c.Min = new(a.passRateFloor())
	case sameTopToken:
		c.Min = new(leastSameTop)
	case metrics.Surprise.Name:
		c.Max = new(mostSurprise)
	case metrics.HoursToFull:
		c.Min = new(float64(leakHours))
	case "max_temperature_c":
		c.Max = a.Manifest.Config.Limits.MaxTemperatureC
	default:
		c.Max = new(0.0)
	}
	if c = undecided(c, findings{f}); f.Effect == summary.Rejects {
		c.Result, c.Reason = summary.Fail, f.Message
	}
	return c
}

// voids returns the findings that leave a group with no figure to trust.
func (a *analyser) voids(name string) (found findings) {
	for _, f := range a.findings {
		if f.Effect == summary.BlocksPass && f.Metric == "" && slices.Contains(f.row.weakens, everyFigure) && a.reaches(f.Group, name) {
			found = append(found, f.Finding)
		}
	}
	return found
}

func (a *analyser) showVoids() {
	for i := range a.Summary.Groups {
		g := &a.Summary.Groups[i]
		for _, f := range a.voids(g.Name) {
			if !slices.Contains(g.Voided, f.Message) {
				g.Voided = append(g.Voided, f.Message)
			}
		}
	}
}

// groupsOf names each group that a criterion is held against.
func (a *analyser) groupsOf(criterion manifest.Criterion) (names []string) {
	for _, plan := range a.test.Named(criterion.Group) {
		names = append(names, plan.Name)
	}
	// The steps of a range are meant to fail, so it is judged once. Deaths count in any of them.
	if names == nil || a.Summary.Range(criterion.Group) != nil && criterion.Metric != "oom_kills" && criterion.Metric != "engine_exits" {
		return []string{criterion.Group}
	}
	return names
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

func (a *analyser) judgeImplicit(name, metric string, limit float64) summary.Criterion {
	out := a.judge(manifest.Criterion{Metric: metric, Max: &limit, MinSamples: new(0)}, name)
	out.Implicit = true
	return out
}

// implicitCriteria keep fast survivors from passing for a healthy device.
func (a *analyser) implicitCriteria(plan *manifest.Group) (criteria []summary.Criterion) {
	figures, parts := a.Summary.Group(plan.Name), a.test.Inside(plan.Name, manifest.RolePart)
	for _, metric := range []string{"failure_rate", "dropped"} {
		switch bound := a.boundOn(plan, metric); {
		case len(a.test.Criteria) == 0 || plan.Kind == manifest.KindTool:
		case slices.ContainsFunc(parts, func(part manifest.Group) bool { return a.boundOn(&part, metric) != nil }):
		case metric == "failure_rate" && figures.Abandoned > 0 && figures.Abandoned == figures.Attempts:
		case bound == nil:
			criteria = append(criteria, a.judgeImplicit(plan.Name, metric, 0))
		case plan.Role == manifest.RoleCompanion && bound.Group != plan.Name:
			// Its host's figure leaves it out, so it is held to the same bound by itself.
			criteria = append(criteria, a.judgeImplicit(plan.Name, metric, *bound.Max))
		}
	}
	return criteria
}

// wholeRunCriterion bounds OOM kills or engine exits at 0, apart from those in
// a group that has its own max. There is none where there is no source or no need.
func (a *analyser) wholeRunCriterion(metric string, kind trace.EventKind) []summary.Criterion {
	var allowed []energy.Window
	for _, criterion := range filter(a.test.Criteria, func(c manifest.Criterion) bool { return c.Metric == metric && c.Max != nil }) {
		if criterion.Group == summary.WholeRun {
			return nil
		}
		for _, name := range a.groupsOf(criterion) {
			if t := a.targetOf(name); t.window != a.all {
				allowed = append(allowed, t.window.events()...)
			}
		}
	}
	// The judge is given the allowed ones as a limit, and the result is then shown without them.
	n := float64(a.eventsIn(&window{events: fixed(energy.Union(allowed...))}, kind, ""))
	out := a.judgeImplicit(summary.WholeRun, metric, n)
	if len(a.test.Criteria) == 0 || out.Value == nil {
		return nil
	}
	if out.Max, out.Value = new(0.0), new(max(0, *out.Value-n)); n > 0 {
		out.Reason = cmp.Or(out.Reason, "counted outside the groups that have their own bound")
	}
	return []summary.Criterion{out}
}
