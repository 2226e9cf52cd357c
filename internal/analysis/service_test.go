package analysis

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// inService idles at 4 W for 10 s. Its group G then serves 60 requests in a minute at 10 W, with the chip at 68 °C in a room of 23.
func inService(t *testing.T) *fixture {
	f := newFixture(t)
	f.m.Config.Environment = map[string]any{"battery_wh": 99, "requests_per_hour": 600, "ambient_c": 23}
	f.idle(10_000)
	f.plan("G", func(g *manifest.Group) { g.Steady = &manifest.SteadyRule{AfterMS: new(30_000.0)} })
	f.replies("G", 10_000, 60)
	f.meter("cell", "battery", 100, during(-1, 10_000, 4, 10))
	f.column(trace.RoleTemperature, "", always(68))
	f.column(trace.RoleZone, "cpu", always(68)).ThrottleC = new(85.0)
	return f
}

func (f *fixture) chipReads(celsius func(float64) float64) {
	f.columns[0], f.columns[1] = celsius, celsius
}

// frames marks a frame every 100 ms after fromMS, in batches of a second. The frame before them came at sinceMS.
func (f *fixture) frames(sinceMS, fromMS, toMS float64) {
	for ms := fromMS; ms < toMS; ms += 1000 {
		batch := event.Frames{SinceMS: sinceMS, FirstMS: ms + 100, LastMS: ms + 1000, Count: 10, MaxGapMS: 100}
		f.event(event.With(trace.Event{ElapsedMS: batch.LastMS, Source: "camera"}, batch))
		sinceMS = batch.LastMS
	}
}

func (f *fixture) silence(task string, fromMS, toMS float64) {
	f.event(event.With(trace.Event{ElapsedMS: toMS, Source: task}, event.Frames{SinceMS: fromMS, FirstMS: toMS, LastMS: toMS}))
}

func TestBatteryLifeAndTheRoomAreReckonedAndJudged(t *testing.T) {
	f := inService(t)
	f.atLeast("G", "power.battery_hours", 9)
	f.atLeast("G", "power.battery_hours_at_duty", 19)
	f.atLeast("idle", "power.battery_hours", 24)
	f.atMost("G", "temperature_rise_c.max", 45)
	f.atLeast("G", "max_ambient_c", 41)
	r := f.analyse()
	// A request takes 6 J above idle, so 600 an hour add 1 W.
	r.expect("G", figures{
		"power.battery_hours": 9.9, "power.battery_hours_at_duty": 99.0 / 5, "steady.power.battery_hours": 9.9,
		"temperature_rise_c.max": 45, "max_ambient_c": 40, "steady.max_ambient_c": 40,
	})
	r.expectVerdict(summary.Rejected, "G max_ambient_c fail")
}

func TestTheProbeNamedAmbientReplacesThePlansRoom(t *testing.T) {
	f := inService(t)
	// The room and the chip step up together, so the rise stays as it was.
	f.chipReads(during(-1, 20_000, 68, 73))
	f.column(trace.RoleProbe, "ambient", during(-1, 20_000, 30, 35))
	f.analyse().expect("G", figures{"temperature_rise_c.min": 38, "temperature_rise_c.max": 38, "max_ambient_c": 47})
}

