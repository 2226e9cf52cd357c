package analysis

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// passing is ten replies with a TTFT of 100 ms, against a median of at most 100.
func passing(t *testing.T) *fixture {
	f := tenSeconds(t)
	f.atMost("B", "ttft_ms.p50", 100)
	return f
}

func TestVerdicts(t *testing.T) {
	timeOut := func(f *fixture) { f.requests[0].Status = trace.StatusTimeout }
	happen := func(kind trace.EventKind, group, reason string) func(*fixture) {
		return func(f *fixture) { f.event(trace.Event{ElapsedMS: 6000, Kind: kind, Group: group, Reason: reason}) }
	}
	noCriteria := func(f *fixture) { f.m.Test.Criteria = nil }
	atMost := func(group, metric string, bound float64) func(*fixture) {
		return func(f *fixture) { f.atMost(group, metric, bound) }
	}
	anySamples := func(f *fixture) { f.m.Test.Criteria[len(f.m.Test.Criteria)-1].MinSamples = new(1) }
	type changes []func(*fixture)
	for name, c := range map[string]struct {
		changes  changes
		verdict  summary.Verdict
		unpassed string
	}{
		"equal meets the bound":   {nil, summary.Accepted, ""},
		"no criteria":             {changes{noCriteria, timeOut}, summary.Measured, ""},
		"a breach on few samples": {changes{atMost("B", "ttft_ms.p99", 99)}, summary.Rejected, "B ttft_ms.p99 fail"},
		"a min": {changes{func(f *fixture) { f.atLeast("B", "tokens_per_s", 10.1) }}, summary.Rejected,
			"B tokens_per_s fail"},
		"too few samples":             {changes{atMost("B", "ttft_ms.p95", 100)}, summary.Inconclusive, "B ttft_ms.p95 inconclusive"},
		"min_samples":                 {changes{atMost("B", "ttft_ms.p95", 100), anySamples}, summary.Accepted, ""},
		"a null figure":               {changes{atMost("B", "power.mean_w", 100)}, summary.Inconclusive, "B power.mean_w inconclusive"},
		"fast survivors":              {changes{timeOut}, summary.Rejected, "B failure_rate fail"},
		"an allowed failure":          {changes{timeOut, atMost("B", "failure_rate", 0.3)}, summary.Accepted, ""},
		"a share on too few attempts": {changes{timeOut, atMost("B", "failure_rate", 0.1)}, summary.Inconclusive, "B failure_rate inconclusive"},
		"a drop":                      {changes{happen(trace.EventDropped, "B", "")}, summary.Rejected, "B dropped fail"},
		"an OOM kill":                 {changes{happen(trace.EventOOMKill, "", "")}, summary.Rejected, "oom_kills fail"},
		"an allowed OOM kill":         {changes{happen(trace.EventOOMKill, "", ""), atMost("B", "oom_kills", 1)}, summary.Accepted, ""},
		"a kill allowed elsewhere": {changes{happen(trace.EventOOMKill, "", ""), atMost("idle", "oom_kills", 1)},
			summary.Rejected, "oom_kills fail"},
		"a crash":        {changes{happen(trace.EventServerExit, "", "crash")}, summary.Rejected, "engine_exits fail"},
		"a planned exit": {changes{happen(trace.EventServerExit, "", "planned")}, summary.Accepted, ""},
		"a failed warm-up": {changes{noCriteria, happen(trace.EventFailure, "B", "warmup")}, summary.Rejected,
			"B warmup_failures fail"},
		"too hot": {changes{noCriteria, happen(trace.EventFailure, "", "max_temperature")}, summary.Rejected,
			"max_temperature_c fail"},
		"a void": {changes{happen(trace.EventVoid, "B", "gone")}, summary.Inconclusive,
			"B ttft_ms.p50 inconclusive,B failure_rate inconclusive,B dropped inconclusive"},
		"a void with no criteria": {changes{noCriteria, happen(trace.EventVoid, "B", "gone")}, summary.Inconclusive,
			"B conditions inconclusive"},
		"a void does not hide a fail": {changes{happen(trace.EventVoid, "B", "gone"), timeOut}, summary.Rejected,
			"B ttft_ms.p50 inconclusive,B failure_rate fail,B dropped inconclusive"},
		"stopped":                  {changes{func(f *fixture) { f.endReason = "stopped" }}, summary.Inconclusive, ""},
		"stopped with no criteria": {changes{noCriteria, func(f *fixture) { f.endReason = "stopped" }}, summary.Inconclusive, ""},
		"a group that never started": {changes{func(f *fixture) { f.plan("C") }}, summary.Inconclusive,
			"C failure_rate inconclusive,C dropped inconclusive"},
		"a metric of a later edgesoak": {changes{atMost("B", "joy.p50", 1)}, summary.Inconclusive, "B joy.p50 inconclusive"},
		"no success, however allowed": {changes{atMost("C", "failure_rate", 1), anySamples, func(f *fixture) {
			f.plan("C")
			f.failure("C", 16000, 17000, trace.StatusTimeout, "")
		}}, summary.Rejected, "C success fail"},
		"the limit reached as the power went": {changes{func(f *fixture) {
			f.m.Config.Limits.MaxTemperatureC, f.endReason = new(90.0), "crash"
			f.column(trace.RoleTemperature, "", during(15000, 16000, 90, 80))
		}}, summary.Rejected, "max_temperature_c fail"},
	} {
		t.Run(name, func(t *testing.T) {
			f := passing(t)
			for _, change := range c.changes {
				change(f)
			}
			f.analyse().expectVerdict(c.verdict, strings.FieldsFunc(c.unpassed, func(r rune) bool { return r == ',' })...)
		})
	}
}

