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
	groupCut    = "cut"
)

var errSteady = errors.New("the steady window has been held")

// act is a group with all that runs inside it.
type act struct {
	group      manifest.Group
	lane       *lane // nil for a repeat
	parts      []*act
	companions []*act
}

func (r *runner) newAct(group manifest.Group) *act {
	a := &act{group: group}
	if group.Role != manifest.RoleRepeat {
		a.lane = r.newLane(group)
	}
	for _, part := range r.plan.Test.Inside(group.Name, manifest.RolePart) {
		a.parts = append(a.parts, r.newAct(part))
	}
	for _, companion := range r.plan.Test.Inside(group.Name, manifest.RoleCompanion) {
		a.companions = append(a.companions, r.newAct(companion))
	}
	return a
}

// each visits the act and all that is inside it, in report order.
func (a *act) each(visit func(*act)) {
	visit(a)
	for _, inner := range a.parts {
		inner.each(visit)
	}
	for _, inner := range a.companions {
		inner.each(visit)
	}
}

// runGroup runs a single group, a step of a sweep, or a repeat.
func (r *runner) runGroup(ctx context.Context, group manifest.Group) {
	top := r.newAct(group)
	var streams uint64
	top.each(func(a *act) {
		if a.group.Rate > 0 {
			a.lane.stream = streams
			streams++
		}
	})
	phase := "warming up"
	if group.Cold {
		phase = "preparing"
	}
	r.progress.begin(phase, group.Name, 0, 0)
	r.makeResident(ctx, top)
	defer r.holdBackground(ctx, top)()
	ready := true
	top.each(func(a *act) {
		if ready && a.lane != nil && !a.group.Cold {
			_, ready = a.lane.prepare(ctx)
		}
	})
	if !ready || ctx.Err() != nil {
		top.each(func(a *act) { a.settle(ctx) })
		return
	}
	top.each(func(a *act) { a.checkResident(ctx, "before") })

	requests, length := group.Requests, trace.Duration(group.DurationMS)
	if r.Trial {
		requests, length = trialRequests, 0
	}
	sending, stopSending := context.WithCancelCause(ctx)
	defer stopSending(nil)
	startMS := r.clock.Now()
	if group.Steady != nil && !r.Trial {
		r.heat.follow(steady.NewTracker(*group.Steady, startMS, group.Role == manifest.RoleRepeat), func() { stopSending(errSteady) })
		defer r.heat.follow(nil, nil)
	}
	top.each(func(a *act) {
		r.writer.Event(trace.Event{ElapsedMS: startMS, Kind: trace.EventGroupStart, Group: a.group.Name})
	})
	r.progress.begin("running", group.Name, requests, length)

	r.perform(ctx, sending, top, stint{requests: requests, length: length})

	reason := groupDone
	switch {
	case ctx.Err() != nil || top.isBroken():
		reason = groupCut
	case errors.Is(context.Cause(sending), errSteady):
		reason = groupSteady
	}
	endMS := r.clock.Now()
	top.each(func(a *act) {
		r.writer.Event(trace.Event{ElapsedMS: endMS, Kind: trace.EventGroupEnd, Group: a.group.Name, Reason: reason})
	})
	top.each(func(a *act) { a.checkResident(ctx, "after") })
	top.each(func(a *act) { a.settle(ctx) })
}

// makeResident brings back the servers that a cold group, a tool or a crash
// left down. The plan's figures assume that they all share the memory.
func (r *runner) makeResident(ctx context.Context, top *act) {
	own := map[*server]bool{}
	top.each(func(a *act) {
		if a.lane != nil {
			for _, hop := range a.lane.path {
				own[hop] = true
			}
		}
	})
	for _, other := range r.servers() {
		if own[other] {
			continue
		}
		if err := r.reload(ctx, other); err != nil && ctx.Err() == nil {
			r.announce(trace.EventVoid, top.group.Name, "not_resident", "%s was not running beside it: %v", other.title(), err)
		}
	}
}

// stint is one stretch of sending: a whole group, or one turn of it.
type stint struct {
	requests int           // 0 is no limit
	length   time.Duration // 0 is no limit
	turn     int
}

// perform sends an act's load, with its companions beside it, and returns when
// no request is open.
func (r *runner) perform(ctx, sending context.Context, a *act, s stint) {
	var ends []func()
	for _, counted := range append([]*act{a}, a.companions...) {
		if counted.lane != nil {
			counted.lane.turn = s.turn
			ends = append(ends, counted.lane.noteCounters(ctx))
		}
	}
	beside, hostDone := context.WithCancel(sending)
	var companions sync.WaitGroup
	for _, companion := range a.companions {
		companions.Go(func() {
			if r.Trial {
				companion.lane.send(ctx, sending, stint{requests: trialRequests})
			} else {
				companion.lane.send(ctx, beside, stint{})
			}
		})
	}
	if a.lane != nil {
		a.lane.send(ctx, sending, s)
	} else {
		r.repeat(ctx, sending, a, s)
	}
	hostDone()
	companions.Wait()
	for _, end := range ends {
		end()
	}
}

// repeat gives each part a turn, round and round.
func (r *runner) repeat(ctx, sending context.Context, a *act, s stint) {
	if s.length > 0 {
		var cancel func()
		sending, cancel = context.WithTimeout(sending, s.length)
		defer cancel()
	}
	for turn := 1; turn == 1 || !r.Trial; turn++ {
		for _, part := range a.parts {
			if sending.Err() != nil || a.isBroken() {
				return
			}
			r.takeTurn(ctx, sending, part, turn)
		}
		if sending.Err() == nil {
			r.heat.endCycle(r.note(trace.Event{Kind: trace.EventCycleEnd, Group: a.group.Name}))
		}
	}
}

// takeTurn runs one request for each client of a part. Its background work and
// companions run for this turn alone, so that the other parts stay comparable
// with the groups that they copy.
func (r *runner) takeTurn(ctx, sending context.Context, part *act, turn int) {
	defer r.holdBackground(ctx, part)()
	if part.group.Cache == manifest.CacheHit {
		part.lane.warmed = nil // the other parts have taken its slots since
	}
	if _, ok := part.lane.prepare(ctx); !ok {
		return
	}
	requests := part.group.Concurrency
	if r.Trial {
		requests = trialRequests
	}
	r.perform(ctx, sending, part, stint{requests: requests, turn: turn})
	part.each(func(a *act) {
		if !a.lane.sharesEngine() || len(part.companions) > 0 {
			a.settle(ctx)
		}
	})
	if !r.Trial {
		alarm.Sleep(sending, trace.Duration(part.group.ThinkMS))
	}
}

func (a *act) isBroken() (broken bool) {
	a.each(func(inner *act) { broken = broken || inner.lane != nil && inner.lane.broken.Load() })
	return broken
}

func (a *act) settle(ctx context.Context) {
	if a.lane != nil {
		a.lane.settle(ctx)
	}
}

// checkResident voids a warm group whose server has let go of its model.
func (a *act) checkResident(ctx context.Context, when string) {
	if a.lane == nil || a.group.Cold || ctx.Err() != nil {
		return
	}
	if engine := a.lane.engine(a.group.Engine); engine != nil {
		if loaded, known := engine.http.Resident(ctx); known && !loaded {
			a.lane.announce(trace.EventVoid, a.group.Name, "model_unloaded", "the model was not loaded %s the group, so its requests were not all warm", when)
		}
	}
}
