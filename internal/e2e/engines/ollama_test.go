//go:build engines

package engines

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// The template shows all that a request may hold, so that the prompt's length shows what arrived.
// The penalty keeps the model from saying one word again and again, which Ollama breaks off.
const modelfile = `FROM ./%s
TEMPLATE """{{ if .Tools }}{{ .Tools }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER num_thread 1
PARAMETER num_ctx 256
PARAMETER presence_penalty 10
`

// ollama is a real server whose store has the models tiny and, with other weights, bob/tiny.
type ollama struct {
	folder
	url     string
	process *child.Process
}

func (f folder) ollama(env ...string) ollama {
	f.Helper()
	url, process := f.serve("/api/version", append(env, "OLLAMA_HOST=127.0.0.1:PORT", "OLLAMA_NO_CLOUD=1"), "ollama", "serve")
	rig.Must(f, tinymodel.WriteDecider(f.path("other.gguf")))
	for name, weights := range map[string]string{"tiny": "tiny.gguf", "bob/tiny": "other.gguf"} {
		f.write("Modelfile", fmt.Sprintf(modelfile, weights))
		rig.Run(f, f.dir, append(f.env(), "OLLAMA_HOST="+url), filepath.Join(programs["ollama"], "ollama"),
			"create", name, "-f", "Modelfile").Want(0)
	}
	return ollama{f, url, process}
}

// onBothKinds runs a test against a server of its own for each kind that can attach to Ollama.
func onBothKinds(t *testing.T, env []string, test func(o ollama, kind string)) {
	onEach(t, "ollama", func(f folder) {
		for _, kind := range []string{"ollama", "openai"} {
			f.Run(kind, func(t *testing.T) {
				t.Parallel()
				test(newFolder(t, "ollama").ollama(env...), kind)
			})
		}
	})
}

func (o ollama) attached(kind string) string {
	return fmt.Sprintf("[engine]\nkind = %q\nurl = %q\nmodel = 'tiny'\n", kind, o.url)
}

const launchedOllama = "[engine]\nkind = 'ollama'\nmodel = 'tiny'\n"

type loadedModel struct {
	Name    string
	Context int       `json:"context_length"`
	Expires time.Time `json:"expires_at"`
}

func (o ollama) loaded() []loadedModel {
	var reply struct{ Models []loadedModel }
	rig.Must(o, ask(o.url+"/api/ps", "", &reply))
	slices.SortFunc(reply.Models, func(a, b loadedModel) int { return strings.Compare(a.Name, b.Name) })
	return reply.Models
}

func (f folder) weightsHash() string {
	weights, err := os.ReadFile(f.path("tiny.gguf"))
	rig.Must(f, err)
	return fmt.Sprintf("%x", sha256.Sum256(weights))
}

// runners returns the processes in which a server runs the model tiny.
func (f folder) runners(server int) []int {
	return slices.DeleteFunc(procfs.FindByFile("--model", "sha256-"+f.weightsHash()), func(pid int) bool {
		return !procfs.Descends(pid, server)
	})
}

func TestOllamaLaunched(t *testing.T) {
	onEach(t, "ollama", func(f folder) {
		f.ollama().process.Stop(5 * time.Second)
		unused := "store/blobs/sha256-" + strings.Repeat("0", 64)
		f.write(unused, "Ollama would prune this")
		rig.Must(f, os.Chtimes(f.path(unused), time.Time{}, time.Now().AddDate(0, 0, -7)))

		r := f.run(launchedOllama+"options = { num_ctx = 512, num_thread = 1 }\nenv = { OLLAMA_NUM_PARALLEL = '2' }\n"+everyLoad, 0)
		r.wantEveryLoad()
		r.wantDoubts()
		engine := r.engine()
		if engine.Build != "Ollama 0.24.0" || engine.Model != "tiny:latest" || engine.Backend != "CPU" ||
			*engine.ContextPerSlot != 512 || *engine.Slots != 2 ||
			len(engine.Files) != 1 || engine.Files[0].SHA256 != f.weightsHash() || engine.Settings["gpu_share"] != "0%" ||
			engine.Settings["threads"] != "1" {
			f.Errorf("%+v", engine)
		}
		// Ollama counts a cached prompt as computed, so a hit has no prefill rate. Nor has a prompt that is much template.
		if warm, cached := r.group("warm").Server, r.group("cached").Server; warm.PromptTokensPerS != nil ||
			warm.DecodeTokensPerS == nil || cached.PromptTokensPerS != nil {
			f.Errorf("warm %+v, cached %+v", warm, cached)
		}
		if len(r.eventsOf(trace.EventServerStart, "")) != 3 || r.group("cold").StartupMS == nil {
			f.Errorf("%+v", r.eventsOf(trace.EventServerStart, ""))
		}
		if _, err := os.Stat(f.path(unused)); err != nil {
			f.Errorf("the store was pruned: %v", err)
		}
		f.run(strings.Replace(launchedOllama, "tiny", "qwen3", 1)+everyLoad, 4, "it has bob/tiny:latest, tiny:latest", "never downloads")
	})
}

