package power

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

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
	for port, says := range map[string]string{
		file: "is not a serial port", filepath.Dir(file): "is not a serial port", file + "2": "there is no port",
	} {
		_, err := Open(t.Context(), serialConfig("pzem004t", port), bareOptions(t))
		wantError(t, err, "meter m (pzem004t)", says)
	}
}

func TestParityIsChecked(t *testing.T) {
	meter, port, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer meter.Close()
	defer port.Close()
	// A pty has no parity bit, so the meter sends what a UART's driver makes of a damaged first digit of 124.5.
	var damaged atomic.Bool
	go func() {
		for polls := bufio.NewScanner(meter); polls.Scan(); {
			fmt.Fprint(meter, map[bool]string{false: "1", true: "\x00"}[damaged.Load()], "24.5\r\n")
		}
	}()
	config := Config{Driver: "line", Port: port.Name(), Interval: "50ms", Poll: "P?\n", Pattern: `(?P<watts>[\d.]+)`, Parity: "even"}
	recorded := record(t, mustOpen(t, config, bareOptions(t)))
	settings, err := unix.IoctlGetTermios(int(port.Fd()), unix.TCGETS)
	if err != nil || settings.Iflag&(unix.INPCK|unix.IGNPAR) != unix.INPCK {
		t.Errorf("got %+v, %v; want INPCK without IGNPAR", settings, err)
	}
	recorded.await(t, trace.PowerOK)
	damaged.Store(true)
	recorded.await(t, "garbage")
	if recorded.stop(); slices.ContainsFunc(recorded.rows, func(row trace.PowerReading) bool { return row.Watts == 24.5 }) {
		t.Error("a damaged line passed")
	}
}
