//go:build linux

package run

import (
	"context"
	"sync/atomic"
	"time"

	"edgesoak/internal/plan/workload"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// turnBudget bounds the requests of an open loop, in which one arrival may send several.
type turnBudget struct {
	limit int64     // 0 is none
	end   time.Time // no later turn starts after it; zero for no end
	used  atomic.Int64
}

func newTurnBudget(start time.Time, span stretch) *turnBudget {
	b := &turnBudget{limit: int64(span.requests)}
	if span.length > 0 {
		b.end = start.Add(span.length)
	}
	return b
}

func (b *turnBudget) take() bool { return b.limit == 0 || b.used.Add(1) <= b.limit }

// playArrival sends what one arrival of an open loop asks: one request, or each
// turn of a conversation. A later turn is due when its user has thought.
func (s *sender) playArrival(ctx, sending context.Context, c *workload.Client, dueMS float64, budget *turnBudget, stop func()) {
	for budget.take() {
		s.sendArrival(ctx, c, dueMS, stop)
		// With no time to think, the turn is still put together before it is due.
		think := max(trace.Duration(s.group.ThinkMS), s.lead())
		if !c.InConversation() || !budget.end.IsZero() && time.Now().Add(think).After(budget.end) {
			return
		}
		dueMS = s.journal.clock.Now() + trace.Millis(think)
		if !alarm.Sleep(sending, think-s.lead()) || sending.Err() != nil {
			return
		}
	}
}

// lead is how long before its time an arrival is put together. It keeps a long
// prompt or a file from leaving late on a slow core.
func (s *sender) lead() time.Duration { return 2*time.Millisecond + s.source.FileTime() }
