package llama

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/internal/sim/pace"
)

// What the board feels of each kind of work.
const (
	loadLoading = 0.4
	loadDecode  = 0.75
	loadPrefill = 1.0
	// sharedStepCost is how much longer a step takes for each further stream in it.
	sharedStepCost = 0.2
	// catchUp is how much lateness the next steps make up for.
	catchUp = 2 * time.Millisecond
)

// task is one request on its way through a slot.
type task struct {
	ctx       context.Context
	prompt    []int32
	readCache bool
	length    int // tokens to generate
	// steps holds a token's progress for as long as the handler needs to take it.
	steps chan progress
	// slowdown and holdAt are how faults reach the engine.
	slowdown atomic.Int64
	holdAt   int // tokens after which no more come; -1 for none

	progress
	prefilled      int
	started, first time.Time
}

// progress is a request's "timings".
type progress struct {
	CacheN      int     `json:"cache_n"`
	PromptN     int     `json:"prompt_n"`
	PromptMS    float64 `json:"prompt_ms"`
	PredictedN  int     `json:"predicted_n"`
	PredictedMS float64 `json:"predicted_ms"`
}

type slot struct {
	task   *task
	cached []int32
	used   time.Time
}

// totals are the counters of /metrics.
type totals struct {
	promptTokens, predictedTokens int
	promptMS, predictedMS         float64
}

// engine is the inference loop. As in llama.cpp, one step serves every slot, so
// one request's prefill stalls the streams of the others.
type engine struct {
	options options
	board   *pace.Board
	wake    chan struct{}

	mu     sync.Mutex
	queue  []*task
	slots  []slot
	totals totals
}

func newEngine(o options, b *pace.Board) *engine {
	return &engine{options: o, board: b, wake: make(chan struct{}, 1), slots: make([]slot, o.slots)}
}

func (e *engine) submit(t *task) {
	e.mu.Lock()
	e.queue = append(e.queue, t)
	e.mu.Unlock()
	e.nudge()
	context.AfterFunc(t.ctx, e.nudge)
}

func (e *engine) nudge() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

func (e *engine) run(ctx context.Context) {
	due := time.Now()
	for ctx.Err() == nil {
		stepping, cost, load := e.plan()
		if len(stepping) == 0 {
			e.board.SetLoad(0)
			select {
			case <-e.wake:
			case <-ctx.Done():
			}
			due = time.Now()
			continue
		}
		if time.Since(due) > catchUp {
			due = time.Now()
		}
		cost, load = e.options.onThreads(cost, load)
		due = e.board.Work(due, cost, load)
		e.advance(stepping)
	}
}

// plan fills free slots, and returns those that take part in the next step and what it costs.
func (e *engine) plan() (stepping []*slot, cost time.Duration, load float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.admit()
	room, streams, slowdown := e.options.batch, 0, int64(1)
	for i := range e.slots {
		t := e.slots[i].task
		switch {
		case t == nil || t.PredictedN == t.holdAt:
			continue
		case t.prefilled == len(t.prompt):
			streams++
		case room == 0:
			continue
		default:
			taken := min(room, len(t.prompt)-t.prefilled)
			t.prefilled, room = t.prefilled+taken, room-taken
		}
		stepping, slowdown = append(stepping, &e.slots[i]), max(slowdown, t.slowdown.Load())
	}
	// Even a prompt that is all in the cache needs one pass through the weights.
	cost = time.Duration(float64(e.options.token) * (1 + sharedStepCost*float64(max(streams-1, 0))))
	load = min(loadDecode+0.05*float64(streams-1), loadPrefill)
	if prefill := e.options.batch - room; prefill > 0 {
		cost, load = cost+time.Duration(prefill)*e.options.prefill, loadPrefill
	}
	return stepping, cost * time.Duration(slowdown), load
}

// admit frees the slots whose clients left, and gives each waiting task the free
// slot that knows most of its prompt, or else the one that has rested longest.
func (e *engine) admit() {
	gone := func(t *task) bool { return t.ctx.Err() != nil }
	for i := range e.slots {
		if s := &e.slots[i]; s.task != nil && gone(s.task) {
			s.release()
		}
	}
	for e.queue = slices.DeleteFunc(e.queue, gone); len(e.queue) > 0; e.queue = e.queue[1:] {
		t := e.queue[0]
		var best *slot
		bestShared := -1
		for i := range e.slots {
			s := &e.slots[i]
			shared := sharedPrefix(s.cached, t.prompt)
			if shared*10 < len(t.prompt) {
				shared = 0
			}
			if s.task == nil && (shared > bestShared || shared == bestShared && s.used.Before(best.used)) {
				best, bestShared = s, shared
			}
		}
		if best == nil {
			return
		}
		if t.readCache {
			t.CacheN = min(sharedPrefix(best.cached, t.prompt), len(t.prompt)-1)
		}
		best.task, t.started, t.prefilled, t.PromptN = t, time.Now(), t.CacheN, len(t.prompt)-t.CacheN
	}
}

func sharedPrefix(a, b []int32) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func (s *slot) release() {
	s.cached, s.task, s.used = s.task.prompt[:s.task.prefilled], nil, time.Now()
}

// advance gives a token to each slot whose prompt is through.
func (e *engine) advance(stepping []*slot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	for _, s := range stepping {
		t := s.task
		if t.prefilled < len(t.prompt) {
			continue
		}
		if t.PredictedN == 0 {
			t.first, t.PromptMS = now, milliseconds(now.Sub(t.started))
			e.totals.promptTokens += t.PromptN
			e.totals.promptMS += t.PromptMS
		}
		t.PredictedN++
		t.PredictedMS = max(milliseconds(now.Sub(t.first)), 0.001)
		if t.PredictedN == t.length {
			e.totals.predictedTokens += t.PredictedN
			e.totals.predictedMS += t.PredictedMS
			s.release()
		}
		t.steps <- t.progress
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// state returns which slots are at work, how many tasks wait, and the counters.
func (e *engine) state() (busy []bool, waiting int, sums totals) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.slots {
		busy = append(busy, s.task != nil)
	}
	return busy, len(e.queue), e.totals
}
