//go:build llama

package llamacpp

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/inference"
	"edgesoak/trace"
)

func (f folder) tool(name string, args ...string) {
	f.t.Helper()
	command := exec.Command(name, args...)
	command.Dir = f.dir
	if output, err := command.CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func (f folder) identity(name string) trace.File {
	f.t.Helper()
	data, err := os.ReadFile(f.path(name))
	if err != nil {
		f.t.Fatal(err)
	}
	sum := sha256.Sum256(data)
	return trace.File{Name: name, Bytes: int64(len(data)), SHA256: hex.EncodeToString(sum[:])}
}

func TestIdentityOfAQuantizedSplitModel(t *testing.T) {
	t.Setenv("LLAMA_ARG_UBATCH", "32") // inherited, so not the plan's wish
	f := newFolder(t)
	f.tool("llama-quantize", "tiny.gguf", "q.gguf", "Q4_K_M", "1")
	f.tool("llama-gguf-split", "--split-max-tensors", "20", "q.gguf", "part")
	server := f.serve(inference.Spec{
		Model: "part-00001-of-00002.gguf",
		Args:  []string{"-c", "1000", "-np", "3", "-ctk", "q8_0", "-b", "1024", "-ngl", "99", "-dev", "none", "--no-mmap"},
	})
	engine, err := server.Identify(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if engine.Build == trace.Unknown || len(engine.Settings["chat_template_sha256"]) != 64 {
		t.Errorf("build %q, settings %v", engine.Build, engine.Settings)
	}
	want := trace.Engine{
		Kind: "llamacpp", Build: engine.Build, Backend: "CPU", Model: "part-00001-of-00002.gguf", Quantization: "Q4_K_M",
		Files:          []trace.File{f.identity("part-00001-of-00002.gguf"), f.identity("part-00002-of-00002.gguf")},
		ContextPerSlot: new(512), Slots: new(3),
		Settings: map[string]string{
			"threads": "1", "threads_batch": "1", "batch": "1000", "ubatch": "512", "cache_type_k": "q8_0", "cache_type_v": "f16",
			"flash_attention": "enabled", "gpu_layers": "0", "kv_unified": "false", "mmap": "false", "cache_ram_mib": "8192",
			"args":                 "--metrics -lv 4 -t 1 -c 1000 -np 3 -ctk q8_0 -b 1024 -ngl 99 -dev none --no-mmap",
			"chat_template_sha256": engine.Settings["chat_template_sha256"], "binary_sha256": engine.Settings["binary_sha256"],
		},
	}
	if diff := cmp.Diff(want, engine); diff != "" {
		t.Error(diff)
	}
	if warnings := server.Warnings(); len(warnings) != 2 || !strings.Contains(warnings[0], "a batch size of 1000") ||
		!strings.Contains(warnings[1], "CPU alone") {
		t.Errorf("warnings %q", warnings)
	}
}

func TestThePlanDecidesOnFittingAndThePromptCache(t *testing.T) {
	var log bytes.Buffer
	server := newFolder(t).server(inference.Spec{Args: []string{"-fit", "on"}, Env: map[string]string{"LLAMA_ARG_CACHE_RAM": "64"}, Log: &log})
	launch, err := server.Start(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	engine, err := server.Identify(t.Context())
	server.Stop()
	if command := strings.Join(launch.Command, " "); strings.Contains(command, "--fit off") || strings.Contains(command, "--cache-ram") {
		t.Errorf("the command overrides the plan: %s", command)
	}
	if err != nil || engine.Backend != "CPU" || engine.Settings["env.LLAMA_ARG_CACHE_RAM"] != "64" ||
		!strings.Contains(log.String(), "size limit: 64 MiB") {
		t.Errorf("%+v, %v\n%s", engine, err, &log)
	}
}

func TestAFailedStartQuotesTheLog(t *testing.T) {
	f := newFolder(t)
	model, _ := os.ReadFile(f.path("tiny.gguf"))
	f.write("half.gguf", string(model[:len(model)/2]))
	f.write("page.gguf", "<!DOCTYPE html><title>Sign in</title>")
	for want, spec := range map[string]inference.Spec{
		"invalid argument: --no-such-flag": {Args: []string{"--no-such-flag"}},
		"not within the file bounds":       {Model: "half.gguf"},
		"this is a web page":               {Model: "page.gguf"},
	} {
		// On a busy machine llama-server may exit before its logging thread has written the last lines.
		_, err := f.server(spec).Start(t.Context(), nil)
		for try := 1; try < 10 && err != nil && !strings.Contains(err.Error(), want); try++ {
			_, err = f.server(spec).Start(t.Context(), nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A grammar of one literal dictates what the model says.
func TestRepliesThatAreNotATokenAnEvent(t *testing.T) {
	server := newFolder(t).serve(inference.Spec{Args: []string{"-c", "256", "-np", "1", "--reasoning-format", "deepseek"}})
	do := func(call inference.Call) trace.Request {
		call.Timeout, call.Cache = time.Minute, "miss"
		if call.Text == "" {
			call.Text = "aa bb"
		}
		return server.Do(t.Context(), call)
	}

	split := do(inference.Call{Chat: inference.Chat{MaxTokens: 40, Sampling: map[string]any{"grammar": `root ::= "a€b😀c"`}}})
	if split.Status != trace.StatusSuccess || split.Answer != "a€b😀c" || *split.OutputTokens != 11 ||
		split.LastDeliveryTokens != 10 || split.GapUnit != trace.GapChunk || split.FinishReason != "stop" {
		t.Errorf("characters split over tokens: %+v", split)
	}
	endOfText := map[string]any{"logit_bias": [][]int{{2, 10000}}}
	if silent := do(inference.Call{Chat: inference.Chat{MaxTokens: 5, Sampling: endOfText}}); silent.ErrorCode != trace.ErrorEmpty ||
		*silent.OutputTokens != 1 {
		t.Errorf("a model that says nothing: %+v", silent)
	}
	if fixed := do(inference.Call{
		Chat: inference.Chat{MaxTokens: 5, Sampling: endOfText, FixedLength: true},
	}); fixed.Status != trace.StatusSuccess || *fixed.OutputTokens != 5 {
		t.Errorf("a fixed length: %+v", fixed)
	}
	full := do(inference.Call{Chat: inference.Chat{MaxTokens: 500, Text: words(200, 0)}})
	if full.Status != trace.StatusSuccess || full.FinishReason != "length" || *full.InputTokens+*full.OutputTokens != 256 {
		t.Errorf("a full context: %+v", full)
	}
	rawByte := map[string]any{"logit_bias": [][]int{{3 + 0xff, 10000}}}
	if broken := do(inference.Call{Chat: inference.Chat{MaxTokens: 8, Sampling: rawByte}}); broken.Status != trace.StatusError ||
		!strings.Contains(broken.Error, "Failed to parse") {
		t.Errorf("bytes that are no text: %+v", broken)
	}
}

// Go's own client fails about one in four of these, on connections that the server has closed.
func TestBackToBackStreams(t *testing.T) {
	server := newFolder(t).serve(inference.Spec{APIKey: "local-test-key"})
	call := inference.Call{Timeout: time.Minute, Chat: inference.Chat{Text: "aa", MaxTokens: 2}}
	count, known := server.CountTokens(t.Context(), call)
	for i := range 200 {
		if row := server.Do(t.Context(), call); row.Status != trace.StatusSuccess || !known || *row.InputTokens != count {
			t.Fatalf("request %d of %d tokens: %+v", i, count, row)
		}
	}
	if counters := server.Counters(t.Context()); counters["predicted_tokens"] != 400 {
		t.Errorf("counters %v", counters)
	}
}

func TestWorkThatTimedOutIsDrained(t *testing.T) {
	server := newFolder(t).serve(inference.Spec{Args: []string{"-np", "1"}})
	if row := server.Do(t.Context(), inference.Call{
		Timeout: 100 * time.Millisecond, Chat: inference.Chat{Text: words(3000, 0), MaxTokens: 5000},
	}); row.Status != trace.StatusTimeout {
		t.Fatalf("%+v", row)
	}
	if err := server.WaitIdle(t.Context()); err != nil {
		t.Fatal(err)
	}
	// A reply that had been left to run would have been counted by now, or would be ahead of this one.
	row := server.Do(t.Context(), inference.Call{Timeout: time.Minute, Chat: inference.Chat{Text: "aa", MaxTokens: 3}})
	if counters := server.Counters(t.Context()); row.Status != trace.StatusSuccess || counters["predicted_tokens"] != 3 {
		t.Errorf("%+v, counters %v", row, counters)
	}
}
