//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

// Every client makes streamRequests, one at a time. The first two warm it up.
const (
	streamRequests = 18
	streamMeasured = streamRequests - 2
)

var streamScript = script{tokens: 48, prefill: 60 * time.Millisecond, gap: 20 * time.Millisecond}

// client is a tool that streams replies.
type client struct {
	name  string
	start func(t *testing.T, address string, requests int) *process
	// read returns what the tool itself reported of each request, in order.
	read func(t *testing.T, p *process) []report
}

// report is a tool's account of one reply. Not every tool gives its stamps.
type report struct {
	ttft, meanGap time.Duration
	stamps        []time.Duration
}

func (r reply) report() report {
	last := len(r.Tokens) - 1
	return report{r.Tokens[0] - r.Asked, (r.Tokens[last] - r.Tokens[0]) / time.Duration(last), r.Tokens}
}

// outcome holds a client's errors and its CPU for a token, all in microseconds.
type outcome struct {
	name                 string
	stamp, ttft, meanGap []float64
	cpuPerToken, peakMiB float64
}

func micros(d time.Duration) float64 { return float64(d.Abs()) / float64(time.Microsecond) }

// stream plays the script to a client. With busy, every core has a spinning
// process from the client's first request on.
func stream(t *testing.T, c client, busy bool) outcome {
	asked, firstMeasured := make(chan struct{}), streamRequests-streamMeasured
	started := make(chan *process, 1)
	tool := sync.OnceValue(func() *process { return <-started })
	var from, to cost
	play := streamScript
	// Between these two moments the client gets whole replies, and neither starts nor ends.
	play.before = func(n int) {
		switch n {
		case 0:
			close(asked)
		case firstMeasured:
			from = tool().cost()
		case streamRequests - 1:
			to = tool().cost()
		}
	}
	srv := serve(t, play)
	p := c.start(t, srv.address, streamRequests)
	started <- p
	select {
	case <-asked:
	case <-p.ended:
	}
	for i := 0; busy && i < runtime.NumCPU(); i++ {
		defer start(t, p.dir, nil, "sh", "-c", "while :; do :; done").stop()
	}
	p.wait()

	truths, reports := srv.served(), c.read(t, p)
	if len(truths) != streamRequests || len(reports) != streamRequests {
		t.Fatalf("%s made %d requests and reported %d, want %d\n%s", c.name, len(truths), len(reports), streamRequests, &p.output)
	}
	o := outcome{name: c.name, peakMiB: to.peakMiB, cpuPerToken: micros(to.cpu-from.cpu) / float64((streamMeasured-1)*play.tokens)}
	for i := firstMeasured; i < streamRequests; i++ {
		truth, told := truths[i].report(), reports[i]
		if told.stamps != nil && len(told.stamps) != play.tokens {
			t.Fatalf("%s stamped %d tokens, want %d", c.name, len(told.stamps), play.tokens)
		}
		o.ttft, o.meanGap = append(o.ttft, micros(told.ttft-truth.ttft)), append(o.meanGap, micros(told.meanGap-truth.meanGap))
		for token, at := range told.stamps {
			o.stamp = append(o.stamp, micros(at-truth.stamps[token]))
		}
	}
	return o
}

// streamToAll gives each client its turn.
func streamToAll(t *testing.T, busy bool) (ours, bare outcome, peers []outcome) {
	ours, bare = stream(t, edgesoakClient(newBoard(t), tick), busy), stream(t, bareClient, busy)
	if installed("GuideLLM", *guideLLM) {
		peers = append(peers, stream(t, client{"GuideLLM", startGuideLLM, readGuideLLM}, busy))
	}
	if installed("AIPerf", *aiPerf) {
		peers = append(peers, stream(t, client{"AIPerf", startAIPerf, readAIPerf}, busy))
	}
	return ours, bare, peers
}

func TestStamps(t *testing.T) {
	ours, bare, peers := streamToAll(t, false)
	addErrors("", ours, bare, peers, timesPeer(1.25), timesPeer(1.5), belowPeer)
	// The peers sample nothing, so this is the nearer comparison.
	unsampled := stream(t, edgesoakClient(newBoard(t), 5*time.Second), false)
	addCPU := func(when string, value float64) {
		cpu := figure{"CPU for each token, " + when, "µs", value}
		cpu.beside(bare.name, bare.cpuPerToken, target{})
		for _, peer := range peers {
			cpu.beside(peer.name, peer.cpuPerToken, target{})
		}
	}
	addCPU("sampling at 10 Hz", ours.cpuPerToken)
	addCPU("sampling every 5 s", unsampled.cpuPerToken)
	for _, peer := range peers {
		figure{"Peak RSS while streaming", "MiB", ours.peakMiB}.beside(peer.name, peer.peakMiB, rssTarget)
	}
}

func TestBusy(t *testing.T) {
	ours, bare, peers := streamToAll(t, true)
	addErrors(", every core busy", ours, bare, peers, target{}, timesPeer(1), target{})
}

func addErrors(when string, ours, bare outcome, peers []outcome, median, p99, ofPeers target) {
	figure{"Stamp error, median" + when, "µs", percentile(ours.stamp, 50)}.beside(bare.name, percentile(bare.stamp, 50), median)
	figure{"Stamp error, p99" + when, "µs", percentile(ours.stamp, 99)}.beside(bare.name, percentile(bare.stamp, 99), p99)
	for _, peer := range peers {
		figure{"TTFT error, median" + when, "µs", percentile(ours.ttft, 50)}.beside(peer.name, percentile(peer.ttft, 50), ofPeers)
	}
	for _, peer := range peers {
		figure{"Mean gap error, median" + when, "µs", percentile(ours.meanGap, 50)}.beside(peer.name, percentile(peer.meanGap, 50), ofPeers)
	}
}

func edgesoakClient(board string, interval time.Duration) client {
	begin := func(t *testing.T, address string, requests int) *process {
		// Its probe request and one warm-up make up the rest.
		return startPlan(t, board, fmt.Sprintf(`engine = { kind = "openai", url = "http://%s" }
telemetry = { interval = %q }
group = [{ name = "B", classes = ["short"], max_tokens = %d, warmup = 1, requests = %d }]`,
			address, interval, streamScript.tokens, requests-2))
	}
	return client{"edgesoak", begin, func(t *testing.T, p *process) []report {
		record, m := p.record()
		reports := make([]report, streamRequests-streamMeasured)
		for _, request := range measured(t, record) {
			origin := time.Duration(m.MonotonicOriginNS)
			seen := reply{origin + trace.Duration(request.SentMS), []time.Duration{origin + trace.Duration(*request.FirstContentMS)}}
			for i, gap := range request.GapsMS {
				seen.Tokens = append(seen.Tokens, seen.Tokens[i]+trace.Duration(gap))
			}
			reports = append(reports, seen.report())
		}
		return reports
	}}
}

var bareClient = client{
	name: "bare socket read",
	start: func(t *testing.T, address string, _ int) *process {
		self, err := os.Executable()
		rig.Must(t, err)
		// The runtime would otherwise interrupt the raw read every 10 ms.
		return start(t, t.TempDir(), []string{bareReaderVariable + "=" + address, "GODEBUG=asyncpreemptoff=1", "GOGC=off"}, self)
	},
	read: func(t *testing.T, p *process) (reports []report) {
		var replies []reply
		rig.Must(t, json.Unmarshal(p.output.Bytes(), &replies))
		for _, seen := range replies {
			reports = append(reports, seen.report())
		}
		return reports
	},
}
