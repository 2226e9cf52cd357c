//go:build linux

package run

import (
	"context"
	"math"

	"edgesoak/inference"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// measure sends a client's next request and records the outcome.
func (s *sender) measure(
	ctx context.Context, c *workload.Client, running instances, scheduledMS *float64, cold *inference.Launch,
) trace.Request {
	next := c.Next()
	if next.Err != nil {
		// The device is not to blame, so the group ends without a failure.
		if !s.broken.Swap(true) {
			s.journal.announce(trace.EventVoid, s.group.Name, "input_changed", "the prompt %q could not be sent: %v", next.PromptID, next.Err)
		}
		return trace.Request{}
	}
	known := trace.Request{Group: s.group.Name, Turn: s.turn, ScheduledMS: scheduledMS}
	if cold != nil {
		known.LaunchMS = &cold.LaunchMS
		if cold.PID != 0 {
			known.ReadyMS = &cold.ReadyMS
		}
	}
	request := s.attempt(ctx, running, next, known)
	if s.group.Role != manifest.RoleCompanion {
		s.progress.finished(&request)
	}
	if s.observe != nil {
		s.observe(&request)
	}
	return request
}

// attempt makes one request and records it, with the fields that the caller knows.
func (s *sender) attempt(ctx context.Context, running instances, q workload.Request, known trace.Request) trace.Request {
	call := q.Call
	call.ID = s.journal.nextRequestID()
	about := event.Send{
		PromptID: q.PromptID, Class: q.Class, PromptBytes: float64(q.Bytes), Turn: float64(known.Turn),
		InputTokens: math.NaN(), ScheduledMS: math.NaN(),
		ConversationID: q.ConversationID, ConversationTurn: float64(q.ConversationTurn),
	}
	if q.InputTokens != nil {
		about.InputTokens = float64(*q.InputTokens)
	}
	if known.ScheduledMS != nil {
		about.ScheduledMS = *known.ScheduledMS
	}
	send := event.With(trace.Event{Group: known.Group, RequestID: call.ID}, about)
	call.Ready = func() {
		if known.ScheduledMS != nil {
			// This is the lead at most. Cut short, it would leave a request sent before its time.
			alarm.Sleep(context.Background(), trace.Duration(*known.ScheduledMS-s.journal.clock.Now()))
		}
		s.journal.note(send)
	}
	request := s.do(ctx, call, known.Group != trace.WarmupGroup)

	request.ID, request.Group, request.Turn = call.ID, known.Group, known.Turn
	request.ScheduledMS, request.LaunchMS, request.ReadyMS = known.ScheduledMS, known.LaunchMS, known.ReadyMS
	for _, note := range q.Finish(&request) {
		s.journal.once(note.Reason+" "+s.group.Name, func() {
			s.journal.announce(trace.EventWarning, s.group.Name, note.Reason, "%s", note.Message)
		})
	}
	if request.Status != trace.StatusSuccess {
		s.needsDrain.Store(true)
	}
	if request.Status == trace.StatusError && request.ScheduledMS != nil {
		// Free the slot before diagnosing the failure, or later arrivals are dropped and the server is blamed.
		failed := request
		s.diagnoses.Go(func() { s.record(running, &failed) })
	} else {
		s.record(running, &request)
	}
	return request
}
