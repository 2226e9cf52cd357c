package procfs

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const statLine = "4312 (a) b (c) S 77 4312 4312 0 -1 4194560 900 800 12 3 150 50 7 3 20 0 9 0 5100 9000000 2500 18446744073709551615 1 1\n"

func TestParseStat(t *testing.T) {
	want := Stat{
		Parent: 77, Start: 51 * time.Second, CPU: 2 * time.Second, ReapedCPU: 100 * time.Millisecond,
		MajorFaults: 12, ReapedMajorFaults: 3, RSSBytes: 2500 * int64(os.Getpagesize()),
	}
	if got, ok := ParseStat([]byte(statLine)); !ok || got != want {
		t.Errorf("got %+v, %v", got, ok)
	}
	if _, ok := ParseStat([]byte(statLine[:60])); ok {
		t.Error("a line cut short was taken")
	}
}

func FuzzProcText(f *testing.F) {
	f.Add(statLine)
	f.Add("0: 0100007F:1F90 00000000:0000 0A 0:0 0:0 0 0 0 555 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if stat, ok := ParseStat([]byte(text)); !ok && stat != (Stat{}) {
			t.Errorf("figures %+v came with a refusal", stat)
		}
		listeningSockets(strings.NewReader(text), 8080)
	})
}

func TestOnlySocketsThatTakeLoopbackConnectionsCount(t *testing.T) {
	const table = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
 0: 0100007F:1F90 00000000:0000 0A 0:0 0:0 0 0 0 1 1
 1: 0500A8C0:1F90 00000000:0000 0A 0:0 0:0 0 0 0 2 1
 3: 0100007F:1F91 00000000:0000 0A 0:0 0:0 0 0 0 4 1
 4: 00000000000000000000000001000000:1F90 0:0000 0A 0:0 0:0 0 0 0 5 1
 5: 00000000000000000000000000000000:1F90 0:0000 0A 0:0 0:0 0 0 0 6 1
 6: 0100007F:1F90 0100007F:C000 01 0:0 0:0 0 0 0 3 1
`
	if got := listeningSockets(strings.NewReader(table), 8080); !slices.Equal(got, []string{"socket:[1]", "socket:[5]", "socket:[6]"}) {
		t.Errorf("got %v", got)
	}
}

func TestListenerFindsThisProcess(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if pid, err := Listener(listener.Addr().(*net.TCPAddr).Port); pid != os.Getpid() {
		t.Errorf("got %d, %v", pid, err)
	}
}

func TestAnInterpreterIsKnownByItsScript(t *testing.T) {
	for want, args := range map[string][]string{
		"app.py":    {"/usr/bin/python3.11", "-u", "/opt/kiosk/app.py", "--port", "80"},
		"kiosk.jar": {"java", "-Xmx1g", "-jar", "kiosk.jar"},
		"":          {"vim", "app.py"},
	} {
		if got := scriptOf(args); got != want {
			t.Errorf("%q is known as %q, want %q", args, got, want)
		}
	}
}

func TestFindsAScriptByItsLongNameAndTheCensusItsParent(t *testing.T) {
	name := "a-name-of-more-than-15-bytes-" + strconv.Itoa(os.Getpid())
	script := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(script, []byte("#!/bin/sh\n(echo; read line)\nexit\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	child := exec.Command(script)
	in, _ := child.StdinPipe()
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	var census Census
	expect := func(want ...int) {
		t.Helper()
		if err := census.Update(); err != nil {
			t.Fatal(err)
		}
		if found, children := Find(name), census.AppendChildren(nil, os.Getpid()); !slices.Equal(found, want) || !slices.Equal(children, want) {
			t.Errorf("found %v, with the children %v; want %v", found, children, want)
		}
	}
	expect(child.Process.Pid)
	in.Close()
	_ = child.Wait() // read fails at the end of its input
	expect()
}

func TestBusySince(t *testing.T) {
	const s = time.Second
	// The pids are above any real one, so that they have no names.
	const server, worker, indexer, shell, job, quiet, reused = 1<<23 + 1, 1<<23 + 2, 1<<23 + 3, 1<<23 + 4, 1<<23 + 5, 1<<23 + 6, 1<<23 + 7
	start := time.Now()
	before := Snapshot{start, map[int]Stat{
		server: {}, worker: {Parent: server}, indexer: {CPU: 100 * s}, quiet: {CPU: 50 * s},
		shell: {}, job: {Parent: shell, CPU: 500 * s}, reused: {CPU: 70 * s, Start: s},
	}}
	after := Snapshot{start.Add(10 * s), map[int]Stat{
		server: {CPU: 9 * s}, worker: {Parent: server, CPU: 9 * s}, indexer: {CPU: 108 * s}, quiet: {CPU: 50*s + Tick},
		shell: {ReapedCPU: 502 * s}, reused: {CPU: 3 * s, Start: 900 * s},
	}}
	want := []Busy{{PID: indexer, Share: 0.8}, {PID: reused, Share: 0.3}, {PID: shell, Share: 0.2}}
	if diff := cmp.Diff(want, after.BusySince(before, 0.1, server)); diff != "" {
		t.Error(diff)
	}
	if self := TakeSnapshot().stats[os.Getpid()]; self.Parent != os.Getppid() || self.RSSBytes == 0 {
		t.Errorf("a real snapshot shows this process as %+v", self)
	}
}

func TestAListenerIsFoundAmongManyClosedConnections(t *testing.T) {
	const listener = "   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 77 1\n"
	closed := strings.Repeat("   1: 0100007F:1F90 0100007F:9C40 06 00000000:00000000 03:00001770 00000000 0 0 0 3"+
		strings.Repeat(" ", 60)+"\n", 9000)
	for _, table := range []string{listener + closed, closed + listener} {
		if got := listeningSockets(strings.NewReader(table), 8080); len(table) < 1<<20 || !slices.Equal(got, []string{"socket:[77]"}) {
			t.Errorf("in %d bytes: %v", len(table), got)
		}
	}
}
