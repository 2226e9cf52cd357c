//go:build answers

package answers

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
)

var (
	binary = os.Getenv("EDGESOAK_BINARY")
	models = os.Getenv("EDGESOAK_MODELS")
)

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("llama-server"); err != nil || binary == "" || models == "" {
		fmt.Fprintln(os.Stderr, "These tests need llama-server on the PATH, EDGESOAK_BINARY and EDGESOAK_MODELS: run make test-answers.")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// model returns the file of one copy of SmolLM2. The healthy ones are f16, q8_0, q4_0 and q2_k. The damaged ones,
// made from q8_0, are nan, shuffled and rope.
func model(name string) string { return filepath.Join(models, name+".gguf") }

// engine starts a plan: the real server on that model, with one thread and one slot, and no idle baseline.
func engine(name string, args ...string) string {
	list, _ := json.Marshal(append([]string{"-t", "1", "-c", "2048", "-np", "1"}, args...)) // strings always encode
	return fmt.Sprintf("[engine]\nkind = \"llamacpp\"\nmodel = %q\nargs = %s\n\n[idle]\nduration = \"0s\"\n", model(name), list)
}

// folder is where a test keeps its plans and runs.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, content string) {
	f.t.Helper()
	rig.Must(f.t, os.WriteFile(f.path(name), []byte(content), 0o644))
}

// edgesoak runs the binary in the folder.
func (f folder) edgesoak(args ...string) rig.Outcome {
	f.t.Helper()
	return rig.Run(f.t, f.dir, []string{"EDGESOAK_RUNTIME_DIR=" + f.path("runtime")}, append([]string{binary}, args...)...)
}

// run saves a plan and runs it. It must end with that exit code and say all those things. It returns the run's folder.
func (f folder) run(plan string, code int, says ...string) string {
	f.t.Helper()
	f.write("plan.toml", plan)
	return f.path(strings.TrimPrefix(f.edgesoak("run", "plan.toml").Want(code, says...).LastLine(), f.dir))
}

// summary reads the summary that a run left.
func (f folder) summary(run string) *summary.Summary {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join(run, "summary.json"))
	rig.Must(f.t, err)
	var s summary.Summary
	rig.Must(f.t, json.Unmarshal(data, &s))
	return &s
}
