package power

import (
	"errors"
	"fmt"
	"math"
	"time"

	"edgesoak/internal/record/event"
	"edgesoak/power/internal/source"
	"edgesoak/trace"
)

const (
	// faultSpacingMS keeps a meter that flaps from flooding the events. Its rows still name every gap.
	faultSpacingMS = 1000
	// counterSpacingMS is how often a meter's own energy total is logged.
	counterSpacingMS = 10_000
	// slowReadings in a row, each too late to join the one before, show that the stated period is wrong.
	slowReadings = 10
)

// checker turns a driver's answers into rows and events.
type checker struct {
	*Meter
	event func(trace.Event)

	last      trace.PowerReading
	fault     string // the status of the gap that has been announced
	faultMS   float64
	same      source.Reading // the first of the latest run of equal readings
	sameMS    float64
	slow      int
	warned    map[string]bool
	count     counter
	countedMS float64
}

func newChecker(m *Meter, event func(trace.Event)) *checker {
	never := math.Inf(-1)
	return &checker{
		Meter: m, event: event, warned: map[string]bool{}, faultMS: never, countedMS: never,
		last: trace.PowerReading{ElapsedMS: never}, same: source.Empty(), count: counter{step: m.info.CounterStep, shown: math.NaN()},
	}
}

func (w *checker) emit(e trace.Event) {
	e.Source = w.description.Name
	w.event(e)
}

// judge returns an answer's row, unless it only repeats a gap that the last row named.
func (w *checker) judge(a answer) (trace.PowerReading, bool) {
	ms := max(w.clock.Now()-trace.Millis(time.Since(a.At)), w.last.ElapsedMS)
	stuckSinceMS := math.NaN()
	if a.err == nil && w.frozen(a.Reading, ms) {
		stuckSinceMS = w.sameMS
		a = answer{source.Empty(), source.Gapf(source.Stuck,
			"every value has stood still for %.0f s; switch the meter off and on, or release its HOLD key", (ms-w.sameMS)/1000)}
	}
	row := trace.PowerReading{
		ElapsedMS: ms, Meter: w.description.Name, Watts: tidy(a.Watts), Volts: tidy(a.Volts), Amps: tidy(a.Amps), Status: source.Status(a.err),
	}
	if errors.Is(a.err, errHung) && w.fault != "" {
		row.Status = w.fault // mending a link can take a while
	}
	switch {
	case a.err == nil:
		if w.fault != "" {
			w.emit(trace.Event{ElapsedMS: ms, Kind: trace.EventSensorBack, Reason: w.fault})
			w.fault = ""
		}
		w.warnOf(row)
		w.count.add(a.Joules, a.Watts, ms)
		if ms-w.countedMS >= counterSpacingMS || w.count.restarted {
			w.logCounter()
		}
	case row.Status != w.fault && ms-w.faultMS >= faultSpacingMS:
		w.fault, w.faultMS = row.Status, ms
		w.emit(event.With(trace.Event{ElapsedMS: ms, Reason: row.Status, Message: a.err.Error()},
			event.SensorFault{SinceMS: stuckSinceMS}))
	case !source.Answered(a.err) && row.Status == w.last.Status && ms-w.last.ElapsedMS < w.description.PeriodMS/2:
		return row, false
	}
	w.last = row
	return row, true
}

// tidy drops the digits that only binary arithmetic has put there.
func tidy(value float64) float64 { return math.Round(value*1e6) / 1e6 }

// frozen reports whether the readings have been equal for longer than a working
// meter's could be. Equal values alone prove nothing, so a meter with a counter
// must also have missed several counts.
func (w *checker) frozen(r source.Reading, ms float64) bool {
	differ := func(a, b float64) bool { return a != b && (!math.IsNaN(a) || !math.IsNaN(b)) }
	if differ(r.Watts, w.same.Watts) || differ(r.Volts, w.same.Volts) || differ(r.Amps, w.same.Amps) || differ(r.Joules, w.same.Joules) {
		w.same, w.sameMS = r, ms
	}
	stood := trace.Duration(ms - w.sameMS)
	return w.stuckAfter > 0 && stood >= w.stuckAfter && math.Abs(r.Watts)*stood.Seconds() >= w.stuckJoules
}

func (w *checker) warnOf(row trace.PowerReading) {
	warn := func(code, format string, args ...any) {
		if !w.warned[code] {
			w.warned[code] = true
			w.emit(trace.Event{
				ElapsedMS: row.ElapsedMS, Kind: trace.EventWarning, Reason: code, Message: "meter " + row.Meter + " " + fmt.Sprintf(format, args...),
			})
		}
	}
	if full := w.info.FullScaleAmps; full > 0 && math.Abs(row.Amps) > 0.8*full {
		warn("meter_near_ceiling",
			"read %.3g A of the %.3g A that its shunt can show, and its averaging can hide clipped peaks; fit a smaller shunt", row.Amps, full)
	}
	if step := w.info.StepWatts; step >= 1 && math.Abs(row.Watts) < 50*step {
		warn("meter_coarse",
			"reads %g W in steps of %g W, so each reading may be off by more than 1 %% from rounding alone; on a Tasmota plug, set WattRes 2",
			row.Watts, step)
	}
	spacing := row.ElapsedMS - w.last.ElapsedMS
	if w.last.Status != trace.PowerOK || spacing < 1.75*w.description.PeriodMS {
		w.slow = 0
	} else if w.slow++; w.slow == slowReadings {
		warn("meter_slow",
			"gives a reading every %.0f ms, not every %.0f ms, so part of the time is not covered; set its interval to its real rate",
			spacing, w.description.PeriodMS)
	}
}

func (w *checker) logCounter() {
	if math.IsNaN(w.count.shown) || w.count.ms <= w.countedMS {
		return
	}
	e := event.With(trace.Event{ElapsedMS: w.count.ms},
		event.MeterCounter{Joules: w.count.joules, StepJoules: w.count.step})
	if w.count.restarted {
		e.Reason, w.count.restarted = "restart", false
	}
	w.countedMS = w.count.ms
	w.emit(e)
}

func (w *checker) finish() { w.logCounter() }

// counter follows a meter's own energy total.
type counter struct {
	step      float64
	shown, ms float64 // the meter's newest total, and when
	joules    float64 // since the first, or since the last restart
	peakWatts float64
	restarted bool
}

// add starts again from 0 when the total falls, or leaps further than the power could carry it.
func (c *counter) add(shown, watts, ms float64) {
	c.peakWatts = max(c.peakWatts, math.Abs(watts))
	if math.IsNaN(shown) {
		return
	}
	// Some units count in steps ten times as coarse as their register.
	switch rise := shown - c.shown; {
	case rise < 0 || rise > 2*c.peakWatts*(ms-c.ms)/1000+10*c.step:
		c.joules, c.restarted = 0, true
	case rise > 0:
		c.joules += rise
	}
	c.shown, c.ms = shown, ms
}
