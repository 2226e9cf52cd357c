package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/supervisor"
	"edgesoak/sensors"
	"edgesoak/trace"
)

// queue is a server on a virtual clock that answers one request at a time, and the record that is kept of it.
type queue struct {
	service time.Duration
	// diesAt is the request, counted from 1, at which its process ends. It restarts unless staysDown.
	diesAt    int
	staysDown bool

	clock    trace.Clock
	mu       sync.Mutex
	freeAt   time.Time
	served   int
	starts   int
	exited   chan struct{}
	requests []trace.Request
	events   []trace.Event
}

func (q *queue) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

func (q *queue) Start(context.Context, func(int)) (launch inference.Launch, err error) {
	q.locked(func() {
		if q.starts++; q.starts > 1 && q.staysDown {
			err = errors.New("it cannot load its model")
		} else {
			launch.PID, q.exited = q.starts, make(chan struct{})
		}
	})
	return launch, err
}

func (q *queue) down() bool {
	select {
	case <-q.Exited():
		return true
	default:
		return false
	}
}

func (q *queue) Stop() {
	if !q.down() {
		close(q.exited)
	}
}

func (q *queue) Exited() (exited <-chan struct{}) {
	q.locked(func() { exited = q.exited })
	return exited
}

func (q *queue) Exit() (string, syscall.Signal) { return "exit status 1", 0 }

func (q *queue) WaitIdle(context.Context) error {
	var freeAt time.Time
	q.locked(func() { freeAt = q.freeAt })
	time.Sleep(time.Until(freeAt))
	return nil
}

func (q *queue) do(ctx context.Context, call inference.Call, _ string) trace.Request {
	call.Ready()
	row := trace.Request{Status: trace.StatusSuccess, SentMS: q.clock.Now(), Answer: "yes"}
	var done time.Time
	var dies bool
	q.locked(func() {
		q.served++
		done, dies = time.Now().Add(max(0, time.Until(q.freeAt))+q.service), q.served == q.diesAt
	})
	if dies {
		q.Stop()
	}
	if q.down() {
		row.Status, row.ErrorCode, row.DoneMS = trace.StatusError, trace.ErrorTransport, row.SentMS
		return row
	}
	q.locked(func() { q.freeAt = done })
	select {
	case <-time.After(time.Until(done)):
		row.FirstContentMS, row.LastContentMS = new(q.clock.Now()), new(q.clock.Now())
	case <-ctx.Done():
		row.Status = trace.StatusCancelled
	}
	row.DoneMS = q.clock.Now()
	return row
}

const fivePrompts = `{"id":"a","prompt":"one","at_s":0.5}
{"id":"b","prompt":"two","at_s":30}
{"id":"c","prompt":"three","at_s":2}
{"id":"d","prompt":"four","at_s":2.01}
{"id":"e","prompt":"five","at_s":3600}
`

// play runs the groups of a plan against the queue.
func (q *queue) play(t *testing.T, groups string) *queue {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"prompts.jsonl": fivePrompts,
		"plan.toml": "[product]\nkind = \"command\"\ncommand = [\"cat\"]\n" +
			"[workload]\nprompts = \"prompts.jsonl\"\n[[group]]\nname = \"B\"\n" + groups,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	p, err := plan.Load(filepath.Join(dir, "plan.toml"), plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		q.clock = trace.NewClock()
		r := &runner{
			rec: &recorder{plan: p, sampler: new(sensors.Sampler)}, plan: p,
			progress: &progress{publish: func(headless.Status) {}, course: newCourse(&p.Test)},
			traffic:  workload.NewTraffic(&p.Inputs, p.Test.Seed, false),
			journal: &journal{
				clock: q.clock, say: func(string) {},
				event:   func(e trace.Event) { q.locked(func() { q.events = append(q.events, e) }) },
				request: func(row trace.Request) { q.locked(func() { q.requests = append(q.requests, row) }) },
			},
			product: &productPath{server: &server{name: plan.ProductSubject, do: q.do}},
		}
		r.product.server.Supervisor = supervisor.New(q, r.supervision(r.product.server, productTitle))
		r.runGroups(t.Context())
		r.product.server.Stop()
	})
	return q
}

func (q *queue) of(group string) []trace.Request {
	return slices.DeleteFunc(slices.Clone(q.requests), func(r trace.Request) bool { return r.Group != group })
}

func (q *queue) eventsOf(kind trace.EventKind) []trace.Event {
	return slices.DeleteFunc(slices.Clone(q.events), func(e trace.Event) bool { return e.Kind != kind })
}

// outcomes has a letter for each request in the order of their ends: warm-up, success, failure or abandoned.
func (q *queue) outcomes() string {
	var letters strings.Builder
	for _, r := range q.requests {
		switch {
		case r.Group == trace.WarmupGroup:
			letters.WriteByte('w')
		case r.Abandoned:
			letters.WriteByte('a')
		case r.Status == trace.StatusSuccess:
			letters.WriteByte('s')
		default:
			letters.WriteByte('f')
		}
	}
	return letters.String()
}

