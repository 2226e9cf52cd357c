package runs

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
)

// newOllamaRole makes this program an Ollama 0.34 on a Jetson, as its source describes it. No such version can be installed yet.
const newOllamaRole = "EDGESOAK_TEST_OLLAMA"

// Ollama has its runner log at level 4, with no prefixes.
const newOllamaLog = `time=… level=INFO msg="starting llama-server" ` +
	`cmd="llama-server --model sha256-aa --port 1 -c 4096 -np 1 --log-verbosity 4"
system_info: n_threads = 6 (n_threads_batch = 6) / 6 | CUDA : ARCHS = 870 |
load_tensors: loading model tensors, this can take a while... (load_mode = dio)
load_tensors: offloaded 29/29 layers to GPU
load_tensors:        CUDA0 model buffer size =  1050.43 MiB
load_tensors:    CUDA_Host model buffer size =   166.92 MiB
llama_context: flash_attn    = auto
resolve_fused_ops: Flash Attention enabled
resolve_fused_ops: Flash Attention over K/V rows not supported, set to disabled
srv    load_model: initializing, n_slots = 1, n_ctx_slot = 4096, kv_unified = 'false'
`

// 100 tokens are computed in 100 ms, and 900 come from the cache.
const newOllamaReply = `{"message": {"role": "assistant", "content": "Yes."}, "done": false}
{"done": true, "done_reason": "stop", "prompt_eval_count": 1000, "prompt_eval_cached_count": 900, "prompt_eval_duration": 100000000, ` +
	`"eval_count": 2, "eval_duration": 20000000}
`

func init() {
	if os.Getenv(newOllamaRole) == "" {
		return
	}
	var runnerShifts *bool
	loads := ""
	// load starts a runner, unless one runs with the request's shift. Left out, that is true.
	load := func(r *http.Request) {
		request := struct{ Shift bool }{true}
		_ = json.NewDecoder(r.Body).Decode(&request) // the test shows a request that is wrong
		if runnerShifts == nil || *runnerShifts != request.Shift {
			runnerShifts = &request.Shift
			fmt.Fprint(os.Stderr, newOllamaLog)
			loads += fmt.Sprintf("threads=%s cache=%s\n", os.Getenv("LLAMA_ARG_THREADS"), os.Getenv("LLAMA_ARG_CACHE_RAM"))
			_ = os.WriteFile("loads", []byte(loads), 0o600)
		}
	}
	const models = `{"models": [{"name": "smol:latest", "digest": "d", "size": 9, "size_vram": 9, "context_length": 4096}]}`
	replies := map[string]string{
		"/api/version": `{"version": "0.34.0"}`, "/api/tags": models, "/api/ps": models, "/api/show": "{}",
		"/api/generate": `{"done": true, "done_reason": "load"}`, "/api/chat": newOllamaReply,
	}
	log.Fatal(http.ListenAndServe(os.Getenv("OLLAMA_HOST"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/generate" || r.URL.Path == "/api/chat" {
			load(r)
		}
		fmt.Fprint(w, replies[r.URL.Path])
	})))
}