func TestOllamaAttached(t *testing.T) {
	onEach(t, "ollama", func(f folder) {
		o := f.ollama()
		r := f.run(o.attached("ollama")+strings.Replace(everyLoad, "start = 'cold'", "start = 'cold'\ndrop_caches = true", 1), 0)
		r.wantEveryLoad()
		r.wantDoubts()
		if engine := r.engine(); engine.Settings["weights_sha256"] != f.weightsHash() || len(engine.Files) != 1 ||
			*engine.ContextPerSlot != 256 || r.group("cold").StartupMS != nil {
			f.Errorf("%+v\n%+v", engine, r.group("cold"))
		}
		if left := o.loaded(); len(left) > 0 {
			f.Errorf("it is left with %+v", left)
		}

		// Each cold request has a runner of its own.
		rig.Must(f, os.RemoveAll(f.path("runs")))
		seen := map[int]bool{}
		f.runWhile(o.attached("ollama")+"[[group]]\nname = 'cold'\nstart = 'cold'\nclasses = ['short']\nrequests = 2\n"+common, 0, func() {
			rig.Await(f, "there have been three runners", func() bool {
				for _, pid := range f.runners(o.process.PID()) {
					seen[pid] = true
				}
				return len(seen) == 3
			})
		})
	})
}

func TestOllamaIsLeftAsItWasFound(t *testing.T) {
	onBothKinds(t, []string{"OLLAMA_MAX_LOADED_MODELS=1"}, func(o ollama, kind string) {
		for _, load := range []string{
			`{"model": "bob/tiny", "keep_alive": -1}`, // the test displaces it
			`{"model": "tiny", "keep_alive": "2h", "options": {"num_ctx": 512}}`,
		} {
			rig.Must(o, ask(o.url+"/api/generate", load, nil))
			before := o.loaded()
			o.run(o.attached(kind)+judged("B", "classes = ['short']"), 0)
			if after := o.loaded(); len(after) != 1 || after[0].Name != before[0].Name || after[0].Context != before[0].Context ||
				after[0].Expires.Sub(before[0].Expires).Abs() > 10*time.Minute {
				o.Errorf("it had %+v, and is left with %+v", before, after)
			}
		}
	})
}

func TestOllamaNeverPassesOnAPromptThatItCut(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) {
		plan := o.attached(kind) + judged("fits", "classes = ['middle']")
		o.run(plan, 0).wantVoid("")
		plan += judged("long", "classes = ['long']") + judged("chat", "classes = ['chat']")
		if kind == "openai" {
			o.run(plan, 3, "left out part of the prompt").wantVoid("prompt_cut", "chat", "long")
			return
		}
		r := o.run(plan, 1)
		for _, request := range append(r.requestsOf("long"), r.requestsOf("chat")...) {
			if request.HTTPStatus != 400 || !strings.Contains(request.Error, "exceeds the context") {
				o.Errorf("%+v", request)
			}
		}
	})
}

func TestOllamasOwnRuleChoosesTheModel(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) {
		group := judged("B", "classes = ['short']")
		rig.Must(o, ask(o.url+"/api/copy", `{"source": "bob/tiny", "destination": "bob/only"}`, nil))
		rig.Must(o, ask(o.url+"/api/generate", `{"model": "bob/tiny", "keep_alive": -1}`, nil))
		if r := o.run(o.attached(kind)+group, 0, "also has the model bob/tiny:latest"); r.engine().Model != "tiny:latest" {
			o.Errorf("%+v", r.engine())
		}
		o.run(strings.Replace(o.attached(kind), "'tiny'", "'only'", 1)+group, 4, `not the plan's model "only"`)
		o.run(strings.Replace(o.attached(kind), "model = 'tiny'", "", 1)+group, 4, "set model to one of")
	})
}

const watched = "\n[workload]\nprompts = 'prompts.jsonl'\nmax_tokens = 8\n[telemetry]\nflush = '100ms'\n[idle]\nduration = "

// This server would drop its model a second after each request.
func TestOllamaHoldsItsModelThroughARun(t *testing.T) {
	onBothKinds(t, []string{"OLLAMA_KEEP_ALIVE=1s"}, func(o ollama, kind string) {
		var runner []int
		r := o.runWhile(o.attached(kind)+judged("B", "classes = ['short']\nthink = '2s'")+watched+"'2s'", 0, func() {
			o.awaitEvent("the baseline begins", func(e trace.Event) bool { return e.Kind == trace.EventIdleStart })
			runner = o.runners(o.process.PID())
		})
		if r.wantVoid(""); len(runner) != 1 || len(r.eventsOf(trace.EventWarning, "other_model")) > 0 {
			o.Errorf("the baseline had the runners %v\n%s", runner, r.printed)
		}
	})
}

