package analysis

import (
	"math"
	"math/rand/v2"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// paced is a group of six minutes, in which one client gets ten tokens at the pace of the moment.
func paced(t *testing.T, paceMS signal) (*fixture, []*trace.Request) {
	const lengthMS = 6 * minuteMS
	f := newFixture(t)
	f.plan("soak", func(g *manifest.Group) { g.DurationMS = lengthMS })
	f.edges("soak", 0, lengthMS, "done")
	for ms := 0.0; ms < lengthMS; {
		pace := math.Round(paceMS(ms))
		ms = f.reply("soak", ms, pace, pace, 10).DoneMS
	}
	return f, f.requests
}

func TestALimitThatOnlyTheFastStartKeepsDoesNotPass(t *testing.T) {
	f, _ := paced(t, during(3*minuteMS, math.Inf(1), 800, 100))
	f.atMost("soak", "tpot_ms.p50", 150)
	f.atLeast("soak", "tokens_per_s", 5)
	f.atMost("soak", "ttft_ms.p50", 1000)
	f.atLeast("soak", "success", 100)
	f.atMost("soak", "trend.tpot_p50", 1.5)
	r := f.analyse()
	r.expectVerdict(summary.Rejected, "soak tpot_ms.p50 inconclusive", "soak tokens_per_s inconclusive", "soak trend.tpot_p50 fail")
	r.expect("soak", figures{"tpot_ms.p50": 100, "trend.ttft_p50": 8, "trend.tpot_p50": 8, "trend.latency_p50": 8, "trend.slower": true})
	r.expectText(r.findingOf("slowed_down").Message, "tpot_ms.p50 is 100 over the whole time, but 800 from 0:04:00 on")
}

func TestAServerSoSlowThatItGivesTwoSamplesIsSlower(t *testing.T) {
	f, _ := paced(t, during(3*minuteMS, math.Inf(1), 6000, 100))
	f.atMost("soak", "tpot_ms.p50", 150)
	f.analyse().expectVerdict(summary.Inconclusive, "soak tpot_ms.p50 inconclusive")
}

func TestASlowEndDoesNotHideInTheLastThirdsMedian(t *testing.T) {
	for slowShare, share := range map[float64]string{0.25: "last sixth", 0.1: "last twelfth"} {
		f, _ := paced(t, during((1-slowShare)*6*minuteMS, math.Inf(1), 800, 100))
		f.atMost("soak", "tpot_ms.p50", 150)
		r := f.analyse()
		r.expectVerdict(summary.Inconclusive, "soak tpot_ms.p50 inconclusive")
		r.expectText(r.findingOf("slowed_down").Message, share)
	}
}

func TestAShortEndThatIsNothingNewIsNoSlowDown(t *testing.T) {
	for name, pace := range map[string]signal{
		"a hiccup":             during(6*minuteMS-8000, math.Inf(1), 800, 100),
		"a little slower":      during(5.5*minuteMS, math.Inf(1), 160, 100),
		"slow every 2 minutes": func(ms float64) float64 { return during(1.5*minuteMS, math.Inf(1), 300, 100)(math.Mod(ms, 2*minuteMS)) },
	} {
		f, _ := paced(t, pace)
		f.atMost("soak", "tpot_ms.p50", 150)
		if r := f.analyse(); r.Verdict != summary.Accepted {
			t.Errorf("%s: %+v", name, r.Findings)
		}
	}
}

func TestLongPromptsAtTheEndAreNoSlowDown(t *testing.T) {
	f, rows := paced(t, during(4*minuteMS, math.Inf(1), 300, 100))
	for _, row := range rows {
		if row.SentMS > 4*minuteMS {
			row.InputTokens = new(3000)
		}
	}
	f.atMost("soak", "ttft_ms.p50", 150)
	f.analyse().expectVerdict(summary.Accepted)
}

func TestNoiseIsSeldomASlowDown(t *testing.T) {
	slower := 0
	for seed := range 100 {
		d := dice{rand.New(rand.NewPCG(uint64(seed), 3))}
		queue := d.wander(0.2, 5000, 7*minuteMS)
		var times []timedRequest
		for ms := 0.0; ms < 6*minuteMS; ms += 1000 {
			times = append(times, timedRequest{ms: 100 * math.Exp(queue(ms)+0.2*d.NormFloat64())})
		}
		if slowerBeyondNoise(times[:120], times[240:]) > 0 {
			slower++
		}
	}
	if slower > 3 {
		t.Errorf("%d of 100 were taken for slower", slower)
	}
}

func TestAPartOfARepeatIsJudgedByTheRepeatsTime(t *testing.T) {
	f, rows := paced(t, during(3*minuteMS, math.Inf(1), 800, 100))
	f.m.Test.Groups[0] = manifest.Group{Name: "soak", Role: manifest.RoleRepeat, DurationMS: 6 * minuteMS}
	f.plan("soak/B", inside(manifest.RolePart))
	for _, row := range rows {
		row.Group = "soak/B"
	}
	f.atMost("soak/B", "tpot_ms.p50", 150)
	r := f.analyse()
	r.expectVerdict(summary.Inconclusive, "soak/B tpot_ms.p50 inconclusive")
	r.expect("soak/B", figures{"trend.tpot_p50": 8})
	r.expect("soak", figures{"trend.tpot_p50": nil})
}
