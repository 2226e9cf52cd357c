package report

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func quick(int) reporttest.Reply { return reporttest.Reply{TTFTMS: 100, TPOTMS: 20, Tokens: 5} }

func TestTheLeastMarginOfSharesGoesByWhatMayGoWrong(t *testing.T) {
	s := &summary.Summary{Criteria: []summary.Criterion{
		{Metric: "answer_pass_rate", Min: new(0.9), Value: new(1.0)},
		{Metric: "failure_rate", Max: new(0.05), Value: new(0.04)},
	}}
	if c := Tightest(s); c.Metric != "failure_rate" {
		t.Errorf("the least margin is that of %s", c.Metric)
	}
}

func TestMarginsAreWrittenAsPeopleSayThem(t *testing.T) {
	for want, c := range map[string]summary.Criterion{
		"+20 %":           {Metric: "tpot_ms.p50", Max: new(25.0), Value: new(20.0)},
		"3× the limit":    {Metric: "tpot_ms.p50", Max: new(25.0), Value: new(75.0)},
		"90.5× the limit": {Metric: "system_available_min_bytes", Min: new(1e8), Value: new(90.5e8)},
		"+10 points":      {Metric: "answer_pass_rate", Min: new(0.9), Value: new(1.0)},
		"-2 °C":           {Metric: "temperature_c.max", Max: new(80.0), Value: new(82.0)},
	} {
		if got := MarginText(c); got != want {
			t.Errorf("%s has the margin %q, want %q", c.Metric, got, want)
		}
	}
}

func TestAMemoryLimitIsShownAsASize(t *testing.T) {
	run := reporttest.Unit("board", 20)
	run.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "system_available_min_bytes", Min: new(float64(512 << 20))}}
	says(t, render(t, run.Write(t), "md"), "| 3.72 GiB | min 512 MiB |")
}

func TestASweepSaysWhenItsStepsHadTooLittleEvidence(t *testing.T) {
	run := reporttest.New("sweep")
	for clients, name := range []string{"B/1", "B/2"} {
		run.Group(manifest.Group{Name: name, Role: manifest.RoleStep, Parent: "B", Sweep: "concurrency", Concurrency: clients + 1}, 4, quick)
	}
	run.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "ttft_ms.p99", Max: new(1e9)}}
	says(t, render(t, run.Write(t), "text"), "Too little evidence")
}

func TestDroppedArrivalsStandBesideTheDeadline(t *testing.T) {
	run := reporttest.New("drops")
	run.Event(trace.Event{Kind: trace.EventDropped, Group: "B"})
	run.Group(manifest.Group{Name: "B", Rate: 5, SLO: manifest.SLO{DeadlineMS: new(60e3)}}, 9, quick)
	says(t, render(t, run.Write(t), "text"), "of those sent", "90 %")
}
