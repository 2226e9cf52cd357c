//go:build linux

package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

var errLost = errors.New("the step cannot reach its attainment")

// runRange runs steps until the capacity of a group is found. What it decides
// here only picks the next load: the analysis judges each step again from the record.
func (r *runner) runRange(ctx context.Context, group manifest.Group) {
	if r.trial {
		r.runTree(ctx, r.newStep(group, group.Range.From, 1))
		return
	}
	var wanted []float64
	for _, criterion := range r.plan.Test.Criteria {
		if criterion.Group == group.Name && criterion.Metric == "capacity" && criterion.Min != nil {
			wanted = append(wanted, *criterion.Min)
		}
	}
	bracket := capacity.NewBracket(&group)
	for load := bracket.Next(wanted...); load > 0; load = bracket.Next(wanted...) {
		tries := bracket.TriesAt(load)
		tree := r.newStep(group, load, tries.Held+tries.Failed+1)
		tree.watch = newStepWatch(tree, r.journal.clock)
		if r.runTree(ctx, tree); ctx.Err() != nil || tree.isBroken() {
			return
		}
		bracket.Add(load, tree.watch.held())
		step := tree.watch.step
		r.journal.say(fmt.Sprintf("group %s: %d of %d requests met the SLO", tree.group.Name, step.Offered-step.Missed, step.Offered))
	}
}

// newStep is a range's tree at one load. Every step gets the same prompts, from the first on.
func (r *runner) newStep(group manifest.Group, load float64, try int) *groupTree {
	name, test := manifest.TryName(group.Name, load, try), r.plan.Test
	test.AddStep(name)
	tree := r.newGroupTree(group)
	tree.each(func(inner *groupTree) {
		inner.group = *test.Find(name + strings.TrimPrefix(inner.group.Name, group.Name))
		inner.sender.group = inner.group
	})
	return tree
}

// stepWatch counts a step's outcomes as they come, and ends the step when they have shown enough.
type stepWatch struct {
	clock      trace.Clock
	attainment float64
	needed     int

	mu         sync.Mutex
	step       *capacity.Step
	own        metrics.Demand
	companions []*metrics.Demand
	startMS    float64
	stop       context.CancelCauseFunc
}

func newStepWatch(tree *groupTree, clock trace.Clock) *stepWatch {
	w := &stepWatch{
		clock: clock, attainment: tree.group.Range.Attainment, needed: capacity.RequestsNeeded(&tree.group), step: capacity.NewStep(&tree.group),
	}
	tree.sender.observe = func(row *trace.Request) { w.count(&w.own, &tree.group, row) }
	for _, companion := range tree.companions {
		demand := new(metrics.Demand)
		w.companions = append(w.companions, demand)
		companion.sender.observe = func(row *trace.Request) { w.count(demand, &companion.group, row) }
	}
	return w
}

// begin comes before the step's first request.
func (w *stepWatch) begin(stop context.CancelCauseFunc) { w.startMS, w.stop = w.clock.Now(), stop }

// count takes a request's outcome, or nil for an arrival that was dropped.
func (w *stepWatch) count(demand *metrics.Demand, group *manifest.Group, row *trace.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case row == nil:
		demand.Dropped++
	case row.Abandoned:
		demand.Add(metrics.FromRow(row, group))
	case row.Status != trace.StatusCancelled:
		request := metrics.FromRow(row, group)
		if demand.Add(request); demand == &w.own {
			w.step.AddWait(request.FromSchedule(request.DoneMS - request.SentMS))
		}
	}
	w.step.Tally = tallyOf(&w.own)
	// Turns that were never sent count against a step, but are no samples of it.
	if seen := w.own.Seen(); seen < w.step.Offered && seen < w.needed {
		return
	}
	switch w.step.State(w.clock.Now() - w.startMS) {
	case capacity.Lost:
		w.stop(errLost)
	case capacity.Over:
		w.stop(nil)
	}
}

// held may be asked once the step has ended.
func (w *stepWatch) held() bool {
	held := w.step.Offered > 0 && w.step.Keeps(w.attainment)
	for _, demand := range w.companions {
		held = held && tallyOf(demand).Keeps(w.attainment)
	}
	return held
}

func tallyOf(d *metrics.Demand) capacity.Tally {
	return capacity.Tally{Offered: d.Offered(), Missed: d.Offered() - d.Met()}
}
