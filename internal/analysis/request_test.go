package analysis

import (
	"math"
	"slices"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestOneStreamedRequest(t *testing.T) {
	// Sent at 1000; reasoning from 1200, the answer from 1300, the last text at 1600.
	base := trace.Request{
		Status: trace.StatusSuccess, SentMS: 1000, FirstTokenMS: new(1200.0), FirstContentMS: new(1300.0),
		LastContentMS: new(1600.0), DoneMS: 1650, GapsMS: []float64{100, 250, 50}, OutputTokens: new(11),
	}
	if r := metrics.FromRow(&base, nil); r.TTFTMS != 300 || r.LatencyMS != 600 || r.MaxGapMS != 250 {
		t.Errorf("got %+v", r)
	}
	for name, c := range map[string]struct {
		change func(*trace.Request)
		tpot   float64
	}{
		"a running count": {func(r *trace.Request) { r.LastDeliveryTokens = 11 }, 40},
		"three in every chunk": {func(r *trace.Request) { r.OutputTokens, r.FirstDeliveryBytes, r.TextBytes = new(12), 12, 48 },
			44.444444},
		"three in every chunk, and an end token": {func(r *trace.Request) { r.OutputTokens, r.FirstDeliveryBytes, r.TextBytes = new(13), 12, 48 },
			44.444444},
		"most of the text in the first chunk": {func(r *trace.Request) { r.OutputTokens, r.FirstDeliveryBytes, r.TextBytes = new(12), 36, 48 },
			nan},
		"little of the text in the first chunk": {func(r *trace.Request) { r.OutputTokens, r.FirstDeliveryBytes, r.TextBytes = new(11), 4, 44 },
			40},
		"no even split, and no sizes":       {func(r *trace.Request) { r.OutputTokens = new(9) }, nan},
		"an end token and no running count": {func(r *trace.Request) { r.OutputTokens, r.FinishReason = new(5), "stop" }, 133.333333},
		"two deliveries in the first read":  {func(r *trace.Request) { r.OutputTokens, r.GapsMS = new(5), []float64{0, 350, 50} }, 200},
		"more than max_tokens":              {func(r *trace.Request) { r.OutputTokens, r.MaxTokens = new(400), 16 }, nan},
		"three in the first":                {func(r *trace.Request) { r.FirstDeliveryTokens = 3 }, 50},
		"an end token after the last text":  {func(r *trace.Request) { r.OutputTokens, r.LastDeliveryTokens = new(6), 5 }, 100},
		"one delivery":                      {func(r *trace.Request) { r.GapsMS = nil }, nan},
		"no count":                          {func(r *trace.Request) { r.OutputTokens = nil }, nan},
		"a count of one":                    {func(r *trace.Request) { r.OutputTokens = new(1) }, nan},
	} {
		row := base
		c.change(&row)
		if got := metrics.FromRow(&row, nil).TPOTMS; got != c.tpot && (known(got) || known(c.tpot)) {
			t.Errorf("%s: TPOT %v, want %v", name, got, c.tpot)
		}
	}
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	// The upper ranks are the least k with P(Binomial(n, p) < k) ≥ 0.95; 0 is none.
	for _, c := range []struct{ n, p50, p95, p99, upper50, upper95, upper99 float64 }{
		{1, 1, 1, 1, 0, 0, 0}, {4, 2, 4, 4, 0, 0, 0}, {5, 3, 5, 5, 5, 0, 0}, {20, 10, 19, 20, 15, 0, 0},
		{58, 29, 56, 58, 36, 0, 0}, {59, 30, 57, 59, 37, 59, 0}, {60, 30, 57, 60, 37, 60, 0}, {100, 50, 95, 99, 59, 99, 0},
		{298, 149, 284, 296, 164, 290, 0}, {299, 150, 285, 297, 165, 291, 299}, {5000, 2500, 4750, 4950, 2559, 4776, 4962},
	} {
		samples := []float64{nan}
		for v := c.n; v > 0; v-- {
			samples = append(samples, v)
		}
		d := metrics.DistributionOf(samples)
		got := []float64{float64(d.N), d.Min, d.Mean, d.Max, d.P50, d.P95, d.P99, d.Upper95["p50"], d.Upper95["p95"], d.Upper95["p99"]}
		if want := []float64{c.n, 1, (c.n + 1) / 2, c.n, c.p50, c.p95, c.p99, c.upper50, c.upper95, c.upper99}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestEveryOutcomeHasItsOwnCount(t *testing.T) {
	f := newFixture(t)
	f.plan("B", slo(manifest.SLO{DeadlineMS: new(1000.0)}))
	f.reply(trace.WarmupGroup, 0, 900, 1, 2)
	rows := f.replies("B", 1000, 3)
	rows[0].FinishReason, rows[0].MaxTokens = "length", 10
	rows[1].FinishReason, rows[1].MaxTokens = "length", 64
	f.reply("B", 4000, 500, 100, 10)
	cutOff := f.reply("B", 5500, 9, 100, 5)
	cutOff.Status, cutOff.ErrorCode = trace.StatusError, trace.ErrorTruncated
	f.failure("B", 6000, 6100, trace.StatusError, trace.ErrorHTTP).HTTPStatus = 503
	f.failure("B", 6100, 6200, trace.StatusError, trace.ErrorHTTP).HTTPStatus = 400
	f.failure("B", 6200, 6300, trace.StatusError, trace.ErrorHTTP).HTTPStatus = 503
	f.failure("B", 6300, 6400, trace.StatusCancelled, "")
	f.failure("B", 6400, 11000, trace.StatusTimeout, "")
	r := f.analyse()
	r.expect("B", figures{
		"window_s": 10, "start_elapsed_ms": 1000, "end_elapsed_ms": 11000, "loop": "closed", "start": "warm",
		"attempts": 10, "success": 4, "timeout": 1, "error": 4, "cancelled": 1, "scheduled": 10, "dropped": 0,
		"errors": "map[http:3 truncated:1]", "error_shares.http": 0.3, "http_errors": "map[400:1 503:2]", "http_error_shares.503": 0.2,
		"timeout_share": 0.1, "failure_rate": 0.5, "deadline_attainment": 0.3, "cut_by_max_tokens": 1, "cut_by_context": 1,
		"ttft_ms.n": 4, "ttft_ms.min": 100, "ttft_ms.max": 500, "ttft_ms.mean": 200, "latency_ms.max": 1400, "gap_unit": "token",
		"requests_per_s": 0.4, "tokens_per_s": 4.5, "goodput_requests_per_s": 0.3, "goodput_tokens_per_s": 3,
		"answer_pass_rate": nil, "first_visible_ms": nil, "lateness_ms": nil, "startup_ms": nil, "questions": nil,
		"power": nil, "temperature_c": nil, "throttled_s": nil, "swap_out_pages": nil, "steady": nil, "drift": nil,
	})
	r.expectVerdict(summary.Measured)
	r.expectWarnings("context_full")
}

func TestGoodputIsAllOrNothingAndEqualMeetsABound(t *testing.T) {
	f := newFixture(t)
	f.plan("B", slo(manifest.SLO{TTFTMS: new(300.0), MaxGapMS: new(40.0)}))
	// 1024.4 − 724.4 is a little over 300 in binary.
	f.reply("B", 724.4, 300, 40, 20)
	f.reply("B", 2000, 300.001, 10, 30)
	f.reply("B", 3000, 100, 10, 40).GapsMS[7] = 40.5
	f.reply("B", 4624.4, 100, 0, 1)
	f.analyse().expect("B", figures{
		"window_s": 4, "qualifying": 2, "tokens_per_s": 91.0 / 4, "goodput_tokens_per_s": 21.0 / 4, "tpot_ms.n": 3,
	})

	run, err := Read(f.dir)
	f.must(err)
	var misses []string
	f.must(run.EachRequest(func(_ *trace.Request, r *Request) error {
		misses = append(misses, r.Misses()...)
		return nil
	}))
	if want := []string{"TTFT 300.001 ms is over 300 ms", "max gap 40.5 ms is over 40 ms"}; !slices.Equal(misses, want) {
		t.Errorf("got %q", misses)
	}
}

func TestAnOpenLoopCountsFromItsSchedule(t *testing.T) {
	f := newFixture(t)
	f.plan("R", slo(manifest.SLO{TTFTMS: new(130.0), DeadlineMS: new(1050.0)}), func(g *manifest.Group) { g.Rate = 1 })
	for i, row := range f.replies("R", 1000, 4) {
		row.ScheduledMS = new(row.SentMS - 20*float64(i))
	}
	f.event(trace.Event{ElapsedMS: 2500, Kind: trace.EventDropped, Group: "R"})
	r := f.analyse()
	r.expect("R", figures{
		"loop": "open", "scheduled": 5, "started": 4, "attempts": 4, "dropped": 1, "failure_rate": 0,
		"qualifying": 2, "deadline_attainment": 0.75,
		"lateness_ms.mean": 30, "latency_ms.max": 1000, "latency_from_schedule_ms.max": 1060, "ttft_ms.max": 100,
	})
	r.expectWarnings("load_generator_late")
}

func TestDecisionsHaveRowsAndNoTokens(t *testing.T) {
	f := newFixture(t)
	f.plan("Q", decisions, slo(manifest.SLO{TTFTMS: new(1.0), MaxGapMS: new(1.0), DeadlineMS: new(500.0)}))
	f.decision("Q", 1000, 400).DoneMS += 50 // validation is not timed
	f.decision("Q", 1500, 600)
	f.failure("Q", 2500, 3000, trace.StatusError, trace.ErrorInvalidBody).Questions = new(3)
	f.meter("dc", "dc_input", 100, always(8))
	f.analyse().expect("Q", figures{
		"latency_ms.n": 2, "latency_ms.min": 400, "questions": 6, "rows": 14, "questions_per_s": 3, "rows_per_s": 7, "requests_per_s": 1,
		"goodput_requests_per_s": 0.5, "power.j_per_request": 8, "power.j_per_token": nil,
		"ttft_ms": nil, "tpot_ms": nil, "tokens_per_s": nil, "goodput_tokens_per_s": nil, "gap_unit": nil, "cache": nil,
	})
}

func TestAColdGroupCountsFromLaunch(t *testing.T) {
	f := newFixture(t)
	f.plan("A", func(g *manifest.Group) { g.Cold, g.DropCaches = true, true })
	for _, launchMS := range []float64{1000, 5000} {
		row := f.reply("A", launchMS+2100, 400, 100, 6)
		row.LaunchMS, row.ReadyMS = &launchMS, new(launchMS+2000)
		f.event(trace.Event{ElapsedMS: row.DoneMS, Kind: trace.EventServerExit, Reason: "planned"})
	}
	f.column(trace.RoleProcessRSS, "engine:main", during(4000, 5000, nan, 1e9))
	f.column(trace.RoleProcessDiskRead, "engine:main", rising(1000, 3000, 1<<30))
	f.meter("dc", "dc_input", 100, always(10))
	r := f.analyse()
	r.expect("A", figures{
		"start": "storage_cold", "startup_ms.p50": 2000, "cold_wait_ms.p50": 2500, "ttft_ms.p50": 400, "window_s": 4.9,
		"engine_exits": 0, "disk_read_bytes": 1 << 30, "coverage.peak_process_rss_bytes": 1, "power.cold_start.j_per_request": 30,
	})
	r.expectWarnings()
}

func TestTheProductsMarksChunksAndChecks(t *testing.T) {
	f := newFixture(t)
	f.plan("P", viaProduct)
	mark := func(id, reason, name string, values map[string]float64) {
		f.event(trace.Event{Kind: trace.EventMark, RequestID: id, Reason: reason, Labels: map[string]string{"name": name}, Values: values})
	}
	for i, row := range f.replies("P", 1000, 4) {
		row.OutputTokens, row.CachedTokens, row.GapUnit = nil, nil, trace.GapChunk
		if i < 3 {
			row.AnswerPass, row.Class = new(i > 0), "checked"
		}
	}
	mark("r1", "first_visible", "", map[string]float64{"at_ms": 1400})
	mark("r1", "first_visible", "", map[string]float64{"at_ms": 1150})
	mark("r2", "first_visible", "", map[string]float64{"at_ms": 1999}) // before it was sent
	mark("r1", "span", "search", map[string]float64{"start_ms": 1000, "end_ms": 1030})
	mark("r1", "span", "search", map[string]float64{"start_ms": 1040, "end_ms": 1060})
	f.event(trace.Event{Kind: trace.EventCounters, Group: "P", Reason: "start", Values: map[string]float64{"predicted_tokens": 500}})
	f.event(trace.Event{Kind: trace.EventCounters, Group: "P", Reason: "end", Values: map[string]float64{"predicted_tokens": 580}})
	f.meter("dc", "dc_input", 100, always(10))
	f.analyse().expect("P", figures{
		"first_visible_ms.n": 1, "first_visible_ms.p50": 150, "spans.search.n": 1, "spans.search.p50": 50, "gap_unit": "chunk",
		"tpot_ms": nil, "output_tokens": nil, "tokens_per_s": 20, "goodput_tokens_per_s": 20, "power.j_per_token": 0.5,
		"server_counters.prompt_tokens": nil, "answer_pass_rate": 2.0 / 3, "failure_rate": 0, "cache.observed": "unknown",
		"classes.checked.attempts": 3, "classes.checked.requests_per_s": 0.75, "classes.short.answer_pass_rate": nil,
	})
}

func TestSomeTokenCountsDoNotPassForAll(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	f.replies("B", 0, 3)[1].OutputTokens = nil
	r := f.analyse()
	r.expect("B", figures{"tokens_per_s": nil, "goodput_tokens_per_s": nil, "output_tokens.n": 2})
	r.expectWarnings("tokens_uncounted")
}

func TestTheServersRatesLeaveOutTheFirstToken(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	rows := f.replies("B", 0, 2)
	rows[0].Server = &trace.ServerTimings{PromptTokens: 100, PromptMS: 80, PredictedTokens: 10, PredictedMS: 900}
	rows[1].Server = &trace.ServerTimings{PromptTokens: 100, PromptMS: 20, PredictedTokens: 1, PredictedMS: 0.001}
	f.analyse().expect("B", figures{
		"server_timings.prompt_tokens_per_s": 2000, "server_timings.decode_tokens_per_s": 10,
		"server_timings.tpot_ms.n": 1, "server_timings.tpot_ms.p50": 100,
	})
}

func TestTheCacheIsCheckedAgainstThePlan(t *testing.T) {
	for _, c := range []struct {
		declared      string
		cached, input int
		warnings      []string
	}{
		{"miss", 1, 1, nil}, {"miss", 1, 300, nil}, {"miss", 24, 40, nil}, {"miss", 70, 2000, nil},
		{"miss", 19, 20, []string{"prompt_cache_hit"}}, {"miss", 800, 2000, []string{"prompt_cache_hit"}},
		{"hit", 299, 300, nil}, {"hit", 32, 45, nil}, {"hit", 1, 300, []string{"prompt_cache_miss"}}, {"observe", 299, 300, nil},
	} {
		f := newFixture(t)
		f.plan("B", func(g *manifest.Group) { g.Cache = c.declared })
		row := f.replies("B", 0, 1)[0]
		row.CachedTokens, row.InputTokens = &c.cached, &c.input
		r := f.analyse()
		if r.expectWarnings(c.warnings...); len(r.Group("B").Voided) != len(c.warnings) {
			t.Errorf("%+v: voided %q", c, r.Group("B").Voided)
		}
	}
}

func TestAnEngineToolKeepsEveryRepeat(t *testing.T) {
	f := newFixture(t)
	f.plan("T", benchTool)
	f.edges("T", 1000, 5000, "done")
	for _, v := range []float64{10, 12, 17} {
		f.event(trace.Event{Kind: trace.EventToolSample, Group: "T", Values: map[string]float64{"decode": v}})
	}
	f.meter("dc", "dc_input", 100, always(10))
	f.atLeast("T", "tool.decode.mean", 13)
	r := f.analyse()
	r.expect("T", figures{
		"tool.decode.values": "[10 12 17]", "tool.decode.mean": 13, "tool.decode.stddev": math.Sqrt(13),
		"power.energy_j": 40, "power.j_per_token": nil, "ttft_ms": nil, "tokens_per_s": nil, "requests_per_s": nil,
	})
	r.expectVerdict(summary.Measured)
	r.expect("", figures{"scope": "engine", "verdict_note": "engine measured; product experience unverified"})
}

func TestCompleteRunsPastTheLastText(t *testing.T) {
	f := newFixture(t)
	f.plan("P", viaProduct)
	f.reply("P", 1000, 100, 50, 3).DoneMS = 2200
	f.analyse().expect("P", figures{"latency_ms.max": 200, "complete_ms.max": 1200, "classes.short.complete_ms.n": 1})
}
