//go:build linux

package run

import (
	"context"
	"errors"
	"sync"
	"time"

	"edgesoak/internal/analysis/steady"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// trialRequests is what each group sends in a trial.
const trialRequests = 2

// Why a group ended.
const (
	groupDone   = "done"
	groupSteady = "steady"
	groupLost   = "lost"
	groupCut    = "cut"
)

var errSteady = errors.New("the steady window has been held")

// groupTree is a group with all that runs inside it.
type groupTree struct {
	group      manifest.Group
	sender     *sender // nil for a repeat
	parts      []*groupTree
	companions []*groupTree
	watch      *stepWatch // ends a step of a range
	// unloads is how often its engine had let go of its model when the group began.
	unloads int
}

func (r *runner) newGroupTree(group manifest.Group) *groupTree {
	tree := &groupTree{group: group}
	if group.Role != manifest.RoleRepeat {
		tree.sender = r.newSender(group)
	}
	for _, part := range r.plan.Test.Inside(group.Name, manifest.RolePart) {
		tree.parts = append(tree.parts, r.newGroupTree(part))
	}
	for _, companion := range r.plan.Test.Inside(group.Name, manifest.RoleCompanion) {
		tree.companions = append(tree.companions, r.newGroupTree(companion))
	}
	return tree
}

// each visits the group and all that is inside it, in report order.
func (tree *groupTree) each(visit func(*groupTree)) {
	visit(tree)
	for _, inner := range tree.parts {
		inner.each(visit)
	}
	for _, inner := range tree.companions {
		inner.each(visit)
	}
}

// runTree runs a single group, a step of a sweep or range, or a repeat.
func (r *runner) runTree(ctx context.Context, top *groupTree) {
	group := top.group
	var streams uint64
	top.each(func(tree *groupTree) {
		if tree.group.Rate > 0 {
			tree.sender.stream = streams
			streams++
		}
	})
	phase := "warming up"
	if group.Cold {
		phase = "preparing"
	}
	r.progress.begin(phase, group.Name, 0, 0)
	r.makeResident(ctx, top)
	if group.Cooldown != nil && top.warmUp(ctx) {
		// Loading and warming up heat the board, so they come first.
		r.coolDown(ctx, group, func() {
			r.makeResident(ctx, top)
			top.reload(ctx, r.reload)
		})
	}
	defer r.holdBackground(ctx, top)()
	if !top.warmUp(ctx) {
		top.each(func(tree *groupTree) { tree.drain(ctx) })
		return
	}
	top.each(func(tree *groupTree) { tree.checkResident(ctx, "before") })

	requests, length := group.Requests, trace.Duration(group.DurationMS)
	if r.trial {
		requests, length = trialRequests, 0
	}
	sending, stopSending := context.WithCancelCause(ctx)
	defer stopSending(nil)
	startMS := r.journal.clock.Now()
	if group.Steady != nil && !r.trial {
		r.rec.heat.follow(steady.NewTracker(*group.Steady, startMS, group.Role == manifest.RoleRepeat), func() { stopSending(errSteady) })
		defer r.rec.heat.follow(nil, nil)
	}
	span := stretch{requests: requests, length: length}
	if top.watch != nil {
		span = stretch{}
		top.watch.begin(stopSending)
	}
	top.each(func(tree *groupTree) {
		r.journal.event(trace.Event{ElapsedMS: startMS, Kind: trace.EventGroupStart, Group: tree.group.Name})
	})
	r.progress.begin("running", group.Name, span.requests, length)

	r.sendWithCompanions(ctx, sending, top, span)

	reason := groupDone
	switch {
	case ctx.Err() != nil || top.isBroken():
		reason = groupCut
	case errors.Is(context.Cause(sending), errSteady):
		reason = groupSteady
	case errors.Is(context.Cause(sending), errLost):
		reason = groupLost
	}
	endMS := r.journal.clock.Now()
	top.each(func(tree *groupTree) {
		r.journal.event(trace.Event{ElapsedMS: endMS, Kind: trace.EventGroupEnd, Group: tree.group.Name, Reason: reason})
	})
	if length > 0 {
		r.noteCollectors(group.Name)
	}
	top.each(func(tree *groupTree) { tree.checkResident(ctx, "after") })
	top.each(func(tree *groupTree) { tree.drain(ctx) })
}

// makeResident brings back the servers that a cold group, a tool or a crash
// left down. The plan's figures assume that they all share the memory.
func (r *runner) makeResident(ctx context.Context, top *groupTree) {
	own := map[*server]bool{}
	top.each(func(tree *groupTree) {
		if tree.sender != nil {
			for _, server := range tree.sender.path {
				own[server] = true
			}
		}
	})
	for _, other := range r.servers() {
		if own[other] {
			continue
		}
		if err := r.reload(ctx, other); err != nil && ctx.Err() == nil {
			r.journal.once("not_resident "+top.group.Name+" "+other.name, func() {
				r.journal.announce(trace.EventVoid, top.group.Name, "not_resident", "%s was not running beside it: %v", other.Title(), err)
			})
		}
	}
}

// stretch is an unbroken time of sending: a whole group, or one turn of it.
type stretch struct {
	requests int           // 0 is no limit
	length   time.Duration // 0 is no limit
	turn     int
}

// sendWithCompanions sends a group's load, with its companions beside it, and returns when
// no request is open.
func (r *runner) sendWithCompanions(ctx, sending context.Context, tree *groupTree, s stretch) {
	var ends []func()
	for _, counted := range append([]*groupTree{tree}, tree.companions...) {
		if counted.sender != nil {
			counted.sender.turn = s.turn
			ends = append(ends, counted.sender.noteCounters(ctx))
		}
	}
	beside, hostDone := context.WithCancel(sending)
	var companions sync.WaitGroup
	for _, companion := range tree.companions {
		companions.Go(func() {
			if r.trial {
				companion.sender.send(ctx, sending, stretch{requests: trialRequests})
			} else {
				companion.sender.send(ctx, beside, stretch{})
			}
		})
	}
	if tree.sender != nil {
		tree.sender.send(ctx, sending, s)
	} else {
		r.repeat(ctx, sending, tree, s)
	}
	hostDone()
	companions.Wait()
	for _, end := range ends {
		end()
	}
}

// repeat gives each part a turn, round and round.
func (r *runner) repeat(ctx, sending context.Context, tree *groupTree, s stretch) {
	if s.length > 0 {
		var cancel func()
		sending, cancel = context.WithTimeout(sending, s.length)
		defer cancel()
	}
	for turn := 1; turn == 1 || !r.trial; turn++ {
		for _, part := range tree.parts {
			if sending.Err() != nil || tree.isBroken() {
				return
			}
			r.takeTurn(ctx, sending, part, turn)
		}
		if sending.Err() == nil {
			r.rec.heat.endCycle(r.journal.note(trace.Event{Kind: trace.EventCycleEnd, Group: tree.group.Name}))
		}
	}
}

// takeTurn runs one request for each client of a part. Its background work and
// companions run for this turn alone, so that the other parts stay comparable
// with the groups that they copy.
func (r *runner) takeTurn(ctx, sending context.Context, part *groupTree, turn int) {
	defer r.holdBackground(ctx, part)()
	if part.group.Cache == manifest.CacheHit {
		part.sender.warmed = nil // the other parts have taken its slots since
	}
	if _, ok := part.sender.prepare(ctx); !ok {
		return
	}
	requests := part.group.Concurrency
	if r.trial {
		requests = trialRequests
	}
	r.sendWithCompanions(ctx, sending, part, stretch{requests: requests, turn: turn})
	part.each(func(tree *groupTree) {
		if !tree.sender.sharesEngine || len(part.companions) > 0 {
			tree.drain(ctx)
		}
	})
	if !r.trial {
		alarm.Sleep(sending, trace.Duration(part.group.ThinkMS))
	}
}

// warmUp readies every warm group in the tree, and reports whether they can all be sent.
func (tree *groupTree) warmUp(ctx context.Context) bool {
	ready := true
	tree.each(func(inner *groupTree) {
		if ready && inner.sender != nil && !inner.group.Cold {
			_, ready = inner.sender.prepare(ctx)
		}
	})
	return ready && ctx.Err() == nil
}

// reload brings back what died or let go of its model during a long wait. What
// cannot be brought back is reported by the checks before the group.
func (tree *groupTree) reload(ctx context.Context, load func(context.Context, *server) error) {
	tree.each(func(inner *groupTree) {
		if inner.sender != nil && inner.sender.engine != nil && !inner.group.Cold {
			_ = load(ctx, inner.sender.engine)
		}
	})
	tree.warmUp(ctx)
}

func (tree *groupTree) isBroken() (broken bool) {
	tree.each(func(inner *groupTree) { broken = broken || inner.sender != nil && inner.sender.broken.Load() })
	return broken
}

func (tree *groupTree) drain(ctx context.Context) {
	if tree.sender != nil {
		tree.sender.drain(ctx)
	}
}
