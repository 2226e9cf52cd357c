//go:build linux

package run

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"edgesoak/board"
	"edgesoak/internal/analysis/steady"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/alarm"
	"edgesoak/sensors"
	"edgesoak/trace"
)

// heatWatch follows the board's temperature for the decisions that a run takes live.
type heatWatch struct {
	mu      sync.Mutex
	scale   float64
	latest  float64
	tracker *steady.Tracker
	held    func()
}

func (h *heatWatch) open(decimals int) {
	h.scale, h.latest = math.Pow10(decimals), math.NaN()
}

// add takes a sample and returns it as the record has it, so that the analysis
// comes to the same steady window.
func (h *heatWatch) add(atMS, celsius float64) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.latest = math.Round(celsius*h.scale) / h.scale
	if h.tracker != nil {
		h.tracker.Add(atMS, h.latest)
		if h.tracker.Held(atMS) {
			h.held()
		}
	}
	return h.latest
}

func (h *heatWatch) temperature() float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest
}

// follow calls held once the tracker's window has lasted long enough. Nil ends that.
func (h *heatWatch) follow(tracker *steady.Tracker, held func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tracker, h.held = tracker, held
}

func (h *heatWatch) endCycle(atMS float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tracker != nil {
		h.tracker.EndCycle(atMS)
	}
}

// coolDown makes a group wait for the temperature that it is to start from.
// Once that is reached, refresh may load again what the wait has let go.
func (r *runner) coolDown(ctx context.Context, group manifest.Group, refresh func()) {
	rule := group.Cooldown
	if rule == nil || r.trial {
		return
	}
	limit := trace.Duration(rule.TimeoutMS)
	r.progress.begin("cooling", group.Name, 0, limit)
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	startMS := r.journal.clock.Now()
	r.awaitCool(ctx, waiting, rule.ToC)
	refresh()
	reason, celsius := "reached", r.awaitCool(ctx, waiting, rule.ToC)
	if !(celsius <= rule.ToC) {
		reason = "timeout"
	}
	if ctx.Err() == nil {
		r.journal.note(event.With(trace.Event{Group: group.Name, Reason: reason},
			event.Cooldown{WaitedMS: r.journal.clock.Now() - startMS, TemperatureC: celsius}))
	}
}

// awaitCool returns the first temperature from now on that is at most toC, or
// the latest when the waiting is over. A missing one is NaN, and so not cool enough.
func (r *runner) awaitCool(ctx, waiting context.Context, toC float64) float64 {
	// The sample in hand is from before the last work, so one interval is always waited.
	for {
		alarm.Sleep(ctx, r.plan.Interval)
		if celsius := r.rec.heat.temperature(); celsius <= toC || waiting.Err() != nil {
			return celsius
		}
	}
}

// Temperature reads the board's hottest zone once. It is NaN without a sensor.
func Temperature(ctx context.Context, sysroot string) float64 {
	celsius := math.NaN()
	sampler, err := sensors.New(sensors.Options{
		Board: board.Detect(sysroot), Clock: trace.NewClock(), Interval: time.Second, OnEvent: func(trace.Event) {},
	})
	if err != nil {
		return celsius
	}
	defer sampler.Close()
	ctx, done := context.WithCancel(ctx)
	defer done()
	sampler.Run(ctx, func(_ float64, values []float64) {
		celsius = values[temperatureColumn]
		done()
	})
	return celsius
}

// Rest waits between two repeats of a plan until the board is about as cool as
// before the first. With no sensor it waits as long as the last run took, up to a minute.
func Rest(ctx context.Context, o Options, firstC float64, lastRun time.Duration) {
	const (
		marginC = 2
		longest = 30 * time.Minute
	)
	forgetPeakRSS()
	if math.IsNaN(firstC) {
		pause := min(lastRun, time.Minute).Round(time.Second)
		o.Say(fmt.Sprintf("resting for %v, since there is no temperature to wait for", pause))
		alarm.Sleep(ctx, pause)
		return
	}
	o.Say(fmt.Sprintf("waiting for the board to cool to %.1f °C", firstC+marginC))
	waiting, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	for !(Temperature(ctx, o.Sysroot) <= firstC+marginC) {
		if !alarm.Sleep(waiting, 2*time.Second) {
			if ctx.Err() == nil {
				o.Say(fmt.Sprintf("still warmer after %v; the next run starts from there", longest))
			}
			return
		}
	}
}
