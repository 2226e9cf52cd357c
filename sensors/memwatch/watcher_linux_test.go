package memwatch

import (
	"os"
	"testing"

	"edgesoak/sensors/memwatch/internal/bpf"
	"edgesoak/trace"
)

// What the hooks see is tested on real kernels, by make test-vm.
func TestAWatcherAlwaysStartsAndExplainsAFallback(t *testing.T) {
	w := Start(trace.NewClock(), func(trace.Event) {})
	if method, reason := w.Method(); method != "ebpf" && reason == "" {
		t.Errorf("method %s comes with no reason", method)
	}
	w.Close()
	w.Close()
	if w.Killed(os.Getpid()) {
		t.Error("a living process was taken for a victim")
	}
}

func TestLostRecordsAreCountedOnce(t *testing.T) {
	var events []trace.Event
	w := Watcher{onEvent: func(e trace.Event) { events = append(events, e) }, ledger: ledger{missed: 3}}
	w.report()
	w.report()
	if len(events) != 1 || events[0].Reason != "memory_events_lost" || events[0].Values["lost"] != 3 {
		t.Errorf("%+v", events)
	}
}

func TestEachPageIsInExactlyOneEvent(t *testing.T) {
	var forgotten []int
	m := swapMeter{nested: true, processes: map[int]*process{}, system: activity{swapOut: 50, swapIn: 60}}
	m.forget = func(pid int) error {
		forgotten = append(forgotten, pid)
		return nil
	}
	usage := map[int]bpf.Usage{} // with no kprobe for swap-in, as on a Jetson
	for pid := range 21 {
		usage[pid] = bpf.Usage{SwapOutPages: uint64(pid + 1), Name: [16]byte{'h', 'o', 'g'}}
	}
	system := activity{swapOut: 50 + 231, swapIn: 60 + 9}
	events := m.report(1, system, usage)
	var out, in float64
	for _, event := range events {
		out, in = out+event.Values["swap_out_pages"], in+event.Values["swap_in_pages"]
	}
	if busiest := events[0].Labels; len(events) != maxNamed+1 || out != 231 || in != 9 || busiest["host_pid"] != "20" ||
		busiest["process"] != "hog" {
		t.Errorf("%v out and %v in: %+v", out, in, events)
	}
	for range idleReports {
		if events := m.report(2, system, usage); len(events) > 0 {
			t.Fatalf("nothing happened, yet %+v", events)
		}
	}
	if len(forgotten) != 20 || len(m.processes) != 1 {
		t.Errorf("forgot %v, and kept %d", forgotten, len(m.processes))
	}
}

// A huge page of 2 MiB is one event of the hook, and 512 pages in pswpout.
func TestTheRestOfAFolioHasNoProcess(t *testing.T) {
	m := swapMeter{nested: true, processes: map[int]*process{}}
	events := m.report(1, activity{swapOut: 512}, map[int]bpf.Usage{7: {SwapOutPages: 1}})
	if len(events) != 2 || events[0].Values["swap_out_pages"] != 1 || events[1].Values["swap_out_pages"] != 511 || events[1].Labels != nil {
		t.Errorf("got %+v", events)
	}
	// A hook that is read a moment after the totals is ahead of them, which makes no page count twice.
	usage := map[int]bpf.Usage{7: {SwapOutPages: 11}}
	if events := append(m.report(2, activity{swapOut: 515}, usage), m.report(3, activity{swapOut: 522}, usage)...); len(events) != 1 {
		t.Errorf("got %+v", events)
	}
}

func TestVmstat(t *testing.T) {
	for text, want := range map[string]counters{
		"pswpin 1\npswpout 2\nallocstall_dma 3\nallocstall_normal 4\noom_kill 5\nthp_swpout 6\n": {5, true, activity{2, 1, 7, 0}},
		"pswpin 1\npswpout 2\nallocstall 3\n":                                                    {0, false, activity{2, 1, 3, 0}},
	} {
		if got := parseVmstat([]byte(text)); got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzVmstat(f *testing.F) {
	f.Add([]byte("pswpin 1\noom_kill 5\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := parseVmstat(text); got.oomKills > 0 && !got.hasOOMKills {
			t.Errorf("%+v", got)
		}
	})
}
