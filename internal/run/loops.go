//go:build linux

package run

import (
	"context"
	"time"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/load"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// send runs the group's own kind of loop for one stretch.
func (s *sender) send(ctx, sending context.Context, span stretch) {
	sending, stop := context.WithCancel(sending)
	defer stop()
	// A trial has no time to wait for arrivals.
	if s.group.Rate > 0 && !s.trial {
		s.openLoop(ctx, sending, span, stop)
		return
	}
	if span.length > 0 {
		defer time.AfterFunc(span.length, stop).Stop()
	}
	loop := load.Closed{Clients: max(1, s.group.Concurrency), Requests: span.requests}
	if !s.trial {
		loop.Think = trace.Duration(s.group.ThinkMS)
	}
	for len(s.clients) < loop.Clients {
		s.clients = append(s.clients, s.source.Client())
	}
	loop.Run(sending, func(n int) {
		if c := s.clients[n]; s.group.Cold && !s.sendCold(ctx, c) || !s.group.Cold && !s.sendWarm(ctx, sending, c) {
			stop()
		}
	})
}

// schedule gives an open loop's arrivals from here on, and for a replay the number of the first.
// A companion's turns are stretches of one schedule: an arrival at the start of
// each would be more load than its rate.
func (s *sender) schedule() (_ load.Schedule, first int) {
	rate, seed, stream := s.group.Rate, s.plan.Test.Seed, s.stream<<32+uint64(s.turn)
	switch {
	case s.group.Arrival == manifest.ArrivalReplay:
		// Go by what was sent, not by the time: a turn may end between an arrival's time and its dispatch.
		return load.Replay(s.source.Times()[s.arrivals:], s.scheduledFor), s.arrivals
	case s.group.Arrival == "constant":
		return load.Constant(rate, s.scheduledFor), 0
	case s.group.Range != nil:
		// A short step's arrivals would be a tenth above or below its rate by chance, and so would the capacity.
		rate *= load.Poisson(1, seed, stream).MeanWait(capacity.PlannedArrivals(&s.group))
	}
	return load.Poisson(rate, seed, stream), 0
}

func (s *sender) openLoop(ctx, sending context.Context, span stretch, stop func()) {
	schedule, first := s.schedule()
	defer s.diagnoses.Wait()
	start, startMS := time.Now(), s.journal.clock.Now()
	onClock := func(due time.Time) float64 { return trace.Millis(trace.Duration(startMS) + due.Sub(start)) }

	ended := make(chan time.Time, 1)
	context.AfterFunc(sending, func() { ended <- time.Now() })
	loop := load.Open{Schedule: schedule, MaxInFlight: s.group.MaxInFlight, Arrivals: s.source.Arrivals(span.requests), Duration: span.length}
	client := func(int) *workload.Client { return s.source.Client() }
	if s.group.Arrival == manifest.ArrivalReplay {
		loop.Arrivals, client = span.requests, func(n int) *workload.Client { return s.source.ClientAt(first + n) }
	}
	// A turn can end at any moment, and must not have taken an arrival from beyond its end.
	if s.turn == 0 {
		loop.Lead = s.lead()
	}
	budget := newTurnBudget(start, span)
	s.arrivals += loop.Run(sending,
		func(n int, due time.Time) { s.playArrival(ctx, sending, client(n), onClock(due), budget, stop) },
		func(due time.Time) {
			s.journal.event(event.With(trace.Event{ElapsedMS: onClock(due), Group: s.group.Name},
				event.Dropped{LateMS: trace.Millis(time.Since(due))}))
			if s.observe != nil {
				s.observe(nil)
			}
		})
	if span.requests == 0 {
		// The quiet after the last arrival is part of the load that was asked for.
		alarm.Sleep(sending, time.Until(start.Add(span.length)))
	}
	stop()
	s.scheduledFor += max(0, (<-ended).Sub(start))
}

// noteCounters records the engine's own totals now, and again when the
// returned function is called. Totals that other work or a restart would
// falsify are left out.
func (s *sender) noteCounters(ctx context.Context) (end func()) {
	engine := s.engine
	if engine == nil || s.group.Cold || s.sharesEngine {
		return func() {}
	}
	note := func(edge string) {
		asking, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if values := engine.http.Counters(asking); values != nil {
			s.journal.note(trace.Event{Kind: trace.EventCounters, Group: s.group.Name, Source: engine.name, Reason: edge, Values: values})
		}
	}
	before := engine.Current()
	note("start")
	return func() {
		if before.Alive() && engine.Current() == before {
			note("end")
		}
	}
}
