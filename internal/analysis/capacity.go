package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// hasRanges reports whether some groups of a test are only known from its events.
func hasRanges(test *manifest.Test) bool {
	return slices.ContainsFunc(test.Groups, func(g manifest.Group) bool { return g.Role == manifest.RoleRange })
}

// rangeSteps returns the steps of the named range in order of load, and nil for any other name.
func (a *analyser) rangeSteps(name string) []manifest.Group {
	return filter(a.test.Inside(name, manifest.RoleStep), func(step manifest.Group) bool { return step.Range != nil })
}

// judgeRangeStep holds a step, and whatever runs beside it, against the range's attainment.
func (a *analyser) judgeRangeStep(step *manifest.Group) (summary.Result, string) {
	bound := manifest.Criterion{Metric: "slo_attainment", Min: &step.Range.Attainment, MinSamples: new(capacity.RequestsNeeded(step))}
	checks := []summary.Criterion{a.check(bound, step.Name)}
	if a.find(step.Name).state() == summary.StateCut {
		return summary.Undecided, "it did not run to its end"
	}
	bound.MinSamples = new(0)
	for _, companion := range a.test.Inside(step.Name, manifest.RoleCompanion) {
		if c := a.check(bound, companion.Name); c.Value != nil {
			c.Metric += " of " + companion.Source
			checks = append(checks, c)
		}
	}
	result := worst(checks)
	c := checks[slices.IndexFunc(checks, func(c summary.Criterion) bool { return c.Result == result })]
	switch result {
	case summary.Fail:
		return result, breach(c)
	case summary.Undecided:
		return result, c.Metric + ": " + c.Reason
	}
	// Short replies free the server sooner, so they raise the capacity under any bound.
	if why := lengthKept(a, claim{extent: a.find(step.Name).whole}); why != "" {
		return summary.Undecided, why
	}
	return result, ""
}

// describeCapacity reads the capacity from a sweep whose steps have been judged.
func (a *analyser) describeCapacity(sweep *summary.Sweep) {
	steps := a.rangeSteps(sweep.Name)
	if len(steps) == 0 {
		return
	}
	bounds, bracket := steps[0].Range, capacity.NewBracket(&steps[0])
	found := &summary.Capacity{From: bounds.From, To: bounds.To, Attainment: bounds.Attainment}
	sweep.Capacity, sweep.HighestPassing = found, nil
	a.warnOfNoSLO(sweep.Name, &steps[0])
	for _, step := range sweep.Steps {
		if step.Result == summary.Undecided {
			continue
		}
		if bracket.Add(step.Load, step.Result == summary.Pass); step.Result == summary.Fail {
			found.FirstFailing = &step.Load
			break
		}
		found.Load, sweep.HighestPassing = &step.Load, &step.Group
	}
	if found.Finished = bracket.Finished(); found.Load != nil {
		a.Summary.Group(*sweep.HighestPassing).Capacity = found.Load
	}
}

// checkRange holds a criterion that names a range, or its companion, against its capacity, or against the step at that load.
func (a *analyser) checkRange(criterion manifest.Criterion, sweep *summary.Sweep, name string) summary.Criterion {
	out := summary.Criterion{Group: name, Metric: criterion.Metric, Min: criterion.Min, Max: criterion.Max, Result: summary.Undecided}
	found := sweep.Capacity
	if criterion.Metric != "capacity" {
		if found.Load != nil && found.Finished {
			return a.check(criterion, *sweep.HighestPassing+strings.TrimPrefix(name, sweep.Name))
		}
		out.Reason = "it is read at the capacity, and " + whyNoCapacity(sweep)
		return out
	}
	out.Value = found.Load
	wanted, failing := orNaN(criterion.Min), orNaN(found.FirstFailing)
	switch {
	case orNaN(found.Load) >= wanted, found.Load != nil && found.Finished && criterion.Min == nil:
		out.Result = summary.Pass
	case found.Load == nil && failing <= wanted:
		out.Result, out.Reason = summary.Fail, fmt.Sprintf("no load held, not even %s", human.Exact(failing))
	case failing <= wanted, found.Load != nil && found.Finished && known(failing):
		out.Result = summary.Fail
	default:
		out.Reason = whyNoCapacity(sweep)
	}
	return out
}

func whyNoCapacity(sweep *summary.Sweep) string {
	var doubt string
	for _, step := range sweep.Steps {
		if step.Result == summary.Undecided {
			doubt = cmp.Or(doubt, fmt.Sprintf("the step %s is inconclusive (%s)", step.Group, step.Reason))
		}
	}
	if sweep.Finished {
		return fmt.Sprintf("not even the lowest load, %s, held; lower from", human.Exact(sweep.From))
	}
	return cmp.Or(doubt, "the search for the capacity did not finish")
}
