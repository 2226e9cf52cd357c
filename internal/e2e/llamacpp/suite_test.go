//go:build llama

package llamacpp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"edgesoak/inference"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

// binary is the edgesoak under test.
var binary = os.Getenv("EDGESOAK_BINARY")

// engineTable starts a plan: the real server on the folder's model, with two
// slots of 1024 tokens, and no idle baseline.
const engineTable = `
[engine]
kind = "llamacpp"
model = "tiny.gguf"
args = ["-t", "1", "-c", "2048", "-np", "2"]

[idle]
duration = "0s"
`

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("llama-server"); err != nil || binary == "" {
		fmt.Fprintln(os.Stderr, "These tests need llama-server on the PATH and EDGESOAK_BINARY: run make test-llama.")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// folder is where a test keeps a plan and what it needs.
type folder struct {
	t   *testing.T
	dir string
}

// newFolder returns a folder that holds tiny.gguf and prompts.jsonl, with four
// prompts of class short (12 words) and two of class long (600 words).
func newFolder(t *testing.T) folder {
	t.Helper()
	f := folder{t, t.TempDir()}
	if err := tinymodel.Write(f.path("tiny.gguf")); err != nil {
		t.Fatal(err)
	}
	var prompts strings.Builder
	for i, length := range []int{12, 12, 12, 12, 600, 600} {
		class := map[int]string{12: "short", 600: "long"}[length]
		fmt.Fprintf(&prompts, `{"id":"%s-%d","class":%[1]q,"prompt":%[3]q}`+"\n", class, i, words(length, i))
	}
	f.write("prompts.jsonl", prompts.String())
	return f
}

var words = tinymodel.Words

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

// write saves a file, which can be run if it is a script.
func (f folder) write(name, content string) {
	f.t.Helper()
	if err := os.WriteFile(f.path(name), []byte(content), 0o755); err != nil {
		f.t.Fatal(err)
	}
}

// server returns a real server on the folder's model, not yet started, that ends with the test.
func (f folder) server(spec inference.Spec) *inference.Server {
	f.t.Helper()
	spec.Kind, spec.Dir, spec.Args = "llamacpp", f.dir, append([]string{"-t", "1"}, spec.Args...)
	if spec.Model == "" {
		spec.Model = "tiny.gguf"
	}
	server, err := inference.New(spec, trace.NewClock())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(server.Stop)
	return server
}

// serve is like server, and waits until it is ready.
func (f folder) serve(spec inference.Spec) *inference.Server {
	f.t.Helper()
	server := f.server(spec)
	if _, err := server.Start(f.t.Context(), nil); err != nil {
		f.t.Fatal(err)
	}
	return server
}

// process is a started edgesoak.
type process struct {
	folder
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// start starts edgesoak in the folder.
func (f folder) start(args ...string) *process {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*time.Minute)
	f.t.Cleanup(cancel)
	p := &process{folder: f, Cmd: exec.CommandContext(ctx, binary, args...)}
	p.Dir, p.Stdout, p.Stderr = f.dir, &p.stdout, &p.stderr
	p.Env = append(os.Environ(), "EDGESOAK_RUNTIME_DIR="+f.path("runtime"))
	if err := p.Start(); err != nil {
		f.t.Fatal(err)
	}
	return p
}

// run saves a plan and runs it to its end.
func (f folder) run(plan string) *outcome {
	f.t.Helper()
	f.write("plan.toml", plan)
	return f.start("run", "plan.toml").wait()
}

// outcome is what a run left. It is read as an outside tool would read it.
type outcome struct {
	t              *testing.T
	exit           int
	stdout, stderr string
	// The rest is zero if no run folder was made.
	dir      string
	manifest manifest.Manifest
	summary  summary.Summary
	requests []trace.Request
	events   []trace.Event
	log      string // the servers' own
}

func (p *process) wait() *outcome {
	p.t.Helper()
	_ = p.Wait() // the exit code is the test's to judge
	o := &outcome{t: p.t, exit: p.ProcessState.ExitCode(), stdout: p.stdout.String(), stderr: p.stderr.String()}
	lines := strings.Split(strings.TrimSpace(o.stdout), "\n")
	dir := lines[len(lines)-1]
	if !filepath.IsAbs(dir) {
		dir = p.path(dir)
	}
	if _, err := os.Stat(filepath.Join(dir, "manifest.json")); err != nil {
		return o
	}
	o.dir = dir
	o.manifest = readJSON[manifest.Manifest](o, "manifest.json")[0]
	if _, err := os.Stat(filepath.Join(dir, "summary.json")); err == nil {
		o.summary = readJSON[summary.Summary](o, "summary.json")[0]
	}
	o.requests = readJSON[trace.Request](o, "requests.jsonl.zst")
	o.events = readJSON[trace.Event](o, "events.jsonl.zst")
	o.log = string(o.read("engine.log.zst"))
	return o
}

func (o *outcome) read(name string) []byte {
	o.t.Helper()
	data, err := os.ReadFile(filepath.Join(o.dir, name))
	if err == nil && strings.HasSuffix(name, ".zst") {
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(bytes.NewReader(data)); err == nil {
			defer decoder.Close()
			data, err = io.ReadAll(decoder)
		}
	}
	if err != nil {
		o.t.Fatalf("%s: %v", name, err)
	}
	return data
}

func readJSON[T any](o *outcome, name string) (values []T) {
	o.t.Helper()
	for decoder := json.NewDecoder(bytes.NewReader(o.read(name))); decoder.More(); {
		var value T
		if err := decoder.Decode(&value); err != nil {
			o.t.Fatalf("%s: %v", name, err)
		}
		values = append(values, value)
	}
	return values
}

// wantExit ends the test, with all that was printed, unless the exit code is code.
func (o *outcome) wantExit(code int) *outcome {
	o.t.Helper()
	if o.exit != code {
		o.t.Fatalf("exit %d, want %d\n%s\n%s", o.exit, code, o.stdout, o.stderr)
	}
	return o
}

// group returns a group of the summary, which must be there.
func (o *outcome) group(name string) *summary.Group {
	o.t.Helper()
	group := o.summary.Group(name)
	if group == nil {
		o.t.Fatalf("the summary has no group %s\n%s\n%s", name, o.stdout, o.stderr)
	}
	return group
}

// requestsOf returns the requests of a group, which must have some.
func (o *outcome) requestsOf(group string) (requests []trace.Request) {
	o.t.Helper()
	for _, request := range o.requests {
		if request.Group == group {
			requests = append(requests, request)
		}
	}
	if len(requests) == 0 {
		o.t.Fatalf("group %s has no requests\n%s\n%s", group, o.stdout, o.stderr)
	}
	return requests
}
