package kill

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const flush = 2 * time.Second

func TestKilledRunsKeepTheirRecord(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "edgesoak")
	rig.Run(t, ".", nil, "go", "build", "-buildvcs=false", "-o", binary, "edgesoak/cmd/edgesoak").Want(0)
	asked := os.Getenv("EDGESOAK_KILLS")
	kills, err := strconv.Atoi(cmp.Or(asked, "4"))
	rig.Must(t, err)

	// The runs mostly wait, so more go at once than there are cores.
	atOnce := min(max(4, kills/50), 20)
	losses := make([]time.Duration, kills)
	var lanes sync.WaitGroup
	for lane := range atOnce {
		lanes.Go(func() {
			for i := lane; i < kills; i += atOnce {
				// One kill in four comes while the model loads.
				within := []time.Duration{flush / 4, 3 * flush, 3 * flush, 3 * flush}[(i+i/atOnce)%4]
				after := time.Duration(rand.New(rand.NewPCG(7, uint64(i))).Int64N(int64(within)))
				t.Run(fmt.Sprint(i), func(t *testing.T) { losses[i] = killAfter(t, binary, after) })
			}
		})
	}
	lanes.Wait()
	slices.Sort(losses)
	t.Logf("%d kills lost a median %v and at most %v", kills, losses[kills/2], losses[kills-1])
	if asked != "" && losses[kills-1] > flush+time.Second {
		t.Errorf("more than the flush interval and one second was lost")
	}
}

// killAfter returns how much of the run's time is missing from its folder.
func killAfter(t *testing.T, binary string, after time.Duration) time.Duration {
	dir := t.TempDir()
	rig.Furnish(t, dir, binary, time.Hour, flush)
	env := []string{"EDGESOAK_RUNTIME_DIR=" + dir, "SUDO_USER="}
	run := exec.CommandContext(t.Context(), binary, "run", "plan.toml")
	run.Dir, run.Env = dir, append(os.Environ(), env...)
	rig.Must(t, run.Start())
	var folders []string
	rig.Await(t, "the folder appears", func() bool {
		folders, _ = filepath.Glob(filepath.Join(dir, "runs", "[^.]*"))
		return len(folders) > 0
	})
	time.Sleep(after)
	live, err := trace.Open(folders[0])
	rig.Must(t, err)
	rig.Must(t, run.Process.Kill())
	killedNS := trace.NewClock().OriginNS()
	_ = run.Wait() // it was killed

	record, err := trace.Open(folders[0])
	rig.Must(t, err)
	var m manifest.Manifest
	rig.Must(t, record.Manifest(&m))
	state := record.State()
	if state.UpToMS < live.State().UpToMS ||
		slices.ContainsFunc(state.Faults, func(f trace.Fault) bool { return f.Kind != trace.FaultTornTail }) {
		t.Errorf("before the kill %+v, and after it %+v", live.State(), state)
	}
	sent, ended, lastSampleMS := 0, 0, 0.0
	for event := range record.Events() {
		if event.Kind == trace.EventSend && event.Group == "E" {
			sent++
		}
	}
	for request := range record.Requests() {
		if request.Group == "E" {
			ended++
		}
	}
	for sample := range record.Telemetry() {
		lastSampleMS = sample.ElapsedMS
	}

	var report summary.Summary
	rig.Run(t, dir, env, binary, "report", folders[0], "--format", "json").Want(3).Decode(&report)
	if report.Complete || report.Verdict != summary.Inconclusive {
		t.Errorf("complete %v, verdict %s", report.Complete, report.Verdict)
	}
	if group := report.Group("E"); sent > 0 && (group.Attempts != sent || group.Errors["interrupted"] != sent-ended) {
		t.Errorf("%d sent and %d ended, but the report has %d attempts and the errors %v", sent, ended, group.Attempts, group.Errors)
	}
	rig.Run(t, dir, env, binary, "verify", folders[0]).Want(3, "incomplete")
	rig.Run(t, dir, env, binary, "status").Want(0, "No run is in progress", "killed or crashed")
	return time.Duration(killedNS-m.MonotonicOriginNS) - trace.Duration(min(state.UpToMS, lastSampleMS))
}
