package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// soak runs B alone, then from 10 s repeats B (1 s) and C (3 s) for 30 cycles.
// The board warms by 1 °C a second until 50 s; from then B's tokens take 80 ms, not 50.
func soak(t *testing.T, rule manifest.SteadyRule) *fixture {
	f := newFixture(t)
	f.plan("B")
	f.plan("E", repeat(&rule))
	f.plan("E/B", inside(manifest.RolePart))
	f.plan("E/C", inside(manifest.RolePart))
	for i := range 5 {
		f.reply("B", 1000*float64(i), 500, 50, 11)
	}
	for cycle := range 30 {
		atMS := 10000 + 4000*float64(cycle)
		paceMS := during(49999, 1e9, 80, 50)(atMS)
		f.reply("E/B", atMS, 1000-10*paceMS, paceMS, 11).Turn = cycle + 1
		f.reply("E/C", atMS+1000, 2000, 100, 11).Turn = cycle + 1
		f.event(trace.Event{ElapsedMS: atMS + 4000, Kind: trace.EventCycleEnd, Group: "E"})
	}
	f.column(trace.RoleTemperature, "", func(ms float64) float64 { return 30 + min(50, ms/1000) })
	f.meter("dc", "dc_input", 100, func(ms float64) float64 { return map[bool]float64{true: 10, false: 20}[int(ms+1900)%4000 < 1000] })
	return f
}

var slopeRule = manifest.SteadyRule{SlopeCPerMin: 1, OverMS: 12000}

func TestARepeatAndItsParts(t *testing.T) {
	r := soak(t, slopeRule).analyse()
	// Three level cycles, from 50 s on, have ended at 62 s.
	r.expect("E", figures{
		"attempts": 60, "window_s": 120, "tokens_per_s": 5.5, "power.energy_j": 2100, "ttft_ms": nil, "latency_ms": nil, "drift": nil,
		"steady.steady_window_start_elapsed_ms": 62000, "steady.steady_window_end_elapsed_ms": 130000, "steady.attempts": 34,
		"steady.temperature_c.min": 80, "steady.power.mean_w": 17.5,
	})
	r.expect("E/B", figures{
		"attempts": 30, "window_s": 30, "requests_per_s": 1, "power.energy_j": 300, "tpot_ms.min": 50,
		"steady.steady_window_start_elapsed_ms": 62000, "steady.window_s": 17, "steady.tpot_ms.min": 80, "steady.power.j_per_request": 10,
		"drift.tpot_p50": 1.6, "drift.ttft_p50": 0.4, "drift.latency_p50": 1, "drift.baseline": "B",
		"drift.baseline_temperature_c": 32.5, "drift.steady_temperature_c": 80, "drift.baseline_throttled": false,
	})
	r.expect("E/C", figures{
		"window_s": 90, "power.mean_w": 20, "drift.baseline": "first five minutes", "drift.baseline_n": 13, "drift.tpot_p50": 1,
	})
	r.expectWarnings()
}

func TestAMeterSlowerThanATurnGivesThePartNoJoulesPerToken(t *testing.T) {
	f := soak(t, slopeRule)
	f.meter("wall", "wall", 2000, always(20))
	f.endMS = 132e3
	r := f.analyse()
	r.expect("E/B", figures{"meters.wall.mean_w": 20, "meters.wall.j_per_token": nil, "meters.dc.j_per_request": 10})
	r.expect("E/C", figures{"meters.wall.j_per_request": 60})
}

func TestAnEventBetweenTurnsBelongsToTheTurnBefore(t *testing.T) {
	f := soak(t, slopeRule)
	f.requests[5].DoneMS -= 500
	f.event(trace.Event{ElapsedMS: 10800, Kind: trace.EventServerExit, Reason: "crash"})
	r := f.analyse()
	for name, exits := range map[string]int{"B": 0, "E": 1, "E/B": 1, "E/C": 0} {
		r.expect(name, figures{"engine_exits": exits})
	}
}

func TestARuleThatIsNeverMetLeavesNoWindow(t *testing.T) {
	f := soak(t, slopeRule)
	f.columns[0] = func(ms float64) float64 { return 30 + ms/20e3 }
	f.atMost("E/B", "steady.tpot_ms.p50", 500)
	r := f.analyse()
	r.expect("E/B", figures{"steady": nil, "drift": nil})
	r.expectVerdict(summary.Inconclusive, "E/B steady.tpot_ms.p50 inconclusive")
	r.expectText(r.Criteria[0].Reason, "+3 °C a minute")
	r.expectWarnings("steady_not_reached")
}

func TestOnlyAGroupThatEndedOnItsHoldMayCoolAfterIt(t *testing.T) {
	for reason, want := range map[string]any{"steady": 62000, "done": nil} {
		rule := slopeRule
		rule.HoldMS = 60000
		f := soak(t, rule)
		f.edges("E", 10000, 130000, reason)
		f.columns[0] = func(ms float64) float64 { return 30 + min(50, ms/1000) - max(0, ms-123000)/1000 }
		f.analyse().expect("E", figures{"steady.steady_window_start_elapsed_ms": want})
	}
}

func TestACoarseSensorAndAThrottledBaselineAreSaid(t *testing.T) {
	f := soak(t, slopeRule)
	f.columns[0] = func(ms float64) float64 { return 0.9 * float64(int(min(50, ms/1000))) }
	f.column(trace.RoleThrottle, "heat", during(1000, 2000, 1, 0))
	r := f.analyse()
	r.expectWarnings("slope_below_resolution", "baseline_throttled")
	r.expectText(r.Warnings[0].Message, "allows 0.2 °C in 12 s, but the sensor moves in steps of 0.9 °C")
}

func TestAfterTakesItsBaselineFromTheFirstFiveMinutes(t *testing.T) {
	f := newFixture(t)
	f.plan("D", func(g *manifest.Group) { g.Steady = &manifest.SteadyRule{AfterMS: new(700e3)} })
	for i := range 100 {
		paceMS := map[bool]float64{true: 40, false: 50}[i < 30]
		f.reply("D", 1000+10e3*float64(i), 100, paceMS, 10)
	}
	f.event(trace.Event{ElapsedMS: 5000, Kind: trace.EventDropped, Group: "D"})
	f.analyse().expect("D", figures{
		"steady.steady_window_start_elapsed_ms": 701000, "steady.attempts": 30, "dropped": 1, "steady.dropped": 0,
		"drift.baseline_n": 30, "drift.tpot_p50": 1.25, "drift.baseline_temperature_c": nil,
	})
}

func TestAnOpenLoopBesideAPartHasItsHostsTurns(t *testing.T) {
	f := newFixture(t)
	f.plan("E", repeat(&manifest.SteadyRule{AfterMS: new(3000.0)}))
	f.plan("E/B", inside(manifest.RolePart))
	f.plan("E/B/Q", inside(manifest.RoleCompanion), decisions, func(g *manifest.Group) { g.Rate = 1 })
	for turn := 1; turn <= 4; turn++ {
		atMS := 2000 * float64(turn)
		f.replies("E/B", atMS, 1)[0].Turn, f.decision("E/B/Q", atMS+300, 100).Turn = turn, turn
	}
	f.analyse().expect("E/B/Q", figures{"window_s": 4, "requests_per_s": 1, "steady.window_s": 2, "steady.requests_per_s": 1})
}
