//go:build bench && linux

package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

// TestMemory has every kind of group, and long enough for the heap to reach its working size.
func TestMemory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tiny.gguf")
	rig.Must(t, tinymodel.Write(file))
	p := startPlan(t, newBoard(t), fmt.Sprintf(`engine = { kind = "llamacpp", model = %q, args = ["-t", "1", "-c", "4096", "-np", "2"] }
group = [
	{ name = "A", classes = ["short"], start = "cold", drop_caches = true, requests = 3 },
	{ name = "B", classes = ["short"], requests = 20 },
	{ name = "C", classes = ["long"], requests = 3 },
	{ name = "D", mix = { short = 0.8, long = 0.2 }, concurrency = 2, duration = "3s" },
	{ name = "open", classes = ["short"], max_tokens = 16, rate = 20, duration = "3s" },
	{ name = "E", repeat = ["B", "C", "D"], duration = "12s" },
]`, file))
	peak := p.peakUntilSealed()
	record, _ := p.record()
	measured(t, record)
	figure{"Peak RSS of a whole `run`", "MiB", peak}.alone(rssTarget)
}

// peakUntilSealed follows edgesoak's own peak RSS until the analysis starts.
func (p *process) peakUntilSealed() (peak float64) {
	for ; p.running(); time.Sleep(tick / 2) {
		latest := peakMiB(p.pid)
		if p.runFile(trace.SealFile) != "" {
			break
		}
		peak = max(peak, latest)
	}
	return peak
}
