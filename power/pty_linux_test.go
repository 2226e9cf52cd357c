package power

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	simmeter "edgesoak/internal/sim/meter"
	"edgesoak/trace"
)

// await waits for a row with a status that comes after this moment, however slow the machine is.
func (r *recording) await(t *testing.T, status string) trace.PowerReading {
	t.Helper()
	since := r.clock.Now()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		r.mu.Lock()
		rows := r.rows
		r.mu.Unlock()
		if i := slices.IndexFunc(rows, func(row trace.PowerReading) bool { return row.ElapsedMS >= since && row.Status == status }); i >= 0 {
			return rows[i]
		}
	}
	t.Fatalf("no %s row came", status)
	return trace.PowerReading{}
}

func TestEveryProtocolOnARealTerminal(t *testing.T) {
	// These mostly wait, so they all run at once whatever -parallel is.
	var all sync.WaitGroup
	defer all.Wait()
	for _, kind := range serials {
		all.Go(func() { t.Run(kind, func(t *testing.T) { onTerminal(t, kind) }) })
	}
}

func onTerminal(t *testing.T, kind string) {
	simulated, err := simmeter.New(kind, steady(24.2))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(simulated.Close)
	link := filepath.Join(t.TempDir(), "usb-meter")
	if err := simulated.Plug(link); err != nil {
		t.Fatal(err)
	}
	config := serialConfig(kind, link)
	recorded := record(t, mustOpen(t, config, bareOptions(t)))
	if row := recorded.await(t, trace.PowerOK); !near(row.Watts, 24.2, 0.001) {
		t.Errorf("got %+v", row)
	}
	_, err = Open(t.Context(), config, bareOptions(t))
	wantError(t, err, link+" is in use")

	simulated.Unplug()
	recorded.await(t, "unplugged")
	if err := simulated.Plug(link); err != nil {
		t.Fatal(err)
	}
	if row := recorded.await(t, trace.PowerOK); !near(row.Watts, 24.2, 0.001) {
		t.Errorf("after the unplug: %+v", row)
	}
}

func TestAWrongPortGetsTheLikelyFix(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for port, says := range map[string]string{file: "is not a serial port", filepath.Dir(file): "is not a serial port", file + "2": "there is no port"} {
		_, err := Open(t.Context(), serialConfig("pzem004t", port), bareOptions(t))
		wantError(t, err, "meter m (pzem004t)", says)
	}
}
