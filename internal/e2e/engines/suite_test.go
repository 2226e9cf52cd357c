//go:build engines

package engines

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

var (
	// binary is the edgesoak under test.
	binary = os.Getenv("EDGESOAK_BINARY")
	// programs maps each engine's name to the folder of its programs.
	programs = map[string]string{}
)

func TestMain(m *testing.M) {
	for pair := range strings.FieldsSeq(os.Getenv("EDGESOAK_ENGINES")) {
		name, folder, _ := strings.Cut(pair, "=")
		programs[name] = folder
	}
	if binary == "" || len(programs) == 0 {
		fmt.Fprintln(os.Stderr, "These tests need EDGESOAK_BINARY and EDGESOAK_ENGINES: run make test-engines.")
		os.Exit(1)
	}
	// No test may reach the store or the server of whoever runs it.
	os.Unsetenv("OLLAMA_HOST")
	os.Unsetenv("OLLAMA_MODELS")
	os.Exit(m.Run())
}

// onEach runs a test on each of these engines that make was asked for.
func onEach(t *testing.T, engines string, test func(f folder)) {
	t.Parallel()
	for name := range strings.FieldsSeq(engines) {
		if programs[name] != "" {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newFolder(t, name))
			})
		}
	}
}

// folder holds a plan and what it needs, for one engine.
type folder struct {
	*testing.T
	engine, dir string
}

