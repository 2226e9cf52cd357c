package series

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sys/child"
)

const productPlan = `
[product]
command = ["sh", "-c", "cat >/dev/null; echo an answer"]
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "B"
requests = 1
`

// newRepeat returns a repeat of a short plan, and a host that records what it is asked.
func newRepeat(t *testing.T, count int) (*Series, Host) {
	dir := t.TempDir()
	boardtest.Write(t, dir, "plan.toml", productPlan)
	boardtest.Write(t, dir, "prompts.jsonl", `{"id": "a", "prompt": "Hello"}`)
	boardtest.Write(t, dir, "board/sys/class/thermal/thermal_zone0/type", "cpu-thermal")
	boardtest.Write(t, dir, "board/sys/class/thermal/thermal_zone0/temp", "50000")
	source := seriesfile.Source{Plan: filepath.Join(dir, "plan.toml"), Sysroot: filepath.Join(dir, "board")}
	p, err := plan.Load(source.Plan, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	user, _ := child.LookupUser("")
	return Repeat(p, source, filepath.Join(dir, "runs"), count), Host{
		Options:  run.Options{Sysroot: source.Sysroot, User: user, Say: func(string) {}, Progress: func(headless.Status) {}, Running: func() {}},
		Conclude: func(dir string, _ error) Outcome { return readOutcome(dir) },
	}
}

// cutOff leaves a repeat as a power cut in its first run would: the file as it
// was when the load began, and a run that did not finish.
func cutOff(t *testing.T, s *Series, host Host) {
	ctx, cut := context.WithCancel(t.Context())
	var file []byte
	host.Running = func() {
		file, _ = os.ReadFile(s.Path)
		cut()
	}
	s.RunRepeats(ctx, host)
	if err := os.WriteFile(s.Path, file, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestARepeatGoesOnWithItsNextRun(t *testing.T) {
	s, host := newRepeat(t, 3)
	cutOff(t, s, host)
	found, err := Unfinished(s.Dir(), host.Sysroot)
	if err != nil || len(found) != 1 || !strings.Contains(found[0].Describe(), "after run 1 of 3") {
		t.Fatalf("found %v, %v", found, err)
	}
	if outcome := found[0].RunRepeats(t.Context(), host); outcome.Verdict != summary.Inconclusive {
		t.Errorf("the cut run must count against the repeat, which ended as %+v", outcome)
	}
	entries, _ := os.ReadDir(s.Dir())
	complete := 0
	for _, entry := range entries {
		if readOutcome(filepath.Join(s.Dir(), entry.Name())).Complete {
			complete++
		}
	}
	if len(entries) != 3 || complete != 2 {
		t.Errorf("%d of %v are complete; want the cut run, two whole ones and no dot file", complete, entries)
	}
}

func TestARepeatDoesNotGoOnWithAnotherPlanOrBoard(t *testing.T) {
	s, host := newRepeat(t, 2)
	cutOff(t, s, host)
	if found, err := Unfinished(s.Dir(), ""); len(found) > 0 || err == nil || !strings.Contains(err.Error(), "--sysroot") {
		t.Errorf("on the real board: %v, %v", found, err)
	}
	boardtest.Write(t, s.Plan.Dir, "prompts.jsonl", `{"id": "a", "prompt": "Goodbye"}`)
	if found, err := Unfinished(s.Dir(), host.Sysroot); len(found) > 0 || err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("with other prompts: %v, %v", found, err)
	}
}
