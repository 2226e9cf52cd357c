package driver

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/trace"
)

func TestANameMeansWhatOllamaTakesItFor(t *testing.T) {
	names := []string{
		"bob/smol:latest", "smol:135m", "smol:latest", "hf.co/bob/Smol-GGUF:Q4_K_M", "bob/only:latest", "host:5000/bob/smol:latest",
	}
	for name, want := range map[string]string{
		"smol": "smol:latest", "SMOL:Latest": "smol:latest", "library/smol": "smol:latest", "registry.ollama.ai/library/smol:135m": "smol:135m",
		"bob/smol": "bob/smol:latest", "hf.co/bob/smol-gguf:q4_k_m": "hf.co/bob/Smol-GGUF:Q4_K_M",
		"host:5000/bob/smol": "host:5000/bob/smol:latest",
		"only":               "", "hf.co/bob/Smol-GGUF": "", "": "", "a/b/c/d": "",
	} {
		if at, err := chooseOllamaModel(names, name); (err != nil) != (want == "") || err == nil && names[at] != want {
			t.Errorf("%q: got %s, %v; want %q", name, names[at], err, want)
		}
	}
}

func TestOnlyAPromptFarLongerThanTheTemplateGivesAPrefillRate(t *testing.T) {
	var o ollama
	for _, c := range []struct {
		tokens   int
		withheld bool
	}{{2000, true}, {45, true}, {0, true}, {60, true}, {449, true}, {450, false}, {2000, false}} {
		if got := o.mayBeMuchTemplate(c.tokens); got != c.withheld {
			t.Errorf("%d tokens: %v", c.tokens, got)
		}
	}
}

func TestAStoreIsReadWithoutAServer(t *testing.T) {
	home := t.TempDir()
	store := filepath.Join(home, ".ollama", "models")
	manifest := filepath.Join(store, "manifests", "registry.ollama.ai", "library", "smol", "latest")
	layers := `{"layers": [{"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:aa"},
		{"mediaType": "application/vnd.ollama.image.template", "digest": "sha256:bb"},
		{"mediaType": "application/vnd.ollama.image.projector", "digest": "../../sha256:cc"}]}`
	if os.MkdirAll(filepath.Dir(manifest), 0o700) != nil || os.WriteFile(manifest, []byte(layers), 0o600) != nil {
		t.Fatal("cannot write the store")
	}
	t.Setenv("OLLAMA_MODELS", "")
	found, err := findStoredModel(Config{Home: home, Model: "smol"})
	if want := []string{
		filepath.Join(store, "blobs", "sha256-aa"), filepath.Join(store, "blobs", "sha256-cc"),
	}; err != nil || !slices.Equal(found.files, want) {
		t.Errorf("%+v, %v", found, err)
	}
	_, err = findStoredModel(Config{Dir: home, Env: map[string]string{"OLLAMA_MODELS": ".ollama/models"}, Model: "qwen3"})
	if err == nil || !strings.Contains(err.Error(), `it has smol:latest, not the plan's model "qwen3"`) {
		t.Error(err)
	}
}

const richChat = `[{"role": "developer", "content": "Be brief."},
	{"role": "user", "content": [{"type": "text", "text": "What is it?"}, ` +
	`{"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}]},
	{"role": "assistant", "content": null, "tool_calls": [{"id": "7", "type": "function", ` +
	`"function": {"name": "look", "arguments": "{\"z\": 1, \"a\": 2}"}}]},
	{"role": "tool", "tool_call_id": "7", "content": "a pump"}]`

func TestACallInOllamasOwnForm(t *testing.T) {
	host := ollamaHost{attached: true, options: map[string]any{"num_ctx": 512, "temperature": 1}}
	host.model.Name = "smol:latest"
	call := Call{Chat: Chat{Messages: json.RawMessage(richChat), MaxTokens: 9, Seed: 3, Sampling: map[string]any{
		"temperature": 0, "stop": "END", "seed": "none", "mirostat": 2, "chat_template_kwargs": json.RawMessage(`{"enable_thinking": false}`),
		"response_format": json.RawMessage(`{"type": "json_schema", "json_schema": {"schema": {"z": 1, "a": 2}}}`),
	}}}
	const want = `{"format":{"z":1,"a":2},"keep_alive":86400,"messages":[{"role":"system","content":"Be brief."},` +
		`{"role":"user","content":"What is it?","images":["aGk="]},` +
		`{"role":"assistant","content":"","tool_calls":[{"id":"7","function":{"name":"look","arguments":{"z":1,"a":2}}}]},` +
		`{"role":"tool","content":"a pump","tool_name":"look","tool_call_id":"7"}],"model":"smol:latest",` +
		`"options":{"num_ctx":512,"num_predict":9,"stop":["END"],"temperature":0},"stream":true,"think":false}`
	fields, err := host.chatFields(call)
	if got, _ := json.Marshal(fields); string(got) != want {
		t.Errorf(" got %s, %v\nwant %s", got, err, want)
	}
	if doubts := (&ollama{host: &host}).Foresee(call); len(doubts) != 1 || !strings.Contains(doubts[0], "no request field for mirostat,") {
		t.Errorf("%q", doubts)
	}
	if _, err := ollamaMessages(json.RawMessage(`[{"content": [{"type": "image_url", "image_url": {"url": "file.png"}}]}]`)); err == nil {
		t.Error("an image was left out without a word")
	}
}

