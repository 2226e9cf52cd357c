package runs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/run/headless"
	"edgesoak/trace"
)

const anyTTFT = "[[criterion]]\ngroup = \"B\"\nmetric = \"ttft_ms.p50\"\nmax = 60000\nmin_samples = 1\n"

// lasting is a light group B of this length.
func lasting(duration string) string {
	return "[[group]]\nname = \"B\"\nclasses = [\"short\"]\nthink = \"50ms\"\nduration = \"" + duration + "\"\n"
}

func TestLosingTheOnlySensorStopsAGuardedLoad(t *testing.T) {
	type sensorCase struct {
		limits, duration, end string
		vanishes              bool
		code                  int
	}
	together(t, map[string]sensorCase{
		"it vanishes":       {"[limits]\nmax_temperature_c = 95\n", "1h", "no_temperature", true, 3},
		"control: it stays": {"[limits]\nmax_temperature_c = 95\n", "5s", "done", false, 0},
		"control: no limit": {"", "5s", "done", true, 0},
	}, func(b bench, c sensorCase) {
		b.setTemperature(90)
		_, finish := b.start(base()+c.limits+lasting(c.duration)+anyTTFT, "--sysroot", "board")
		if b.awaitEvent(trace.EventSend, "B"); c.vanishes {
			rig.Must(b, os.RemoveAll(filepath.Join(b.dir, "board/sys/class/thermal/thermal_zone0")))
		}
		r := finish(c.code)
		r.want(r.Record.EndReason == c.end, "ended as %s", r.Record.EndReason)
		r.want(c.code == 0 || strings.Contains(r.VerdictNote, "the last was 90.0 °C"), "the note is %q", r.VerdictNote)
	})
}

func TestARenamedOutIsFollowed(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.write("plan.toml", base()+lasting("2s")+anyTTFT)
	ended := make(chan rig.Outcome, 1)
	go func() { ended <- b.edgesoak("run", "plan.toml", "--repeat", "2", "--sysroot", "board") }()
	b.awaitEvent(trace.EventSend, "B")
	rig.Must(t, os.Rename(filepath.Join(b.dir, "runs"), filepath.Join(b.dir, "kept")))
	(<-ended).Want(0, "was moved")
	entries, err := os.ReadDir(filepath.Join(b.dir, "kept"))
	if _, recreated := os.Stat(filepath.Join(b.dir, "runs")); err != nil || len(entries) != 2 || recreated == nil {
		t.Fatalf("the new place holds %v (%v), and the old one gives %v", entries, err, recreated)
	}
	for _, entry := range entries {
		r := b.read(filepath.Join("kept", entry.Name()), "")
		r.want(r.Verdict == "accepted", "%s", r.Verdict)
	}
}

func TestARemovalStopsTheRunAndSaysWhy(t *testing.T) {
	for name, c := range map[string]struct{ remove, says string }{
		"--out":    {"runs", "was removed"},
		"one file": {"runs/[0-9]*/" + trace.RequestsFile, trace.RequestsFile + " was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.write("plan.toml", base()+lasting("1h"))
			ended := make(chan rig.Outcome, 1)
			go func() { ended <- b.edgesoak("run", "plan.toml") }()
			b.awaitEvent(trace.EventSend, "B")
			paths, _ := filepath.Glob(filepath.Join(b.dir, c.remove))
			rig.Await(t, "it is removed", func() bool { return os.RemoveAll(paths[0]) == nil })
			(<-ended).Want(3, c.says)
		})
	}
}

func TestStatusAfterAKillTellsWhatWasRecorded(t *testing.T) {
	b := newBench(t)
	process, _ := b.start(base() + lasting("1h"))
	b.awaitEvent(trace.EventSend, "B")
	var live, dead headless.Status
	b.edgesoak("status", "--json").Want(0).Decode(&live)
	recorded := func() int {
		record, err := trace.Open(live.Folder)
		rig.Must(t, err)
		return len(slices.DeleteFunc(slices.Collect(record.Requests()), func(r trace.Request) bool { return r.Group != "B" }))
	}
	rig.Await(t, "requests are on record", func() bool { return recorded() >= 3 })
	rig.Must(t, process.Kill())
	_, _ = process.Wait()
	said := b.edgesoak("status", "--json").Want(0).Stdout
	rig.Must(t, json.Unmarshal([]byte(said), &dead))
	if dead.Running || dead.Ended || !dead.Simulated || dead.Group != "B" || dead.Done != recorded() {
		t.Errorf("%d simulated requests are on record, and status says %s", recorded(), said)
	}
}
