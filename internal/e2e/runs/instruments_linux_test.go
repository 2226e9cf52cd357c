package runs

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
	r.want(readings[0].ElapsedMS < *g.StartMS && readings[len(readings)-1].ElapsedMS > *g.EndMS,
		"the group ran from %v to %v ms: %+v", *g.StartMS, *g.EndMS, readings)
}

// The kernel's own counts of faults and reads must reach the lead.
func TestWeightsThatAreReadAgainAreNoticed(t *testing.T) {
	b := newBench(t)
	// The model is padded, and kept in /var/tmp, which unlike /tmp is never held in memory.
	link := filepath.Join(b.dir, "tiny.gguf")
	weights, err := os.ReadFile(link)
	rig.Must(t, err)
	model, err := os.CreateTemp("/var/tmp", "edgesoak-*.gguf")
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.Remove(model.Name()) })
	padding := make([]byte, 12<<20)
	rand.Read(padding) // so that no file system can shrink it
	_, err = model.Write(append(weights, padding...))
	rig.Must(t, errors.Join(err, model.Close(), os.Remove(link), os.Symlink(model.Name(), link)))

	r := b.run(0, base("--sim-fault", "evict", "--sim-token", "50ms")+"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nrequests = 4\n")
	r.want(slices.ContainsFunc(r.Leads, func(l summary.Lead) bool { return l.Code == "weights_reread" }), "leads: %+v", r.Leads)
}
