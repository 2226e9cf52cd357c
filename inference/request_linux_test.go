package inference_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/inference"
	"edgesoak/trace"
)

// scripted serves routes, each with a fixed body, and hands chat requests to chat.
func scripted(t *testing.T, routes map[string]string, chat http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, ok := routes[r.URL.Path]; ok {
			fmt.Fprint(w, body)
		} else if r.URL.Path == "/v1/chat/completions" {
			chat(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// The server notes when it really sent each event, so a slow machine moves the
// expected figures along with the measured ones.
func TestStampsComeOutAsScripted(t *testing.T) {
	clock := trace.NewClock()
	steps := []struct {
		waitMS float64
		event  string
	}{
		{20, `"delta":{"role":"assistant"}}]`}, {30, `"delta":{"reasoning":"hm"}}]`}, {40,
			`"delta":{"content":"a"}}]`}, {30, `"delta":{"content":"b"}}]`},
		{90, `"delta":{"content":"c"}}]`}, {30, `"finish_reason":"length"}],"usage":{"completion_tokens":4}`},
	}
	sends := make(chan []float64, 1)
	address := scripted(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		var sent []float64
		for _, step := range steps {
			time.Sleep(trace.Duration(step.waitMS))
			fmt.Fprintf(w, "data: {\"choices\":[{%s}\n\n", step.event)
			sent = append(sent, clock.Now())
			w.(http.Flusher).Flush()
		}
		sends <- sent
	})
	server, err := inference.New(inference.Spec{Kind: "openai", URL: address}, clock)
	if err != nil {
		t.Fatal(err)
	}
	near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 5 })
	var diff string
	for range 20 { // the server may be preempted between its stamp and its write
		row := server.Do(t.Context(), inference.Call{Chat: inference.Chat{Text: "hi"}})
		sent := <-sends
		if row.Status != trace.StatusSuccess || *row.FirstContentMS-row.SentMS < 90 || *row.OutputTokens != 4 {
			t.Fatalf("%+v", row)
		}
		want := []float64{sent[1], sent[2], sent[4], sent[2] - sent[1], sent[3] - sent[2], sent[4] - sent[3]}
		if diff = cmp.Diff(want, append([]float64{*row.FirstTokenMS, *row.FirstContentMS, *row.LastContentMS}, row.GapsMS...), near); diff == "" {
			return
		}
	}
	t.Error(diff)
}

func TestEveryFailureHasItsOwnKind(t *testing.T) {
	server := started(t, simulated(t, "-c", "256"))
	for prompt, want := range map[string]trace.ErrorCode{
		"[[sim:refuse]]":            trace.ErrorHTTP,
		"[[sim:error,after=0]]":     trace.ErrorHTTP,
		strings.Repeat("aa ", 300):  trace.ErrorHTTP,
		"[[sim:cut,after=0]]":       trace.ErrorTransport,
		"[[sim:cut]]":               trace.ErrorTruncated,
		"[[sim:error]]":             trace.ErrorStream,
		"[[sim:empty]]":             trace.ErrorEmpty,
		"[[sim:refuse,status=200]]": trace.ErrorStream,
	} {
		row := server.Do(t.Context(), inference.Call{ID: "r", Chat: inference.Chat{Text: prompt, MaxTokens: 9}})
		if row.Status != trace.StatusError || row.ErrorCode != want || row.Error == "" || row.ID != "r" || row.MaxTokens != 9 {
			t.Errorf("%.30s: %+v, want %s", prompt, row, want)
		}
	}
	unwritable := inference.Call{Chat: inference.Chat{Text: "hi", Sampling: map[string]any{"temperature": math.NaN()}}}
	if row := server.Do(t.Context(), unwritable); row.Status != trace.StatusError || !strings.Contains(row.Error, "not sent") {
		t.Errorf("%+v", row)
	}
}

