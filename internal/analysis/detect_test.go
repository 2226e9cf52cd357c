package analysis

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func (f *fixture) warning(atMS float64, group, code string) *trace.Event {
	f.event(trace.Event{ElapsedMS: atMS, Kind: trace.EventWarning, Group: group, Reason: code, Message: "as the run said"})
	return &f.events[len(f.events)-1]
}

func recordedIn(group, code string) func(*fixture) {
	return func(f *fixture) { f.warning(8000, group, code) }
}

func ofMeter(name, code string) func(*fixture) {
	return func(f *fixture) { f.warning(8000, "", code).Source = name }
}

func eachRow(change func(*trace.Request)) func(*fixture) {
	return func(f *fixture) { rowsFrom(change)(f, 0) }
}

func inPlan(change func(*manifest.Group)) func(*fixture) {
	return func(f *fixture) { change(&f.m.Test.Groups[0]) }
}

func all(changes ...func(*fixture)) func(*fixture) {
	return func(f *fixture) {
		for _, change := range changes {
			change(f)
		}
	}
}

// withSensors is [tenSeconds] on a board with two meters, a temperature and a sign of throttling.
func withSensors(t *testing.T) *fixture {
	f := tenSeconds(t)
	f.meter("wall", "wall", 100, during(5000, 15000, 12, 6))
	f.meter("dc", "dc_input", 100, during(5000, 15000, 10, 5))
	f.column(trace.RoleTemperature, "", func(ms float64) float64 { return 60 + ms/10000 })
	f.column(trace.RoleThrottle, "heat", always(0))
	return f
}

func giveUp(lastTextMS float64) func(*fixture) {
	return func(f *fixture) {
		f.m.Test.Groups[0].Cancel = &manifest.Cancel{Share: 0.5, AfterMS: 900}
		for i := range 6 {
			row := f.failure("B", 15000+1000*float64(i), 15900+1000*float64(i), trace.StatusCancelled, "")
			if row.Abandoned = true; lastTextMS > 0 {
				row.FirstTokenMS, row.FirstContentMS, row.LastContentMS = new(row.SentMS+50), new(row.SentMS+50), new(row.SentMS+lastTextMS)
			}
		}
	}
}