func TestTheUpperBoundStandsBesideThePercentile(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	for i := range 100 {
		f.reply("B", 200*float64(i), float64(i+1), 1, 2)
	}
	f.atMost("B", "ttft_ms.p95", 97)
	r := f.analyse()
	r.expectVerdict(summary.Accepted)
	r.expect("", figures{
		"criteria.0.value": 95, "criteria.0.upper_95": 99, "criteria.0.n": 100, "criteria.0.implicit": false, "criteria.1.implicit": true,
	})
	r.expectWarnings("upper_bound_over_limit")
}

func TestImplicitCriteriaWithNoSourceBecomeWarnings(t *testing.T) {
	f := passing(t)
	f.m.MemoryWatch.Method, f.m.Config.Engines["main"] = "none", trace.Engine{Attached: true}
	r := f.analyse()
	r.expectVerdict(summary.Accepted)
	r.expect("B", figures{"oom_kills": nil, "engine_exits": nil})
	r.expectWarnings("oom_kills_not_watched", "engine_exits_not_watched")
}

func TestABoundOnARepeatOrItsPartReplacesTheImplicitOnes(t *testing.T) {
	for _, group := range []string{"E", "E/B"} {
		f := soak(t, slopeRule)
		f.requests[5].Status = trace.StatusTimeout
		f.atMost(group, "failure_rate", 0.1)
		f.analyse().expectVerdict(summary.Accepted)
	}
}

