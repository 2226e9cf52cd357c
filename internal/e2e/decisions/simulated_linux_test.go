//go:build !ardana

package decisions

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/trace"
)

// The tests in this file need a known pace or scripted faults.

const (
	simulated = true
	model     = "decider:2b"
)

func program() []string { return []string{binary, "sim", "ardana"} }

// One worker at 100 ms gives 10 decisions a second, however it is loaded. The
// server keeps that pace by the clock, so a busy machine moves the medians little.
func TestFourClientsOnlyAddWaiting(t *testing.T) {
	t.Parallel()
	closed := run(t, oneRow, engine("--sim-row", "100ms")+"[[group]]\nname = 'B'\nconcurrency = 4\nrequests = 40", 0).group(t, "B")
	latency, rate := closed.LatencyMS.P50, *closed.RequestsPerS
	t.Logf("median %.1f ms, %.2f decisions/s", latency, rate)
	if closed.Success != 40 || latency < 340 || latency > 460 || rate > 10 || rate < 7 {
		t.Errorf("%d decisions, median %.1f ms, %.2f a second; want 40, about 400 ms and 10", closed.Success, latency, rate)
	}
}

func TestArrivalsPastTheLimitQueueAndThenDrop(t *testing.T) {
	t.Parallel()
	o := run(t, oneRow, engine("--sim-row", "100ms")+"[[group]]\nname = 'B'\nrate = 15\narrival = 'constant'\nrequests = 75", 0)
	open := o.group(t, "B")
	if open.Scheduled != 75 || open.Dropped == 0 || open.Started+open.Dropped != 75 || open.Attempts != open.Started || open.Success != open.Started {
		t.Errorf("scheduled %d, started %d, dropped %d, attempts %d, successes %d", open.Scheduled, open.Started, open.Dropped, open.Attempts, open.Success)
	}
	requests := slices.DeleteFunc(o.requests, func(r trace.Request) bool { return r.Group != "B" })
	slices.SortFunc(requests, func(a, b trace.Request) int { return int(*a.ScheduledMS - *b.ScheduledMS) })
	// Each arrival adds 100 ms of work and comes 66.7 ms after the last, so the
	// first n cannot all be done sooner than 100 n ms after the first was due.
	lastDone := 0.0
	for n, request := range requests {
		if lastDone = max(lastDone, request.DoneMS); lastDone-*requests[0].ScheduledMS < 100*float64(n+1)-1 {
			t.Fatalf("%d decisions were done after %.0f ms", n+1, lastDone-*requests[0].ScheduledMS)
		}
	}
	t.Logf("%d dropped; latency from %.0f to %.0f ms", open.Dropped, open.LatencyFromScheduleMS.Min, open.LatencyFromScheduleMS.Max)
	if longest := open.LatencyFromScheduleMS.Max; longest < 1400 {
		t.Errorf("the longest wait is %.0f ms, with 16 in flight at 100 ms each", longest)
	}
}

func TestEachBadAnswerIsAFailureOfItsKind(t *testing.T) {
	t.Parallel()
	// The skip lets the probe and the warm-up through.
	script := "html,missing-score,null-score,probability,option,cut,drop,error" + strings.Repeat(",ok", 8)
	o := run(t, threeQuestions, engine("--sim-row", "1ms", "--sim-skip", "6", "--sim-script", script)+"[[group]]\nname = 'B'\nrequests = 16", 0)
	var got []string
	var latencies []float64
	for _, request := range o.requests {
		if request.Status != trace.StatusSuccess {
			got = append(got, string(request.ErrorCode))
		}
		if request.Group == "B" && request.Status == trace.StatusSuccess {
			latencies = append(latencies, *request.LastContentMS-request.SentMS)
		}
	}
	const invalid = "invalid_body"
	if diff := cmp.Diff([]string{invalid, invalid, invalid, invalid, invalid, "truncated", "transport", "http"}, got); diff != "" {
		t.Fatal(diff)
	}
	b := o.group(t, "B")
	if b.Errors[invalid] != 5 || b.HTTPErrors["500"] != 1 || *b.FailureRate != 0.5 || *b.Rows != 40 || b.LatencyMS.N != 8 ||
		b.LatencyMS.Max > slices.Max(latencies)+0.01 || b.LatencyMS.Min < slices.Min(latencies)-0.01 {
		t.Errorf("errors %v, by status %v, rows %d, latency %+v from %v", b.Errors, b.HTTPErrors, *b.Rows, b.LatencyMS, latencies)
	}
}