// Each limit is met by the healthy record. The trouble must block it, and must leave the spared one alone.
func TestATroubleBlocksThePassesThatItCouldHaveBought(t *testing.T) {
	const ttft, latency, hottest, watts = "ttft_ms.max 200", "latency_ms.max 2000", "temperature_c.max 108", "power.mean_w 12.5"
	const dcWatts, failures = "meters.dc.mean_w 20", "failure_rate 0.9"
	neverSteady := all(inPlan(func(g *manifest.Group) { g.Steady = &manifest.SteadyRule{SlopeCPerMin: 0.1, OverMS: 3000} }),
		func(f *fixture) { f.columns[0] = func(ms float64) float64 { return 97.5 + 14*ms/60e3 } })
	cutByContext := eachRow(func(r *trace.Request) { r.FinishReason, r.MaxTokens = "length", 64 })
	cutWithNoCount := all(cutByContext, eachRow(func(r *trace.Request) { r.OutputTokens, r.Answer = nil, "Ten short pieces of text" }))
	tooCoarse := all(inPlan(func(g *manifest.Group) { g.Steady = &manifest.SteadyRule{SlopeCPerMin: 0.1, OverMS: 3000} }),
		func(f *fixture) { f.columns[0] = during(-1, 5500, 59, 60) })
	frozen := func(f *fixture) { f.columns[0], f.endMS = always(27.8), 300e3 }
	bursts := func(f *fixture) {
		f.m.Channels.Meters[0].FilterMS, f.requests = 430, nil
		for i := range 6 {
			f.reply("B", 5000+1800*float64(i), 100, 100, 5)
		}
	}
	wallTooLow := func(f *fixture) {
		f.meters[0] = func(ms float64) (float64, string) { return during(5000, 15000, 8, 6)(ms), trace.PowerOK }
	}
	meterEvery := func(periodMS float64) func(*fixture) {
		return func(f *fixture) {
			f.m.Channels.Meters[0].PeriodMS, f.endMS = periodMS, 17000
			f.meters[0] = func(ms float64) (float64, string) { return during(8000, 17000, 13, 10)(ms), trace.PowerOK }
		}
	}
	shortRequestsEvery := func(intervalMS float64) func(*fixture) {
		return func(f *fixture) {
			f.m.Test.Groups[0].Rate, f.requests = 1000/intervalMS, nil
			f.m.Channels.Meters[0].PeriodMS, f.m.Channels.Meters[0].Averages = 500, false
			for sentMS := 5000.0; sentMS < 14700; sentMS += intervalMS {
				f.reply("B", sentMS, 100, 20, 5).ScheduledMS = new(sentMS)
			}
		}
	}
	anotherOutlet := func(f *fixture) { f.meters[1] = func(float64) (float64, string) { return 3, trace.PowerOK } }
	product := inPlan(viaProduct)
	fan := func(unit string) func(*fixture) {
		return all(recordedIn("", "fan_in_passive_plan"), func(f *fixture) { f.column(trace.RoleFan, "fan", always(50)).Unit = unit })
	}
	cold := inPlan(func(g *manifest.Group) { g.Cold, g.Classes = true, []string{"short", "long"} })
	for name, c := range map[string]struct {
		trouble               func(*fixture)
		code, blocked, spared string
	}{
		"users left before any text":       {giveUp(0), "abandoned_hide_waits", ttft, latency},
		"users left in a pause":            {giveUp(100), "abandoned_hide_waits", "max_gap_ms.max 200", ttft},
		"never steady, and its heat":       {neverSteady, "steady_not_reached", hottest, failures},
		"never steady, and its speed":      {neverSteady, "steady_not_reached", ttft, failures},
		"a sensor too coarse for the rule": {tooCoarse, "slope_below_resolution", hottest, failures},
		"a frozen sensor":                  {frozen, "temperature_dead", hottest, ttft},
		"a meter that is too slow":         {meterEvery(5500), "meter_too_slow", "power.mean_w 20", dcWatts},
		"a meter that lags":                {meterEvery(2500), "meter_lags", watts, "power.energy_j 150"},
		"bursts behind a filter":           {bursts, "meter_too_slow", "power.max_w 13", "meters.dc.max_w 13"},
		"arrivals in step with a meter":    {shortRequestsEvery(1000), "meter_in_step", watts, ttft},
		"arrivals out of step":             {shortRequestsEvery(930), "", "", watts},
		"a meter on another outlet":        {anotherOutlet, "meter_misses_load", dcWatts, watts},
		"a limit of the server's own":      {cutWithNoCount, "context_full", latency, ttft},
		"another power mode, and speed":    {recordedIn("", "power_mode_changed"), "power_mode_changed", ttft, failures},
		"another power mode, and watts":    {recordedIn("", "power_mode_changed"), "power_mode_changed", watts, failures},
		"another power mode afterwards":    {func(f *fixture) { f.warning(15500, "", "power_mode_changed") }, "", "", ttft},
		"the outer meter is low":           {wallTooLow, "outer_meter_below_inner", watts, ttft},
		"the inner meter is high":          {wallTooLow, "outer_meter_below_inner", dcWatts, hottest},
		"a meter near its ceiling":         {ofMeter("wall", "meter_near_ceiling"), "meter_near_ceiling", watts, dcWatts},
		"a meter of whole watts":           {ofMeter("wall", "meter_coarse"), "meter_coarse", watts, "power.max_w 13"},
		"whole watts, and energy":          {ofMeter("wall", "meter_coarse"), "meter_coarse", "power.j_per_request 12.5", "power.energy_j 131"},
		"a busy baseline":                  {recordedIn("", "idle_busy"), "idle_busy", "power.j_per_token_above_idle 9", "power.j_per_token 9"},
		"a fan in a passive plan":          {fan("rpm"), "fan_in_passive_plan", hottest, failures},
		"a fan header with no fan":         {fan("%"), "", "", hottest},
		"the model stayed in the cache":    {recordedIn("B", "drop_caches"), "drop_caches", ttft, hottest},
		"a cached conversation":            {recordedIn("B", "conversation_cached"), "conversation_cached", ttft, hottest},
		"a history that was dropped":       {recordedIn("B", "history_exceeds_context"), "history_exceeds_context", ttft, hottest},
		"reasoning timed as the answer":    {recordedIn("B", "inline_reasoning"), "inline_reasoning", ttft, hottest},
		"throttling that is not seen":      {recordedIn("", "throttling_unseen"), "throttling_unseen", "throttled_s 1", hottest},
		"bursts that a Pi may hide":        {recordedIn("", "throttle_bursts_unseen"), "throttle_bursts_unseen", "throttled_s 0", hottest},
		"a full context":                   {cutByContext, "context_full", latency, ttft},
		"a product's own limit":            {all(product, cutByContext), "", "", latency},
		"a product's leftover processes":   {all(product, recordedIn("", "product_left_processes")), "product_left_processes", watts, ttft},
		"a product's fields, at a server":  {recordedIn("", "product_fields"), "", "", ttft},
		"a warning of a later version":     {recordedIn("B", "new_code"), "", "", ttft},
		"a warning that is only for worse": {recordedIn("", "other_model"), "", "", ttft},
		"a product that lacked its fields": {all(product, recordedIn("", "product_fields")), "product_fields", ttft, hottest},
		"a request that was not recorded":  {recordedIn("B", "request_lost"), "request_lost", ttft, hottest},
		"a class that a cold group missed": {cold, "class_not_sent", ttft, failures},
		"a flood of harmless warnings first": {func(f *fixture) {
			for range 2 * maxNotices {
				f.warning(7000, "B", "server_stuck")
			}
			f.warning(8000, "", "power_mode_changed")
		}, "power_mode_changed", ttft, failures},
		"a sleep": {func(f *fixture) { f.event(trace.Event{ElapsedMS: 8000, Kind: trace.EventSuspend}) },
			"suspend", hottest, failures},
		"a sleep before the group": {func(f *fixture) { f.event(trace.Event{ElapsedMS: 4500, Kind: trace.EventSuspend}) }, "", "", hottest},
		"arrivals that stay late": {all(inPlan(func(g *manifest.Group) { g.Rate = 1 }),
			eachRow(func(r *trace.Request) { r.ScheduledMS = new(r.SentMS / 2) })),
			"load_generator_late", ttft, hottest},
		"lost records of kills": {recordedIn("", "memory_events_lost"), "memory_events_lost", "oom_kills 0", ttft},
		"a meter and its counter": {func(f *fixture) {
			for i, joules := range []float64{0, 300} {
				f.event(trace.Event{
					ElapsedMS: 15000 * float64(i), Kind: trace.EventMeterCounter, Source: "wall",
					Values: map[string]float64{"joules": joules, "step_joules": 1},
				})
			}
		}, "meter_counter_disagrees", watts, dcWatts},
	} {
		t.Run(name, func(t *testing.T) {
			build := func(trouble func(*fixture)) result {
				f := withSensors(t)
				for _, limit := range []string{c.spared, c.blocked} {
					var metric string
					var bound float64
					if _, err := fmt.Sscan(limit, &metric, &bound); err == nil {
						f.atMost("B", metric, bound)
					}
				}
				trouble(f)
				return f.analyse()
			}
			build(all()).expectBlocked(nil)
			r := build(c.trouble)
			if c.code == "" {
				r.expectBlocked(nil)
				return
			}
			spared, blocked := r.Criteria[0], r.Criteria[1]
			if r.Verdict != summary.Inconclusive || spared.Result != summary.Pass || len(blocked.Findings) != 1 ||
				blocked.Findings[0].Code != c.code {
				t.Errorf("%s, with %+v and %+v", r.Verdict, spared, blocked)
			}
			if !slices.ContainsFunc(r.Findings, func(f summary.Finding) bool { return f.Code == c.code && f.TouchedVerdict && f.Weakens != nil }) {
				t.Errorf("the list lacks it: %+v", r.Findings)
			}
		})
	}
}

