package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

func (a *analyser) describeSweeps() {
	for _, g := range a.groups {
		listed := slices.ContainsFunc(a.Summary.Sweeps, func(s summary.Sweep) bool { return s.Name == g.plan.Parent })
		if g.plan.Role == manifest.RoleStep && !listed {
			a.Summary.Sweeps = append(a.Summary.Sweeps, a.describeSweep(g.plan.Parent, g.plan.Sweep))
		}
	}
}

func load(plan manifest.Group) float64 {
	if plan.Sweep == manifest.SweepLength {
		return float64(plan.InputTokens)
	}
	return plan.Load()
}

func (a *analyser) describeSweep(name, over string) summary.Sweep {
	sweep := summary.Sweep{Name: name, Over: over}
	steps := a.test.Inside(name, manifest.RoleStep)
	slices.SortStableFunc(steps, func(x, y manifest.Group) int { return cmp.Compare(load(x), load(y)) })
	for i, plan := range steps {
		step := summary.Step{Group: plan.Name, Load: load(plan)}
		step.Result, step.Reason = a.judgeStep(&plan)
		if plan.Rate > 0 {
			step.QueueGrows = backlogGrows(a.find(plan.Name).whole)
		} else if i > 0 && over != manifest.SweepLength {
			step.QueueGrows = onlyWaits(a.Summary.Group(steps[i-1].Name), a.Summary.Group(plan.Name), load(plan)/load(steps[i-1]))
		}
		if step.Result == summary.Pass {
			sweep.HighestPassing = &plan.Name
		}
		if step.QueueGrows && sweep.QueueGrowsAt == nil {
			sweep.QueueGrowsAt = &plan.Name
		}
		sweep.Steps = append(sweep.Steps, step)
	}
	a.describeCapacity(&sweep)
	return sweep
}

// stepAttainment is the share of a step's arrivals that must meet its SLO, unless a criterion says otherwise.
const stepAttainment = 0.95

// stepChecks holds a step, or a companion of one, against the criteria on it at
// any load of the sweep, and against the implicit ones that those do not replace.
func (a *analyser) stepChecks(plan *manifest.Group) (checks []summary.Criterion) {
	step := a.test.Outermost(plan)
	suffix := strings.TrimPrefix(plan.Name, step.Name)
	names := map[string]bool{step.Parent + suffix: true}
	for _, other := range a.test.Inside(step.Parent, manifest.RoleStep) {
		names[other.Name+suffix] = true
	}
	criteria := filter(a.test.Criteria, func(c manifest.Criterion) bool { return names[c.Group] })
	for _, criterion := range criteria {
		checks = append(checks, a.judge(criterion, plan.Name))
	}
	for _, metric := range []string{"failure_rate", "dropped"} {
		limit := 0.0
		if bound := a.boundOn(step, metric); bound != nil {
			limit = *bound.Max // a companion is allowed what its step is
		}
		if !slices.ContainsFunc(criteria, func(c manifest.Criterion) bool { return c.Metric == metric && c.Max != nil }) {
			checks = append(checks, a.judgeImplicit(plan.Name, metric, limit))
		}
	}
	if plan.SLO != (manifest.SLO{}) &&
		!slices.ContainsFunc(criteria, func(c manifest.Criterion) bool { return c.Metric == "slo_attainment" }) {
		checks = append(checks, a.judge(manifest.Criterion{Metric: "slo_attainment", Min: new(stepAttainment), MinSamples: new(0)}, plan.Name))
	}
	for _, f := range a.noSuccess(a.find(plan.Name)) {
		f.Effect, f.Remedy = summary.Rejects, remedyFailures
		checks = append(checks, a.asCriterion(f))
	}
	return checks
}

func (a *analyser) judgeStep(step *manifest.Group) (summary.Result, string) {
	if step.Range != nil {
		return a.judgeRangeStep(step)
	}
	checks := a.stepChecks(step)
	for _, companion := range a.test.Inside(step.Name, manifest.RoleCompanion) {
		for _, c := range a.stepChecks(&companion) {
			c.Metric += " of " + companion.Name
			checks = append(checks, c)
		}
	}
	result := worst(checks)
	for _, c := range checks {
		switch {
		case c.Result != result || result == summary.Pass:
		case c.Reason != "":
			return result, fmt.Sprintf("%s: %s", c.Metric, c.Reason)
		default:
			return result, breach(c)
		}
	}
	return result, ""
}

// breach puts a failed criterion into words.
func breach(c summary.Criterion) string {
	if orNaN(c.Value) > orNaN(c.Max) {
		return fmt.Sprintf("%s is %s, over %s", c.Metric, human.Short(*c.Value), human.Exact(*c.Max))
	}
	return fmt.Sprintf("%s is %s, under %s", c.Metric, human.Short(orNaN(c.Value)), human.Exact(orNaN(c.Min)))
}

// backlogGrows reports whether an open loop offered more than the server
// could take: in its second half the server never caught up, and either the
// wait kept rising or the slots were full. A chance burst does neither for long.
func backlogGrows(s *window) bool {
	const fewest, dropShare = 12, 0.05
	requests := s.requests.Filter(func(r *Request) bool { return !r.Unfinished() })
	n := requests.Len()
	if n+s.dropped < fewest {
		return false
	}
	if float64(s.dropped-s.ownDrops) > dropShare*float64(n+s.dropped) {
		return true
	}
	var busyUntilMS float64
	for i, r := range requests.All() {
		if i >= n/2 && r.SentMS > busyUntilMS {
			return false
		}
		busyUntilMS = max(busyUntilMS, r.DoneMS)
	}
	var thirds [3]float64
	for i := range thirds {
		var waits []float64
		for _, r := range requests.Slice(i*n/3, (i+1)*n/3).All() {
			waits = append(waits, r.FromSchedule(r.DoneMS-r.SentMS))
		}
		thirds[i] = metrics.Median(metrics.DistributionOf(waits))
	}
	return thirds[0] < thirds[1] && thirds[1] <= thirds[2] && thirds[2] >= 1.5*thirds[0]
}

// onlyWaits reports whether more clients bought next to no more replies, only longer waits.
func onlyWaits(lower, higher *summary.Group, moreClients float64) bool {
	gain := orNaN(higher.RequestsPerS)/orNaN(lower.RequestsPerS) - 1
	return gain < (moreClients-1)/5 && (higher.Success == 0 || metrics.Median(higher.LatencyMS) > metrics.Median(lower.LatencyMS))
}

func worst(criteria []summary.Criterion) summary.Result {
	for _, result := range []summary.Result{summary.Fail, summary.Undecided} {
		if slices.ContainsFunc(criteria, func(c summary.Criterion) bool { return c.Result == result }) {
			return result
		}
	}
	return summary.Pass
}
