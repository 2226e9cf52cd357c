package report

import (
	"strings"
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
	s.Criteria[1].Result = summary.Undecided
	if c := Tightest(s); c.Metric != "answer_pass_rate" {
		t.Error("a criterion that could not be judged is said to be within its limit")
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

func TestTheBoxNamesThrottlingThatNoLimitAskedAbout(t *testing.T) {
	for requests, throttled := range map[int]bool{100: false, 300: true} { // the board throttles from 40 s on
		run := reporttest.New("warm")
		run.Group(manifest.Group{Name: "B"}, requests, quick)
		run.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "temperature_c.max", Max: new(95.0)}}
		text := brief(t, run)
		if says(t, text, "ACCEPTED"); strings.Contains(text, "Heat throttled the board for 16") != throttled {
			t.Error(text)
		}
	}
}

func TestTheBoxTellsNotRunFromNotMeasured(t *testing.T) {
	run := reporttest.Unit("board", 20)
	run.Manifest.Test.Criteria = run.Manifest.Test.Criteria[:1]
	run.Manifest.Channels.Columns[1].Role, run.Manifest.Channels.Columns[3].Role = "", ""
	box, _, _ := strings.Cut(render(t, run.Write(t), "text"), "\n\n")
	says(t, box, "Not run: product path, steady state, cold start. Not measured: temperature. No limit was set on: power")
}

func TestTheFirstLineSaysThatMostRequestsFailed(t *testing.T) {
	run := reporttest.Unit("board", 20)
	run.Manifest.Test.Criteria = nil
	for i := range 18 {
		run.Requests[i].Status, run.Requests[i].ErrorCode, run.Requests[i].HTTPStatus = trace.StatusError, trace.ErrorHTTP, 500
	}
	first, rest, _ := strings.Cut(brief(t, run), "\n")
	says(t, first, "INCONCLUSIVE", "most requests failed")
	says(t, rest, "In B, 18 of 20 requests failed: 18 with http 500. Next: Read the first message")
}

func TestTheBoxSaysOnceThatAllRequestsFailed(t *testing.T) {
	run := reporttest.Unit("board", 20)
	for i := range run.Requests {
		run.Requests[i].Status, run.Requests[i].ErrorCode = trace.StatusError, trace.ErrorEmpty
	}
	if text := brief(t, run); strings.Count(text, "with empty") != 1 {
		t.Error(text)
	}
}

func TestTheBoxNamesEachFindingWithItsOwnRemedy(t *testing.T) {
	run := reporttest.Unit("board", 20)
	run.Manifest.Test.Criteria = append(run.Manifest.Test.Criteria, manifest.Criterion{Group: "B", Metric: "power.mean_w", Max: new(20.0)})
	for _, code := range []string{"power_mode_changed", "drop_caches", "meter_near_ceiling", "conversation_cached", "request_lost"} {
		run.Events = append(run.Events, trace.Event{ElapsedMS: 3000, Kind: trace.EventWarning, Reason: code, Message: "as " + code + " says"})
	}
	says(t, brief(t, run), "3 s. Next: Find what changes the mode", "drop_caches says. Next: Keep the model on a disk",
		"meter_near_ceiling says. Next: Give the meter a wider range", "conversation_cached says. Next: Give the group more",
		"request_lost says. Next: Run again")
}
