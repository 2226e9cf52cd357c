//go:build linux

package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// lane sends the requests of one reported group.
type lane struct {
	*runner
	group manifest.Group
	deck  *deck
	// path holds what a request passes through: the product if any, then the engine if any.
	path []*server
	// turn is set between turns, when nothing is being sent.
	turn int
	// stream keeps apart the random arrivals of open loops that run together.
	stream uint64
	// scheduledFor is how long an open loop has had arrivals, over its turns so far.
	scheduledFor time.Duration
	// unsettled is set by a request that may have left work in the server.
	unsettled atomic.Bool
	// inquests counts the failed arrivals whose cause is still being looked for.
	inquests sync.WaitGroup

	warming sync.Mutex
	warmed  []*life // of the path, at the last warm-up
	broken  atomic.Bool
}

func (r *runner) newLane(group manifest.Group) *lane {
	l := &lane{runner: r, group: group, deck: newDeck(r.plan, group, r.Trial)}
	if group.Via == manifest.ViaProduct {
		l.path = append(l.path, r.product.server)
	}
	if engine := r.engine(group.Engine); engine != nil {
		l.path = append(l.path, engine)
	}
	return l
}

// fail ends a lane that cannot go on, and rejects the device for it.
func (l *lane) fail(ctx context.Context, reason string, err error) {
	if !l.broken.Swap(true) && ctx.Err() == nil {
		l.announce(trace.EventFailure, l.group.Name, reason, "%v", err)
	}
}

// sendWarm is one request of a closed loop. It reports whether the lane can go on.
func (l *lane) sendWarm(ctx, sending context.Context) bool {
	lives, ok := l.prepare(ctx)
	if !ok || sending.Err() != nil {
		return ok
	}
	request := l.measure(ctx, lives, nil, nil)
	switch {
	case request.Status == trace.StatusTimeout && l.group.Concurrency == 1 && !l.sharesEngine():
		l.settle(ctx)
	case request.Status == trace.StatusError:
		// A server that refuses at once would otherwise be asked thousands of times a second.
		const shortestFailureMS = 100
		alarm.Sleep(sending, trace.Duration(request.SentMS+shortestFailureMS-l.clock.Now()))
	}
	return l.reconnect(ctx, lives, &request)
}

// sendArrival is one request of an open loop. Arrivals do not wait for a
// server that is down: they fail, as a user's would.
func (l *lane) sendArrival(ctx context.Context, scheduledMS float64) bool {
	lives, up := l.lives()
	if up {
		if lives, up = l.prepare(ctx); !up && ctx.Err() == nil {
			lives, _ = l.lives()
		}
	}
	l.measure(ctx, lives, &scheduledMS, nil)
	return !l.broken.Load()
}

func (l *lane) lives() (lives []*life, allAlive bool) {
	allAlive = true
	for _, hop := range l.path {
		life := hop.current.Load()
		lives = append(lives, life)
		allAlive = allAlive && life.alive()
	}
	return lives, allAlive
}

// sendCold starts every process on the path anew, and asks one question.
func (l *lane) sendCold(ctx context.Context) bool {
	for _, hop := range l.path {
		hop.stop()
	}
	if engine := l.engine(l.group.Engine); l.group.DropCaches && engine != nil {
		if err := engine.http.DropCaches(); err != nil {
			l.once("drop_caches "+l.group.Name, func() {
				l.announce(trace.EventWarning, l.group.Name, "drop_caches", "the model stayed in the page cache, so these starts are only process cold: %v", err)
			})
		}
	}
	lives := make([]*life, len(l.path))
	var launch inference.Launch
	for i := len(l.path) - 1; i >= 0; i-- { // the engine before what stands in front of it
		life, err := l.path[i].coldStart(ctx)
		if err != nil {
			l.fail(ctx, "cold_launch", err)
			return false
		}
		if lives[i] = life; life.PID != 0 {
			if launch.PID == 0 {
				launch = life.Launch
			}
			launch.ReadyMS = life.ReadyMS
		}
	}
	l.measure(ctx, lives, nil, &launch)
	return true
}

// measure sends the group's next question and records the outcome.
func (l *lane) measure(ctx context.Context, lives []*life, scheduledMS *float64, cold *inference.Launch) trace.Request {
	question, n := l.deck.deal()
	known := trace.Request{Group: l.group.Name, Turn: l.turn, ScheduledMS: scheduledMS}
	if cold != nil && cold.PID != 0 {
		known.LaunchMS, known.ReadyMS = &cold.LaunchMS, &cold.ReadyMS
	}
	request := l.attempt(ctx, lives, question, question.call(l.group, l.plan.Test.Seed+n), known)
	if l.group.Role != manifest.RoleCompanion {
		l.progress.finished(&request)
	}
	return request
}

