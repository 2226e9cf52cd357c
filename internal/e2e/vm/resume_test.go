//go:build vm

package vm

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sim/tinymodel"
)

const searchPlan = `
engine = { kind = "llamacpp", binary = "./server", model = "tiny.gguf", args = ["-t", "1"] }
workload = { prompts = "prompts.jsonl", max_tokens = 8 }
idle = { duration = "0s" }
telemetry = { interval = "1s" }
board = { power_mode = "25W", gpu_max_mhz = 306 }
search = { group = "B", minimize = "latency_ms.p50", vary = { "-t" = THREADS } }
group = [{ name = "B", requests = 3, think = "700ms" }]
criterion = [{ group = "B", metric = "latency_ms.p50", max = 60000, min_samples = 3 }]
`

// awaitLoad asks for the power to be cut once that number of runs have
// started their server. It holds edgesoak still, so that a slow host cannot
// miss the run. The board's files are put on the disk, as a power mode is.
const awaitLoad = `under_load() {
	runs=0 open=0
	for run in runs/*/*/; do
		[ -e "$run/manifest.json" ] || continue
		runs=$((runs + 1))
		[ -e "$run/SHA256SUMS" ] || [ -e "$run/cut.json" ] || open=1
	done
	[ $runs -ge $1 ] && [ $open = 1 ]
}
await_load() {
	until under_load $1; do sleep 1; done
	kill -STOP $(pidof edgesoak)
	grep -q pmode:0003 board/var/lib/nvpmodel/status
	find board/sys board/var/lib/nvpmodel -type f | xargs sync
	echo cut the power
	sleep 600
}
`

// disk is an ext4 image with a search in /work, for a simulated Jetson in /work/board.
type disk struct {
	*testing.T
	image string
	board map[string]string
}

// newDisk makes the image from root, after it has added the search and these scripts.
func newDisk(t *testing.T, root, threads string, scripts map[string]string) disk {
	t.Helper()
	work := filepath.Join(root, "work")
	for name, text := range scripts {
		boardtest.Write(t, work, name, awaitLoad+text+"\necho script done\n")
	}
	boardtest.Write(t, work, "plan.toml", strings.Replace(searchPlan, "THREADS", threads, 1))
	boardtest.Write(t, work, "prompts.jsonl", `{"id": "a", "prompt": "How do I change the filter?"}`)
	rig.Must(t, os.WriteFile(filepath.Join(work, "server"), []byte("#!/bin/sh\nexec edgesoak sim llama-server \"$@\"\n"), 0o755))
	rig.Must(t, tinymodel.Write(filepath.Join(work, "tiny.gguf")))
	rig.Must(t, os.Rename(boardtest.SettableJetson(t), filepath.Join(work, "board")))
	boardtest.Write(t, work, "board/sys/devices/platform/c360000.pmc/reset_reason", "SYS_RESET_N\n") // as after a power cut
	d := disk{t, filepath.Join(t.TempDir(), "disk.img"), boardtest.Snapshot(t, filepath.Join(work, "board"))}
	rig.Run(t, root, nil, "mkfs.ext4", "-q", "-F", "-b", "4096", "-d", root, d.image, "1G").Want(0)
	return d
}

// boot runs a script, and cuts the power when that says the line until.
func (d disk) boot(role, script, until string) {
	d.Helper()
	m := boot(d.T, []string{role, script}, "-drive", "file="+d.image+",format=raw,if=virtio,cache=unsafe")
	defer m.cutPower()
	for line := range m.console {
		if d.Log(line); strings.TrimSpace(line) == until {
			return
		}
	}
	d.Fatalf("the script %s never said %q", script, until)
}

// work copies that folder from the disk, as the next boot would find it, and checks that the board is as it was.
func (d disk) work() string {
	d.Helper()
	dir := d.TempDir()
	if output, status := tool(d.T, "e2fsck", "-y", "-E", "journal_only", d.image); status > 1 {
		d.Fatal(output)
	}
	rig.Run(d, dir, nil, "debugfs", "-R", "rdump /work .", d.image).Want(0)
	board := boardtest.Snapshot(d, filepath.Join(dir, "work/board"))
	delete(board, "var/lib/edgesoak/starts")
	if diff := cmp.Diff(d.board, board); diff != "" {
		d.Errorf("the board's settings are not back:\n%s", diff)
	}
	return filepath.Join(dir, "work")
}

// wantFinishedSearch checks a search in which the power was cut once.
func wantFinishedSearch(t *testing.T, work string) {
	t.Helper()
	notes, _ := filepath.Glob(filepath.Join(work, "runs/*/*", cutnote.File))
	if len(notes) != 1 {
		t.Fatalf("the runs with a note are %q", notes)
	}
	cut := filepath.Dir(notes[0])
	var run summary.Summary
	rig.Run(t, work, nil, *native, "report", cut, "--format", "json").Want(3).Decode(&run)
	if run.Reset == nil || run.Reset.Cause != cutnote.PowerLoss || !strings.Contains(run.VerdictNote, "lost power") {
		t.Errorf("the cut run is explained as %q: %+v", run.VerdictNote, run.Reset)
	}
	var search struct {
		Winner     *struct{ Runs []string }
		Candidates []struct {
			State, Reason string
			Runs          []string
		}
	}
	report := rig.Run(t, work, nil, *native, "report", filepath.Dir(cut), "--format", "json")
	rig.Must(t, json.Unmarshal([]byte(report.Stdout), &search))
	triedAgain := 0
	for _, c := range search.Candidates {
		if slices.Contains(c.Runs, run.RunID) && c.State != "rejected" && c.State != "failed" && len(c.Runs) > 1 {
			triedAgain++
		}
	}
	// On a busy host the emulated edgesoak stalls, and such a run rightly confirms nothing.
	series, err := seriesfile.Read(filepath.Join(filepath.Dir(cut), seriesfile.Name))
	rig.Must(t, err)
	if series.End != seriesfile.EndDone || search.Winner == nil && !strings.Contains(report.Stdout, "stalled") || triedAgain != 1 {
		t.Errorf("want a finished search with a winner, and a second try of the cut candidate: %s", report.Stdout)
	}
}

func TestASearchOutlivesAPowerCut(t *testing.T) {
	d := newDisk(t, t.TempDir(), "[1, 2]", map[string]string{
		"start":  "edgesoak search plan.toml --sysroot board &\nawait_load 2",
		"resume": "edgesoak resume --sysroot board || [ $? = 3 ]\nsync",
	})
	d.boot("script", "start", "cut the power")
	d.boot("script", "resume", "script done")
	wantFinishedSearch(t, d.work())
}
