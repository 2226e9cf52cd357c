//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

const (
	arrivalsPerSecond = 200
	arrivalsFor       = 10 * time.Second
	arrivals          = int(arrivalsPerSecond * arrivalsFor / time.Second)
)

func TestLateness(t *testing.T) {
	srv := serve(t, script{tokens: 1})
	p := startPlan(t, newBoard(t), fmt.Sprintf(`engine = { kind = "openai", url = "http://%s" }
group = [{ name = "B", classes = ["short"], rate = %d, arrival = "constant", requests = %d, max_in_flight = 64 }]`,
		srv.address, arrivalsPerSecond, arrivals))
	peak := p.peakUntilSealed()
	record, _ := p.record()
	var ours []float64
	for _, request := range measured(t, record) {
		ours = append(ours, micros(trace.Duration(request.SentMS-*request.ScheduledMS)))
	}
	if len(ours) != arrivals {
		t.Fatalf("edgesoak sent %d of %d arrivals", len(ours), arrivals)
	}
	median := figure{"Open-loop lateness at 200/s, median", "µs", percentile(ours, 50)}
	if !installed("vegeta", *vegeta) {
		median.alone(target{})
		return
	}
	theirs, theirPeak := vegetaLateness(t, srv.address)
	median.beside("vegeta", percentile(theirs, 50), timesPeer(0.25))
	figure{"Open-loop lateness at 200/s, p99", "µs", percentile(ours, 99)}.beside("vegeta", percentile(theirs, 99), target{})
	figure{"Peak RSS at 200 requests/s", "MiB", peak}.beside("vegeta", theirPeak, rssTarget)
}

// vegetaLateness takes its most punctual request to have been on time, since
// it does not say when its schedule began. That can only flatter it.
func vegetaLateness(t *testing.T, address string) (lateness []float64, peak float64) {
	dir := t.TempDir()
	boardtest.Write(t, dir, "body", chatBody(1))
	boardtest.Write(t, dir, "targets", "POST http://"+address+"/v1/chat/completions\n@body\n")
	p := start(t, dir, nil, *vegeta, "attack", "-targets", "targets", "-output", "results",
		"-rate", strconv.Itoa(arrivalsPerSecond), "-duration", arrivalsFor.String())
	for ; p.running(); time.Sleep(tick) {
		peak = max(peak, peakMiB(p.pid))
	}
	p.wait()
	type result struct {
		Seq, Code int
		Timestamp time.Time
	}
	results := decodeLines[result](t, []byte(rig.Run(t, dir, nil, *vegeta, "encode", "results").Want(0).Stdout))
	if len(results) < arrivals*99/100 {
		t.Fatalf("vegeta sent %d of %d arrivals", len(results), arrivals)
	}
	var offsets []time.Duration
	for _, r := range results {
		if r.Code != http.StatusOK {
			t.Fatalf("vegeta's request %d had the status %d", r.Seq, r.Code)
		}
		offsets = append(offsets, r.Timestamp.Sub(results[0].Timestamp)-time.Duration(r.Seq)*time.Second/arrivalsPerSecond)
	}
	onTime := slices.Min(offsets)
	for _, offset := range offsets {
		lateness = append(lateness, micros(offset-onTime))
	}
	return lateness, peak
}
