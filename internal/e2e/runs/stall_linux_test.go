package runs

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

func criterion(group, metric, bound string) string {
	return fmt.Sprintf("[[criterion]]\ngroup = %q\nmetric = %q\n%s\nmin_samples = 1\n", group, metric, bound)
}

// The stall is longer than the limit, and drops arrivals. What it may excuse is tested in package analysis, with no clock.
func TestAStallOfEdgesoakNeitherRejectsNorAccepts(t *testing.T) {
	b := newBench(t)
	process, finish := b.start(base("--sim-token", "20ms") + criterion("B", "latency_from_schedule_ms.max", "max = 3000") +
		"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nduration = \"7s\"\nrate = 5\narrival = \"constant\"\nmax_in_flight = 12\n")
	b.awaitEvent(trace.EventGroupStart, "B")
	rig.Must(b, process.Signal(syscall.SIGSTOP))
	time.Sleep(5 * time.Second)
	rig.Must(b, process.Signal(syscall.SIGCONT))
	r := finish(3)
	r.want(r.warns("edgesoak_stalled") && r.warns("load_generator_late") && r.touched("stall_may_explain"), "findings: %+v", r.Findings)
}
