package driver

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// The GPU lines follow llama.cpp's format strings; they were not captured from a GPU.
var startupLogs = []struct {
	name, log, backend string
	settings           map[string]string
}{
	{"a CPU build", `
0.00.004.825 I system_info: n_threads = 3 (n_threads_batch = 4) / 6 | CPU : NEON = 1 |
0.00.008.484 I load_tensors: loading model tensors, this can take a while... (mmap = true, direct_io = false)
0.00.009.211 I load_tensors:   CPU_Mapped model buffer size =     1.46 MiB
0.00.009.212 I load_tensors:   CPU_REPACK model buffer size =     1.46 MiB
0.00.009.508 I llama_context: n_batch       = 2048
0.00.009.510 I llama_context: flash_attn    = auto
0.00.014.126 I llama_kv_cache: size =    4.00 MiB (  8192 cells,   4 layers,  4/1 seqs), K (q8_0):    2.00 MiB, V (f16):    2.00 MiB
0.00.015.122 I sched_reserve: Flash Attention was auto, set to disabled`, "CPU", map[string]string{
		"threads": "3", "threads_batch": "4", "mmap": "true", "gpu_layers": "0", "batch": "2048",
		"flash_attention": "disabled", "cache_type_k": "q8_0", "cache_type_v": "f16",
	}},
	{"part of the model on a GPU, and a draft model on the CPU", `
load_tensors: loading model tensors, this can take a while... (mmap = false)
load_tensors: offloaded 20/29 layers to GPU
load_tensors:    CUDA_Host model buffer size =   308.23 MiB
load_tensors:        CUDA0 model buffer size =  1918.35 MiB
srv    load_model: loading draft model 'draft.gguf'
load_tensors: loading model tensors, this can take a while... (mmap = true)
load_tensors: offloaded 0/17 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   300.00 MiB`, "CUDA", map[string]string{"mmap": "false", "gpu_layers": "20/29"}},
	{"a GPU that a dry run tried and the real load left unused", `
ggml_cuda_init: found 1 CUDA devices:
load_tensors: loading model tensors
load_tensors: offloaded 29/29 layers to GPU
load_tensors:        CUDA0 model buffer size =  1918.35 MiB
load_tensors: loading model tensors
load_tensors: offloaded 0/29 layers to GPU
load_tensors:      Vulkan0 model buffer size =     0.00 MiB
load_tensors:  Vulkan_Host model buffer size =  1918.35 MiB`, "CPU", map[string]string{"gpu_layers": "0/29"}},
	{"b11669, which has load modes", `
0.00.029.060 I load_tensors: loading model tensors, this can take a while... (load_mode = mmap+mlock)
0.00.032.595 I load_tensors:   CPU_Mapped model buffer size =     1.46 MiB
0.00.034.383 I llama_context: flash_attn            = auto
0.00.037.688 I resolve_fused_ops: Flash Attention enabled
0.00.037.702 W resolve_fused_ops: Flash Attention over K/V rows not supported, set to disabled
0.00.045.650 I srv    load_model: initializing, n_slots = 1, n_ctx_slot = 256, kv_unified = 'false'
0.00.046.000 I llama_context: n_batch               = 256`, "CPU", map[string]string{
		"load_mode": "mmap+mlock", "mmap": "true", "gpu_layers": "0", "flash_attention": "enabled",
	}},
	{"a log that does not say", "device_info:\n  - CUDA0 : Orin (7620 MiB, 5120 MiB free)", "", nil},
}

func readLog(text string) (log llamaLog) {
	for line := range strings.Lines(text) {
		log.read(line)
	}
	return log
}

func TestTheLogTellsWhatIsReallyInUse(t *testing.T) {
	for _, c := range startupLogs {
		if log := readLog(c.log); log.backend() != c.backend || !maps.Equal(log.settings, c.settings) {
			t.Errorf("%s: %q, %v", c.name, log.backend(), log.settings)
		}
	}
}