func TestSeedNoneLeavesTheSeedOut(t *testing.T) {
	if seed, sent := chatFields(Call{Chat: Chat{Seed: 5, Sampling: map[string]any{"seed": "none"}}})["seed"]; sent ||
		chatFields(Call{Chat: Chat{Seed: 5}})["seed"] != int64(5) {
		t.Errorf("sent %v", seed)
	}
}

// The GPU's lines follow the format of the CPU's; they were not captured from a GPU.
const ollamaLoadLog = `time=… level=INFO source=device.go:240 msg="model weights" device=CUDA0 size="1.2 GiB"
time=… level=INFO source=device.go:245 msg="model weights" device=CPU size="1.2 MiB"
time=… level=INFO source=runner.go:895 msg=load request="{Operation:commit LoraPath:[] Parallel:2 BatchSize:256 ` +
	`FlashAttention:Auto KvSize:256 KvCacheType: NumThreads:1 GPULayers:[] ` +
	`MultiUserCache:false ProjectorPath: MainGPU:0 UseMmap:false}"
llama_context: Flash Attention was auto, set to enabled
time=… level=INFO source=server.go:1432 msg="llama runner started in 0.35 seconds"
`

func readOllamaLog(text string) (log ollamaLog) {
	for line := range strings.Lines(text) {
		log.read(line)
	}
	return log
}

func TestOllamasLogTellsHowItLoaded(t *testing.T) {
	want := map[string]string{"batch": "256", "threads": "1", "mmap": "false", "flash_attention": "enabled", "cache_type_k": "f16"}
	log := readOllamaLog(ollamaLoadLog)
	if !maps.Equal(log.settings, want) || log.slots != 2 || log.device != "CUDA" || !log.loaded {
		t.Errorf("%+v", log)
	}

	o := ollama{
		config: Config{Env: map[string]string{"OLLAMA_KV_CACHE_TYPE": "q8_0", "OLLAMA_FLASH_ATTENTION": "1", "OLLAMA_NUM_PARALLEL": "2"}},
	}
	want["gpu_share"] = "60%"
	doubts := o.notInForce(&trace.Engine{Settings: want, Slots: new(2), ContextPerSlot: new(256)}, ollamaEntry{Size: 100, SizeVRAM: 60})
	if len(doubts) != 2 || !strings.Contains(doubts[0], "q8_0, but Ollama runs with the cache type f16") ||
		!strings.Contains(doubts[1], "only 60%") {
		t.Errorf("%q", doubts)
	}
}

func TestAReplyThatOllamaBrokeOffSaysWhy(t *testing.T) {
	for answer, explained := range map[string]bool{"ab" + strings.Repeat(" cd", 31): true, strings.Repeat(" cd", 31) + " ab": false} {
		row := trace.Request{ErrorCode: trace.ErrorTruncated, Answer: answer}
		if explainRepeats(&row); (row.Error != "") != explained {
			t.Errorf("%+v", row)
		}
	}
}

func FuzzOllamaText(f *testing.F) {
	f.Add(ollamaLoadLog)
	f.Add(richChat)
	f.Add(`{"embeddings": [[0.5], [1e-3]], "prompt_eval_count": 2}`)
	f.Fuzz(func(t *testing.T, text string) {
		if log := readOllamaLog(text); slices.Contains(slices.Collect(maps.Values(log.settings)), "") {
			t.Errorf("%+v", log)
		}
		if messages, err := ollamaMessages(json.RawMessage(text)); err == nil {
			if _, err := json.Marshal(messages); err != nil {
				t.Errorf("the messages cannot be sent: %v", err)
			}
		}
		if converted, err := asOpenAIEmbeddings([]byte(text)); err == nil && !json.Valid(converted) {
			t.Errorf("%s", converted)
		}
		fullOllamaName(text)
	})
}
