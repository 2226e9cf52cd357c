//go:build bench && linux

package bench

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// process is edgesoak or a peer, at work in a folder.
type process struct {
	t      *testing.T
	dir    string
	pid    int
	output bytes.Buffer
	ended  chan struct{}
	err    error
}

func start(t *testing.T, dir string, env []string, argv ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute+max(soakLength, time.Duration(*pairs)*2*time.Second))
	p := &process{t: t, dir: dir, ended: make(chan struct{})}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir, command.Stdout, command.Stderr = dir, &p.output, &p.output
	command.Env = append(command.Environ(), env...)
	// SIGTERM lets a tool end its own children.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 10 * time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	t.Cleanup(cancel)
	rig.Must(t, command.Start())
	p.pid = command.Process.Pid
	go func() {
		p.err = command.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) wait() {
	p.t.Helper()
	if <-p.ended; p.err != nil {
		p.t.Fatalf("%v\n%s", p.err, &p.output)
	}
}

// await returns once something is so, which must be before the process ends.
func (p *process) await(what string, so func() bool) {
	p.t.Helper()
	rig.Await(p.t, what, func() bool {
		if !p.running() {
			p.t.Fatalf("it ended before %s: %v\n%s", what, p.err, &p.output)
		}
		return so()
	})
}

func (p *process) stop() {
	p.t.Helper()
	if !p.running() {
		p.t.Fatalf("it ended early: %v\n%s", p.err, &p.output)
	}
	rig.Must(p.t, syscall.Kill(p.pid, syscall.SIGTERM))
	<-p.ended
}

// cost is what a process and its descendants have used so far.
type cost struct {
	cpu time.Duration
	// peakMiB is that of the largest process alone, since a sum would count shared pages twice.
	peakMiB float64
}

func (p *process) cost() (total cost) {
	var census procfs.Census
	if err := census.Update(); err != nil {
		p.t.Error(err)
	}
	for pids := []int{p.pid}; len(pids) > 0; pids = census.AppendChildren(pids[1:], pids[0]) {
		// This is clock_getcpuclockid, which counts nanoseconds where /proc counts 10 ms.
		total.cpu += readClock(int32(^pids[0]<<3 | 2))
		total.peakMiB = max(total.peakMiB, peakMiB(pids[0]))
	}
	return total
}

// peakMiB is 0 for a process that has ended.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(procfs.Path(pid, "status"))
	kib, _ := sysfs.IntAfter(status, "VmHWM:")
	return float64(kib) / 1024
}

// readClock is 0 for the clock of a process that has ended.
func readClock(id int32) time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(id, &ts)
	return time.Duration(ts.Nano())
}

func now() time.Duration { return readClock(unix.CLOCK_MONOTONIC) }

// sleepUntil leaves the waking to the kernel, since Go's timers run up to a millisecond late.
func sleepUntil(due time.Duration) {
	ts := unix.NsecToTimespec(int64(due))
	for now() < due {
		_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, &ts, nil) // a signal may cut it short
	}
}

// startEdgesoak runs a verb that records a board, in dir.
func startEdgesoak(t *testing.T, dir, board string, args ...string) *process {
	t.Helper()
	// Under /proc the files are read as a board's are. Elsewhere each read is
	// preceded by a check that the stand-in has not been replaced.
	sysroot := filepath.Join("/proc/self/root", board)
	return start(t, dir, []string{"EDGESOAK_RUNTIME_DIR=" + t.TempDir()}, slices.Concat([]string{*binary, "--sysroot", sysroot}, args)...)
}

// question is what every client asks.
const question = "go on"

// startPlan runs a plan, given without its workload file.
func startPlan(t *testing.T, board, plan string) *process {
	t.Helper()
	dir := t.TempDir()
	boardtest.Write(t, dir, "prompts.jsonl", `{"id": "short", "class": "short", "prompt": "`+question+`"}`+"\n"+
		`{"id": "long", "class": "long", "prompt": "`+strings.Repeat(question+" ", 700)+`"}`+"\n")
	boardtest.Write(t, dir, "plan.toml",
		`workload = { prompts = "prompts.jsonl", length = "fixed" }`+"\n"+`idle = { duration = "0s" }`+"\n"+plan)
	return startEdgesoak(t, dir, board, "run", "plan.toml")
}

// runFile finds a file of the process's run, and is "" while there is none.
func (p *process) runFile(name string) string {
	if found, _ := filepath.Glob(filepath.Join(p.dir, "runs", "[^.]*", name)); len(found) > 0 {
		return found[0]
	}
	return ""
}

// record waits for edgesoak to end well, and opens what it wrote.
func (p *process) record() (*trace.Record, manifest.Manifest) {
	p.t.Helper()
	p.wait()
	record, err := trace.Open(filepath.Dir(p.runFile(trace.ManifestFile)))
	rig.Must(p.t, err)
	var m manifest.Manifest
	rig.Must(p.t, record.Manifest(&m))
	return record, m
}

// measured returns a record's requests without the warm-ups. All must have succeeded.
func measured(t *testing.T, record *trace.Record) (requests []trace.Request) {
	t.Helper()
	for request := range record.Requests() {
		if request.Status != trace.StatusSuccess {
			t.Fatalf("request %s: %s %s", request.ID, request.Status, request.Error)
		}
		if request.Group != trace.WarmupGroup {
			requests = append(requests, request)
		}
	}
	if len(requests) == 0 {
		t.Fatal("the record has no measured request")
	}
	return requests
}
