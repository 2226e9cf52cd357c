package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// stalled has 40 replies of 1 s, of which the one at 21 s left 1.2 s late.
func stalled(t *testing.T) *fixture {
	f := newFixture(t)
	f.plan("R", func(g *manifest.Group) { g.Rate = 1 })
	for _, row := range f.replies("R", 1000, 40) {
		if row.ScheduledMS = new(row.SentMS); row.SentMS == 21000 {
			*row.ScheduledMS -= 1200
		}
	}
	f.atMost("R", "ttft_ms.p50", 200)
	return f
}

func (f *fixture) drop(dueMS, lateMS float64) {
	f.event(trace.Event{ElapsedMS: dueMS, Kind: trace.EventDropped, Group: "R", Values: map[string]float64{"late_ms": lateMS}})
}

func TestAStallOfOursIsNamedHoweverLongTheRun(t *testing.T) {
	r := stalled(t).analyse()
	r.expectVerdict(summary.Accepted)
	r.expectWarnings("load_generator_late")
	r.expectText(r.Warnings[0].Message, "held up for 1.2")
}

func TestDropsAfterAStallOfOursRejectNothing(t *testing.T) {
	f := stalled(t)
	f.drop(20000, 1000) // met while catching up
	f.drop(21500, 0.1)  // the late request still had its slot
	r := f.analyse()
	r.expect("R", figures{"dropped": 2})
	r.expectVerdict(summary.Inconclusive, "R dropped inconclusive")
	r.expectText(r.Warnings[0].Message, "2 of the 2 dropped arrivals")

	f = stalled(t)
	f.drop(20000, 1000)
	f.drop(30500, 0.1)
	f.analyse().expectVerdict(summary.Rejected, "R dropped fail")
}

func TestAStallExcusesOnlyWhatItAdded(t *testing.T) {
	for _, c := range []struct {
		metric  string
		max     float64
		verdict summary.Verdict
		result  string
	}{
		{"latency_from_schedule_ms.max", 1500, summary.Inconclusive, "inconclusive"},
		{"latency_from_schedule_ms.max", 900, summary.Rejected, "fail"},
		{"lateness_ms.max", 500, summary.Rejected, "fail"},
	} {
		f := stalled(t)
		f.atMost("R", c.metric, c.max)
		f.analyse().expectVerdict(c.verdict, "R "+c.metric+" "+c.result)
	}
}

// Over its own requests alone, and not its host's turns, its goodput would be ten times as high.
func TestAPunctualCompanionHasNoStallToExcuseIt(t *testing.T) {
	f := newFixture(t)
	f.plan("E", repeat(nil))
	f.plan("E/B", inside(manifest.RolePart))
	f.plan("E/B/Q", inside(manifest.RoleCompanion), decisions, slo(manifest.SLO{DeadlineMS: new(500.0)}),
		func(g *manifest.Group) { g.Rate = 1 })
	for turn := 1; turn <= 5; turn++ {
		atMS := 2000 * float64(turn)
		f.replies("E/B", atMS, 1)[0].Turn = turn
		row := f.decision("E/B/Q", atMS+300, 100)
		row.Turn, row.ScheduledMS = turn, new(row.SentMS)
	}
	f.atLeast("E/B/Q", "goodput_requests_per_s", 2)
	r := f.analyse()
	r.expect("E/B/Q", figures{"goodput_requests_per_s": 1})
	r.expectVerdict(summary.Rejected, "E/B/Q goodput_requests_per_s fail")
}
