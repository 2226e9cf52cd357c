package runs

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"edgesoak/internal/e2e/rig"
)

// It is not parallel, since its pulses take every core for two seconds.
func TestASelftestWithAMissingMeterExits4AndLeavesItsFile(t *testing.T) {
	b := anotherBench(t)
	b.setTemperature(40)
	b.write("meter.toml", "[[power]]\nname = \"wall\"\ndriver = \"pzem004t\"\nport = \"no-such-port\"\n")
	var result struct {
		Checks []struct{ Name, Result, Detail string }
		File   string
	}
	b.edgesoak("selftest", "meter.toml", "--sysroot", "board", "--duration", "5s", "--json", "--out", "bugs").Want(4, "pulse 3 of 3").
		Decode(&result)
	failed := false
	for _, check := range result.Checks {
		failed = failed || check.Name == "meter wall" && check.Result == "fail" && strings.Contains(check.Detail, "no-such-port")
	}
	if _, err := os.Stat(filepath.Join(b.dir, result.File)); !failed || err != nil || !strings.HasSuffix(result.File, ".tar.gz") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestASelftestHoldsTheBoardUntilItIsStopped(t *testing.T) {
	b := newBench(t)
	b.setTemperature(40)
	var running sync.WaitGroup
	var stopped rig.Outcome
	// It is stopped in its first rest, before any load.
	running.Go(func() { stopped = b.edgesoak("selftest", "--sysroot", "board", "--duration", "30m") })
	defer running.Wait()
	rig.Await(t, "the selftest's status", func() bool {
		return strings.Contains(b.edgesoak("status", "--sysroot", "board", "--json").Stdout, "selftest, at rest")
	})
	refused := b.edgesoak("record", "--sysroot", "board", "--duration", "1s")
	b.edgesoak("stop", "--sysroot", "board").Want(0)
	running.Wait()
	refused.Want(4, "another run is in progress")
	stopped.Want(3, "nothing was judged")
}
