package runs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "edgesoak-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "edgesoak")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "edgesoak/cmd/edgesoak")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, output)
		return 1
	}
	return m.Run()
}

// bench is a folder with a simulated server, its model and a few prompts.
type bench struct {
	*testing.T
	dir string
}

func newBench(t *testing.T) bench {
	t.Helper()
	t.Parallel()
	return anotherBench(t)
}

// anotherBench is for a test that is parallel already.
func anotherBench(t *testing.T) bench {
	t.Helper()
	b := bench{t, t.TempDir()}
	withoutForks(func() { rig.Furnish(t, b.dir, binary, time.Second, time.Second) })
	b.write("prompts.jsonl", `{"id":"s1","class":"short","prompt":"How do I clean the filter?"}
{"id":"s2","class":"short","prompt":"Where is the serial number?"}
{"id":"long","class":"long","prompt":"`+strings.Repeat("Read this note. ", 100)+`"}
{"id":"hang","class":"hang","prompt":"[[sim:hang,after=2]]"}
{"id":"fine","class":"faults","prompt":"Nothing is wrong."}
{"id":"refuse","class":"faults","prompt":"[[sim:refuse]]"}
{"id":"error","class":"faults","prompt":"[[sim:error]]"}
{"id":"cut","class":"faults","prompt":"[[sim:cut]]"}
{"id":"empty","class":"faults","prompt":"[[sim:empty]]"}
{"id":"die","class":"faults","prompt":"[[sim:die]]"}
`)
	return b
}

// withoutForks is for writing a program, which a fork by another test can make "text file busy".
func withoutForks(write func()) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	write()
}

// together runs cases that mostly sleep all at once, whatever -parallel allows.
func together[Case any](t *testing.T, cases map[string]Case, test func(bench, Case)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(anotherBench(t), c) }) })
	}
	running.Wait()
}

// base starts a plan: the simulated server, quick answers and no idle baseline.
func base(serverArgs ...string) string {
	args := strings.Join(append([]string{"--sim-load", "20ms", "--sim-token", "2ms"}, serverArgs...), `", "`)
	return `
[engine]
kind = "llamacpp"
binary = "./server"
model = "tiny.gguf"
args = ["` + args + `"]
[workload]
prompts = "prompts.jsonl"
max_tokens = 8
[idle]
duration = "0s"
[telemetry]
interval = "20ms"
flush = "100ms"
`
}

func (b bench) write(name, text string) {
	b.Helper()
	path := filepath.Join(b.dir, name)
	rig.Must(b, os.MkdirAll(filepath.Dir(path), 0o755))
	withoutForks(func() { rig.Must(b, os.WriteFile(path, []byte(text), 0o755)) })
}

// setTemperature makes "board" a sysroot with one zone, and writes it in place as sysfs would.
func (b bench) setTemperature(celsius int) {
	b.Helper()
	const zone = "board/sys/class/thermal/thermal_zone0/"
	b.write(zone+"type", "cpu-thermal\n")
	file, err := os.OpenFile(filepath.Join(b.dir, zone, "temp"), os.O_WRONLY|os.O_CREATE, 0o644)
	rig.Must(b, err)
	defer file.Close()
	_, err = fmt.Fprintf(file, "%d000\n", celsius)
	rig.Must(b, err)
}

func (b bench) env() []string {
	return []string{"EDGESOAK_RUNTIME_DIR=" + filepath.Join(b.dir, "runtime"), "SUDO_USER="}
}

func (b bench) edgesoak(args ...string) rig.Outcome {
	b.Helper()
	return rig.Run(b, b.dir, b.env(), append([]string{binary}, args...)...)
}

