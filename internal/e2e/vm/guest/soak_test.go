//go:build vm

package guest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func init() { roles["soak"] = soak }

// soak starts a long run on the machine's ext4 disk. From when its manifest is
// frozen until the power goes, it prints the time on the run's clock.
func soak([]string) {
	const dir = "/tmp/soak"
	mountDisk()
	must(writeTest(dir, "", `
[[group]]
name = "long"
classes = ["plain"]
concurrency = 2
think = "200ms"
duration = "5m"

[[criterion]]
group = "long"
metric = "ttft_ms.p50"
max = 60000
`))
	// Through a pipe, it draws no live line into ours.
	run := exec.Command("sh", "-ec", "edgesoak run plan.toml --out /mnt/runs 2>&1 | cat")
	run.Dir, run.Stdout, run.Stderr = dir, os.Stdout, os.Stderr
	must(run.Start())
	go func() { panic(fmt.Sprint("the run ended: ", run.Wait())) }()

	var frozen manifest.Manifest
	for range time.Tick(250 * time.Millisecond) {
		if frozen.MonotonicOriginNS != 0 {
			fmt.Printf("elapsed %.1f\n", -trace.NewClock().At(frozen.MonotonicOriginNS))
		} else if paths, _ := filepath.Glob("/mnt/runs/*/manifest.json"); len(paths) > 0 {
			text, err := os.ReadFile(paths[0])
			must(err)
			must(json.Unmarshal(text, &frozen))
		}
	}
}