func TestCacheLengthAndCounts(t *testing.T) {
	server := started(t, simulated(t, "--sim-answer", "5", "--sim-reasoning", "2"))
	call := inference.Call{
		Chat: inference.Chat{Messages: json.RawMessage(`[{"role":"system","content":"aa bb"},{"role":"user","content":"cc dd"}]`), MaxTokens: 12},
	}
	prompt, known := server.CountTokens(t.Context(), call)
	for _, c := range []struct {
		cache          string
		fixed          bool
		cached, output int
	}{{"miss", false, 0, 8}, {"miss", true, 0, 12}, {"hit", false, prompt - 1, 8}, {"observe", false, prompt - 1, 8}} {
		call.Cache, call.FixedLength = c.cache, c.fixed
		row := server.Do(t.Context(), call)
		if !known || row.Status != trace.StatusSuccess || *row.InputTokens != prompt || *row.CachedTokens != c.cached ||
			*row.OutputTokens != c.output {
			t.Errorf("%+v: %+v", c, row)
		}
	}
	if counters := server.Counters(t.Context()); counters["predicted_tokens"] != 36 || counters["prompt_tokens"] != float64(2*prompt+2) {
		t.Errorf("counters %v for a prompt of %d", counters, prompt)
	}
}

func TestWaitIdleOutlastsWorkThatTimedOut(t *testing.T) {
	for _, args := range [][]string{nil, {"--no-slots"}} {
		server := started(t, simulated(t, append(args, "--sim-prefill", "1h")...))
		// The timeout grows until the request gets as far as a slot.
		for timeout := 50 * time.Millisecond; ; timeout *= 2 {
			if row := server.Do(t.Context(), inference.Call{Timeout: timeout, Chat: inference.Chat{Text: "hi"}}); row.Status != trace.StatusTimeout {
				t.Fatalf("%+v", row)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			err := server.WaitIdle(ctx)
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				break
			} else if timeout > 5*time.Second {
				t.Fatalf("with %q a busy server was taken for idle", args)
			}
		}
	}
	server := started(t, simulated(t))
	server.Do(t.Context(), inference.Call{Timeout: 50 * time.Millisecond, Chat: inference.Chat{Text: "[[sim:hang]]"}})
	if err := server.WaitIdle(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestWhatEachKindIsSent(t *testing.T) {
	const common = `"max_tokens":7,"seed":5,"stream":true,"temperature":0`
	const plain = `"messages":[{"content":"hi","role":"user"}],"stream_options":{"include_usage":true}`
	for name, c := range map[string]struct {
		kind, model, models, cache, want string
	}{
		"llama.cpp":     {"llamacpp", "", "", "miss", plain + `,"cache_prompt":false,"timings_per_token":true`},
		"a bare front":  {"openai", "", "", "observe", plain},
		"a named model": {"openai", "b", `{"id":"a"},{"id":"b"}`, "hit", plain + `,"model":"b"`},
		"vLLM, missing the cache": {"openai", "", `{"id":"a","owned_by":"vllm"}`, "miss",
			`"messages":[{"content":"UNIQUE\nhi","role":"user"}],"model":"a","stream_options":{"include_usage":true,"continuous_usage_stats":true}`},
	} {
		bodies := make(chan json.RawMessage, 2)
		address := scripted(t, map[string]string{"/health": `{"status":"ok"}`, "/v1/models": `{"data":[` + c.models + `]}`},
			func(_ http.ResponseWriter, r *http.Request) {
				var body json.RawMessage
				_ = json.NewDecoder(r.Body).Decode(&body)
				bodies <- body
			})
		server := started(t, inference.Spec{Kind: c.kind, Model: c.model, URL: address})
		call := inference.Call{
			Chat: inference.Chat{
				Text: "hi", MaxTokens: 7, Seed: 1<<40 + 5, Cache: c.cache, Sampling: map[string]any{"temperature": 0, "stream": false},
			},
		}
		server.Do(t.Context(), call)
		server.Do(t.Context(), call)
		first, second := <-bodies, <-bodies
		var got, want any
		_ = json.Unmarshal(regexp.MustCompile(`\d{8}`).ReplaceAll(first, []byte("UNIQUE")), &got)
		if err := json.Unmarshal([]byte("{"+common+","+c.want+"}"), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" || strings.Contains(c.want, "UNIQUE") == (string(first) == string(second)) {
			t.Errorf("%s: %s\nfirst %s\nthen %s", name, diff, first, second)
		}
	}
}

func TestIdentifyingAnOpenAIServer(t *testing.T) {
	ollama := scripted(t, map[string]string{
		"/v1/models":   `{"data":[{"id":"qwen3:latest"},{"id":"gemma3:1b"}]}`,
		"/api/version": `{"version":"0.12.3"}`,
		"/api/tags": `{"models":[{"name":"qwen3:latest","digest":"abc",` +
			`"details":{"quantization_level":"Q4_K_M"}},{"name":"gemma3:1b","digest":"def"}]}`,
	}, nil)
	want := trace.Engine{
		Kind: "openai", Attached: true, Build: "Ollama API 0.12.3", Backend: trace.Unknown, Model: "qwen3:latest", Quantization: "Q4_K_M",
		Files: []trace.File{}, Settings: map[string]string{"model_digest": "abc"},
	}
	server := started(t, inference.Spec{Kind: "openai", URL: ollama, Model: "qwen3"})
	if diff := cmp.Diff(want, identify(t, server)); diff != "" {
		t.Error(diff)
	}
	if _, known := server.CountTokens(t.Context(), inference.Call{Chat: inference.Chat{Text: "hi"}}); known ||
		server.Counters(t.Context()) != nil || server.WaitIdle(t.Context()) != nil {
		t.Error("it claims to know what the server does not say")
	}
	wantError(t, server.DropCaches(), "files are not known")
	_, err := newServer(t, inference.Spec{Kind: "openai", URL: ollama}).Start(t.Context(), nil)
	wantError(t, err, "set model to one of: gemma3:1b, qwen3:latest")

	// A product's front may answer every other route with a page.
	front := scripted(t, map[string]string{"/v1/models": "<html>", "/api/version": "<html>"}, nil)
	if engine := identify(t, started(t, inference.Spec{Kind: "openai", URL: front})); engine.Model != trace.Unknown ||
		engine.Build != trace.Unknown {
		t.Errorf("%+v", engine)
	}
}

func TestNothingIsTimedUntilReadyReturns(t *testing.T) {
	const timeout = 500 * time.Millisecond
	address := scripted(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}`+"\n\n")
	})
	for name, c := range map[string]struct {
		kind string
		call inference.Call
		want trace.Status
	}{
		"a chat": {"llamacpp", inference.Call{Chat: inference.Chat{Text: "hi"}}, trace.StatusSuccess},
		"a refused decision": {"ardana", inference.Call{
			Post: inference.Post{Body: []byte(`{"state": 1, "questions": {"z": {"instructions": "?", "criteria": {"a": 1, "b": 2}}}}`)},
		}, trace.StatusError},
		"an unsent decision": {"ardana", inference.Call{Post: inference.Post{Body: []byte("{")}}, trace.StatusError},
		"unsent messages":    {"openai", inference.Call{Chat: inference.Chat{Messages: []byte("["), Cache: "miss"}}, trace.StatusError},
		"an unwritable field": {"openai", inference.Call{
			Chat: inference.Chat{Text: "hi", Sampling: map[string]any{"top_p": math.NaN()}},
		}, trace.StatusError},
	} {
		t.Run(name, func(t *testing.T) {
			clock := trace.NewClock()
			server, err := inference.New(inference.Spec{Kind: c.kind, URL: address}, clock)
			if err != nil {
				t.Fatal(err)
			}
			var readyMS []float64
			c.call.Timeout, c.call.Ready = timeout, func() {
				if c.want == trace.StatusSuccess {
					time.Sleep(timeout)
				}
				readyMS = append(readyMS, clock.Now())
			}
			if row := server.Do(t.Context(), c.call); len(readyMS) != 1 || row.SentMS < readyMS[0] || row.Status != c.want {
				t.Errorf("ready at %v: %+v", readyMS, row)
			}
		})
	}
}
