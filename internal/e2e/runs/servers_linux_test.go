package runs

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// onEngine is [base] for another engine.
func onEngine(keys string) string {
	_, rest, _ := strings.Cut(base(), "[workload]")
	return "[engine]\n" + keys + "\n[workload]" + rest
}

func TestTheStopCommandRunsAlsoAfterAKill(t *testing.T) {
	b := newBench(t)
	process, _ := b.start(onEngine(`kind = "openai"
model = "tiny.gguf"
command = ["./server", "-m", "{model}", "--port", "{port}"]
stop = ["touch", "stopped"]`) + "[[group]]\nname = 'B'\nclasses = ['short']\nduration = '1h'\n")
	b.awaitEvent(trace.EventGroupStart, "B")
	stopped := func() bool {
		_, err := os.Stat(filepath.Join(b.dir, "stopped"))
		return err == nil
	}
	if stopped() {
		t.Error("the server was stopped under load")
	}
	rig.Must(t, process.Kill())
	rig.Await(t, "the stop command has run", stopped)
}

func TestADaemonIsEndedAlsoAfterAKill(t *testing.T) {
	b := newBench(t)
	b.write("start.sh", `(env -u EDGESOAK_CHILD setsid ./server "$@" & echo $! >daemon); sleep 600`)
	process, _ := b.start(onEngine(`kind = "openai"
model = "tiny.gguf"
command = ["sh", "start.sh", "-m", "{model}", "--port", "{port}"]`) + "[[group]]\nname = 'B'\nclasses = ['short']\nduration = '1h'\n")
	b.awaitEvent(trace.EventGroupStart, "B")
	text, _ := os.ReadFile(filepath.Join(b.dir, "daemon"))
	daemon, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || procfs.HasEnded(daemon) {
		t.Fatalf("no daemon runs as %q: %v", text, err)
	}
	rig.Must(t, process.Kill())
	rig.Await(t, "the daemon has ended", func() bool { return procfs.HasEnded(daemon) })
}

func TestAServerThatCutsPromptsVoidsOnlyTheirGroups(t *testing.T) {
	b := newBench(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var chat struct{ Messages []struct{ Content string } }
		if json.NewDecoder(r.Body).Decode(&chat) != nil {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"Yes."},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d}}`+"\n\n",
			min(len(strings.Fields(chat.Messages[0].Content)), 256))
	}))
	defer server.Close()
	r := b.run(3, onEngine("kind = 'openai'\nurl = '"+server.URL+"'")+`
[[group]]
name = "short"
classes = ["short"]
requests = 2
[[group]]
name = "long"
classes = ["long"]
requests = 2
[[criterion]]
group = "long"
metric = "latency_ms.max"
max = 60000
min_samples = 1
`)
	r.want(r.group("long").Voided != nil && r.group("short").Voided == nil && strings.Contains(r.printed, "left out part"),
		"the cut went unseen")
}

func TestALongPromptNeedsAKnownContextOnAServerWithoutCounts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Yes."},"finish_reason":"stop"}]}`+"\n\n")
	}))
	t.Cleanup(server.Close)
	type plan struct {
		words int
		keys  string
		exit  int
	}
	together(t, map[string]plan{
		"short": {300, "", 0}, "long": {900, "", 3}, "fits": {900, "context_tokens = 4096", 0}, "too long": {900, "context_tokens = 1024", 3},
	}, func(b bench, c plan) {
		b.write("prompts.jsonl", `{"prompt": "`+strings.Repeat("word ", c.words)+`"}`)
		r := b.run(c.exit, onEngine("kind = 'openai'\nurl = '"+server.URL+"'\n"+c.keys)+`
[[group]]
name = "B"
requests = 2
[[criterion]]
group = "B"
metric = "latency_ms.max"
max = 60000
min_samples = 1
`)
		r.want(r.touched("cut_unchecked") == (c.exit == 3), "the finding does not fit the exit code")
	})
}

func TestOllamaThatRunsLlamaServer(t *testing.T) {
	b := newBench(t)
	self, err := os.Executable()
	rig.Must(t, err)
	b.write("ollama", "#!/bin/sh\n"+newOllamaRole+"=1 exec '"+self+"'\n")
	b.write("plan.toml", onEngine(`kind = "ollama"
binary = "./ollama"
model = "smol"
env = { LLAMA_ARG_CACHE_RAM = "0" }`)+`
[require]
backend = "CUDA"
[[group]]
name = "B"
classes = ["short"]
requests = 2
`)
	env := append(b.env(), "HOME="+b.dir, "OLLAMA_MODELS=", "LLAMA_ARG_THREADS=1")
	outcome := rig.Run(t, b.dir, env, binary, "run", "plan.toml").Want(3, "although the plan declares a miss")
	b.edgesoak("report", outcome.LastLine()).Want(3, "B 1000/50.0")
	r := b.read(outcome.LastLine(), outcome.Stderr)
	engine := r.manifest.Config.Engines[manifest.DefaultEngine]
	r.want(engine.Backend == "CUDA" && *engine.Slots == 1 && engine.Settings["flash_attention"] == "enabled" &&
		engine.Settings["threads"] == "6" && engine.Settings["env.LLAMA_ARG_CACHE_RAM"] == "0", "the engine is %+v", engine)
	loads, _ := os.ReadFile(filepath.Join(b.dir, "loads"))
	r.want(string(loads) == "threads= cache=0\n", "its runners were started with:\n%s", loads)
	row := r.requests[len(r.requests)-1]
	perSecond := 1000 * float64(row.Server.PromptTokens) / row.Server.PromptMS
	r.want(*row.InputTokens == 1000 && *row.CachedTokens == 900 && math.Abs(perSecond-1000) < 1,
		"%v prompt tokens a second in %+v", perSecond, row)
}
