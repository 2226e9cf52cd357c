//go:build bench && linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"edgesoak/internal/realtest/rig"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

// TestMemory has every kind of group, and long enough for the heap to reach its working size.
func TestMemory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tiny.gguf")
	rig.Must(t, tinymodel.Write(file))
	p := startPlan(t, newBoard(t), fmt.Sprintf(`engine = { kind = "llamacpp", model = %q, args = ["-t", "1", "-c", "4096", "-np", "2"] }
group = [
	{ name = "A", classes = ["short"], start = "cold", drop_caches = true, requests = 3 },
	{ name = "B", classes = ["short"], requests = 20 },
	{ name = "C", classes = ["long"], requests = 3 },
	{ name = "D", mix = { short = 0.8, long = 0.2 }, concurrency = 2, duration = "3s" },
	{ name = "open", classes = ["short"], max_tokens = 16, rate = 20, duration = "3s" },
	{ name = "E", repeat = ["B", "C", "D"], duration = "12s" },
]`, file))
	peak := p.peakUntilSealed()
	record, _ := p.record()
	measured(t, record)
	figure{"Peak RSS of a whole `run`", "MiB", peak}.alone(rssTarget)
}

// peakUntilSealed follows edgesoak's own peak RSS until the analysis starts.
func (p *process) peakUntilSealed() (peak float64) {
	for ; p.running(); time.Sleep(tick / 2) {
		latest := peakMiB(p.pid)
		if p.runFile(trace.SealFile) != "" {
			break
		}
		peak = max(peak, latest)
	}
	return peak
}

const (
	pairs = 20
	// student95 is the two-sided 95 % point of Student's t for that many pairs.
	student95 = 2.093
	// Each side of a pair generates for about this long, and so spans one of edgesoak's flushes.
	pairTurn = 2 * time.Second
	// longestReply keeps to the speed that was tried, since a server slows as a reply grows.
	longestReply = 64
)

// TestThroughput gives llama-server every core, so that whatever edgesoak uses is taken from it.
func TestThroughput(t *testing.T) {
	board, file, address := newBoard(t), *model, freeAddress(t)
	if file == "" {
		file = filepath.Join(t.TempDir(), "tiny.gguf")
		rig.Must(t, tinymodel.Write(file))
	}
	host, port, _ := net.SplitHostPort(address)
	llama := start(t, t.TempDir(), nil, "llama-server", "-m", file, "--host", host, "--port", port,
		"-t", strconv.Itoa(runtime.NumCPU()), "-c", "4096", "-np", "1", "--log-disable")
	defer llama.stop()
	llama.await("it is ready", func() bool { _, err := get(address, "/health"); return err == nil })
	total := int(driveBare(t, address, work{2, longestReply}) * pairTurn.Seconds())
	each := work{max(total/longestReply, 2), min(max(total/2, 16), longestReply)}

	var logRatios []float64
	var logBare float64
	for pair := range pairs {
		var ours, bare float64
		if pair%2 == 0 {
			ours, bare = driveByEdgesoak(t, board, address, each), driveBare(t, address, each)
		} else {
			bare, ours = driveBare(t, address, each), driveByEdgesoak(t, board, address, each)
		}
		t.Logf("%.2f tokens/s with edgesoak, %.2f with the bare reader", ours, bare)
		logRatios, logBare = append(logRatios, math.Log(ours/bare)), logBare+math.Log(bare)/pairs
	}
	var mean, variance float64
	for _, r := range logRatios {
		mean += r / pairs
	}
	for _, r := range logRatios {
		variance += (r - mean) * (r - mean) / (pairs - 1)
	}
	margin := student95 * math.Sqrt(variance/pairs)
	low, high := math.Exp(mean-margin), math.Exp(mean+margin)
	what := fmt.Sprintf("llama-server's speed (95 %% interval of the ratio: %.3f to %.3f)", low, high)
	figure{what, "tokens/s", math.Exp(logBare + mean)}.beside("bare socket read", math.Exp(logBare),
		target{"whole interval ≥ 0.99×", func(_, _ float64) bool { return low >= 0.99 }})
	if low < 0.99 && high >= 0.99 {
		note("The interval of llama-server's speed spans 0.99: the target is neither shown nor ruled out.")
	}
}

// work is one side of a pair: so many replies of so many tokens.
type work struct{ replies, tokens int }

// tokensPerSecond is by the server's own timings, so that both sides have one clock.
func (w work) tokensPerSecond(t *testing.T, replies []*trace.ServerTimings) float64 {
	ms := 0.0
	for _, timings := range replies {
		if timings == nil || timings.PredictedTokens != w.tokens {
			t.Fatalf("the server's timings are %+v, want %d tokens", timings, w.tokens)
		}
		ms += timings.PredictedMS
	}
	return 1000 * float64(len(replies)*w.tokens) / ms
}

// driveByEdgesoak counts the warm-up too, so that neither side has a run-up.
func driveByEdgesoak(t *testing.T, board, address string, w work) float64 {
	record, _ := startPlan(t, board, fmt.Sprintf(`engine = { kind = "llamacpp", url = "http://%s" }
group = [{ name = "B", classes = ["short"], max_tokens = %d, sampling = { temperature = 0 }, warmup = 1, requests = %d }]`, address, w.tokens, w.replies-1)).record()
	var replies []*trace.ServerTimings
	for request := range record.Requests() {
		replies = append(replies, request.Server)
	}
	return w.tokensPerSecond(t, replies[1:]) // the first is the probe
}

func driveBare(t *testing.T, address string, w work) float64 {
	var replies []*trace.ServerTimings
	for range w.replies {
		replies = append(replies, askBare(t, address, w.tokens))
	}
	return w.tokensPerSecond(t, replies)
}

// askBare looks at nothing until the reply has ended.
func askBare(t *testing.T, address string, tokens int) *trace.ServerTimings {
	conn, err := net.Dial("tcp", address)
	rig.Must(t, err)
	defer conn.Close()
	_, err = conn.Write(chatRequest(address, tokens))
	rig.Must(t, err)
	text, err := io.ReadAll(conn)
	rig.Must(t, err)
	_, rest, found := bytes.Cut(text, []byte(`"timings":`))
	if !found {
		t.Fatalf("the reply has no timings; it ends: %s", text[max(0, len(text)-500):])
	}
	var timings trace.ServerTimings
	rig.Must(t, json.NewDecoder(bytes.NewReader(rest)).Decode(&timings))
	return &timings
}
