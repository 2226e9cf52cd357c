package runs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
)

// looseBound bounds a figure of group B so loosely that only its evidence can decide.
func looseBound(metric string) string {
	return fmt.Sprintf("[[criterion]]\ngroup = \"B\"\nmetric = %q\nmax = 1e9\nmin_samples = 1\n", metric)
}

// touched reports whether a finding with one of the codes touched the verdict.
func (r result) touched(codes ...string) bool {
	return slices.ContainsFunc(r.Findings, func(f summary.Finding) bool { return f.TouchedVerdict && slices.Contains(codes, f.Code) })
}

// This is the path from a finding to the exit code and the screen. Each detector is tested in package analysis, with no clock.
func TestAFindingBlocksAPassAndIsNamedWithItsRemedy(t *testing.T) {
	b := newBench(t)
	b.write("prompts.jsonl",
		strings.Repeat(`{"class":"short","prompt":"Hello?"}`+"\n", 5)+`{"class":"long","prompt":"Tell me all about it."}`+"\n")
	plan := base() + looseBound("ttft_ms.p50") + "[[group]]\nname = \"B\"\nrequests = 5\n"
	r := b.run(3, plan)
	r.want(r.touched("class_not_sent"), "findings: %+v", r.Findings)
	b.edgesoak("report", r.dir, "--brief").Want(3, "no prompt of the class long", `Next: Set order = "spread"`)
	b.edgesoak("doctor", "plan.toml").Want(0, "a prompt of the class long")
	b.run(0, plan+"order = \"spread\"\n")
}

func TestDoctorSaysThatThrottlingCannotPassUnlessHeatIsWatched(t *testing.T) {
	b, pi := newBench(t), boardtest.Tree(t, "pi5")
	rig.Must(t, os.Remove(filepath.Join(pi, "sys/devices/platform/soc/soc:firmware/get_throttled")))
	rig.Must(t, os.RemoveAll(filepath.Join(pi, "dev/vcio")))
	b.write("plan.toml", base()+looseBound("throttled_s")+oneRequest)
	b.edgesoak("doctor", "plan.toml", "--sysroot", pi).Want(0, "cannot pass")
}
