package report

import (
	"fmt"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// capacityWords says what a range of loads found.
func (r *run) capacityWords(sweep summary.Sweep) string {
	found := sweep.Capacity
	load := func(value float64) string {
		switch {
		case sweep.Over == "rate":
			return human.Exact(value) + " arrivals a second"
		case value == 1:
			return "1 client"
		}
		return human.Exact(value) + " clients"
	}
	kept := fmt.Sprintf("%s %% of the requests within the SLO", human.Exact(summary.Round(100*found.Attainment)))
	if steps := r.manifest.Test.Inside(sweep.Name, manifest.RoleStep); len(steps) > 0 {
		kept += labelled(" (", SLO(steps[0].SLO, metrics.KindOf(steps[0].Kind)), ")")
	}
	switch {
	case found.Load == nil && found.Finished:
		return fmt.Sprintf("Group %s has no capacity in its range: not even %s kept %s.", sweep.Name, load(found.From), kept)
	case found.Load == nil:
		return fmt.Sprintf("The capacity of group %s is not known: the search did not finish, and no step was shown to keep %s.",
			sweep.Name, kept)
	case !found.Finished:
		return fmt.Sprintf("Group %s carries at least %s with %s. %s", sweep.Name, load(*found.Load), kept, whyLeftOpen(sweep))
	case found.FirstFailing == nil:
		return fmt.Sprintf("Group %s carries at least %s with %s. That is the top of its range, so give it a higher 'to'.",
			sweep.Name, load(*found.Load), kept)
	}
	return fmt.Sprintf("Group %s carries %s with %s. At %s it does not.",
		sweep.Name, load(*found.Load), kept, human.Exact(*found.FirstFailing))
}

// whyLeftOpen names the lowest step above the capacity that could not be judged.
func whyLeftOpen(sweep summary.Sweep) string {
	for _, step := range sweep.Steps {
		if step.Result == summary.Undecided && step.Load > *sweep.Load {
			return fmt.Sprintf("The step %s is inconclusive (%s).", step.Group, step.Reason)
		}
	}
	return "The search did not finish."
}

// capacities says what each range found. It is the answer that such a plan was run for.
func (r *run) capacities() (lines []string) {
	for _, sweep := range r.Sweeps {
		if sweep.Capacity != nil {
			lines = append(lines, r.capacityWords(sweep))
		}
	}
	return lines
}

// stepAttainment is the share that decides a step of a range. Other sweeps leave it out.
func stepAttainment(sweep summary.Sweep, step *summary.Group) string {
	if sweep.Capacity == nil || step.SLOAttainment == nil {
		return ""
	}
	return human.Percent(*step.SLOAttainment)
}
