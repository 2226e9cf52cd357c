//go:build !ardana

package decisions

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/trace"
)

// The tests in this file need a known pace or scripted faults. They hold on a
// machine of any speed; the exact times are tested on a virtual clock, in the simulator.

const (
	simulated = true
	model     = "decider:2b"
)

func program() []string { return []string{binary, "sim", "ardana"} }

func TestArrivalsPastTheLimitQueueAndThenDrop(t *testing.T) {
	t.Parallel()
	o := run(t, oneRow, engine("--sim-row", "100ms")+"[[group]]\nname = 'B'\nrate = 15\narrival = 'constant'\nrequests = 75", 0)
	open := o.group(t, "B")
	if open.Scheduled != 75 || open.Dropped == 0 || open.Started+open.Dropped != 75 || open.Attempts != open.Started ||
		open.Success != open.Started {
		t.Errorf("scheduled %d, started %d, dropped %d, attempts %d, successes %d",
			open.Scheduled, open.Started, open.Dropped, open.Attempts, open.Success)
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
}

func TestEachBadAnswerIsAFailureOfItsKind(t *testing.T) {
	t.Parallel()
	// The skip lets the probe and the warm-up through.
	script := "html,missing-score,null-score,probability,option,cut,drop,error" + strings.Repeat(",ok", 8)
	// A null score is also a broken answer, which rejects the device.
	o := run(t, threeQuestions,
		engine("--sim-row", "1ms", "--sim-skip", "6", "--sim-script", script)+"[[group]]\nname = 'B'\nrequests = 16", 1)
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
