package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// converse adds conversations of which so many turns were answered, a second each.
func (f *fixture) converse(conversations, turns int) (rows []*trace.Request) {
	rows = f.replies("B", 1000, conversations*turns)
	for i, row := range rows {
		row.ConversationTurn = i%turns + 1
	}
	return rows
}

func TestAConversationThatIsLostCountsWithAllItsTurns(t *testing.T) {
	f := newFixture(t)
	f.plan("B", func(g *manifest.Group) { g.Turns, g.Rate, g.Concurrency = 5, 1, 0 })
	f.converse(4, 5)
	f.event(trace.Event{ElapsedMS: 1500, Kind: trace.EventDropped, Group: "B"})
	f.analyse().expect("B", figures{"dropped": 1, "slo_attainment": 0.8})

	f = newFixture(t)
	f.plan("B", func(g *manifest.Group) { g.Turns = 20 })
	last := f.converse(1, 5)[4]
	last.Status, last.ErrorCode, last.UnsentTurns = trace.StatusError, trace.ErrorHTTP, 15
	f.analyse().expect("B", figures{"slo_attainment": 0.2, "by_turn.1.slo_attainment": 1})
}

func TestTurnsThatWereNeverReachedPassNothing(t *testing.T) {
	for _, c := range []struct {
		clients, turns int
		want           summary.Verdict
	}{
		{4, 3, summary.Inconclusive},
		{4, 5, summary.Accepted},
		{1, 3, summary.Accepted}, // its client finished shorter conversations
	} {
		f := newFixture(t)
		f.plan("B", func(g *manifest.Group) { g.Turns, g.Concurrency = 5, c.clients })
		f.atMost("B", "ttft_ms.p50", 500)
		f.converse(4, c.turns)
		if r := f.analyse(); r.Verdict != c.want {
			t.Errorf("%+v: %s", c, r.Verdict)
		} else if c.want == summary.Inconclusive {
			r.expectText(r.Criteria[0].Reason, "beyond turn 3, and the longest has 5")
		}
	}
}

func TestAClassThatAlwaysFailsLeavesTheTimesOpen(t *testing.T) {
	for class, unpassed := range map[string][]string{"short": nil, "long": {"B ttft_ms.p50 inconclusive"}} {
		f := newFixture(t)
		f.plan("B")
		f.atMost("B", "ttft_ms.p50", 500)
		f.atMost("B", "classes.short.ttft_ms.p50", 500)
		f.atMost("B", "failure_rate", 0.5)
		f.replies("B", 1000, 9)
		f.failure("B", 10000, 10100, trace.StatusError, trace.ErrorHTTP).Class = class
		f.analyse().expectVerdict(map[string]summary.Verdict{"short": summary.Accepted, "long": summary.Inconclusive}[class], unpassed...)
	}
}

func TestNearlyEveryMadeUpPromptMustHaveItsLength(t *testing.T) {
	for name, c := range map[string]struct {
		count *int
		want  summary.Verdict
	}{
		"a little off": {new(92), summary.Accepted}, "cut": {new(50), summary.Inconclusive}, "not counted": {nil, summary.Inconclusive},
	} {
		f := newFixture(t)
		f.plan("B", func(g *manifest.Group) { g.InputTokens = 100 })
		f.atMost("B", "ttft_ms.p50", 500)
		for _, row := range f.replies("B", 1000, 10)[7:] {
			row.InputTokens = c.count
		}
		if got := f.analyse().Verdict; got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestACountFarBelowTheTextIsFalse(t *testing.T) {
	for textBytes, want := range map[int]any{16: 2, 64: nil} { // 16 is a proxy that sends a letter at a time
		f := newFixture(t)
		f.plan("B")
		row := f.reply("B", 1000, 100, 10, 16)
		row.OutputTokens, row.TextBytes = new(2), textBytes
		f.analyse().expect("B", figures{"tokens": want})
	}
}

func TestAPassThatRestsOnUsersLeavingIsBlocked(t *testing.T) {
	for bound, warnings := range map[float64][]string{500: {"abandoned_hide_waits"}, 900: nil} {
		f := newFixture(t)
		f.plan("B", func(g *manifest.Group) { g.Cancel = &manifest.Cancel{Share: 1, AfterMS: 600} })
		f.atMost("B", "ttft_ms.max", bound)
		f.replies("B", 1000, 6)
		f.failure("B", 7000, 7600, trace.StatusCancelled, "").Abandoned = true
		r := f.analyse()
		r.expectBlocked(warnings, "B ttft_ms.max")
	}
}

func TestACapacityNeedsItsFixedLength(t *testing.T) {
	for maxTokens, want := range map[int]summary.Result{10: summary.Pass, 16: summary.Undecided} {
		f := newFixture(t)
		f.plan("load/1", sweepStep(1, 0), slo(manifest.SLO{TTFTMS: new(500.0)}), func(g *manifest.Group) {
			g.Sweep, g.Range, g.FixedLength, g.MaxTokens = "concurrency", &manifest.Range{From: 1, To: 1, Attainment: 0.5}, true, maxTokens
		})
		for _, row := range f.replies("load/1", 1000, 20) {
			row.MaxTokens = maxTokens
		}
		if got := f.read().Check(manifest.Criterion{Metric: "capacity", Min: new(1.0)}, "load"); got.Result != want {
			t.Errorf("10 of %d tokens: %+v", maxTokens, got)
		}
	}
}

func TestAnSLOThatBoundsNothingIsBlocked(t *testing.T) {
	for bounds, warnings := range map[manifest.SLO][]string{{}: {"no_slo"}, {DeadlineMS: new(5000.0)}: nil} {
		f := newFixture(t)
		f.plan("B", slo(bounds))
		f.atLeast("B", "slo_attainment", 0.5)
		f.replies("B", 1000, 6)
		f.analyse().expectWarnings(warnings...)
	}
}

func TestABatteryThatIsChargedGivesNoEnergyToPassOn(t *testing.T) {
	for watts, want := range map[float64]summary.Verdict{5: summary.Accepted, -5: summary.Inconclusive} {
		f := newFixture(t)
		f.plan("B")
		f.atMost("B", "power.j_per_token", 1)
		f.replies("B", 1000, 6)
		f.meter("cell", "battery", 100, always(0))
		meterReads(watts)(f, 0)
		if got := f.analyse().Verdict; got != want {
			t.Errorf("%v W: %s", watts, got)
		}
	}
}

func TestASensorThatOnlyEverReadsZeroIsDead(t *testing.T) {
	for celsius, want := range map[float64]summary.Verdict{-5: summary.Accepted, 0: summary.Inconclusive} {
		for _, asLimit := range []bool{false, true} {
			f := newFixture(t)
			f.plan("B")
			f.atMost("B", "ttft_ms.p50", 500)
			if asLimit {
				f.m.Config.Limits.MaxTemperatureC = new(80.0)
			} else {
				f.atMost("B", "temperature_c.max", 80)
			}
			f.replies("B", 1000, 6)
			f.column(trace.RoleTemperature, "", always(celsius))
			if got := f.analyse().Verdict; got != want {
				t.Errorf("%v °C, as a limit %v: %s", celsius, asLimit, got)
			}
		}
	}
}