func TestAFigureWithoutItsEvidenceIsNullWithTheReason(t *testing.T) {
	const hours, atDuty, warmest = "power.battery_hours", "power.battery_hours_at_duty", "max_ambient_c"
	meterSays := func(watts float64, status string) func(*fixture) {
		return func(f *fixture) {
			healthy := f.meters[0]
			f.meters[0] = func(ms float64) (float64, string) {
				if ms > 60_000 {
					return watts, status
				}
				return healthy(ms)
			}
		}
	}
	for _, c := range []struct {
		metric, reason string
		spoil          func(*fixture)
	}{
		{hours, "battery_wh is not a number", func(f *fixture) { f.m.Config.Environment["battery_wh"] = "two cells" }},
		{hours, "no power meter", func(f *fixture) { f.m.SystemPowerSource, f.m.Channels.Meters, f.meters = nil, nil, nil }},
		{hours, "only a rail", func(f *fixture) { f.m.Channels.Meters[0].Point = "board_rail" }},
		{hours, "a charger", meterSays(0, trace.PowerCharging)},
		{hours, "being charged", meterSays(-5, trace.PowerOK)},
		{hours, "gave nothing", meterSays(0, trace.PowerOK)},
		{hours, "over its range", meterSays(20, trace.PowerClipped)},
		{hours, "covers only", meterSays(nan, trace.PowerOK)},
		{hours, "a new value only every 10", func(f *fixture) {
			f.m.Channels.Meters[0].Driver = "power_supply"
			f.meters[0] = func(ms float64) (float64, string) { return 9 + math.Floor(ms/10_000)/100, trace.PowerOK }
		}},
		{atDuty, "no idle baseline", func(f *fixture) { f.events = nil }},
		{atDuty, "would serve 3600 requests", func(f *fixture) { f.m.Config.Environment["requests_per_hour"] = 4000 }},
		{atDuty, "overlapped", func(f *fixture) { f.replies("G", 10_000, 60) }},
		{atDuty, "was throttled", func(f *fixture) { f.column(trace.RoleThrottle, "heat", during(20_000, 30_000, 1, 0)) }},
		{atDuty, "did not run in the idle baseline", func(f *fixture) { f.m.Test.Groups[0].Background = []string{"camera"} }},
		{atDuty, "and not in this group", func(f *fixture) { f.m.Test.IdleBackground = []string{"camera"} }},
		{warmest, "was throttled", func(f *fixture) { f.column(trace.RoleThrottle, "heat", during(50_000, 50_100, 1, 0)) }},
		{warmest, "reached the trip point", func(f *fixture) { f.chipReads(always(85)) }},
		{warmest, "had not settled", func(f *fixture) { f.chipReads(func(ms float64) float64 { return 40 + ms/10_000 }) }},
		{warmest, "no steady window", func(f *fixture) { f.m.Test.Groups[0].Steady.AfterMS = new(90_000.0) }},
		{warmest, "no throttling trip point", func(f *fixture) { f.m.Channels.Columns[1].ThrottleC = nil }},
		{warmest, "missing for over 5 %", func(f *fixture) { f.column(trace.RoleProbe, "ambient", during(-1, 50_000, 23, nan)) }},
		{"temperature_rise_c.max", "gave no reading", func(f *fixture) { f.column(trace.RoleProbe, "ambient", always(nan)) }},
		{"background.camera.frames_per_s", "marked no frame", func(f *fixture) { f.silence("camera", 0, 70_000) }},
	} {
		t.Run(fmt.Sprint(c.metric, " ", c.reason), func(t *testing.T) {
			t.Parallel()
			f := inService(t)
			c.spoil(f)
			f.atLeast("G", c.metric, 1)
			r := f.analyse()
			r.expect("G", figures{c.metric: nil})
			r.expectVerdict(summary.Inconclusive, "G "+c.metric+" inconclusive")
			r.expectText(r.Criteria[0].Reason, c.reason)
			listed := slices.ContainsFunc(r.Findings, func(f summary.Finding) bool { return f.Code == summary.CodeWithheld })
			if !listed && (c.metric == hours || c.metric == atDuty || c.metric == warmest) {
				t.Error("without a criterion, nothing would say why it is null")
			}
		})
	}
}

func TestABatteryThatWasChargedForAWhileGivesNoWattsToPassOn(t *testing.T) {
	f := inService(t)
	f.meters[0] = func(ms float64) (float64, string) { return during(20_000, 40_000, -5, 10)(ms), trace.PowerOK }
	f.atMost("G", "power.mean_w", 8)
	f.analyse().expectBlocked([]string{"battery_charging"}, "G power.mean_w")
}