// attempt makes one request and records it, with the fields that the caller knows.
func (l *lane) attempt(ctx context.Context, lives []*life, q question, call inference.Call, known trace.Request) trace.Request {
	call.ID = fmt.Sprintf("r%06d", l.requestCount.Add(1))
	tokens, counted := l.promptTokens[l.group.Engine][q.ID]
	counted = counted && l.group.Via == manifest.ViaServer && q.Messages != nil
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
			alarm.Sleep(context.Background(), trace.Duration(*known.ScheduledMS-l.clock.Now()))
		}
		l.note(send)
		if len(l.path) > 1 {
			l.product.behind.Store(l.path[1])
		}
	}
	request := l.path[0].Do(ctx, call)

	request.ID, request.Group, request.Turn = call.ID, known.Group, known.Turn
	request.ScheduledMS, request.LaunchMS, request.ReadyMS = known.ScheduledMS, known.LaunchMS, known.ReadyMS
	request.PromptID, request.Class, request.PromptBytes = q.ID, q.Class, q.Bytes
	if request.InputTokens == nil && counted {
		request.InputTokens = &tokens
	}
	switch request.Status {
	case trace.StatusSuccess:
		l.noteInlineReasoning(&request)
		if l.group.AnswerChecks && q.HasChecks() {
			request.AnswerFaults = q.Check(request.Answer)
			request.AnswerPass = new(len(request.AnswerFaults) == 0)
		}
	default:
		l.unsettled.Store(true)
	}
	capAnswer(&request)
	if request.Status == trace.StatusError && request.ScheduledMS != nil {
		// Its slot is free now: holding it for the search would drop arrivals in the server's name.
		failed := request
		l.inquests.Go(func() { l.record(lives, &failed) })
	} else {
		l.record(lives, &request)
	}
	return request
}

func (l *lane) record(lives []*life, request *trace.Request) {
	if request.Status == trace.StatusError {
		l.findCause(lives, request)
	}
	l.writer.Request(*request)
}

// findCause looks for a death behind a failure, the innermost first: a product
// fails because its engine did.
func (l *lane) findCause(lives []*life, request *trace.Request) {
	broke := request.ErrorCode == trace.ErrorTransport || request.ErrorCode == trace.ErrorTruncated
	for i := len(lives) - 1; i >= 0; i-- {
		if l.path[i].blame(lives[i], request, broke || i > 0) {
			return
		}
	}
}

// noteInlineReasoning warns of a server that sends reasoning as if it were the answer.
func (l *lane) noteInlineReasoning(request *trace.Request) {
	thought, _, _ := strings.Cut(request.Answer, "</think>")
	thought, tagged := strings.CutPrefix(strings.TrimSpace(thought), "<think>")
	if tagged && thought != "" { // a model whose reasoning is off may still send the empty tags
		l.once("inline_reasoning "+l.group.Name, func() {
			l.announce(trace.EventWarning, l.group.Name, "inline_reasoning", "the replies begin with reasoning in <think> tags, "+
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

// reconnect reports whether the lane can go on after a request that may have
// found its attached server gone.
func (l *lane) reconnect(ctx context.Context, lives []*life, request *trace.Request) bool {
	if !slices.Contains([]trace.ErrorCode{trace.ErrorTransport, trace.ErrorEngineExit, trace.ErrorOOMKill}, request.ErrorCode) {
		return true
	}
	err := l.path[0].reconnect(ctx, lives[0])
	if err != nil {
		l.fail(ctx, "restart", errors.Join(fmt.Errorf("%s did not come back", l.path[0].title()), err))
	}
	return err == nil
}

// settle waits for the engine to finish what failed requests left behind.
func (l *lane) settle(ctx context.Context) {
	const leastPatience = 2 * time.Minute // a prefill that has begun runs to its end
	if !l.unsettled.Swap(false) {
		return
	}
	for _, hop := range l.path {
		hop.settle(ctx, l.group.Name, max(trace.Duration(l.group.TimeoutMS), leastPatience))
	}
}

// sharesEngine reports whether another group may load this one's engine at the same time.
func (l *lane) sharesEngine() bool {
	for _, other := range l.plan.Test.Groups {
		if other.Name != l.group.Name && other.Engine == l.group.Engine && (beside(other, l.group) || beside(l.group, other)) {
			return true
		}
	}
	return false
}

// beside reports whether a companion runs during a group: its host, or another group inside that.
func beside(companion, group manifest.Group) bool {
	return companion.Role == manifest.RoleCompanion &&
		(group.Name == companion.Parent || strings.HasPrefix(group.Name, companion.Parent+"/"))
}