// run runs a plan to its end, which must be this exit code. A busy machine may stall edgesoak,
// which rightly leaves a run inconclusive. Such a run is taken again.
func (b bench) run(code int, plan string, flags ...string) result {
	b.Helper()
	b.write("plan.toml", plan)
	for attempt := 1; ; attempt++ {
		outcome := b.edgesoak(append([]string{"run", "plan.toml"}, flags...)...)
		if outcome.Code == 3 && code != 3 && attempt < 3 {
			if r := b.read(outcome.LastLine(), ""); r.touched("stalled_too_long", "stall_may_flatter", "stall_may_explain", "lateness_may_explain") {
				rig.Must(b, os.RemoveAll(r.dir))
				continue
			}
		}
		return b.read(outcome.Want(code).LastLine(), outcome.Stdout+outcome.Stderr)
	}
}

// start runs a plan in the background. finish waits for it to end with this exit code.
func (b bench) start(plan string, flags ...string) (process *os.Process, finish func(code int) result) {
	b.Helper()
	b.write("plan.toml", plan)
	var output bytes.Buffer
	command := exec.CommandContext(b.Context(), binary, append([]string{"run", "plan.toml"}, flags...)...)
	command.Dir, command.Env, command.Stdout, command.Stderr = b.dir, append(os.Environ(), b.env()...), &output, &output
	rig.Must(b, command.Start())
	return command.Process, func(code int) result {
		b.Helper()
		_ = command.Wait()
		if got := command.ProcessState.ExitCode(); got != code {
			b.Fatalf("exit %d, want %d\n%s", got, code, &output)
		}
		return b.read(rig.Outcome{Stdout: output.String()}.LastLine(), output.String())
	}
}

// awaitEvent returns once the one live run has such an event on disk.
func (b bench) awaitEvent(kind trace.EventKind, group string) (found trace.Event) {
	b.Helper()
	rig.Await(b, fmt.Sprint("the event ", kind, " ", group), func() bool {
		dirs, _ := filepath.Glob(filepath.Join(b.dir, "runs", "[0-9]*"))
		for _, dir := range dirs {
			record, err := trace.Open(dir)
			rig.Must(b, err)
			for found = range record.Events() {
				if found.Kind == kind && found.Group == group {
					return true
				}
			}
		}
		return false
	})
	return found
}

// result is what a run left.
type result struct {
	*testing.T
	summary.Summary
	dir      string
	printed  string
	manifest manifest.Manifest
	requests []trace.Request
	events   []trace.Event
}

func (b bench) read(folder, printed string) result {
	b.Helper()
	r := result{T: b.T, dir: filepath.Join(b.dir, folder), printed: printed}
	record, err := trace.Open(r.dir)
	rig.Must(b, err)
	rig.Must(b, record.Manifest(&r.manifest))
	r.requests, r.events = slices.Collect(record.Requests()), slices.Collect(record.Events())
	saved, err := os.ReadFile(filepath.Join(r.dir, "summary.json"))
	rig.Must(b, err)
	rig.Must(b, json.Unmarshal(saved, &r.Summary))
	r.want(r.Record.Sealed, "the folder is not sealed")
	return r
}

func (r result) want(so bool, format string, args ...any) {
	r.Helper()
	if !so {
		r.Fatalf("%s\n%s", fmt.Sprintf(format, args...), r.printed)
	}
}

// report is the whole report, of which a run prints only a part.
func (r result) report() string { return rig.Run(r.T, "", nil, binary, "report", r.dir).Stdout }

func (r result) group(name string) *summary.Group {
	r.Helper()
	group := r.Group(name)
	r.want(group != nil, "no group %s", name)
	return group
}

// order lists each request as "group:prompt", in the order in which they ended.
func (r result) order() string {
	var list []string
	for _, request := range r.requests {
		list = append(list, request.Group+":"+request.PromptID)
	}
	return strings.Join(list, " ")
}

func (r result) eventsOf(kind trace.EventKind) []trace.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e trace.Event) bool { return e.Kind != kind })
}

func (r result) warns(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w summary.Warning) bool { return w.Code == code })
}
