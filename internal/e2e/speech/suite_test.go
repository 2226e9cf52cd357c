//go:build speech

package speech

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

var (
	binary       = os.Getenv("EDGESOAK_BINARY")
	chatModels   = os.Getenv("EDGESOAK_MODELS")
	speechModels = os.Getenv("EDGESOAK_SPEECH_MODELS")
)

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("whisper-server"); err != nil || binary == "" || chatModels == "" || speechModels == "" {
		fmt.Fprintln(os.Stderr, "These tests need real servers and models: run make test-speech.")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// The engines of a plan. Each has one thread, so that a busy machine does not make them spin.
const (
	ears = `
[engines.ears]
kind = "whispercpp"
model = "models/ggml-tiny.bin"
args = ["-t", "1", "-ac", "384"]
`
	mouth = `
[engines.mouth]
kind = "piper"
model = "models/en_US-ljspeech-medium.onnx"
`
	brain = `
[engine]
kind = "llamacpp"
model = "q8_0.gguf"
args = ["-t", "1", "-c", "1024", "-np", "2"]
`
	common = `
[workload]
prompts = "prompts.jsonl"
system = "Answer in one short sentence."
max_tokens = 12
[idle]
duration = "0s"
`
)

// questions are spoken by Piper. Whisper writes their numbers as digits.
var questions = []struct{ text, expect string }{
	{"What is the capital of France?", "Paris"},
	{"What color is the sky on a clear day?", "blue"},
	{"Is twenty five more than ten?", "/[a-z]/"},
	{"What do cows drink when they are young?", "/[a-z]/"},
	{"Please turn on the kitchen light.", "/[a-z]/"},
}

// folder holds the models, and a prompt file whose clips 'init voice' has made.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder {
	f := folder{t, t.TempDir()}
	rig.Must(t, os.Symlink(speechModels, filepath.Join(f.dir, "models")))
	rig.Must(t, os.Symlink(filepath.Join(chatModels, "q8_0.gguf"), filepath.Join(f.dir, "q8_0.gguf")))
	var lines strings.Builder
	for i, q := range questions {
		fmt.Fprintf(&lines, `{"id": "%d", "audio": "%[1]d.wav", "transcript": %q, "prompt": %[2]q, "expect": [%q]}`+"\n", i, q.text, q.expect)
	}
	f.write("prompts.jsonl", lines.String())
	f.write("plan.toml", mouth+common+"[[group]]\nname = \"say\"\n")
	f.edgesoak("init", "voice").Want(0, "made 5 clips")
	return f
}

func (f folder) write(name, content string) {
	f.Helper()
	rig.Must(f, os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o644))
}

func (f folder) edgesoak(args ...string) rig.Outcome {
	f.Helper()
	return rig.Run(f, f.dir, []string{"EDGESOAK_RUNTIME_DIR=" + filepath.Join(f.dir, "runtime")}, append([]string{binary}, args...)...)
}

// run runs a plan that must end with exit code 0, and returns its folder and its measured requests.
func (f folder) run(plan string, says ...string) (dir string, rows []trace.Request) {
	f.Helper()
	f.write("plan.toml", plan)
	dir = filepath.Join(f.dir, f.edgesoak("run", "plan.toml").Want(0, says...).LastLine())
	record, err := trace.Open(dir)
	rig.Must(f, err)
	return dir, slices.DeleteFunc(slices.Collect(record.Requests()), func(row trace.Request) bool { return row.Group == trace.WarmupGroup })
}
