//go:build linux

package run

import (
	"context"
	"errors"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/run/load"
	"edgesoak/trace"
)

var errAbandoned = errors.New("its user gave up")

// do makes one request. If it is among those that the group's cancel picks, its
// user gives up on it when the time has passed.
func (s *sender) do(ctx context.Context, call inference.Call, measured bool) trace.Request {
	engineURL := ""
	if s.product != nil && s.engine != nil {
		engineURL = s.engine.http.URL()
	}
	rule := s.group.Cancel
	// A trial needs both its answers to project from.
	if rule == nil || !measured || s.trial || !load.InShare(rule.Share, s.plan.Test.Seed, int(s.measured.Add(1)-1)) {
		return s.path[0].do(ctx, call, engineURL)
	}
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	patience := time.AfterFunc(time.Hour, func() { giveUp(errAbandoned) })
	defer patience.Stop()
	ready := call.Ready
	call.Ready = func() {
		ready()
		patience.Reset(trace.Duration(rule.AfterMS))
	}
	request := s.path[0].do(waiting, call, engineURL)
	if request.Status == trace.StatusCancelled && errors.Is(context.Cause(waiting), errAbandoned) {
		request.Abandoned, request.Error = true, ""
		s.timeLeftoverWork(ctx, &request)
	}
	return request
}

// timeLeftoverWork waits until the server has let go of an abandoned request.
// Only a lone client can: with other requests open, a busy server says nothing of this one.
func (s *sender) timeLeftoverWork(ctx context.Context, request *trace.Request) {
	if s.group.Concurrency != 1 || s.sharesEngine {
		return
	}
	s.needsDrain.Store(true)
	idle := s.drain(ctx)
	if idleMS := s.journal.clock.Now(); idle && s.engine != nil && s.engine.http.ShowsWork(ctx) {
		request.ServerIdleMS = &idleMS
	}
}
