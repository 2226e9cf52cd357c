//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

const soakLength = 30 * time.Minute

// TestSoak looks for leaks: two clients hold conversations with llama-server, and /metrics is scraped each second.
func TestSoak(t *testing.T) {
	const warmUp, window = 5 * time.Minute, 5 * time.Minute
	dir, address := t.TempDir(), freeAddress(t)
	rig.Must(t, tinymodel.Write(filepath.Join(dir, "tiny.gguf")))
	boardtest.Write(t, dir, "prompts.jsonl", `{"turns": ["Where is gate 4?", "Is there a lift?", "How long is the walk?", "Thanks."]}
{"turns": ["My pump rattles.", "It is two years old.", "What does it cost?"]}`)
	boardtest.Write(t, dir, "plan.toml",
		fmt.Sprintf(`engine = { kind = "llamacpp", model = "tiny.gguf", args = ["-t", "1", "-c", "4096", "-np", "2", "--cache-ram", "0"] }
workload = { prompts = "prompts.jsonl", length = "fixed", max_tokens = 24 }
idle = { duration = "0s" }
live = { listen = %q, textfile = "soak.prom" }
group = [{ name = "talk", concurrency = 2, think = "100ms", duration = %q }]`, address, soakLength))
	p := startEdgesoak(t, dir, newBoard(t), "run", "plan.toml")
	p.await("it records", func() bool { return p.runFile(trace.ManifestFile) != "" })

	// Pages of the program's own file come and go, so anonymous memory is what shows a leak.
	var mebibytes, files []float64
	for from, second := now(), time.Second; second < soakLength; second += time.Second {
		sleepUntil(from + second)
		_, err := get(address, "/metrics")
		rig.Must(t, err)
		status, err := os.ReadFile(procfs.Path(p.pid, "status"))
		rig.Must(t, err)
		kib, found := sysfs.IntAfter(status, "RssAnon:")
		if !found {
			t.Fatalf("the process's status has no RssAnon\n%s", status)
		}
		if second > warmUp {
			mebibytes = append(mebibytes, float64(kib)/1024)
			files = append(files, float64(len(glob(t, procfs.Path(p.pid, "fd"), "*"))))
		}
	}
	peak := p.peakUntilSealed()
	record, _ := p.record()
	ends := func(values []float64) (first, last float64) {
		n := int(window / time.Second)
		return percentile(values[:n], 50), percentile(values[len(values)-n:], 50)
	}
	first, last := ends(mebibytes)
	figure{"Anonymous memory at the end of a soak", "MiB", last}.beside("minutes 5 to 10", first, timesPeer(1.05))
	first, last = ends(files)
	figure{"Open files at the end of a soak", "files", last}.beside("minutes 5 to 10", first, timesPeer(1.05))
	figure{"Peak RSS of a soak", "MiB", peak}.alone(rssTarget)
	note("The soak had %d requests.", len(measured(t, record)))
}
