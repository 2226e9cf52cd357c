package runs

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

func TestASlowMeterIsReadBeforeAndAfterAllTheWork(t *testing.T) {
	b := newBench(t)
	r := b.run(0, strings.Replace(base(), `interval = "20ms"`, `interval = "8s"`, 1)+`
[[group]]
name = "B"
classes = ["short"]
requests = 3
`, "--sysroot", boardtest.Tree(t, "agx-orin-jp6"))
	record, err := trace.Open(r.dir)
	rig.Must(t, err)
	readings := slices.Collect(record.Power())
	r.want(len(readings) > 0, "no reading")
	g := r.group("B")
	r.want(readings[0].ElapsedMS < *g.StartMS && readings[len(readings)-1].ElapsedMS > *g.EndMS, "the group ran from %v to %v ms: %+v", *g.StartMS, *g.EndMS, readings)
}

func TestDropsAfterAStallAreLaidAtOurOwnDoor(t *testing.T) {
	b := newBench(t)
	process, finish := b.start(base() + `
[[group]]
name = "open"
classes = ["short"]
rate = 10
arrival = "constant"
max_in_flight = 1
duration = "8s"
`)
	b.awaitEvent(trace.EventSend, "open")
	rig.Must(t, process.Signal(syscall.SIGSTOP))
	time.Sleep(2 * time.Second) // well past the second that voids a group
	rig.Must(t, process.Signal(syscall.SIGCONT))
	r := finish(3)
	r.want(slices.ContainsFunc(r.Warnings, func(w summary.Warning) bool {
		return w.Code == "load_generator_late" && strings.Contains(w.Message, "dropped arrival")
	}), "%d dropped, with the warnings %+v", r.group("open").Dropped, r.Warnings)
}
