//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
)

func TestPrompts(t *testing.T) {
	mebibytes := runRSS(t, 100_000, func(i int) string {
		return fmt.Sprintf(`{"id": "q%d", "prompt": "Pump %d shows a red lamp and will not start. `+
			`What do I check first, and what must I switch off before I open it?"}`, i, i)
	})
	figure{"Peak RSS of a `run` with 100,000 prompts, analysis included", "MiB", mebibytes}.alone(atMost(48, "MiB"))
	// No two patterns are the same, so that none can stand for another.
	mebibytes = runRSS(t, 10_000, func(i int) string {
		return fmt.Sprintf(`{"prompt": "Is pump %d on?", "expect": ["/%d.{0,200}/"]}`, i, i)
	})
	figure{"The same with 10,000 patterns such as `/1.{0,200}/`", "MiB", mebibytes}.alone(atMost(48, "MiB"))
}

// runRSS sends enough requests from a file of so many prompts for anything that is kept of each to show.
func runRSS(t *testing.T, prompts int, line func(i int) string) (mebibytes float64) {
	const requests = 2000
	var text []byte
	for i := range prompts {
		text = append(append(text, line(i)...), '\n')
	}
	dir := t.TempDir()
	boardtest.Write(t, dir, "prompts.jsonl", string(text))
	boardtest.Write(t, dir, "plan.toml", fmt.Sprintf(`engine = { kind = "openai", url = "http://%s" }
workload = { prompts = "prompts.jsonl" }
idle = { duration = "0s" }
group = [{ name = "B", requests = %d, concurrency = 16 }]`, serve(t, script{tokens: 1}).address, requests))
	record, _ := start(t, dir, []string{"EDGESOAK_RUNTIME_DIR=" + t.TempDir()},
		"time", "--output", "peak", "--format", "%M", *binary, "--sysroot", newBoard(t), "run", "plan.toml").record()
	if sent := len(measured(t, record)); sent != requests {
		t.Fatalf("edgesoak sent %d of %d requests", sent, requests)
	}
	peak, err := os.ReadFile(filepath.Join(dir, "peak"))
	rig.Must(t, err)
	var kibibytes float64
	_, err = fmt.Sscan(string(peak), &kibibytes)
	rig.Must(t, err)
	return kibibytes / 1024
}