func TestASettingThatIsNotInForceIsNamed(t *testing.T) {
	const log = `system_info: n_threads = 4 (n_threads_batch = 4) / 6
load_tensors: loading model tensors, this can take a while... (mmap = true, direct_io = false)
load_tensors: offloaded 20/29 layers to GPU
load_tensors:        CUDA0 model buffer size =  1918.35 MiB
llama_context: n_batch       = 512
llama_context: n_ubatch      = 512
llama_context: flash_attn    = disabled
llama_context: kv_unified    = false
llama_kv_cache: size =    4.00 MiB, K (f16):    2.00 MiB, V (f16):    2.00 MiB
`
	for _, c := range []struct{ args, logged, want string }{
		{args: "-t 4 -c 1000 -np 2 -ngl 20 -fa off -ctk f16 -b 512"},
		{args: "-t -1 -c 0 -np -1 -ngl auto -fa auto"},
		{args: "--threads 6", want: "-t 6, but llama-server runs with a thread count of 4"},
		{args: "-np 1", want: "a slot count of 2"},
		{args: "-c 16384", want: "2 slot(s) of 512 tokens"},
		{args: "-ngl 99", want: "20 of 29 layers"},
		{args: "-fa on", want: "flash attention disabled"},
		{args: "-ctv q8_0", want: "the V cache type f16"},
		{args: "--mlock", logged: "warning: failed to mlock 1024-byte buffer", want: "locking the model in memory"},
	} {
		l := llama{config: Config{Args: strings.Fields(c.args)}, log: readLog(log + c.logged)}
		doubts := l.readSettings(&trace.Engine{Settings: map[string]string{}, Backend: "CUDA", Slots: new(2), ContextPerSlot: new(512)})
		if len(doubts) != min(len(c.want), 1) || !strings.Contains(strings.Join(doubts, ""), c.want) {
			t.Errorf("%s: got %q, want %q", c.args, doubts, c.want)
		}
	}
}

const metricsText = `# HELP llamacpp:prompt_tokens_total Number of prompt tokens processed.
llamacpp:prompt_tokens_total 1.23457e+06
vllm:num_requests_running{engine="0",model_name="a } b"} 2.0
vllm:num_requests_running{engine="1"} 1.0 1700000000
llamacpp:n_busy_slots_per_decode -nan
broken{ 
`

func TestParseMetrics(t *testing.T) {
	if got := parseMetrics(metricsText); !maps.Equal(got,
		map[string]float64{"llamacpp:prompt_tokens_total": 1234570, "vllm:num_requests_running": 3}) {
		t.Error(got)
	}
}

func FuzzServerText(f *testing.F) {
	f.Add(metricsText)
	f.Add(startupLogs[0].log)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := json.Marshal(parseMetrics(text)); err != nil {
			t.Errorf("a metric could not be recorded: %v", err)
		}
		log := readLog(text)
		if (log.backend() == "") != (len(log.buffers) == 0) || slices.Contains(slices.Collect(maps.Values(log.settings)), "") {
			t.Errorf("%+v", log)
		}
	})
}

func TestFurtherWeightsAreFound(t *testing.T) {
	args := strings.Fields("-t 4 -md /models/draft.gguf --lora a.gguf,b.gguf --lora_scaled c.gguf:0.5 --mmproj")
	if got := weightFiles(args); !slices.Equal(got, []string{"/models/draft.gguf", "a.gguf", "b.gguf", "c.gguf"}) {
		t.Error(got)
	}
	if got := strings.Join(child.WithoutPaths(args[:4]), " "); got != "-t 4 -md draft.gguf" {
		t.Error(got)
	}
}

func TestThePrefixGoesBeforeEverything(t *testing.T) {
	for messages, want := range map[string]string{
		`[{"role":"system","content":"a"},{"role":"user","content":"b"}]`: `[{"content":"7a","role":"system"},{"content":"b","role":"user"}]`,
		`[{"role":"user","content":[{"type":"image_url"}]}]`: `[{"content":[{"text":"7",` +
			`"type":"text"},{"type":"image_url"}],"role":"user"}]`,
		`[null]`: "",
	} {
		if got, err := withPrefix(json.RawMessage(messages), "7"); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s became %s, %v", messages, got, err)
		}
	}
}
