package runs

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

func criterion(group, metric, bound string) string {
	return fmt.Sprintf("[[criterion]]\ngroup = %q\nmetric = %q\n%s\nmin_samples = 1\n", group, metric, bound)
}

// The limits leave room for a very busy machine, and the stall is longer than they are.
func TestAStallOfEdgesoakNeitherRejectsNorAccepts(t *testing.T) {
	const group = "[[group]]\nname = \"B\"\nclasses = [\"short\"]\nduration = \"7s\"\n"
	ttft := criterion("B", "ttft_ms.max", "max = 3000")
	together(t, map[string]string{
		"a wait":       base("--sim-prefill", "10ms") + group + "concurrency = 3\n" + ttft,
		"slow samples": strings.Replace(base("--sim-prefill", "10ms"), `"20ms"`+"\nflush", `"5s"`+"\nflush", 1) + group + ttft,
		"timeouts":     base("--sim-token", "40ms") + group + "concurrency = 3\ntimeout = \"4s\"\n" + anyTTFT,
		"a rate":       base("--sim-token", "125ms") + group + criterion("B", "tokens_per_s", "min = 5"),
		"a soak":       base("--sim-token", "20ms") + group + anyTTFT,
		"an open loop": base("--sim-token", "20ms") + group + "rate = 5\nmax_in_flight = 12\n" + criterion("B", "latency_from_schedule_ms.max", "max = 3000"),
		"a repeat":     base("--sim-token", "20ms") + "[[group]]\nname = \"A\"\nclasses = [\"short\"]\nrequests = 1\n[[group]]\nname = \"B\"\nrepeat = [\"A\"]\nduration = \"7s\"\n" + criterion("B/A", "latency_ms.max", "max = 3000"),
	}, func(b bench, plan string) {
		process, finish := b.start(plan)
		b.awaitEvent(trace.EventGroupStart, "B")
		rig.Must(b, process.Signal(syscall.SIGSTOP))
		time.Sleep(5 * time.Second)
		rig.Must(b, process.Signal(syscall.SIGCONT))
		r := finish(3)
		r.want(r.warns("edgesoak_stalled") && !slices.ContainsFunc(r.Criteria, func(c summary.Criterion) bool {
			return !c.Implicit && !strings.Contains(c.Reason, "edgesoak itself")
		}), "the stall is not named: %+v", r.Criteria)

		b.run(0, strings.Replace(plan, `"7s"`, `"2s"`, 1)) // with no stall it is accepted
	})
}
