//go:build linux

package run

import (
	"context"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// client is one user of a group: a client of a closed loop, or an arrival of an open one.
type client struct{ deck *deck }

func (s *sender) newClient() *client { return &client{deck: s.deck} }

// measure sends a client's next question and records the outcome.
func (s *sender) measure(ctx context.Context, c *client, running instances, scheduledMS *float64, cold *inference.Launch) trace.Request {
	question, n := c.deck.deal()
	known := trace.Request{Group: s.group.Name, Turn: s.turn, ScheduledMS: scheduledMS}
	if cold != nil && cold.PID != 0 {
		known.LaunchMS, known.ReadyMS = &cold.LaunchMS, &cold.ReadyMS
	}
	request := s.attempt(ctx, running, question, question.call(s.group, s.plan.Test.Seed+n), known)
	if s.group.Role != manifest.RoleCompanion {
		s.progress.finished(&request)
	}
	return request
}

// attempt makes one request and records it, with the fields that the caller knows.
func (s *sender) attempt(ctx context.Context, running instances, q question, call inference.Call, known trace.Request) trace.Request {
	call.ID = s.journal.nextRequestID()
	tokens, counted := 0, false
	if s.group.Via == manifest.ViaServer && q.Messages != nil {
		tokens, counted = s.engine.promptTokens[q.ID]
	}
	values := map[string]float64{"prompt_bytes": float64(q.Bytes)}
	if counted {
		values["input_tokens"] = float64(tokens)
	}
	if known.ScheduledMS != nil {
		values["scheduled_ms"] = *known.ScheduledMS
	}
	if known.Turn > 0 {
		values["turn"] = float64(known.Turn)
	}
	send := trace.Event{Kind: trace.EventSend, Group: known.Group, RequestID: call.ID,
		Labels: map[string]string{"prompt_id": q.ID, "class": q.Class}, Values: values}
	call.Ready = func() {
		if known.ScheduledMS != nil {
			// This is arrivalLead at most. Cut short, it would leave a request sent before its time.
			alarm.Sleep(context.Background(), trace.Duration(*known.ScheduledMS-s.journal.clock.Now()))
		}
		s.journal.note(send)
	}
	engineURL := ""
	if s.product != nil && s.engine != nil {
		engineURL = s.engine.http.URL()
	}
	request := s.path[0].do(ctx, call, engineURL)

	request.ID, request.Group, request.Turn = call.ID, known.Group, known.Turn
	request.ScheduledMS, request.LaunchMS, request.ReadyMS = known.ScheduledMS, known.LaunchMS, known.ReadyMS
	request.PromptID, request.Class, request.PromptBytes = q.ID, q.Class, q.Bytes
	if request.InputTokens == nil && counted {
		request.InputTokens = &tokens
	}
	switch request.Status {
	case trace.StatusSuccess:
		s.noteInlineReasoning(&request)
		if s.group.AnswerChecks && q.HasChecks() {
			request.AnswerFaults = q.Check(request.Answer)
			request.AnswerPass = new(len(request.AnswerFaults) == 0)
		}
	default:
		s.needsDrain.Store(true)
	}
	capAnswer(&request)
	if request.Status == trace.StatusError && request.ScheduledMS != nil {
		// Free the slot before diagnosing the failure, or later arrivals are dropped and the server is blamed.
		failed := request
		s.diagnoses.Go(func() { s.record(running, &failed) })
	} else {
		s.record(running, &request)
	}
	return request
}

// noteInlineReasoning warns of a server that sends reasoning as if it were the answer.
func (s *sender) noteInlineReasoning(request *trace.Request) {
	thought, _, _ := strings.Cut(request.Answer, "</think>")
	thought, tagged := strings.CutPrefix(strings.TrimSpace(thought), "<think>")
	if tagged && thought != "" { // a model whose reasoning is off may still send the empty tags
		s.journal.once("inline_reasoning "+s.group.Name, func() {
			s.journal.announce(trace.EventWarning, s.group.Name, "inline_reasoning", "the replies begin with reasoning in <think> tags, "+
				"so TTFT is the wait for that and not for the answer, and answer checks read it too; have it sent apart, or turn it off")
		})
	}
}

// capAnswer keeps a day's record small. Checks have seen the whole answer by now.
func capAnswer(request *trace.Request) {
	const limit = 2048
	if len(request.Answer) > limit {
		request.Answer, request.AnswerCut = strings.ToValidUTF8(request.Answer[:limit], ""), true
	}
}