func TestABusyBaselineCanOnlyShortenTheHoursAtAQuietDuty(t *testing.T) {
	for least, verdict := range map[float64]summary.Verdict{19: summary.Accepted, 21: summary.Inconclusive} {
		f := inService(t)
		f.event(trace.Event{Kind: trace.EventWarning, Reason: "idle_busy"})
		f.atLeast("G", "power.battery_hours_at_duty", least)
		if got := f.analyse().Verdict; got != verdict {
			t.Errorf("19.8 h against a min of %v is %s", least, got)
		}
	}
}

func withCamera(t *testing.T) *fixture {
	f := inService(t)
	f.m.Test.Groups[0].Background = []string{"camera"}
	f.atMost("G", "ttft_ms.p50", 200)
	return f
}

func TestFramesGiveARateAndAGapBesideThoseOfTheIdleBaseline(t *testing.T) {
	f := withCamera(t)
	f.frames(0, 0, 20_000)
	f.frames(20_000, 23_000, 71_000)
	f.atMost("G", "background.camera.max_frame_gap_ms", 500)
	f.atLeast("idle", "background.camera.frames_per_s", 10)
	r := f.analyse()
	r.expect("G", figures{
		"background.camera.frames_per_s": 9.5, "background.camera.max_frame_gap_ms": 3100, "steady.background.camera.max_frame_gap_ms": 100,
	})
	r.expectVerdict(summary.Rejected, "G background.camera.max_frame_gap_ms fail")
}

func TestATaskThatGoesSilentVoidsItsGroup(t *testing.T) {
	for name, c := range map[string]struct {
		stopsMS, resumesMS, allowedMS float64
		void                          bool
	}{
		"frozen for good":        {20_000, 0, 0, true},
		"frozen near the end":    {67_000, 0, 0, true},
		"frozen, and back":       {20_000, 35_000, 0, true},
		"a hiccup":               {20_000, 23_000, 0, false},
		"a pause that is wanted": {20_000, 35_000, 20_000, false},
		"silent after the group": {70_000, 0, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := withCamera(t)
			if f.frames(nan, 0, c.stopsMS); c.resumesMS > 0 {
				f.frames(c.stopsMS, c.resumesMS, 71_000)
			} else {
				f.silence("camera", c.stopsMS, 80_000)
			}
			if c.allowedMS > 0 {
				f.atMost("G", "background.camera.max_frame_gap_ms", c.allowedMS)
			}
			r := f.analyse()
			if voided := len(r.Group("G").Voided) > 0; voided != c.void || (r.Verdict == summary.Accepted) == c.void {
				t.Errorf("%s, voided by %q", r.Verdict, r.Group("G").Voided)
			}
		})
	}
}

func TestATaskThatHangsAfterItsFirstFrameVoidsItsGroup(t *testing.T) {
	for firstMS, verdict := range map[float64]summary.Verdict{20_000: summary.Inconclusive, 65_000: summary.Accepted} {
		f := withCamera(t)
		only := event.Frames{SinceMS: nan, FirstMS: firstMS, LastMS: firstMS, Count: 1}
		f.event(event.With(trace.Event{ElapsedMS: firstMS, Source: "camera"}, only))
		f.silence("camera", firstMS, 80_000)
		if r := f.analyse(); r.Verdict != verdict || (r.findingOf("background_silent") == nil) != (verdict == summary.Accepted) {
			t.Errorf("one frame at %v ms: %s, %+v", firstMS, r.Verdict, r.Findings)
		}
	}
}

func TestATasksStartIsNoGapAndNoEvidence(t *testing.T) {
	f := withCamera(t)
	f.frames(nan, 40_000, 71_000)
	f.atMost("G", "background.camera.max_frame_gap_ms", 500)
	r := f.analyse()
	r.expect("G", figures{"background.camera.max_frame_gap_ms": 100})
	r.expectBlocked([]string{"readings_missing"}, "G background.camera.max_frame_gap_ms")
}
