//go:build llama

package llamacpp

import (
	"os/exec"
	"runtime"
	"testing"
)

// A board's cores are always busy, so that alone must never raise a finding that blocks a pass.
func TestHealthyRunsAreAcceptedWhileEveryCoreIsBusy(t *testing.T) {
	for range runtime.NumCPU() {
		spinner := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		if err := spinner.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = spinner.Wait() }) // the end of the test has killed it
	}
	for range 20 {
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
