package decisions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	// threeQuestions is five rows for a model that isolates levels, else three.
	threeQuestions = `{"state": "The pump is rattling.", "questions": {
  "fault": {"type": "noul", "instructions": "Is something broken?"},
  "crew": {"type": "choice", "instructions": "Who should go?", "criteria": {"mech": "moving parts", "elec": "wiring"}},
  "risk": {"type": "score", "instructions": "How risky is it?", "criteria": ["low", "medium", "high"]}}}`
	oneRow = `{"state": "The pump is rattling.", "questions": {"fault": {"type": "noul", "instructions": "Is something broken?"}}}`
)

// binary is the edgesoak under test.
var binary = os.Getenv("EDGESOAK_BINARY")

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) error {
	if binary == "" {
		dir, err := os.MkdirTemp("", "edgesoak")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "edgesoak")
		if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "edgesoak/cmd/edgesoak").CombinedOutput(); err != nil {
			return fmt.Errorf("build edgesoak: %w\n%s", err, output)
		}
	}
	if _, err := exec.LookPath(program()[0]); err != nil || model == "" {
		return fmt.Errorf("these tests need %s and a pulled model: run make test-ardana", program()[0])
	}
	if simulated {
		os.Unsetenv("ARDANA_HOME") // so that the simulator's files stay in each test's folder
	}
	m.Run()
	return nil
}

// parallel lets simulated tests overlap, since they mostly sleep. Real ones would share the cores.
func parallel(t *testing.T) {
	if simulated {
		t.Parallel()
	}
}

func list(words ...string) string {
	text, _ := json.Marshal(append([]string{}, words...))
	return string(text)
}

// engine is a plan's [engine], to which more keys may be added.
func engine(args ...string) string {
	return fmt.Sprintf("[engine]\nkind = 'ardana'\nbinary = %s\nmodel = %q\nargs = %s\n", list(program()...), model, list(args...))
}

// serve starts a server that ends with the test.
func serve(t *testing.T, spec inference.Spec) *inference.Server {
	t.Helper()
	spec.Kind, spec.Command, spec.Model, spec.Dir = "ardana", program(), model, t.TempDir()
	server, err := inference.New(spec, trace.NewClock())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	if _, err := server.Start(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	return server
}

// outcome is what a run left.
type outcome struct {
	printed  string
	manifest manifest.Manifest
	summary  summary.Summary
	requests []trace.Request
}

// run runs a plan on one decision, and ends the test unless it exits as wanted.
func run(t *testing.T, decision, plan string, wantExit int, env ...string) outcome {
	t.Helper()
	dir := t.TempDir()
	plan += "\n[workload]\ndecisions = ['pump.json']\n[idle]\nduration = '0s'\n"
	for name, text := range map[string]string{"plan.toml": plan, "pump.json": decision} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, "run", "plan.toml", "--out", filepath.Join(dir, "runs"))
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	command.Env = slices.Concat(os.Environ(), env, []string{"EDGESOAK_RUNTIME_DIR=" + filepath.Join(dir, "runtime")})
	err := command.Run()
	o := outcome{printed: stdout.String() + stderr.String()}
	if command.ProcessState.ExitCode() != wantExit {
		t.Fatalf("want exit %d, got %v\n%s", wantExit, err, o.printed)
	}
	if wantExit == 4 {
		return o
	}

	lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
	folder := lines[len(lines)-1]
	record, err := trace.Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	o.requests = slices.Collect(record.Requests())
	text, _ := os.ReadFile(filepath.Join(folder, "summary.json"))
	if record.Manifest(&o.manifest) != nil || json.Unmarshal(text, &o.summary) != nil {
		t.Fatalf("%s has no manifest or no summary\n%s", folder, o.printed)
	}
	return o
}

func (o outcome) group(t *testing.T, name string) *summary.Group {
	t.Helper()
	group := o.summary.Group(name)
	if group == nil {
		t.Fatalf("there is no group %s\n%s", name, o.printed)
	}
	return group
}