func TestAnAttainmentNeedsAnSLOAndEnoughRequests(t *testing.T) {
	for _, c := range []struct {
		slo      manifest.SLO
		requests int
		codes    []string
	}{
		{manifest.SLO{}, 300, []string{"no_slo"}},
		{manifest.SLO{TTFTMS: new(200.0)}, 6, []string{"share_unproven"}},
		{manifest.SLO{TTFTMS: new(200.0)}, 299, []string{"share_unproven"}},
		{manifest.SLO{TTFTMS: new(200.0)}, 300, nil},
	} {
		f := newFixture(t)
		f.plan("B", slo(c.slo))
		f.replies("B", 0, c.requests)
		f.atLeast("B", "slo_attainment", 0.99)
		f.analyse().expectBlocked(c.codes, "B slo_attainment")
	}
}

func TestARunWithNoCriteriaInWhichMostFailedIsInconclusive(t *testing.T) {
	for failed, want := range map[int]summary.Verdict{
		0: summary.Measured, 10: summary.Measured, 18: summary.Inconclusive, 20: summary.Inconclusive,
	} {
		f := newFixture(t)
		f.plan("B")
		for _, row := range f.replies("B", 0, 20)[:failed] {
			row.Status, row.ErrorCode, row.HTTPStatus = trace.StatusError, trace.ErrorHTTP, 500
		}
		if r := f.analyse(); want == summary.Measured {
			r.expectVerdict(want)
		} else {
			r.expectBlocked([]string{"mostly_failed"}, "B failure_rate")
			r.expectText(r.VerdictNote, fmt.Sprintf("B: %d of 20 requests failed", failed))
		}
	}
}

