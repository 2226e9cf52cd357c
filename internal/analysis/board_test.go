package analysis

import (
	"slices"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/derived"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// tenSeconds has an idle baseline, then ten one-second replies from 5 s to 15 s.
func tenSeconds(t *testing.T) *fixture {
	f := newFixture(t)
	f.idle(4000)
	f.plan("B")
	f.replies("B", 5000, 10)
	return f
}

func TestEnergyIsDividedByTheWorkOfItsWindow(t *testing.T) {
	f := tenSeconds(t)
	f.requests[9].Status = trace.StatusTimeout
	f.meter("wall", "wall", 1000, during(5000, 15000, 18, 6))
	f.meter("dc", "dc_input", 100, during(5000, 15000, 13.5, 4.5))
	f.m.Channels.Meters[0].Accuracy = "0.5 %"
	r := f.analyse()
	r.expect("B", figures{
		"power.point": "wall", "power.accuracy": "0.5 %", "power.mean_w": 18, "power.max_w": 18, "power.coverage": 1,
		"power.energy_j": 180, "power.energy_above_idle_j": 120, "power.j_per_token": 2, "power.j_per_request": 20,
		"meters.dc.point": "dc_input", "meters.dc.energy_j": 135, "meters.dc.j_per_token_above_idle": 1, "power.prefill": nil,
	})
	r.expect("", figures{"idle.power.mean_w": 6, "idle.window_s": 4, "idle.power.energy_above_idle_j": nil, "run.power.energy_j": 210})
	r.expectWarnings()
}

func TestPrefillAgainstDecodeNeedsAFastMeterAndOneRequestAtATime(t *testing.T) {
	build := func() *fixture {
		f := newFixture(t)
		f.plan("C")
		f.reply("C", 1000, 2000, 300, 11)
		f.meter("fast", "dc_input", 100, during(1000, 3000, 20, 10))
		f.meter("slow", "wall", 1000, during(1000, 3000, 20, 10))
		return f
	}
	build().analyse().expect("C", figures{
		"power.prefill.energy_j": 40, "power.prefill.j_per_token": 0.4, "power.decode.mean_w": 10, "power.decode.j_per_token": 3,
		"meters.slow.prefill": nil, "meters.slow.energy_j": 70,
	})
	f := build()
	f.reply("C", 1500, 2000, 300, 5)
	f.analyse().expect("C", figures{"power.prefill": nil, "power.decode": nil, "power.energy_j": 70})
}

func TestEnergyBelongsToThePair(t *testing.T) {
	f := tenSeconds(t)
	f.plan("B/Q", decisions, inside(manifest.RoleCompanion))
	f.decision("B/Q", 6000, 2000)
	f.meter("dc", "dc_input", 100, always(10))
	r := f.analyse()
	r.expect("B", figures{"attempts": 10, "power.energy_j": 100, "power.j_per_token": nil, "power.j_per_request": nil, "shared_with": "[B/Q]"})
	r.expect("B/Q", figures{"attempts": 1, "power.mean_w": 10, "power.j_per_request": nil, "shared_with": "[B]"})
}

func TestAGapOrAClipCanFailButNotPass(t *testing.T) {
	for name, c := range map[string]struct {
		watts   func(float64) float64
		want    figures
		warning string
	}{
		"gap": {during(8000, 9000, nan, 10), figures{
			"power.coverage": 0.9, "power.mean_w": 10, "power.energy_j": nil, "power.j_per_token": nil,
		}, "power_gap"},
		"clip": {during(8000, 8100, -15, 10), figures{"power.coverage": 0.99, "power.max_w": 15, "power.clipped": true}, "power_clipped"},
	} {
		t.Run(name, func(t *testing.T) {
			f := tenSeconds(t)
			f.meter("dc", "dc_input", 100, c.watts)
			f.atMost("B", "power.max_w", 20)
			r := f.analyse()
			r.expect("B", c.want)
			r.expectWarnings(c.warning)
			r.expectVerdict(summary.Inconclusive, "B power.max_w inconclusive")
			f.atMost("B", "power.mean_w", 9)
			f.analyse().expectVerdict(summary.Rejected, "B power.max_w inconclusive", "B power.mean_w fail")
		})
	}
	for role, metric := range map[trace.Role]string{
		trace.RoleTemperature: "temperature_c.max", trace.RoleProcessRSS: "peak_process_rss_bytes",
	} {
		f := tenSeconds(t)
		f.column(role, "engine:main", during(8000, 10000, nan, 60))
		f.atMost("B", metric, 70)
		r := f.analyse()
		r.expectVerdict(summary.Inconclusive, "B "+metric+" inconclusive")
		r.expectText(r.Criteria[0].Reason, "only 80 %")
	}
}

func TestAStuckMeterIsVoidedFromWhenItFroze(t *testing.T) {
	f := tenSeconds(t)
	f.meter("dc", "dc_input", 100, always(10))
	f.event(trace.Event{
		ElapsedMS: 12000, Kind: trace.EventSensorFault, Source: "dc", Reason: "stuck", Values: map[string]float64{"since_ms": 9000},
	})
	r := f.analyse()
	r.expect("B", figures{"power.coverage": 0.7, "power.gaps_s.stuck": 3, "power.energy_j": nil})
	r.expectWarnings("sensor_fault", "power_gap")
}

func TestMetersAreCheckedAgainstEachOtherAndTheirCounters(t *testing.T) {
	for _, c := range []struct {
		outerW, countedJ float64
		warnings         []string
	}{
		{12, 181, nil}, {9, 135, []string{"outer_meter_below_inner", "outer_meter_below_inner"}}, {12, 220, []string{"meter_counter_disagrees"}},
	} {
		f := tenSeconds(t)
		f.meter("wall", "wall", 100, always(c.outerW))
		f.meter("dc", "dc_input", 100, always(10))
		for i, joules := range []float64{1000, 1000 + c.countedJ} {
			f.event(trace.Event{
				ElapsedMS: 15000 * float64(i), Kind: trace.EventMeterCounter, Source: "wall",
				Values: map[string]float64{"joules": joules, "step_joules": 3.6},
			})
		}
		f.analyse().expectWarnings(c.warnings...)
	}
}

func TestAnAlignedLogIsOneMoreMeter(t *testing.T) {
	f := tenSeconds(t)
	series := derived.Series{Meter: trace.Meter{Name: "bench", Point: "wall", PeriodMS: 1000}}
	var readings []trace.PowerReading
	for s := range 20 {
		readings = append(readings, trace.PowerReading{
			ElapsedMS: 1000 * float64(s), Meter: "bench", Watts: float64(s + 1), Status: trace.PowerOK,
		})
	}
	series.Readings = slices.Values(readings)
	_, err := derived.Write(f.write(), series)
	f.must(err)
	analyse(t, f.dir).expect("B", figures{"meters.bench.energy_j": 110, "meters.bench.energy_above_idle_j": 80, "power": nil})
}

func TestHeatAndThrottling(t *testing.T) {
	f := tenSeconds(t)
	heat := func(ms float64) float64 { return 50 + ms/1000 }
	f.column(trace.RoleTemperature, "", heat)
	f.column(trace.RoleZone, "cpu", heat).ThrottleC = new(99.0)
	f.column(trace.RoleZone, "gpu", always(52)).ThrottleC = new(80.0)
	f.column(trace.RoleProbe, "case", always(41))
	f.column(trace.RoleThrottle, "heat", during(11000, 16000, 1, 0))
	f.column(trace.RoleThrottle, "over_current", during(9000, 12000, 0.5, 0))
	f.analyse().expect("B", figures{
		"temperature_c.start": 55, "temperature_c.end": 65, "temperature_c.max": 65, "temperature_c.mean": 60, "temperature_c.coverage": 1,
		"probes.case.max": 41, "headroom_c": 28, "throttle.causes_s.heat": 4, "throttle.causes_s.over_current": 1.5,
		"throttled_s": 5, "throttle.first_after_s": 4,
	})
}

func TestAWindowBetweenTwoTicksHasTheReadingBeforeIt(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	f.reply("B", 1010, 10, 5, 4)
	f.column(trace.RoleTemperature, "", func(ms float64) float64 { return ms / 20 })
	f.column(trace.RoleProcessRSS, "tool", during(0, 1000, 1e9, nan))
	f.analyse().expect("B", figures{"temperature_c.max": 50, "temperature_c.coverage": 1, "processes.tool": nil})
}

func TestMemoryByProcessAndTheInventoryBeforeAKill(t *testing.T) {
	f := tenSeconds(t)
	f.column(trace.RoleProcessRSS, "engine:main", during(9000, 10000, 5e9, 3e9))
	f.column(trace.RoleProcessRSS, "background:camera", always(2e8))
	f.column(trace.RoleProcessCPU, "background:camera", func(ms float64) float64 { return ms / 4 })
	f.column(trace.RoleProcessMajorFaults, "engine:main", rising(0, 10000, 50))
	f.column(trace.RoleMemoryAvailable, "", during(9000, 10000, 3e7, 2e9))
	f.column(trace.RoleGPUMemory, "", always(1e9))
	f.column(trace.RoleSwapOut, "", rising(14000, 16000, 800))
	f.requests[5].Status, f.requests[5].ErrorCode, f.requests[5].InputTokens = trace.StatusError, trace.ErrorOOMKill, new(7000)
	f.event(trace.Event{ElapsedMS: 10050, Kind: trace.EventOOMKill, PID: 42, Labels: map[string]string{"process": "llama-server"}})
	f.event(trace.Event{ElapsedMS: 10060, Kind: trace.EventServerExit, Reason: "oom_kill"})
	r := f.analyse()
	r.expect("B", figures{
		"peak_process_rss_bytes": 5e9, "system_available_min_bytes": 3e7, "peak_gpu_memory_bytes": 1e9, "major_faults": 25,
		"processes.background:camera.cpu_percent": 25, "swap_out_pages": 400, "swap_in_pages": nil, "oom_kills": 1, "engine_exits": 1,
	})
	r.expect("", figures{
		"idle.oom_kills": 0, "run.peak_process_rss_bytes": 5e9, "oom_events.0.group": "B", "oom_events.0.pid": 42,
		"oom_events.0.requests.0.input_tokens": 7000, "oom_events.0.model_bytes.main": 1 << 30,
		"oom_events.0.before.system_available_bytes": 3e7, "oom_events.0.before.rss_bytes.engine:main": 5e9,
	})
	r.expectLeads("oom_kill")
	r.expectText(r.Leads[0].Evidence, "7000 tokens")
}

func TestTheKernelsCounterCatchesKillsWhoseEventsWereLost(t *testing.T) {
	f := tenSeconds(t)
	f.column(trace.RoleOOMKills, "", during(7000, 1e9, 2, 0))
	f.analyse().expect("B", figures{"oom_kills": 2})
}

func TestTelemetryAloneIsComplete(t *testing.T) {
	f := newFixture(t)
	f.m.Mode, f.endMS, f.endReason = manifest.ModeRecord, 5900, "stopped"
	f.column(trace.RoleTemperature, "", always(44))
	f.column(trace.RoleFrequency, "", always(nan)).Unavailable = "no cpufreq"
	f.meter("dc", "dc_input", 1000, always(3))
	r := f.analyse()
	r.expectVerdict(summary.Measured)
	r.expect("", figures{
		"complete": true, "scope": "board", "groups": "[]", "run.window_s": 5.9, "run.power.energy_j": 14.7, "run.temperature_c.max": 44,
		"not_measured.0.what": "CPU clock", "not_measured.0.why": "there is no CPU clock reading; no cpufreq",
	})
}

func TestAWarningOfTheWholeRunHasAnEmptyGroup(t *testing.T) {
	f := newFixture(t)
	f.event(trace.Event{Kind: trace.EventWarning, Reason: "idle_busy"})
	f.analyse().expect("", figures{"warnings.0.group": ""})
}

func TestOwnCostIsReportedAndWarnedOfOnlyWhenLarge(t *testing.T) {
	for key, large := range map[string]float64{"": 0, "cpu_ms": 3000, "missed_samples": 20, "tick_delay_p99_ms": 40, "peak_rss_bytes": 4e8} {
		f := tenSeconds(t)
		f.column(trace.RoleMemoryAvailable, "", always(1e9))
		values := map[string]float64{"cpu_ms": 150, "missed_samples": 1, "tick_delay_p99_ms": 2, "peak_rss_bytes": 2e7, "written_bytes": 9000}
		values[key] = large
		f.event(trace.Event{ElapsedMS: 15000, Kind: trace.EventAgent, Values: values})
		if r := f.analyse(); key == "" {
			r.expectWarnings()
			r.expect("", figures{"agent.cpu_percent": 1, "agent.written_bytes": 9000, "agent.tick_delay_max_ms": nil})
		} else {
			r.expectWarnings("agent_cost")
		}
	}
}

func TestSyncMarkersAreNoCostOfMeasuring(t *testing.T) {
	for cpuMS, warnings := range map[float64][]string{100: nil, 5000: {"agent_cost"}} {
		f := newFixture(t)
		cost := func(atMS, cpuMS float64) {
			f.event(trace.Event{ElapsedMS: atMS, Kind: trace.EventAgent, Values: map[string]float64{"cpu_ms": cpuMS}})
		}
		f.plan("B")
		cost(0, 0)
		f.edges("B", 0, 20e3, "done")
		cost(20e3, cpuMS)
		f.event(trace.Event{ElapsedMS: 30e3, Kind: trace.EventSyncPulse, Values: map[string]float64{"on_ms": 21e3, "off_ms": 30e3}})
		cost(31e3, cpuMS+18e3)
		f.analyse().expectWarnings(warnings...)
	}
}
