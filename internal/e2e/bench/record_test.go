//go:build bench && linux

package bench

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// Each tool gets the machine in turn. A turn is a whole number of edgesoak's flushes.
const (
	rounds = 3
	settle = time.Second
	turn   = 6 * time.Second
)

// turns adds up one tool's.
type turns struct {
	cpu, length time.Duration
	peakMiB     float64
}

func (s turns) percent() float64 { return 100 * float64(s.cpu) / float64(s.length) }

// watch charges a process with what it uses in one turn, after its start-up.
func (s *turns) watch(p *process, pass func(time.Duration)) {
	pass(settle)
	before, from := p.cost(), now()
	pass(turn)
	length, after := now()-from, p.cost()
	s.cpu, s.length, s.peakMiB = s.cpu+after.cpu-before.cpu, s.length+length, max(s.peakMiB, after.peakMiB)
}

func TestRecord(t *testing.T) {
	board := newBoard(t)
	var ours, bare, collectd, exporter turns
	var files []string
	for range rounds {
		files = ours.ofEdgesoak(t, board)
		bare.ofBareLoop(t, files)
		if installed("collectd", collectdProgram()) {
			p := startCollectd(t, board)
			collectd.watch(p, time.Sleep)
			p.stop()
			values, _ := collectdOutput(t, p)
			if perTick := float64(values) / float64((settle+turn)/tick); perTick < 0.9*channels || perTick > 1.2*channels {
				t.Fatalf("collectd wrote %.1f values a tick, want about %d\n%s", perTick, channels, &p.output)
			}
		}
		if program := filepath.Join(*debianRoot, "usr/bin/prometheus-node-exporter"); installed("node_exporter", program) {
			exporter.ofNodeExporter(t, program, board)
		}
	}
	cpu := figure{"CPU of `record`", "% of a core", ours.percent()}
	cpu.beside(fmt.Sprintf("bare `pread` loop, %d files", len(files)), bare.percent(), target{})
	peers := map[string]turns{"collectd": collectd, "node_exporter": exporter}
	maps.DeleteFunc(peers, func(_ string, peer turns) bool { return peer.length == 0 })
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		cpu.beside(name, peers[name].percent(), timesPeer(0.5))
	}
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		figure{"Peak RSS of `record`", "MiB", ours.peakMiB}.beside(name, peers[name].peakMiB, rssTarget)
	}
}

// ofEdgesoak returns the files that it held open to read.
func (s *turns) ofEdgesoak(t *testing.T, board string) (files []string) {
	p := startEdgesoak(t, t.TempDir(), board, "record", "--duration", (settle + turn + settle/2).String())
	p.await("it records", func() bool { return p.runFile(trace.ManifestFile) != "" })
	s.watch(p, time.Sleep)
	for _, link := range glob(t, procfs.Path(p.pid, "fd"), "*") {
		if path, _ := os.Readlink(link); strings.HasPrefix(path, board) || strings.HasPrefix(path, "/proc/") {
			files = append(files, path)
		}
	}
	record, _ := p.record()
	samples := 0
	for range record.Telemetry() {
		samples++
	}
	if samples < int((settle+turn)/tick) || len(files) < channels/2 {
		t.Fatalf("edgesoak took only %d samples of %d files", samples, len(files))
	}
	return files
}

// ofBareLoop counts its own thread alone, and so none of Go's runtime.
func (s *turns) ofBareLoop(t *testing.T, paths []string) {
	var fds []int
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		rig.Must(t, err)
		defer unix.Close(fd)
		fds = append(fds, fd)
	}
	buf := make([]byte, 16<<10)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, from := readClock(unix.CLOCK_THREAD_CPUTIME_ID), now()
	for due := from + tick; due <= from+turn; due += tick {
		sleepUntil(due)
		for _, fd := range fds {
			if _, err := unix.Pread(fd, buf, 0); err != nil {
				t.Fatal(err)
			}
		}
	}
	s.cpu, s.length = s.cpu+readClock(unix.CLOCK_THREAD_CPUTIME_ID)-before, s.length+now()-from
}

func collectdProgram() string { return filepath.Join(*debianRoot, "usr/sbin/collectd") }

// startCollectd writes 60 values at 10 Hz to CSV. Its plugins for zones and
// clocks know only the real /sys, so its table plugin reads the board's files.
func startCollectd(t *testing.T, board string) *process {
	const memoryValues = 7
	var files []string
	for _, pattern := range []string{
		"sys/class/thermal/thermal_zone*/temp", "sys/devices/system/cpu/cpufreq/*/scaling_cur_freq",
		"sys/class/devfreq/*/cur_freq", "sys/class/thermal/cooling_device*/cur_state", "sys/class/hwmon/*/*_input",
	} {
		files = append(files, glob(t, board, pattern)...)
	}
	dir := t.TempDir()
	config := fmt.Sprintf(`Hostname "board"
FQDNLookup false
BaseDir %[1]q
PluginDir "%[2]s/usr/lib/collectd"
TypesDB "%[2]s/usr/share/collectd/types.db"
Interval %[3]g
ReadThreads 1
WriteThreads 1
LoadPlugin memory
LoadPlugin table
LoadPlugin csv
<Plugin csv>
DataDir "%[1]s/csv"
</Plugin>
<Plugin table>
`, dir, *debianRoot, tick.Seconds())
	n := memoryValues
	for _, path := range files {
		if n < channels {
			n++
			config += fmt.Sprintf("<Table %q>\nInstance \"%d\"\nSeparator \" \"\n<Result>\nType gauge\nValuesFrom 0\n</Result>\n</Table>\n", path, n)
		}
	}
	boardtest.Write(t, dir, "collectd.conf", config+"</Plugin>\n")
	return start(t, dir, nil, collectdProgram(), "-f", "-C", filepath.Join(dir, "collectd.conf"))
}

// collectdOutput counts the values that it wrote, and their bytes.
func collectdOutput(t *testing.T, p *process) (values, size int) {
	for _, path := range glob(t, p.dir, "csv/*/*/*") {
		text, err := os.ReadFile(path)
		rig.Must(t, err)
		_, lines, _ := bytes.Cut(text, []byte("\n"))
		values, size = values+bytes.Count(lines, []byte("\n")), size+len(lines)
	}
	if values == 0 {
		t.Fatalf("collectd wrote nothing\n%s", &p.output)
	}
	return values, size
}

// ofNodeExporter does not charge it with the scraper, nor with storing anything.
func (s *turns) ofNodeExporter(t *testing.T, program, board string) {
	address := freeAddress(t)
	p := start(t, t.TempDir(), nil, program, "--web.listen-address", address, "--path.sysfs", filepath.Join(board, "sys"),
		"--web.disable-exporter-metrics", "--collector.disable-defaults", "--collector.thermal_zone", "--collector.meminfo", "--collector.vmstat")
	defer p.stop()
	p.await("it listens", func() bool { _, err := get(address, "/metrics"); return err == nil })
	s.watch(p, func(length time.Duration) {
		for due, end := now()+tick, now()+length; due <= end; due += tick {
			sleepUntil(due)
			page, err := get(address, "/metrics")
			rig.Must(t, err)
			if zones := bytes.Count(page, []byte("\nnode_thermal_zone_temp")); zones < channels/2 {
				t.Fatalf("node_exporter shows only %d zones\n%s", zones, page)
			}
		}
	})
}

var loopback = &http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: time.Minute}

func get(address, path string) ([]byte, error) {
	reply, err := loopback.Get("http://" + address + path)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, reply.Status)
	}
	return io.ReadAll(reply.Body)
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