func TestEachKindOfLoopMeetsADeath(t *testing.T) {
	const closed, open = "requests = 8\n", "requests = 8\nrate = 2.5\narrival = \"constant\"\n"
	for _, c := range []struct {
		loop      string
		staysDown bool
		want      string
	}{
		{closed, false, "wsfwssssss"}, // it waits for the restart
		{open, false, "wsfffwssss"},   // its arrivals do not
		{closed, true, "wsf"},
		{open, true, "wsfff"},
	} {
		q := (&queue{service: 100 * time.Millisecond, diesAt: 3, staysDown: c.staysDown}).play(t, c.loop)
		failures := q.eventsOf(trace.EventFailure)
		if q.outcomes() != c.want || c.staysDown != (len(failures) == 1 && failures[0].Reason == "restart") {
			t.Errorf("%q, stays down: %v: got %s and %+v, want %s", c.loop, c.staysDown, q.outcomes(), failures, c.want)
		}
		if failed := q.of("B")[1]; failed.ErrorCode != trace.ErrorEngineExit {
			t.Errorf("the death is not named: %+v", failed)
		}
	}
}

func TestACompanionRunsAsLongAsItsHost(t *testing.T) {
	q := (&queue{service: 10 * time.Millisecond}).play(t,
		"duration = \"9.5s\"\nthink = \"1s\"\nwith = [\"Q\"]\n[[group]]\nname = \"Q\"\nrate = 1\narrival = \"constant\"\n")
	if host, beside := len(q.of("B")), len(q.of("B/Q")); host != 10 || beside != 10 || len(q.of("Q")) > 0 {
		t.Errorf("%d requests, and %d beside them", host, beside)
	}
}

func TestAShareOfUsersGiveUp(t *testing.T) {
	q := (&queue{service: 5 * time.Second}).play(t, "requests = 20\ncancel = { share = 0.2, after = \"2s\" }\n")
	if got := q.outcomes(); strings.Count(got, "a") != 4 || strings.Count(got, "s") != 16 {
		t.Errorf("got %s", got)
	}
	for _, r := range q.of("B") {
		// A lone client waits for the server, so no request queues behind an abandoned one.
		if took := r.DoneMS - r.SentMS; r.Abandoned && took != 2000 || !r.Abandoned && took != 5000 {
			t.Errorf("%s took %v ms", r.ID, took)
		}
	}
	quick := (&queue{service: time.Second}).play(t, "requests = 3\ncancel = { share = 1, after = \"2s\" }\n")
	if quick.outcomes() != "wsss" {
		t.Errorf("answers that came in time: %s", quick.outcomes())
	}
}

func TestAReplaySendsEachPromptAtItsTime(t *testing.T) {
	for settings, want := range map[string]string{
		"":                   "a@500 c@2000 d@2010 b@30000 e@3600000",
		"max_in_flight = 1":  "a@500 c@2000 b@30000 e@3600000",
		"requests = 2":       "a@500 c@2000",
		"duration = \"1m\"":  "a@500 c@2000 d@2010 b@30000",
		"duration = \"10h\"": "a@500 c@2000 d@2010 b@30000 e@3600000",
	} {
		q := (&queue{service: 100 * time.Millisecond}).play(t, "arrival = \"replay\"\n"+settings)
		startMS := q.eventsOf(trace.EventGroupStart)[0].ElapsedMS
		var sent []string
		for _, r := range q.of("B") {
			sent = append(sent, fmt.Sprintf("%s@%.0f", r.PromptID, r.SentMS-startMS))
		}
		if got := strings.Join(sent, " "); got != want || q.eventsOf(trace.EventGroupEnd)[0].ElapsedMS > 3601e3 {
			t.Errorf("%q: sent %s, want %s", settings, got, want)
		}
	}
}

// highestHeld works out the capacity from the record alone.
func (q *queue) highestHeld(deadlineMS float64) (capacity float64, steps int) {
	for _, start := range q.eventsOf(trace.EventGroupStart) {
		offered := len(slices.DeleteFunc(q.eventsOf(trace.EventDropped), func(e trace.Event) bool { return e.Group != start.Group }))
		met := 0
		for _, r := range q.of(start.Group) {
			if offered++; r.Status == trace.StatusSuccess && r.DoneMS-r.SentMS <= deadlineMS {
				met++
			}
		}
		var load float64
		if _, err := fmt.Sscanf(start.Group, "B/%g", &load); err == nil && offered >= 60 && float64(met) >= 0.95*float64(offered) {
			capacity = max(capacity, load)
		}
		steps++
	}
	return capacity, steps
}

func TestARangeFindsTheCapacityOfAKnownQueue(t *testing.T) {
	// Erlang's formula for a queue with random arrivals and a fixed service time of 1:
	// the share that waits no longer than t.
	within := func(load, t float64) (share float64) {
		for k, factorial := 0.0, 1.0; k <= t; k, factorial = k+1, factorial*(k+1) {
			share += (1 - load) * math.Exp(load*(t-k)) * math.Pow(-load*(t-k), k) / factorial
		}
		return share
	}
	random := 0.01
	for within(random+0.001, 4) >= 0.95 {
		random += 0.001
	}
	for settings, want := range map[string]float64{
		"rate = { from = 0.05, to = 5 }\narrival = \"constant\"": 1,
		"rate = { from = 0.3, to = 30 }\narrival = \"constant\"": 1,
		"rate = { from = 0.05, to = 5 }\nduration = \"1h\"":      random,
		"concurrency = { from = 1, to = 100 }":                   5,
	} {
		q := (&queue{service: time.Second}).play(t, settings+"\nslo = { deadline = \"5s\" }\n")
		if got, steps := q.highestHeld(5000); math.Abs(got-want) > 0.1*want || steps > 8 {
			t.Errorf("%q: %v in %d steps, want %v", settings, got, steps, want)
		}
		for _, r := range q.of(trace.WarmupGroup) {
			if r.DoneMS-r.SentMS != 1000 {
				t.Errorf("%q: a step began before the server had drained: %+v", settings, r)
			}
		}
	}
}
