//go:build bench && linux

package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
)

// offline keeps a Python tool from the network, and from the user's own caches.
func offline(dir string) []string {
	return []string{
		"HOME=" + dir, "HF_HOME=" + dir, "HF_HUB_CACHE=" + filepath.Join(dir, "hub"),
		"HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "TRANSFORMERS_OFFLINE=1",
		"HF_HUB_DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1", "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1",
	}
}

// tokenizer knows the script's words. Offline, AIPerf takes one only from a model cache.
const tokenizer = "local/words"

// newPeerFolder holds the questions, and such a cache.
func newPeerFolder(t *testing.T) string {
	const cached = "hub/models--local--words/"
	dir, revision := t.TempDir(), strings.Repeat("0", 40)
	snapshot := filepath.Join(dir, cached, "snapshots", revision)
	boardtest.Write(t, dir, cached+"refs/main", revision)
	boardtest.Write(t, snapshot, "config.json", "{}")
	boardtest.Write(t, dir, "prompts.jsonl", strings.Repeat(`{"text": "`+question+`"}`+"\n", streamRequests))
	boardtest.Write(t, snapshot, "tokenizer_config.json", `{"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": "?", "eos_token": "."}`)
	boardtest.Write(t, snapshot, "tokenizer.json", `{"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, ".": 1, "go": 2, "on": 3}}}`)
	return dir
}

func startGuideLLM(t *testing.T, address string, requests int) *process {
	dir := newPeerFolder(t)
	return start(t, dir, offline(dir), *guideLLM, "run", "--disable-console-interactive",
		"--backend", "kind=openai_http,model=script,target=http://"+address, "--profile", "kind=synchronous",
		"--constraint", fmt.Sprintf("kind=max_requests,count=%d", requests), "--data", "kind=json_file,path=prompts.jsonl",
		"--tokenizer", "kind=huggingface_auto,model="+tokenizer, "--output", "kind=json,path=result.json")
}

func readGuideLLM(t *testing.T, p *process) (reports []report) {
	type request struct {
		Start float64 `json:"request_start_time"`
		TTFT  float64 `json:"time_to_first_token_ms"`
		Gap   float64 `json:"inter_token_latency_ms"`
	}
	var result struct {
		Benchmarks [1]struct {
			Requests struct{ Successful []request }
		}
	}
	text, err := os.ReadFile(filepath.Join(p.dir, "result.json"))
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(text, &result))
	requests := result.Benchmarks[0].Requests.Successful
	slices.SortFunc(requests, func(a, b request) int { return cmp.Compare(a.Start, b.Start) })
	for _, r := range requests {
		reports = append(reports, peerReport(t, r.TTFT, r.Gap))
	}
	return reports
}

func startAIPerf(t *testing.T, address string, requests int) *process {
	dir := newPeerFolder(t)
	return start(t, dir, offline(dir), *aiPerf, "profile", "--ui-type", "none", "--no-gpu-telemetry", "--no-server-metrics",
		"--url", "http://"+address, "--model", "script", "--endpoint-type", "chat", "--streaming", "--use-server-token-count",
		"--concurrency", "1", "--request-count", strconv.Itoa(requests), "--input-file", "prompts.jsonl",
		"--custom-dataset-type", "single_turn", "--tokenizer", tokenizer, "--artifact-dir", "result")
}

func readAIPerf(t *testing.T, p *process) (reports []report) {
	type request struct {
		Metadata struct {
			Start int64 `json:"request_start_ns"`
		}
		Metrics struct {
			TTFT struct{ Value float64 } `json:"time_to_first_token"`
			Gap  struct{ Value float64 } `json:"inter_token_latency"`
		}
	}
	text, err := os.ReadFile(filepath.Join(p.dir, "result", "profile_export.jsonl"))
	rig.Must(t, err)
	requests := decodeLines[request](t, text)
	slices.SortFunc(requests, func(a, b request) int { return cmp.Compare(a.Metadata.Start, b.Metadata.Start) })
	for _, r := range requests {
		reports = append(reports, peerReport(t, r.Metrics.TTFT.Value, r.Metrics.Gap.Value))
	}
	return reports
}

// startBenchy serves it the book that it takes its prompts from.
func startBenchy(t *testing.T, address string, requests int) *process {
	book := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat(question+" ", 100))
	}))
	t.Cleanup(book.Close)
	dir := newPeerFolder(t)
	words := glob(t, dir, "hub/*/snapshots/*/tokenizer.json")[0]
	return start(t, dir, offline(dir), *benchy, "--base-url", "http://"+address+"/v1", "--model", tokenizer, "--tokenizer", words,
		"--book-url", book.URL, "--pp", "2", "--tg", strconv.Itoa(turnTokens), "--runs", strconv.Itoa(requests),
		"--no-warmup", "--no-adapt-prompt", "--skip-coherence", "--latency-mode", "none", "--exit-on-first-fail")
}

// peerReport keeps a field that has been renamed from passing for a huge error.
func peerReport(t *testing.T, ttftMS, gapMS float64) report {
	if ttftMS <= 0 || gapMS <= 0 {
		t.Fatalf("the tool reports a TTFT of %g ms and a gap of %g ms", ttftMS, gapMS)
	}
	return report{ttft: time.Duration(ttftMS * 1e6), meanGap: time.Duration(gapMS * 1e6)}
}

func decodeLines[T any](t *testing.T, text []byte) (values []T) {
	for line := range bytes.Lines(text) {
		var value T
		rig.Must(t, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	return values
}