func TestACountedGroupCannotPassOnMoreThanItsRate(t *testing.T) {
	for least, codes := range map[float64][]string{0.99: nil, 1.1: {"last_pause_missing"}} {
		f := newFixture(t)
		f.plan("B", func(g *manifest.Group) { g.Rate, g.Requests = 1, 5 })
		for i := range 5 {
			row := f.reply("B", 1000*float64(i+1), 20, 10, 3)
			row.ScheduledMS = new(row.SentMS)
		}
		f.atLeast("B", "requests_per_s", least)
		f.analyse().expectBlocked(codes, "B requests_per_s")
	}
}

func TestATimedGroupsWindowIsItsWholeDuration(t *testing.T) {
	for name, c := range map[string]struct {
		requests       int
		windowS, meanW float64
		verdict        summary.Verdict
	}{
		"its time ends it":  {0, 200, 6.5, summary.Accepted},
		"its count ends it": {2, 130, (20*20 + 110*5) / 130.0, summary.Inconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.plan("B", func(g *manifest.Group) { g.DurationMS, g.ThinkMS, g.Requests = 200e3, 110e3, c.requests })
			f.reply("B", 1000, 1000, 1000, 10)
			f.reply("B", 121e3, 1000, 1000, 10)
			f.edges("B", 1000, 1000+1000*c.windowS+5, "done")
			f.meter("dc", "dc_input", 100, func(ms float64) float64 { return during(1000, 11e3, 20, during(121e3, 131e3, 20, 5)(ms))(ms) })
			f.m.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "power.mean_w", Max: new(7.0)}}
			r := f.analyse()
			r.expect("B", figures{"window_s": c.windowS, "power.mean_w": c.meanW, "requests_per_s": 2 / c.windowS})
			r.expect("", figures{"verdict": c.verdict})
		})
	}
}

func TestAnswersOfOneTokenHaveNoGap(t *testing.T) {
	for tokens, codes := range map[int][]string{1: nil, 2: nil, 30: {"no_figure"}} { // 30 came at once, through a buffer
		f := newFixture(t)
		f.plan("B")
		for i := range 5 {
			f.reply("B", 1000*float64(i), 100, 0, 1).OutputTokens = &tokens
		}
		f.atMost("B", "max_gap_ms.max", 50)
		f.analyse().expectBlocked(codes, "B max_gap_ms.max")
	}
}

func TestABreachGetsTheRemedyOfItsCause(t *testing.T) {
	slowStart := func(f *fixture) {
		f.atMost("B", "ttft_ms.p50", 150)
		for _, row := range f.requests[3:] {
			row.FirstTokenMS, row.FirstContentMS = new(row.SentMS+200), new(row.SentMS+200)
		}
	}
	wrongAnswers := func(finish string) func(*fixture) {
		return all(func(f *fixture) { f.atLeast("B", "answer_pass_rate", 0.9) },
			eachRow(func(r *trace.Request) { r.AnswerPass, r.FinishReason, r.MaxTokens = new(false), finish, 10 }))
	}
	hang := func(f *fixture) { f.requests[4].Status = trace.StatusTimeout }
	withSLO := all(inPlan(slo(manifest.SLO{TTFTMS: new(200.0)})), func(f *fixture) { f.atLeast("B", "slo_attainment", 1) })
	for name, c := range map[string]struct {
		cause      func(*fixture)
		code, says string
	}{
		"a slow first token": {slowStart, "explained_by_lead", "Shorten the prompt"},
		"the same, throttled": {all(slowStart, func(f *fixture) { f.columns[1] = during(8000, 15000, 1, 0) }),
			"slowed_by_throttling", "Improve the cooling"},
		"wrong answers":           {wrongAnswers("stop"), "limit_breached", "larger model"},
		"answers that were cut":   {wrongAnswers("length"), "checks_cut_short", "Raise max_tokens"},
		"a hang, with one user":   {all(withSLO, hang), "requests_failed", "server's log from 0:00:09"},
		"a hang, with many":       {all(withSLO, hang, func(f *fixture) { f.replies("B", 5500, 9) }), "requests_failed", "Lower the load"},
		"no cause but the figure": {func(f *fixture) { f.atMost("B", "temperature_c.max", 50) }, "limit_breached", "Improve the cooling"},
	} {
		t.Run(name, func(t *testing.T) {
			f := withSensors(t)
			c.cause(f)
			r := f.analyse()
			if found := r.Criteria[0].Findings; r.Verdict != summary.Rejected || len(found) != 1 || found[0].Code != c.code {
				t.Fatalf("%s, with %+v", r.Verdict, found)
			}
			r.expectText(r.Criteria[0].Findings[0].Remedy, c.says)
			if c.code == "slowed_by_throttling" && slices.ContainsFunc(r.Leads, func(l summary.Lead) bool { return l.Code == "slow_first_token" }) {
				t.Errorf("leads: %+v", r.Leads)
			}
		})
	}
}

