//go:build endurance

package endurance

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
)

var (
	binary = os.Getenv("EDGESOAK_BINARY")
	model  = filepath.Join(os.Getenv("EDGESOAK_MODELS"), "q4_0.gguf")
	runs   = os.Getenv("EDGESOAK_RUNS")
)

func TestMain(m *testing.M) {
	if binary == "" || runs == "" {
		fmt.Fprintln(os.Stderr, "These tests need EDGESOAK_BINARY, EDGESOAK_MODELS and EDGESOAK_RUNS: run make test-endurance.")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// load is light, so that soaks can run side by side. It has no limit on memory.
const load = `
[workload]
prompts = "prompts.jsonl"
max_tokens = 8
sampling = { temperature = 0 }

[idle]
duration = "2s"

[[group]]
name = "soak"
duration = %q
think = %q

[[criterion]]
group = "soak"
metric = "latency_ms.p50"
max = 60000
`

func llamaServer(args ...string) string {
	list, _ := json.Marshal(append([]string{"-t", "1", "-c", "1024", "-np", "1"}, args...)) // strings always encode
	return fmt.Sprintf("[engine]\nmodel = %q\nargs = %s\n", model, list)
}

// prompts are all different from their first word on, as users' questions are, and of 20 to 90 tokens.
func prompts() []byte {
	things := strings.Fields("pump valve filter motor belt gauge hose bearing switch nozzle tank")
	var file []byte
	for i := range 2000 {
		text := fmt.Sprintf("%d is the number of this ticket.", 1000+i*7919%9000)
		for j := range 1 + i*i%7 {
			text += fmt.Sprintf(" The %s on line %d was checked today.", things[(i+3*j)%len(things)], 1+(i+j)%9)
		}
		line, _ := json.Marshal(map[string]string{"prompt": text + " Name one thing that was checked."})
		file = append(append(file, line...), '\n')
	}
	return file
}

func env(dir string) []string {
	return []string{
		"HOME=" + dir, "OLLAMA_MODELS=" + filepath.Join(dir, "store"), "EDGESOAK_RUNTIME_DIR=" + filepath.Join(dir, "runtime"), "SUDO_USER=",
		"GOGC=", // Ollama is written in Go, and its heap is to be as it ships
	}
}

// soak runs a plan in dir, and returns its exit code and its summary.
func soak(t *testing.T, dir, engine, duration, think string) (int, *summary.Summary) {
	plan := fmt.Sprintf("name = %q\n", t.Name()) + engine + fmt.Sprintf(load, duration, think)
	rig.Must(t, os.WriteFile(filepath.Join(dir, "plan.toml"), []byte(plan), 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "prompts.jsonl"), prompts(), 0o644))
	result, err := child.Run(t.Context(), child.Spec{
		Command: []string{binary, "run", "plan.toml", "--out", runs}, Dir: dir, Env: env(dir),
	}, 1<<20)
	t.Logf("%s", result.Stdout)
	outcome := rig.Outcome{Stdout: string(result.Stdout)}
	data, readErr := os.ReadFile(filepath.Join(outcome.LastLine(), "summary.json"))
	if readErr != nil {
		t.Fatalf("the run left no summary: %v\n%s", err, result.Stderr)
	}
	s := new(summary.Summary)
	rig.Must(t, json.Unmarshal(data, s))
	return result.Exit.Code, s
}

func TestSoakOfLlamaServer(t *testing.T) {
	t.Parallel()
	if code, s := soak(t, t.TempDir(), llamaServer("--fit", "off", "--cache-ram", "0"), "20m", "4s"); code != 0 {
		t.Errorf("exit %d: %+v", code, s.Findings)
	}
}

func TestSoakOfOllama(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	storeModel(t, dir)
	const engine = "[engine]\nkind = 'ollama'\nmodel = 'smol'\noptions = { num_ctx = 1024, num_thread = 1 }\n"
	if code, s := soak(t, dir, engine, "20m", "4s"); code != 0 {
		t.Errorf("exit %d: %+v", code, s.Findings)
	}
}

// storeModel puts the model into a store in dir, through a server that it starts for that.
func storeModel(t *testing.T, dir string) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	rig.Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	listener.Close()
	variables := append(env(dir), fmt.Sprintf("OLLAMA_HOST=127.0.0.1:%d", port), "OLLAMA_NO_CLOUD=1")
	server, err := child.Start(child.Spec{Command: []string{"ollama", "serve"}, Dir: dir, Env: variables})
	rig.Must(t, err)
	defer server.Stop(5 * time.Second)
	rig.Await(t, "Ollama listens", func() bool { return procfs.HoldsAny(server.PID(), procfs.ListeningSockets(port)) })
	rig.Must(t, os.WriteFile(filepath.Join(dir, "Modelfile"), []byte("FROM "+model+"\n"), 0o644))
	rig.Run(t, dir, variables, "ollama", "create", "smol", "-f", "Modelfile").Want(0)
}

func TestGrowingPromptCache(t *testing.T) {
	code, s := soak(t, t.TempDir(), llamaServer(), "75s", "0s")
	for _, f := range s.Findings {
		if f.Code == "memory_leak" && f.TouchedVerdict && f.About == "engine:main" && strings.Contains(f.Remedy, "--cache-ram") && code == 3 {
			return
		}
	}
	t.Errorf("exit %d: %+v", code, s.Findings)
}
