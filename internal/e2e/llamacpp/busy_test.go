//go:build llama

package llamacpp

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	"edgesoak/internal/e2e/rig"
)

// A board's cores are always busy, so that alone must never raise a finding that blocks a pass.
// HEALTHY_RUNS=20 makes this a measurement.
func TestHealthyRunsAreAcceptedWhileEveryCoreIsBusy(t *testing.T) {
	for range runtime.NumCPU() {
		spinner := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		if err := spinner.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = spinner.Wait() }) // the end of the test has killed it
	}
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("HEALTHY_RUNS"), "2"))
	rig.Must(t, err)
	for range runs {
		newFolder(t).run(engineTable + workload + `
[[group]]
name = "B"
classes = ["short"]
requests = 8

[[criterion]]
group = "B"
metric = "ttft_ms.p50"
max = 60000

[[criterion]]
group = "B"
metric = "tpot_ms.p50"
max = 10000
`).wantExit(0)
	}
}