func TestASilentMeterIsNamedWithItsTrueGap(t *testing.T) {
	f := tenSeconds(t)
	f.meter("dc", "dc_input", 100, during(5900, 11000, nan, 10))
	f.event(trace.Event{ElapsedMS: 7980, Kind: trace.EventSensorFault, Source: "dc", Reason: "no_reply", Message: "no line for 2.1 s"})
	f.atMost("B", "power.mean_w", 20)
	r := f.analyse()
	r.expectBlocked([]string{"power_gap"}, "B power.mean_w")
	r.expectWarnings("sensor_fault", "power_gap")
	for _, w := range r.Warnings {
		r.expectText(w.Message, "meter dc")
		r.expectText(w.Message, "from 5.90 s to 11.1 s")
		r.expectText(w.Remedy, "Check the meter's cable")
	}
}

func TestTokenFiguresNeedCountsThatCanBeTrue(t *testing.T) {
	ones := func(n int) []int { return slices.Repeat([]int{1}, n) }
	for name, c := range map[string]struct {
		count        int
		finish       string
		fixed        bool
		chunks       []int // the tokens in each delivery, 40 ms apart
		metric, says string
		tpotMS       any
	}{
		"a fixed length that is kept":       {16, "length", true, ones(16), "latency_ms.p50", "", 40},
		"a fixed length that is not":        {6, "stop", true, ones(6), "latency_ms.p50", "at 6 of 16 tokens", 40},
		"TTFT does not rest on length":      {6, "stop", true, ones(6), "ttft_ms.p50", "", 40},
		"400 tokens of at most 16":          {400, "length", false, ones(16), "tpot_ms.p50", "cannot be true", nil},
		"twelve tokens in the first":        {16, "length", false, []int{12, 1, 1, 1, 1}, "tpot_ms.p50", "leaves the time per token open", nil},
		"three tokens in every chunk":       {15, "stop", false, []int{3, 3, 3, 3, 3}, "tpot_ms.p50", "", 40.0 / 3},
		"an end token that is only counted": {6, "stop", false, ones(5), "tpot_ms.p50", "", 40},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.plan("B", func(g *manifest.Group) { g.FixedLength, g.MaxTokens = c.fixed, 16 })
			for i := range 5 {
				row := f.reply("B", 1000*float64(i), 40, 40, len(c.chunks))
				row.OutputTokens, row.FinishReason, row.MaxTokens, row.GapUnit = &c.count, c.finish, 16, trace.GapChunk
				for _, tokens := range c.chunks {
					row.TextBytes += 5 * tokens
				}
				row.FirstDeliveryBytes = 5 * c.chunks[0]
			}
			f.atMost("B", c.metric, 1e9)
			r := f.analyse()
			if r.expect("B", figures{"tpot_ms.max": c.tpotMS}); c.says == "" {
				r.expectBlocked(nil)
			} else {
				r.expectVerdict(summary.Inconclusive, "B "+c.metric+" inconclusive")
				r.expectText(r.Criteria[0].Reason, c.says)
			}
		})
	}
}

