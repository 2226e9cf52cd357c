package search

import (
	"context"
	"math"
	"time"

	"edgesoak/internal/run"
	"edgesoak/internal/search/decide"
	"edgesoak/internal/sys/alarm"
)

// coolDown gives a run of the whole plan the cool board that a plain run would
// have. Short runs only get a pause, since their order makes up for the heat.
// It reports whether the board has cooled as far as it ever will, as a step can ask.
func (r *searcher) coolDown(ctx context.Context, step decide.Step, clock decide.Time) (rested bool) {
	if len(r.File.Runs) == 0 || !r.found.HeatMatters() && !step.Rested {
		return false
	}
	host, longest := r.host, min(r.lastRun/4, time.Minute)
	switch host.Say = r.say; {
	case step.Round != decide.Whole && !step.Rested:
		host.Say = func(string) {}
	case clock.Budget > 0:
		longest = seconds(clock.Budget - clock.Spent - r.wholeLength())
	default:
		longest = math.MaxInt64
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	began := time.Now()
	if r.Rest(ctx, host, r.Dir(), r.lastRun); !step.Rested {
		return false
	}
	r.say("the heat of earlier runs may have spoilt this candidate's last run, so waiting until the board stops cooling")
	return settle(ctx, max(time.Since(began), r.lastRun), func() float64 { return run.Temperature(ctx, host.Sysroot) })
}

// settle waits until the temperature has stopped falling. A box that is slow to
// cool is looked at less often, so that its fall still shows. It is false if ctx ended first.
func settle(ctx context.Context, slowness time.Duration, celsius func() float64) bool {
	const fallC = 0.5
	for before := celsius(); alarm.Sleep(ctx, min(max(slowness, 3*time.Second), 10*time.Minute)); {
		now := celsius()
		if !(before-now > fallC) {
			return ctx.Err() == nil
		}
		before = now
	}
	return false
}
