//go:build linux

package run

import (
	"context"
	"time"

	"edgesoak/internal/run/load"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// send runs the group's own kind of loop for one stint.
func (l *lane) send(ctx, sending context.Context, s stint) {
	sending, stop := context.WithCancel(sending)
	defer stop()
	// A trial has no time to wait for arrivals.
	if l.group.Rate > 0 && !l.Trial {
		l.openLoop(ctx, sending, s, stop)
		return
	}
	if s.length > 0 {
		defer time.AfterFunc(s.length, stop).Stop()
	}
	loop := load.Closed{Clients: max(1, l.group.Concurrency), Requests: s.requests}
	if !l.Trial {
		loop.Think = trace.Duration(l.group.ThinkMS)
	}
	loop.Run(sending, func() {
		if l.group.Cold && !l.sendCold(ctx) || !l.group.Cold && !l.sendWarm(ctx, sending) {
			stop()
		}
	})
}

// arrivalLead keeps a long prompt, put together on a slow core, from leaving late.
const arrivalLead = 2 * time.Millisecond

func (l *lane) openLoop(ctx, sending context.Context, s stint, stop func()) {
	// A companion's turns are stretches of one schedule: an arrival at the start
	// of each would be more load than its rate.
	schedule := load.Poisson(l.group.Rate, l.plan.Test.Seed, l.stream<<32+uint64(l.turn))
	if l.group.Arrival == "constant" {
		schedule = load.Constant(l.group.Rate, l.scheduledFor)
	}
	defer l.inquests.Wait()
	start, startMS := time.Now(), l.clock.Now()
	onClock := func(due time.Time) float64 { return trace.Millis(trace.Duration(startMS) + due.Sub(start)) }

	ended := make(chan time.Time, 1)
	context.AfterFunc(sending, func() { ended <- time.Now() })
	loop := load.Open{Schedule: schedule, MaxInFlight: l.group.MaxInFlight, Arrivals: s.requests, Duration: s.length}
	// A turn can end at any moment, and must not have taken an arrival from beyond its end.
	if l.turn == 0 {
		loop.Lead = arrivalLead
	}
	loop.Run(sending,
		func(due time.Time) {
			if !l.sendArrival(ctx, onClock(due)) {
				stop()
			}
		},
		func(due time.Time) {
			l.writer.Event(trace.Event{ElapsedMS: onClock(due), Kind: trace.EventDropped, Group: l.group.Name,
				Values: map[string]float64{"late_ms": trace.Millis(time.Since(due))}})
		})
	if s.requests == 0 {
		// The quiet after the last arrival is part of the load that was asked for.
		alarm.Sleep(sending, time.Until(start.Add(s.length)))
	}
	stop()
	l.scheduledFor += max(0, (<-ended).Sub(start))
}

// noteCounters records the engine's own totals now, and again when the
// returned function is called. Totals that other work or a restart would
// falsify are left out.
func (l *lane) noteCounters(ctx context.Context) (end func()) {
	engine := l.engine(l.group.Engine)
	if engine == nil || l.group.Cold || l.sharesEngine() {
		return func() {}
	}
	note := func(edge string) {
		asking, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if values := engine.http.Counters(asking); values != nil {
			l.note(trace.Event{Kind: trace.EventCounters, Group: l.group.Name, Source: engine.name, Reason: edge, Values: values})
		}
	}
	before := engine.current.Load()
	note("start")
	return func() {
		if before.alive() && engine.current.Load() == before {
			note("end")
		}
	}
}
