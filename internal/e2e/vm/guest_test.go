//go:build vm

package vm

import (
	"flag"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/sim/meter"
)

// TestGuest runs the guest package's tests in one boot. RUN=Guest/NAME picks among them.
func TestGuest(t *testing.T) {
	runGuest(t, []string{"-test.run=" + guestPattern(""), "-test.skip=^TestContainers"}, append(serialMeter(t), llamaDisk(t)...)...)
}

// guestPattern returns what follows the first slash in the host's pattern, after a prefix.
func guestPattern(prefix string) string {
	_, pattern, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	return prefix + pattern
}

func runGuest(t *testing.T, guestArgs []string, qemuArgs ...string) {
	t.Helper()
	passed := false
	for line := range boot(t, append(guestArgs, "-test.v"), qemuArgs...).console {
		t.Log(line)
		passed = passed || line == "guest: exit 0"
	}
	if !passed {
		t.Error("the tests in the machine did not pass")
	}
}

// serialMeter plugs a meter that reads 42 W into an emulated UART, the guest's /dev/ttyS0.
func serialMeter(t *testing.T) (qemuArgs []string) {
	t.Helper()
	pzem, err := meter.New("pzem004t", func() float64 { return 42 })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pzem.Close)
	path := filepath.Join(t.TempDir(), "meter")
	socket, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	go func() {
		if cable, err := socket.Accept(); err == nil {
			pzem.Connect(cable)
		}
	}()
	return []string{"-chardev", "socket,id=meter,path=" + path, "-device", "pci-serial,chardev=meter"}
}