func TestInterruptedAndCancelledRequestsBreachNothing(t *testing.T) {
	build := func() *fixture {
		f := passing(t)
		f.m.Test.Groups[0].SLO.DeadlineMS = new(2000.0)
		f.atLeast("B", "deadline_attainment", 1)
		f.atLeast("B", "tokens_per_s", 10)
		f.atLeast("B", "success", 50)
		return f
	}
	f := build()
	f.edges("B", 5000, 0, "")
	f.event(trace.Event{
		ElapsedMS: 15000, Kind: trace.EventSend, Group: "B", RequestID: "open", Values: map[string]float64{"input_tokens": 900},
	})
	f.event(trace.Event{ElapsedMS: 5000, Kind: trace.EventSend, Group: "B", RequestID: "r1"})
	f.column(trace.RoleSystemPower, "", always(12.5))
	f.column(trace.RoleTemperature, "", func(ms float64) float64 { return ms / 250 })
	f.endMS, f.endReason = 20000, "crash"
	r := f.analyse()
	r.expect("B", figures{"state": "cut", "attempts": 11, "error": 1, "errors.interrupted": 1, "window_s": 15})
	r.expect("", figures{
		"complete": false, "record.sealed": false, "record.read_to_elapsed_ms": 20000, "record.damage": "[]",
		"record.last.power_w": 12.5, "record.last.temperature_c": 80,
	})
	undecided := []string{
		"B ttft_ms.p50 inconclusive", "B deadline_attainment inconclusive", "B tokens_per_s inconclusive", "B success inconclusive",
		"B failure_rate inconclusive", "B dropped inconclusive",
	}
	r.expectVerdict(summary.Inconclusive, undecided...)
	r.expectText(r.VerdictNote, "read up to 20 s")
	r.expectLeads()

	f.requests[0].Status = trace.StatusTimeout
	if r := f.analyse(); r.Verdict != summary.Rejected {
		t.Errorf("a timeout before the crash gave %s", r.Verdict)
	}

	f = build()
	f.failure("B", 15000, 17000, trace.StatusCancelled, "")
	f.edges("B", 5000, 17000, "cut")
	f.endReason = "stopped"
	f.analyse().expectVerdict(summary.Inconclusive, undecided...)
}

func TestADamagedRecordIsNeverAccepted(t *testing.T) {
	f := passing(t)
	path := filepath.Join(f.write(), trace.TelemetryFile)
	data, err := os.ReadFile(path)
	f.must(err)
	data[len(data)-10] ^= 0xff
	f.must(os.WriteFile(path, data, 0o600))
	r := analyse(t, f.dir)
	r.expectVerdict(summary.Inconclusive)
	r.expectWarnings("record_damaged")
	r.expectText(r.Record.Damage[0], trace.TelemetryFile)
}

func TestAFailedSetUpGivesItsCause(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	w, err := trace.Create(dir, trace.WriterOptions{Manifest: manifest.Manifest{Format: 1}})
	if err != nil || w.Close("setup_failed", "no such model") != nil {
		t.Fatal(err)
	}
	analyse(t, dir).expect("", figures{
		"verdict": "inconclusive", "verdict_note": "the set-up failed: no such model", "record.end_reason": "setup_failed",
	})
}

func TestAVerdictClaimsNoMoreThanWasTested(t *testing.T) {
	f := tenSeconds(t)
	f.plan("P", viaProduct)
	f.replies("P", 16000, 5)
	f.m.Test.StarterPrompts, f.m.Simulated = true, true
	f.analyse().expect("", figures{"scope": "product", "simulated": true})

	f.atMost("B", "ttft_ms.p50", 100)
	f.analyse().expect("", figures{
		"scope": "server", "not_covered": "[product_path steady_state cold_start power answer_quality product_prompts enclosure]",
	})

	f.m.Test.StarterPrompts, f.m.Config.Environment = false, map[string]any{"enclosure": "sealed"}
	f.atLeast("P", "answer_pass_rate", 1)
	f.atMost("B", "steady.power.mean_w", 10)
	f.analyse().expect("", figures{"scope": "product", "not_covered": "[cold_start]"})
}

func TestWhatHasNoSensorIsRefusedBeforeTheRun(t *testing.T) {
	f := soak(t, slopeRule)
	f.m.Config.Limits.MaxTemperatureC = new(100.0)
	f.atMost("E", "power.max_w", 1)
	f.atMost("idle", "temperature_c.max", 1)
	f.atMost("B", "ttft_ms.p50", 1)
	f.must(CheckSensors(&f.m))

	f.m.Channels.Columns[0].Unavailable, f.m.SystemPowerSource = "no thermal zone", nil
	f.atMost("B", "peak_process_rss_bytes", 1)
	err := CheckSensors(&f.m)
	for _, part := range []string{
		"power.max_w of group E", "temperature_c.max of the idle baseline", "slope rule of group E",
		"max_temperature_c", "no thermal zone", `"engine:main"`,
	} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%v does not name %q", err, part)
		}
	}
}
