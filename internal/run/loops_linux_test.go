package run

import (
	"math"
	"testing"
	"time"

	"edgesoak/trace"
)

func TestAnOpenLoopAccountsForEveryArrival(t *testing.T) {
	q := (&queue{service: 240 * time.Millisecond}).play(t, "rate = 40\narrival = \"constant\"\nmax_in_flight = 2\nduration = \"1s\"\n")
	sent, dropped := q.of("B"), len(q.eventsOf(trace.EventDropped))
	if dropped == 0 || len(sent)+dropped != 40 {
		t.Errorf("%d were sent and %d dropped, of 40", len(sent), dropped)
	}
	for _, r := range sent {
		if r.Status != trace.StatusSuccess || r.SentMS < *r.ScheduledMS {
			t.Errorf("%+v", r)
		}
	}
}

func TestOpenLoopsThatRunTogetherDoNotArriveInStep(t *testing.T) {
	q := (&queue{service: time.Millisecond}).play(t, "rate = 5\nduration = \"10s\"\nwith = [\"Q\"]\n[[group]]\nname = \"Q\"\nrate = 5\n")
	firstGap := func(group string) float64 { return *q.of(group)[1].ScheduledMS - *q.of(group)[0].ScheduledMS }
	if math.Abs(firstGap("B")-firstGap("B/Q")) <= 1 {
		t.Error("both loops follow one schedule")
	}
}

func TestAConstantCompanionKeepsItsRateOverShortTurns(t *testing.T) {
	// No turn ends just as an arrival is due. Only a virtual clock can have such a tie, and it breaks it by chance.
	q := (&queue{service: 700 * time.Millisecond}).play(t,
		"requests = 1\nwith = [\"Q\"]\n[[group]]\nname = \"Q\"\nrate = 0.01\narrival = \"constant\"\n"+
			"[[group]]\nname = \"E\"\nrepeat = [\"B\"]\nduration = \"250s\"\n")
	if n := len(q.of("E/B/Q")); n != 3 {
		t.Errorf("%d arrivals in 250 s, at one in 100 s", n)
	}
}

func TestARangeStopsAtItsEnds(t *testing.T) {
	const clients = "concurrency = { from = 1, to = 3, attainment = 0.8 }\n"
	held := (&queue{service: time.Second}).play(t, clients+`slo = { deadline = "1m" }`)
	if starts := held.eventsOf(trace.EventGroupStart); starts[len(starts)-1].Group != "B/3" {
		t.Errorf("where every load holds, the steps are %+v", starts)
	}
	lost := (&queue{service: time.Second}).play(t, clients+`slo = { deadline = "1ms" }`)
	if sent := len(lost.of("B/1")); sent == 0 || sent >= 10 {
		t.Errorf("where no load holds, the lowest step sent %d requests", sent)
	}
}

func TestATimedGroupLastsThroughItsLastPause(t *testing.T) {
	q := (&queue{service: 10 * time.Second}).play(t, "duration = \"200s\"\nthink = \"110s\"\n")
	if ms := q.eventsOf(trace.EventGroupEnd)[0].ElapsedMS - q.eventsOf(trace.EventGroupStart)[0].ElapsedMS; ms != 200e3 ||
		len(q.of("B")) != 2 {
		t.Errorf("it sent %d requests in %v ms", len(q.of("B")), ms)
	}
}
