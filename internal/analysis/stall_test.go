package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// stall records one as a heartbeat of 100 ms would.
func (f *fixture) stall(fromMS, toMS float64) {
	f.event(trace.Event{
		ElapsedMS: toMS, Kind: trace.EventStall, Values: map[string]float64{"since_ms": fromMS - 50, "late_ms": toMS - fromMS - 50},
	})
}

// longGroup has 200 replies of a second each, and leaves the time from 101 s to 105 s to the caller.
func longGroup(t *testing.T) *fixture {
	f := newFixture(t)
	f.plan("B")
	f.replies("B", 1000, 100)
	f.replies("B", 105_000, 100)
	return f
}

func TestAStallExcusesOnlyWhatItCanHaveCaused(t *testing.T) {
	lateStart := func(f *fixture) { f.reply("B", 101_000, 3100, 100, 10) }
	timeout := func(f *fixture) { f.failure("B", 101_000, 104_060, trace.StatusTimeout, "") }
	refusal := func(f *fixture) { f.failure("B", 101_000, 104_060, trace.StatusError, trace.ErrorHTTP) }
	for _, c := range []struct {
		during   func(*fixture)
		metric   string
		min, max float64
		want     summary.Result
	}{
		{lateStart, "ttft_ms.max", 0, 500, summary.Undecided},
		{lateStart, "ttft_ms.max", 0, 90, summary.Fail},
		{lateStart, "ttft_ms.p50", 0, 500, summary.Pass},
		{lateStart, "complete_ms.max", 0, 1100, summary.Undecided},
		{lateStart, "tokens_per_s", 9.95, 1e9, summary.Undecided},
		{lateStart, "tokens_per_s", 10.5, 1e9, summary.Fail},
		{lateStart, "success", 203, 1e9, summary.Undecided},
		{lateStart, "success", 210, 1e9, summary.Fail},
		{timeout, "timeout", 0, 0, summary.Undecided},
		{refusal, "error", 0, 0, summary.Fail},
	} {
		for _, stalled := range []bool{true, false} {
			f := longGroup(t)
			if c.during(f); stalled {
				f.stall(101_050, 104_050)
			} else if c.want == summary.Undecided {
				c.want = summary.Fail
			}
			f.m.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: c.metric, Min: &c.min, Max: &c.max}}
			if got := f.analyse().Criteria[0]; got.Result != c.want {
				t.Errorf("%s from %v to %v, stalled: %v: %s (%s), want %s", c.metric, c.min, c.max, stalled, got.Result, got.Reason, c.want)
			}
		}
	}
}

func TestAHangIsNotExcusedByAStallLongBeforeItsTimeout(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	f.replies("B", 1000, 10)
	f.failure("B", 11_000, 71_000, trace.StatusTimeout, "")
	f.stall(20_000, 20_500)
	f.atMost("B", "ttft_ms.p50", 500)
	f.analyse().expectVerdict(summary.Rejected, "B failure_rate fail")
}

func TestOnlyStallsThatTookMuchOfAGroupVoidIt(t *testing.T) {
	for name, c := range map[string]struct {
		seconds, count int
		eachMS         float64
		want           summary.Verdict
	}{
		"a busy scheduler":       {20, 10, 200, summary.Measured},
		"one in a long group":    {200, 1, 3000, summary.Measured},
		"one in a short group":   {20, 1, 3000, summary.Inconclusive},
		"many short ones":        {20, 60, 200, summary.Inconclusive},
		"one that cools a board": {3600, 1, 70_000, summary.Inconclusive},
	} {
		f := newFixture(t)
		f.plan("B")
		f.replies("B", 1000, 1)
		f.replies("B", 1000*float64(c.seconds), 1)
		for i := range c.count {
			fromMS := 2100 + float64(i)*(c.eachMS+60)
			f.stall(fromMS, fromMS+c.eachMS)
		}
		if r := f.analyse(); r.Verdict != c.want {
			t.Errorf("%s: %s, want %s", name, r.Verdict, c.want)
		}
	}
}

func TestTextThatWasReadAtOnceDoesNotPassForFast(t *testing.T) {
	f := longGroup(t)
	f.reply("B", 101_000, 3100, 2, 10)
	f.stall(101_050, 104_050)
	f.atMost("B", "tpot_ms.min", 50)
	f.atMost("B", "tpot_ms.p50", 150)
	f.analyse().expectVerdict(summary.Inconclusive, "B tpot_ms.min inconclusive")
}

func TestTheQueueAfterAStallOfAnOpenLoopRejectsNothing(t *testing.T) {
	// One request in 2 s takes 1 s. Those due at 100, 102 and 104 s all leave at 105 s.
	play := func(slowAt float64) result {
		f := newFixture(t)
		f.plan("R", func(g *manifest.Group) { g.Rate, g.Concurrency = 0.5, 0 })
		freeMS := 0.0
		for dueMS := 2000.0; dueMS < 400_000; dueMS += 2000 {
			sentMS := dueMS
			if dueMS >= 100_000 && dueMS < 105_000 {
				sentMS = 105_001
			}
			waitMS := max(0, freeMS-sentMS)
			if dueMS == slowAt {
				waitMS = 900
			}
			row := f.reply("R", sentMS, waitMS+100, 100, 10)
			row.ScheduledMS, freeMS = new(dueMS), row.DoneMS
		}
		f.stall(99_500, 105_000)
		f.atMost("R", "ttft_ms.max", 500)
		return f.analyse()
	}
	play(0).expectVerdict(summary.Inconclusive, "R ttft_ms.max inconclusive")
	play(300_000).expectVerdict(summary.Rejected, "R ttft_ms.max fail")
}

func TestAWarmUpThatTimedOutInAStallRejectsNothing(t *testing.T) {
	for failedMS, want := range map[float64]summary.Verdict{41_010: summary.Inconclusive, 90_000: summary.Rejected} {
		f := newFixture(t)
		f.plan("B")
		f.stall(1000, 41_000)
		f.event(trace.Event{ElapsedMS: failedMS, Kind: trace.EventFailure, Group: "B", Reason: "warmup"})
		if r := f.analyse(); r.Verdict != want {
			t.Errorf("failed at %v ms: %s, want %s", failedMS, r.Verdict, want)
		}
	}
}