func TestASensorThatStopsTellingTheTruthIsNamed(t *testing.T) {
	for _, c := range []struct {
		spoil        spoiler
		metric, says string
	}{
		{hottestZone(nan), "temperature_c.max", "gave no true reading"},
		{hottestZone(-40), "temperature_c.max", "gave no true reading"},
		{hottestZone(0), "temperature_c.max", "gave no true reading"},
		{meterReads(0), "power.j_per_token", "no running board draws"},
	} {
		f := withSensors(t)
		f.column(trace.RoleZone, "hot", always(70))
		f.atMost("B", c.metric, 1e9)
		c.spoil(f, 8000)
		r := f.analyse()
		r.expectVerdict(summary.Inconclusive, "B "+c.metric+" inconclusive")
		r.expectText(r.Criteria[0].Reason, c.says)
	}
}

func TestThrottlingCannotPassUnlessHeatIsWatched(t *testing.T) {
	for cause, codes := range map[string][]string{"heat": nil, "cap": {"throttling_unwatched"}} {
		f := tenSeconds(t)
		f.column(trace.RoleThrottle, cause, always(0))
		f.atMost("B", "throttled_s", 0)
		f.analyse().expectBlocked(codes, "B throttled_s")
		if doubts := SensorDoubts(&f.m); len(doubts) != len(codes) {
			t.Errorf("with %s watched, the doubts before the run are %q", cause, doubts)
		}
	}
}

func TestADriftNeedsACoolBaseline(t *testing.T) {
	for name, c := range map[string]struct {
		trouble func(*fixture)
		codes   []string
	}{
		"cool":      {all(), nil},
		"throttled": {func(f *fixture) { f.column(trace.RoleThrottle, "heat", during(1000, 3000, 1, 0)) }, []string{"baseline_throttled"}},
		"still warm": {func(f *fixture) { f.event(trace.Event{Kind: trace.EventCooldown, Group: "B", Reason: "timeout"}) },
			[]string{"baseline_throttled"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := soak(t, slopeRule)
			f.atMost("E/B", "drift.tpot_p50", 2)
			f.atMost("E/B", "tpot_ms.p50", 100)
			c.trouble(f)
			f.analyse().expectBlocked(c.codes, "E/B drift.tpot_p50")
		})
	}
}

func TestAColdGroupOfOneRequestNeedNotSendEveryClass(t *testing.T) {
	f := newFixture(t)
	f.plan("B", func(g *manifest.Group) { g.Cold, g.Classes = true, []string{"short", "long"} })
	f.replies("B", 0, 1)
	f.m.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "ttft_ms.max", Max: new(200.0), MinSamples: new(1)}}
	r := f.analyse()
	r.expectBlocked(nil)
	r.expectWarnings("class_not_sent")
}

func TestAProductsDeadlineRunsToItsEnd(t *testing.T) {
	for deadlineMS, want := range map[float64]int{1500: 0, 2000: 1} {
		f := newFixture(t)
		f.plan("B", viaProduct, slo(manifest.SLO{DeadlineMS: &deadlineMS}))
		f.replies("B", 0, 1)[0].DoneMS += 1000 // it speaks the answer
		f.analyse().expect("B", figures{"deadline_attainment": want, "latency_ms.max": 1000, "complete_ms.max": 2000})
	}
}

func TestOneLostFileHidesNothingInTheOthers(t *testing.T) {
	f := passing(t)
	f.write()
	for _, name := range []string{trace.PowerFile, trace.LogFile, trace.TelemetryFile} {
		f.must(os.Remove(filepath.Join(f.dir, name)))
		r := analyse(t, f.dir)
		r.expectBlocked([]string{summary.CodeUnfinished})
		r.expect("B", figures{"state": "done", "success": 10})
		r.expectText(strings.Join(r.Record.Damage, " "), name)
	}
}

func TestATrialForeseesAClassThatWillNotBeSent(t *testing.T) {
	for firstLong, warnings := range map[int][]string{5: nil, 6: {"class_not_sent"}} {
		f := newFixture(t)
		f.m.Mode, f.m.PromptClasses = manifest.ModeTrial, map[string]map[string]int{"B": {"short": 1, "long": firstLong}}
		f.plan("B", func(g *manifest.Group) { g.Requests = 5 })
		f.replies("B", 0, 2)
		f.atMost("B", "ttft_ms.p50", 200)
		r := f.analyse()
		r.expectWarnings(warnings...)
		r.expect("", figures{"trial.criteria.0.enough": warnings == nil})
	}
}