func TestAnotherClientThatUnloadsTheModelVoidsTheGroup(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) {
		plan := o.attached(kind) + strings.Replace(judged("B", "classes = ['short']\nthink = '200ms'\nduration = '5s'"), "requests = 2", "", 1) +
			watched + "'0s'"
		r := o.runWhile(plan, 3, func() {
			o.awaitEvent("the group begins", func(e trace.Event) bool { return e.Kind == trace.EventGroupStart })
			rig.Must(o, ask(o.url+"/api/generate", `{"model": "tiny", "keep_alive": 0}`, nil))
		})
		if r.wantVoid("model_unloaded", "B"); len(r.eventsOf(trace.EventServerExit, "")) > 0 {
			o.Errorf("the device was blamed\n%s", r.printed)
		}
	})
}

// killRunner kills the runner during a request of a group whose replies follow each other at once.
func killRunner(f folder, engine string, server func() int) {
	f.Helper()
	plan := engine + "[[group]]\nname = 'B'\nclasses = ['short']\nmax_tokens = 200\nconcurrency = 2\nduration = '3s'\n" +
		judged("after", "classes = ['short']") + watched + "'0s'"
	var killed int
	r := f.runWhile(plan, 1, func() {
		f.awaitEvent("the group begins", func(e trace.Event) bool { return e.Kind == trace.EventGroupStart })
		killed = f.runners(server())[0]
		rig.Must(f, syscall.Kill(killed, syscall.SIGKILL))
	})
	exits := r.eventsOf(trace.EventServerExit, "crash")
	failed := slices.DeleteFunc(r.requestsOf("B"), func(request trace.Request) bool { return request.Status == trace.StatusSuccess })
	if len(exits) != 1 || exits[0].PID != killed || len(failed) == 0 || r.group("after").Success != 2 {
		f.Fatalf("%+v\n%s", exits, r.printed)
	}
	for _, request := range failed {
		if request.ErrorCode != trace.ErrorEngineExit {
			f.Errorf("%+v", request)
		}
	}
	// The first answer after the death is to a warm-up, which so pays for the load.
	if next := slices.IndexFunc(r.requests, func(request trace.Request) bool {
		return request.Status == trace.StatusSuccess && request.SentMS > exits[0].ElapsedMS
	}); r.requests[next].Group != trace.WarmupGroup {
		f.Errorf("after the death came %+v", r.requests[next])
	}
}

func TestAKilledRunnerIsAnEngineExit(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) { killRunner(o.folder, o.attached(kind), o.process.PID) })
}

func TestAKilledRunnerOfALaunchedOllamaIsAnEngineExit(t *testing.T) {
	onEach(t, "ollama", func(f folder) {
		f.ollama().process.Stop(5 * time.Second)
		killRunner(f, launchedOllama, func() int {
			return f.awaitEvent("the server starts", func(e trace.Event) bool { return e.Kind == trace.EventServerReady }).PID
		})
	})
}

func TestWhatOllamaIgnoresIsForeseen(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) {
		o.write("plan.toml", o.attached(kind)+judged("B", "classes = ['short']")+common)
		if healthy := o.edgesoak("doctor", "plan.toml").Want(0); strings.Contains(healthy.Stdout, "will not hold") {
			o.Error(healthy.Stdout)
		}
		plan := o.attached(kind) + judged("B", "classes = ['short']\nlength = 'fixed'\nsampling = { top_n_sigma = 1, seed = 'none' }")
		o.write("plan.toml", plan+common)
		o.edgesoak("doctor", "plan.toml").Want(0, `group B: length = "fixed" will not hold`, "top_n_sigma")
		if loaded := o.loaded(); len(loaded) > 0 {
			o.Errorf("doctor loaded %+v", loaded)
		}
		o.run(plan, 0).wantDoubts(`length = "fixed" will not hold`, "top_n_sigma")
		if kind == "ollama" {
			o.run(o.attached(kind)+"options = { num_ctx = 100000, num_gpu = 99, num_threads = 2 }\n"+judged("B", "classes = ['short']"), 0).
				wantDoubts("num_ctx = 100000, but Ollama runs with a context of 8192", "on the CPU alone", "num_threads is not among")
		}
	})
}

func TestInitAndAFirstLookWithOllama(t *testing.T) {
	onEach(t, "ollama", func(f folder) {
		f.ollama().process.Stop(5 * time.Second)
		f.edgesoak("run", "--model", "absent").Want(2, "no such file", "it has bob/tiny:latest, tiny:latest")
		// The generated model says nothing sensible, so it fails the starter prompts' checks.
		r := f.read(f.edgesoak("run", "--model", "tiny").Want(1, "failed their checks", "Asked: ", "Answered: "))
		if r.engine().Kind != "ollama" || r.group("short").Success != 10 {
			f.Error(r.printed)
		}

		rig.Must(f, os.Remove(f.path("prompts.jsonl")))
		f.edgesoak("init", "ollama").Want(0)
		f.edgesoak("doctor", "plan.toml").Want(4, `not the plan's model "qwen3:1.7b"`)
		plan, err := os.ReadFile(f.path("plan.toml"))
		rig.Must(f, err)
		f.write("plan.toml", strings.Replace(string(plan), "qwen3:1.7b", "tiny", 1))
		f.edgesoak("doctor", "plan.toml").Want(0)
	})
}
