package analysis

import (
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
	checks := []summary.Criterion{a.judge(bound, step.Name)}
	if a.find(step.Name).state() == summary.StateCut {
		return summary.Undecided, "it did not run to its end"
	}
	bound.MinSamples = new(0)
	for _, companion := range a.test.Inside(step.Name, manifest.RoleCompanion) {
		if c := a.judge(bound, companion.Name); c.Value != nil {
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
	t := a.targetOf(step.Name)
	short := slices.Concat(a.row("length_not_kept").run(a, t), a.row("context_full").run(a, t))
	c = undecided(c, filter(short, func(f summary.Finding) bool { return f.Effect != summary.Note }))
	return c.Result, c.Reason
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
	for _, step := range sweep.Steps {
		if step.Result != summary.Undecided {
			bracket.Add(step.Load, step.Result == summary.Pass)
		}
	}
	for _, step := range sweep.Steps {
		if step.Load == bracket.Held && step.Result == summary.Pass {
			found.Load, sweep.HighestPassing = &step.Load, &step.Group
		}
	}
	// A load that failed once and held once is left open, if the run ended before its third try.
	tries := bracket.TriesAt(bracket.Failed)
	if tries.Failed > tries.Held {
		found.FirstFailing = &bracket.Failed
	}
	if found.Finished = bracket.Finished() && (tries.Failed == 0 || found.FirstFailing != nil); found.Load != nil {
		a.Summary.Group(*sweep.HighestPassing).Capacity = found.Load
	}
}

// judgeRange holds a criterion that names a range, or its companion, against its capacity, or against the step at that load.
func (a *analyser) judgeRange(out summary.Criterion, criterion manifest.Criterion, sweep *summary.Sweep) summary.Criterion {
	found, isCapacity := sweep.Capacity, criterion.Metric == "capacity"
	settled := found.Load != nil && found.Finished
	if isCapacity {
		out.Value = found.Load
	}
	switch wanted, failing := orNaN(criterion.Min), orNaN(found.FirstFailing); {
	case !isCapacity && settled:
		return a.judge(criterion, *sweep.HighestPassing+strings.TrimPrefix(out.Group, sweep.Name))
	case isCapacity && (orNaN(found.Load) >= wanted || settled && criterion.Min == nil):
	case isCapacity && found.Load == nil && failing <= wanted:
		out.Result, out.Reason = summary.Fail, "no load held, not even "+human.Exact(failing)
	case isCapacity && (failing <= wanted || settled && known(failing)):
		out.Result = summary.Fail
	default:
		t := a.figureOf(criterion, out.Group)
		t.figures = &summary.Group{Name: sweep.Name}
		return undecided(out, a.row("capacity_unknown").run(a, t))
	}
	return out
}

func capacityUnknown(a *analyser, t target) findings {
	sweep := a.Summary.Range(t.figures.Name)
	switch i := slices.IndexFunc(sweep.Steps, func(step summary.Step) bool { return step.Result == summary.Undecided }); {
	case sweep.Finished && sweep.Load != nil:
		return saw("the highest load of the range, %s, held, so the capacity is not known", human.Exact(*sweep.Load)).
			remedy("Raise the range's to.")
	case sweep.Finished:
		return saw("not even the lowest load, %s, held", human.Exact(sweep.From)).remedy("Lower the range's from.")
	case i >= 0:
		return saw("the step %s is inconclusive (%s)", sweep.Steps[i].Group, sweep.Steps[i].Reason).remedy("Mend that step, and run again.")
	}
	return saw("the search for the capacity did not finish")
}

// capacityCapped keeps edgesoak's own limit from being read as the device's, where no criterion would say so.
func capacityCapped(a *analyser, _ target) (found findings) {
	for _, sweep := range a.Summary.Sweeps {
		judged := slices.ContainsFunc(a.test.Criteria, func(c manifest.Criterion) bool { return c.Group == sweep.Name })
		if sweep.Capacity == nil || sweep.Finished || judged {
			continue
		}
		for _, step := range sweep.Steps {
			c := a.judge(manifest.Criterion{Metric: "slo_attainment", Min: &sweep.Attainment, MinSamples: new(0)}, step.Group)
			if len(c.Findings) > 0 && c.Findings[0].Code == "in_flight_limit" {
				dropped := float64(a.Summary.Group(step.Group).Dropped)
				found = append(found, saw("%s, so the capacity is not known", c.Findings[0].Message).in(step.Group).counting("dropped", &dropped)...)
				break
			}
		}
	}
	return found
}

// ifNoneDropped gives the attainment of a range's step among the requests that edgesoak did send.
func ifNoneDropped(_ *analyser, t target) *float64 {
	if t.group == nil || t.group.plan.Range == nil || t.metric.Figure() != "slo_attainment" || t.window.dropped == 0 {
		return t.reading.Value
	}
	return t.recount(t.window.requests, 0, t.window.windowS())
}

func droppedByGenerator(_ *analyser, t target) findings {
	return saw("the server kept the SLO, but edgesoak dropped %s at its own limit of open requests", human.Count(t.window.dropped, "arrival"))
}
