//go:build linux

package run

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/internal/sys/alarm"
	"edgesoak/sensors/memwatch"
	"edgesoak/trace"
)

// startInstruments records until the returned function is called. They outlive
// a cancelled run, since how it came to rest belongs in the record.
func (r *recorder) startInstruments(run context.Context) (stop func()) {
	r.memory = memwatch.Start(r.clock, r.writer.Event)
	r.manifest.MemoryWatch.Method, r.manifest.MemoryWatch.Reason = r.memory.Method()
	r.heat.open(r.manifest.Channels.Columns[temperatureColumn].Decimals)
	if limit := r.plan.Limits.MaxTemperatureC; limit != nil {
		r.guard = newHeatGuard(*limit, r.plan.Interval)
	}

	ctx, cancel := context.WithCancel(context.Background())
	// Begun on a beat, the instruments space even their first two readings evenly.
	alarm.Sleep(ctx, time.Until(alarm.Align(time.Now().Add(min(r.plan.Interval, alarm.Beat)/2), r.plan.Interval)))
	var running sync.WaitGroup
	sampled := &instrument{period: r.plan.Interval}
	instruments := []*instrument{sampled}
	for _, meter := range r.meters {
		read := &instrument{period: trace.Duration(meter.Describe().PeriodMS)}
		instruments = append(instruments, read)
		running.Go(func() {
			meter.Run(ctx, func(reading trace.PowerReading) {
				r.writer.Power(reading)
				r.Live.Power(reading)
				read.reported(reading.ElapsedMS)
			}, r.writer.Event)
		})
	}
	running.Go(func() {
		stalls := stallWatch{emit: r.journal.event, period: r.plan.Interval}
		r.sampler.Run(ctx, func(atMS float64, values []float64) {
			if r.samplesAreHeartbeats() {
				stalls.beat(atMS)
			}
			r.takeSample(atMS, values)
			sampled.reported(atMS)
		})
	})
	running.Go(func() { r.watchSelf(ctx) })
	return func() {
		// Detaching from the kernel takes a while, which the meters must still cover.
		r.memory.Close()
		r.awaitLastReadings(run, instruments)
		cancel()
		running.Wait()
		r.noteOwnCost()
	}
}

// instrument is the sampler or a meter, and when it last reported.
type instrument struct {
	period time.Duration
	latest atomic.Int64 // a time.Duration on the run's clock
}

func (i *instrument) reported(atMS float64) { i.latest.Store(int64(trace.Duration(atMS))) }

// awaitLastReadings lets every instrument report once more. A reading covers
// the time that ends at it, so without one the last group would end in a gap.
func (r *recorder) awaitLastReadings(run context.Context, instruments []*instrument) {
	// Whoever stops a run is not kept waiting for a slow meter.
	const longestWhenStopped = 5 * time.Second
	from, began := trace.Duration(r.journal.note(trace.Event{Kind: trace.EventWorkEnd})), time.Now()
	awaited := func(i *instrument) bool {
		return time.Duration(i.latest.Load()) < from && time.Since(began) < i.period*7/4
	}
	for slices.ContainsFunc(instruments, awaited) && (run.Err() == nil || time.Since(began) < longestWhenStopped) {
		time.Sleep(20 * time.Millisecond)
	}
}

// The fixed columns at the start of every telemetry row.
const (
	powerColumn       = 0
	temperatureColumn = 1
)

func (r *recorder) takeSample(atMS float64, values []float64) {
	r.writer.Telemetry(atMS, values)
	r.progress.sampled(values)
	r.Live.Sample(atMS, values)
	celsius := r.heat.add(atMS, values[temperatureColumn])
	if r.guard == nil {
		return
	}
	if end := r.guard.check(celsius); end != nil {
		r.journal.once(end.reason, func() {
			kind := trace.EventWarning
			if end.reason == endTooHot {
				kind = trace.EventFailure
			}
			r.journal.announce(kind, r.progress.group(), end.reason, "%s", end.message)
			r.abort(end)
		})
	}
}