// newFolder writes tiny.gguf and prompts.jsonl. The prompts of class short have 12
// tokens and that of class middle 150. The rest do not fit a context of 256: one
// is a single message, and the other a chat that fits without its first turn.
func newFolder(t *testing.T, engine string) folder {
	f := folder{t, engine, t.TempDir()}
	rig.Must(t, tinymodel.Write(f.path("tiny.gguf")))
	var prompts bytes.Buffer
	add := func(class, key string, value any) {
		rig.Must(t, json.NewEncoder(&prompts).Encode(map[string]any{"class": class, key: value}))
	}
	chat := func(words int) (turns []map[string]string) {
		for i, role := range []string{"user", "assistant", "user"} {
			turns = append(turns, map[string]string{"role": role, "content": tinymodel.Words([]int{words, 2, words}[i], i)})
		}
		return turns
	}
	for i := range 4 {
		add("short", "prompt", tinymodel.Words(12, i))
	}
	add("middle", "prompt", tinymodel.Words(150, 0))
	add("middle", "messages", chat(70))
	add("long", "prompt", tinymodel.Words(600, 0))
	add("chat", "messages", chat(150))
	f.write("prompts.jsonl", prompts.String())
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

// write saves a file, which can be run if it is a script.
func (f folder) write(name, content string) {
	rig.Must(f, os.WriteFile(f.path(name), []byte(content), 0o755))
}

func (f folder) env() []string {
	return []string{
		"PATH=" + programs[f.engine] + ":" + os.Getenv("PATH"), "HOME=" + f.dir, "OLLAMA_MODELS=" + f.path("store"),
		"EDGESOAK_RUNTIME_DIR=" + f.path("runtime"), "SUDO_USER=",
	}
}

// serve starts a server that ends with the test. PORT in its command and
// variables stands for a free port. It returns the server's URL.
func (f folder) serve(health string, env []string, command ...string) (string, *child.Process) {
	f.Helper()
	for range 3 { // another test may take the port first
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		rig.Must(f, err)
		port := listener.Addr().(*net.TCPAddr).Port
		listener.Close()
		fill := func(words []string) (filled []string) {
			for _, word := range words {
				filled = append(filled, strings.ReplaceAll(word, "PORT", fmt.Sprint(port)))
			}
			return filled
		}
		process, err := child.Start(child.Spec{Command: fill(command), Dir: f.dir, Env: append(f.env(), fill(env)...)})
		rig.Must(f, err)
		f.Cleanup(func() { process.Stop(5 * time.Second) })
		url, ready := fmt.Sprintf("http://127.0.0.1:%d", port), false
		rig.Await(f, "the server is ready", func() bool {
			select {
			case <-process.Done():
				return true
			default:
				ready = procfs.HoldsAny(process.PID(), procfs.ListeningSockets(port)) && ask(url+health, "", nil) == nil
				return ready
			}
		})
		if ready {
			return url, process
		}
	}
	f.Fatalf("%q does not start", command)
	return "", nil
}

// ask makes a GET, or with a body a POST, by other code than that under test.
func ask(url, body string, answer any) error {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	reply, err := (&http.Client{Transport: new(http.Transport), Timeout: 2 * time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	switch {
	case reply.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s %s", url, reply.Status, text)
	case err != nil || answer == nil:
		return err
	}
	return json.Unmarshal(text, answer)
}

// common ends every plan.
const common = `
[workload]
prompts = "prompts.jsonl"
max_tokens = 8

[idle]
duration = "0s"
`

// judged is a group of two requests with a criterion that any device meets.
func judged(name, keys string) string {
	return fmt.Sprintf("\n[[group]]\nname = %q\nrequests = 2\n%s\n[[criterion]]\ngroup = %[1]q\n"+
		"metric = 'latency_ms.max'\nmax = 600000\nmin_samples = 1\n", name, keys)
}

func (f folder) edgesoak(args ...string) rig.Outcome {
	f.Helper()
	return rig.Run(f, f.dir, f.env(), append([]string{binary}, args...)...)
}

// run saves a plan and runs it. The test ends unless the run has this exit code and says these things.
func (f folder) run(plan string, code int, says ...string) *record {
	f.Helper()
	if !strings.Contains(plan, "[workload]") {
		plan += common
	}
	f.write("plan.toml", plan)
	return f.read(f.edgesoak("run", "plan.toml").Want(code, says...))
}

// runWhile is like run, and calls meanwhile once the run is under way.
func (f folder) runWhile(plan string, code int, meanwhile func()) *record {
	f.Helper()
	f.write("plan.toml", plan)
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(f.Context(), binary, "run", "plan.toml")
	command.Dir, command.Env, command.Stdout, command.Stderr = f.dir, append(os.Environ(), f.env()...), &stdout, &stderr
	rig.Must(f, command.Start())
	meanwhile()
	_ = command.Wait() // the exit code is judged below
	if command.ProcessState.ExitCode() != code {
		f.Fatalf("%v, want exit %d\n%s%s", command.ProcessState, code, &stderr, &stdout)
	}
	return f.read(rig.Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: code})
}

// awaitEvent returns the first event of the run under way that meets a condition.
func (f folder) awaitEvent(what string, meets func(trace.Event) bool) (found trace.Event) {
	f.Helper()
	rig.Await(f, what, func() bool {
		folders, _ := filepath.Glob(f.path("runs/*"))
		if len(folders) != 1 {
			return false
		}
		run, err := trace.Open(folders[0])
		if err != nil {
			return false
		}
		for event := range run.Events() {
			if found = event; meets(event) {
				return true
			}
		}
		return false
	})
	return found
}

// record is what a run left.
type record struct {
	t        *testing.T
	printed  string
	manifest manifest.Manifest
	summary  summary.Summary
	requests []trace.Request
	events   []trace.Event
}

func (f folder) read(outcome rig.Outcome) *record {
	f.Helper()
	r := &record{t: f.T, printed: outcome.Stderr + outcome.Stdout}
	if outcome.Code == 2 || outcome.Code == 4 {
		return r
	}
	dir := f.path(outcome.LastLine())
	run, err := trace.Open(dir)
	rig.Must(f, err)
	text, err := os.ReadFile(filepath.Join(dir, "summary.json"))
	rig.Must(f, err)
	rig.Must(f, json.Unmarshal(text, &r.summary))
	rig.Must(f, run.Manifest(&r.manifest))
	r.requests, r.events = slices.Collect(run.Requests()), slices.Collect(run.Events())
	return r
}

func (r *record) engine() trace.Engine { return r.manifest.Config.Engines[manifest.DefaultEngine] }

func (r *record) group(name string) *summary.Group {
	r.t.Helper()
	group := r.summary.Group(name)
	if group == nil {
		r.t.Fatalf("the summary has no group %s\n%s", name, r.printed)
	}
	return group
}

func (r *record) requestsOf(group string) []trace.Request {
	r.t.Helper()
	requests := slices.DeleteFunc(slices.Clone(r.requests), func(request trace.Request) bool { return request.Group != group })
	if len(requests) == 0 {
		r.t.Fatalf("group %s has no requests\n%s", group, r.printed)
	}
	return requests
}

// eventsOf returns the events of a kind, and of that reason unless it is "".
func (r *record) eventsOf(kind trace.EventKind, reason string) []trace.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e trace.Event) bool { return e.Kind != kind || reason != "" && e.Reason != reason })
}

// wantDoubts fails unless the run has one warning about its engine for each of these texts, and no other.
func (r *record) wantDoubts(texts ...string) {
	r.t.Helper()
	doubts := r.eventsOf(trace.EventWarning, "engine_setup")
	for _, text := range texts {
		if !slices.ContainsFunc(doubts, func(e trace.Event) bool { return strings.Contains(e.Message, text) }) {
			r.t.Errorf("no warning says %q\n%s", text, r.printed)
		}
	}
	if len(doubts) != len(texts) {
		r.t.Errorf("want %d warnings about the engine, got %+v", len(texts), doubts)
	}
}

// wantVoid fails unless just these groups are void, and for this reason.
func (r *record) wantVoid(reason string, groups ...string) {
	r.t.Helper()
	void := map[string]bool{}
	for _, event := range r.eventsOf(trace.EventVoid, reason) {
		void[event.Group] = true
	}
	for _, group := range r.summary.Groups {
		if void[group.Name] != (group.Voided != nil) {
			r.t.Errorf("the summary disagrees on whether group %s is void: %v", group.Name, group.Voided)
		}
	}
	if got := slices.Sorted(maps.Keys(void)); !slices.Equal(got, groups) {
		r.t.Errorf("void for %s: %q, want %q\n%s", reason, got, groups, r.printed)
	}
}
