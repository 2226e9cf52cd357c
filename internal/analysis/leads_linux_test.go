package analysis

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/thermal"
)

// provocation is a plan that makes the simulated server or board show one pattern.
type provocation struct {
	args, idle, rest string
	// before starts what the run needs beside it, and returns further flags.
	before func(t *testing.T, dir string) []string
}

// Swap and OOM kills would harm the machine that runs the
// tests, so those patterns are shown in written records, in TestEachPatternIsNamed.
var provocations = map[string]provocation{
	"": {rest: `
[[group]]
name = "B"
requests = 6
slo = { ttft = "1m", max_gap = "1m" }`},
	"slow_first_token": {args: `"--sim-prefill", "50ms"`, rest: `
[[group]]
name = "C"
requests = 3
slo = { ttft = "200ms" }`},
	"cache_hit": {rest: `
[[group]]
name = "B"
cache = "observe"
requests = 10`},
	"concurrency": {args: `"-np", "1", "--sim-token", "100ms"`, rest: `
[slo]
ttft = "1500ms"
[[group]]
name = "B"
requests = 1
[[group]]
name = "D"
concurrency = 5
requests = 5`},
	"product_path": {rest: `
[product]
kind = "command"
command = ["sh", "-c", "cat >/dev/null; sleep 2; echo answer"]
[[group]]
name = "B"
requests = 3
[[group]]
name = "P"
via = "product"
requests = 1
slo = { ttft = "1s" }`},
	"clocks_fall": {args: `"--sim-token", "30ms", "--sim-board", "board/sim"`, before: heatUp, rest: `
[[group]]
name = "E"
duration = "6s"`},
	"weights_reread": {args: `"--sim-fault", "evict", "--sim-token", "50ms"`, before: modelOnDisk, rest: `
[[group]]
name = "B"
requests = 4`},
	"idle_busy": {idle: "1s", before: keepACoreBusy, rest: `
[[group]]
name = "B"
requests = 1`},
}

func heatUp(t *testing.T, dir string) []string {
	board, err := thermal.New(filepath.Join(dir, "board"), thermal.Options{TimeConstant: 4 * time.Second, AmbientC: 40})
	rig.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { board.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
	return []string{"--sysroot", "board"}
}

// modelOnDisk pads the model, and keeps it in /var/tmp, which unlike /tmp is never held in memory.
func modelOnDisk(t *testing.T, dir string) []string {
	link := filepath.Join(dir, "tiny.gguf")
	weights, err := os.ReadFile(link)
	rig.Must(t, err)
	model, err := os.CreateTemp("/var/tmp", "edgesoak-*.gguf")
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.Remove(model.Name()) })
	padding := make([]byte, 12<<20)
	rand.Read(padding) // so that no file system can shrink it
	_, err = model.Write(append(weights, padding...))
	rig.Must(t, errors.Join(err, model.Close(), os.Remove(link), os.Symlink(model.Name(), link)))
	return nil
}

func keepACoreBusy(t *testing.T, _ string) []string {
	busy := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	rig.Must(t, busy.Start())
	t.Cleanup(func() { _ = busy.Wait() }) // it is killed with the test's context
	return nil
}

func TestEachPatternIsProvokedInTheSimulator(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "edgesoak")
	rig.Run(t, ".", nil, "go", "build", "-buildvcs=false", "-o", binary, "edgesoak/cmd/edgesoak").Want(0)
	// The runs mostly sleep, so all go at once whatever the number of cores.
	var runs sync.WaitGroup
	for code, p := range provocations {
		runs.Go(func() {
			t.Run(cmp.Or(code, "healthy"), func(t *testing.T) {
				r := p.run(t, binary)
				if code == "" {
					r.expectLeads()
				} else if !slices.ContainsFunc(r.Leads, func(l summary.Lead) bool { return l.Code == code }) {
					t.Errorf("leads: %+v", r.Leads)
				}
			})
		})
	}
	runs.Wait()
}

func (p provocation) run(t *testing.T, binary string) result {
	dir := t.TempDir()
	rig.Furnish(t, dir, binary, time.Second, time.Second)
	for name, text := range map[string]string{
		"prompts.jsonl": `{"id": "lamp", "class": "short", "prompt": "The status lamp on the pump blinks twice and then stays dark. What should I check first?"}`,
		"plan.toml": "[engine]\nkind = 'llamacpp'\nbinary = './server'\nmodel = 'tiny.gguf'\nargs = [" + p.args + "]\n" +
			"[workload]\nprompts = 'prompts.jsonl'\nmax_tokens = 8\n[idle]\nduration = '" + cmp.Or(p.idle, "0s") + "'\n" + p.rest,
	} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	argv := []string{binary, "run", "plan.toml", "--out", filepath.Join(dir, "runs")}
	if p.before != nil {
		argv = append(argv, p.before(t, dir)...)
	}
	return analyse(t, rig.Run(t, dir, []string{"EDGESOAK_RUNTIME_DIR=" + dir}, argv...).Want(0).LastLine())
}
