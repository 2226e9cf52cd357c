package report

import (
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// sweepSteps returns the steps that ran, and their kind of request.
func (r *run) sweepSteps(sweep summary.Sweep) (steps []summary.Step, kind *metrics.Kind) {
	kind = metrics.KindOf("")
	for _, step := range sweep.Steps {
		if g := r.Group(step.Group); g != nil && g.State != summary.StateNotStarted {
			steps, kind = append(steps, step), metrics.KindOf(g.Kind)
		}
	}
	return steps, kind
}

func (r *run) sweepTable(sweep summary.Sweep) layout.Table {
	if sweep.Over == manifest.SweepLength {
		return r.lengthTable(sweep)
	}
	steps, _ := r.sweepSteps(sweep)
	table := tabulate(steps,
		number(sweep.Over, func(s summary.Step) string { return human.Exact(s.Load) }),
		label("result", func(summary.Step) string { return "" }),
		number("latency p50", func(s summary.Step) string { return p50(r.Group(s.Group).LatencyMS) }),
		number("p95", func(s summary.Step) string { return p95(r.Group(s.Group).LatencyMS) }),
		number("n", func(s summary.Step) string { return strconv.Itoa(r.Group(s.Group).Success) }),
		number("SLO met", func(s summary.Step) string { return stepAttainment(sweep, r.Group(s.Group)) }),
		number("good requests/s", func(s summary.Step) string { return figure(r.Group(s.Group).GoodputRequestsPerS) }),
		prose("", func(s summary.Step) string {
			if s.QueueGrows {
				return joinKnown("; ", "queue grows", s.Reason)
			}
			return s.Reason
		}),
	)
	for i, step := range steps {
		table.Rows[i][1] = ResultCell(step.Result)
	}
	met := "had no failure and no drop"
	if plan := r.manifest.Test.Find(sweep.Steps[0].Group); plan != nil && plan.SLO != (manifest.SLO{}) {
		met = "met the SLO, with no failure and no drop"
	}
	if slices.ContainsFunc(r.Criteria, func(c summary.Criterion) bool {
		return !c.Implicit && slices.ContainsFunc(steps, func(s summary.Step) bool { return s.Group == c.Group })
	}) {
		met = "met the criteria"
	}
	highest, grows := "No step "+met+".", "The queue grew at no step."
	if sweep.HighestPassing != nil {
		highest = "Highest step that " + met + ": " + *sweep.HighestPassing + "."
	}
	var open []string
	for _, step := range sweep.Steps {
		switch step.Result {
		case summary.Pass:
			open = nil // only those above the highest pass could change the answer
		case summary.Undecided:
			open = append(open, step.Group)
		}
	}
	if open != nil && sweep.HighestPassing == nil {
		highest = "No step is shown to pass yet."
	}
	highest += labelled(" Too little evidence to judge ", strings.Join(open, ", "), ".")
	switch {
	case sweep.QueueGrowsAt == nil:
	case sweep.Over == "rate":
		grows = "From " + *sweep.QueueGrowsAt + " the queue only grows."
	default: // clients that wait for their replies cannot make a queue grow without end
		grows = "At " + *sweep.QueueGrowsAt + ", the added clients brought more waiting but few more replies."
	}
	if sweep.Capacity != nil {
		highest = r.capacityWords(sweep)
	}
	table.Caption = strings.Join([]string{highest, grows}, " ")
	return table
}
