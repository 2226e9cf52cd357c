//go:build vm

package guest

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"edgesoak/internal/sys/child"
	"edgesoak/sensors/memwatch"
	"edgesoak/trace"
)

func init() { roles["watch"] = watch }

// watched is what the watch role saw.
type watched struct {
	Method, Reason string
	Deaths         []death
	Events         []trace.Event
}

type death struct {
	PID            int
	OOM            bool
	StartMS, EndMS float64
}

// watch runs each argument as a script under a Watcher, and prints what came of it.
func watch(scripts []string) {
	var seen watched
	child.ProtectSelf()
	clock := trace.NewClock()
	watcher := memwatch.Start(clock, func(event trace.Event) { seen.Events = append(seen.Events, event) })
	seen.Method, seen.Reason = watcher.Method()
	for _, script := range scripts {
		start := clock.Now()
		process, err := child.Start(child.Spec{Command: []string{"sh", "-c", script}})
		must(err)
		oom := process.Exit().OOMKilled(watcher.Killed)
		seen.Deaths = append(seen.Deaths, death{process.PID(), oom, start, clock.Now()})
	}
	watcher.Close()
	must(json.NewEncoder(os.Stdout).Encode(seen))
}

func runWatch(t *testing.T, how *syscall.SysProcAttr, prefix string, scripts ...string) watched {
	t.Helper()
	command := exec.Command("sh", append([]string{"-ec", prefix + "\nexec " + self + ` watch "$@"`, "sh"}, scripts...)...)
	command.SysProcAttr, command.Stderr = how, os.Stderr
	output, err := command.Output()
	var seen watched
	if err != nil || json.Unmarshal(output, &seen) != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("method %s (%s)", seen.Method, seen.Reason)
	return seen
}

func eventsOf(events []trace.Event, kind trace.EventKind) (found []trace.Event) {
	for _, event := range events {
		if event.Kind == kind {
			found = append(found, event)
		}
	}
	return found
}

func total(events []trace.Event, value string) (sum float64) {
	for _, event := range events {
		sum += event.Values[value]
	}
	return sum
}

func TestEachMethodTellsOOMKillsFromOthers(t *testing.T) {
	container := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	for _, test := range []struct {
		name, method, prefix string
		how                  *syscall.SysProcAttr
		restrict             string
	}{
		{name: "root", method: "ebpf", restrict: "1"},
		{
			name: "container", method: "ebpf", restrict: "1", how: container,
			prefix: "mount -t proc none /proc; mount -t tracefs none /sys/kernel/tracing",
		},
		{name: "user with the log", method: "kmsg", restrict: "0", how: asUser()},
		{name: "user", method: "vmstat", restrict: "1", how: asUser()},
	} {
		t.Run(test.name, func(t *testing.T) {
			write(t, "/proc/sys/kernel/dmesg_restrict", test.restrict)
			join := cage(t, "16M")
			before := vmstat(t)
			seen := runWatch(t, test.how, test.prefix,
				join+"; exec "+self+" hog", "kill -KILL $$", join+"; "+self+" hog; exit $?", "sh -c 'kill -KILL $$'; exit $?")
			if seen.Method != test.method {
				t.Errorf("method %s, want %s", seen.Method, test.method)
			}
			for i, want := range []bool{true, false, true, false} {
				if seen.Deaths[i].OOM != want {
					t.Errorf("death %d taken for an OOM kill: %v, want %v", i, !want, want)
				}
			}
			kills := eventsOf(seen.Events, trace.EventOOMKill)
			if counted := vmstat(t)["oom_kill"] - before["oom_kill"]; len(kills) != 2 || counted != 2 {
				t.Fatalf("the kernel counted %v kills, want 2; events: %+v", counted, kills)
			}
			kill, victim := kills[0], seen.Deaths[0]
			slack := kill.Values["uncertainty_ms"]
			if kill.PID != victim.PID || kill.Reason != test.method || kill.ElapsedMS < victim.StartMS-slack || kill.ElapsedMS > victim.EndMS {
				t.Errorf("event %+v does not fit %+v", kill, victim)
			}
			if test.method != "vmstat" && (kill.Labels["process"] != "guest.test" || kill.Values["rss_bytes"] < 8<<20) {
				t.Errorf("the victim's name and size are wrong: %+v", kill)
			}
			if warnings := eventsOf(seen.Events, trace.EventWarning); len(warnings) > 0 {
				t.Errorf("warnings: %+v", warnings)
			}
		})
	}
	if strings.Contains(shell(t, "cat /proc/mounts"), "tracefs") {
		t.Error("tracefs was left mounted")
	}
}

// Under sysrq-f the task that kills is not the victim.
func TestTheVictimIsNotTheCurrentTask(t *testing.T) {
	seen := runWatch(t, nil, "", "echo 1000 >/proc/self/oom_score_adj; echo f >/proc/sysrq-trigger; exec sleep 60")
	kills := eventsOf(seen.Events, trace.EventOOMKill)
	if len(kills) != 1 || kills[0].PID != seen.Deaths[0].PID || kills[0].Reason != "ebpf" || !seen.Deaths[0].OOM {
		t.Errorf("events %+v do not fit %+v", kills, seen.Deaths)
	}
}

// A power mode takes cores offline, and may leave a hole among them or bring one back during a run.
func TestKillsAreSeenOnEveryCore(t *testing.T) {
	const cpu = "/sys/devices/system/cpu/cpu"
	t.Cleanup(func() { shell(t, "echo 1 >"+cpu+"0/online; echo 1 >"+cpu+"1/online; echo 0 >"+cpu+"2/online") })
	for _, test := range []struct{ name, before, during string }{
		{"a core that comes online later", "", "echo 1 >" + cpu + "2/online; "},
		{"a hole", "echo 1 >" + cpu + "2/online; echo 0 >" + cpu + "1/online", ""},
		{"no first core", "echo 1 >" + cpu + "1/online; echo 0 >" + cpu + "0/online", ""},
	} {
		seen := runWatch(t, nil, test.before, test.during+cage(t, "16M")+"; exec taskset -c 2 "+self+" hog")
		kills := eventsOf(seen.Events, trace.EventOOMKill)
		if len(kills) != 1 || kills[0].Reason != "ebpf" || kills[0].PID != seen.Deaths[0].PID ||
			len(eventsOf(seen.Events, trace.EventWarning)) > 0 {
			t.Errorf("with %s: %+v", test.name, seen)
		}
	}
}

// A hook fires once for a huge page, which the kernel counts as 512.
func TestHugePagesThatSwapAreAllCounted(t *testing.T) {
	withSwap(t)
	write(t, "/sys/kernel/mm/transparent_hugepage/enabled", "madvise")
	before := vmstat(t)
	seen := runWatch(t, nil, "", "exec "+self+" hog huge")
	after := vmstat(t)
	got, want := total(eventsOf(seen.Events, trace.EventSwap), "swap_out_pages"), after["pswpout"]-before["pswpout"]
	t.Logf("events %v, pswpout %v, thp_swpout %v", got, want, after["thp_swpout"]-before["thp_swpout"])
	if after["thp_swpout"] == before["thp_swpout"] && !strings.HasPrefix(shell(t, "uname -r"), "5.") { // arm64 split them before 6.0
		t.Error("no huge page was swapped whole, so this shows nothing")
	}
	if want < 1000 || math.Abs(got-want) > want/100 {
		t.Errorf("the events hold %v pages, and the kernel counted %v", got, want)
	}
}

func TestHooksCountSwapAsTheKernelDoes(t *testing.T) {
	withSwap(t)
	join := cage(t, "22M")
	before := vmstat(t)
	seen := runWatch(t, nil, "", join+"; exec "+self+" hog")
	after := vmstat(t)
	swaps := eventsOf(seen.Events, trace.EventSwap)
	var own []trace.Event
	for _, event := range swaps {
		if event.PID == seen.Deaths[0].PID {
			own = append(own, event)
		}
	}
	// Since 6.12 the kernel counts pages of zeros apart.
	for value, counters := range map[string][2]string{
		"swap_out_pages": {"pswpout", "swpout_zero"}, "swap_in_pages": {"pswpin", "swpin_zero"},
	} {
		want := after[counters[0]] - before[counters[0]] + after[counters[1]] - before[counters[1]]
		got := total(own, value)
		t.Logf("%s: hooks %v, /proc/vmstat %v", value, got, want)
		if want < 1000 || math.Abs(got-want) > want/100 || total(swaps, value) != got {
			t.Errorf("%s: %v for the process and %v in all, want %v", value, got, total(swaps, value), want)
		}
	}
	stalled, lived := total(own, "reclaim_stall_ms"), seen.Deaths[0].EndMS-seen.Deaths[0].StartMS
	t.Logf("%v stalls took %.0f ms of %.0f", total(own, "reclaim_stalls"), stalled, lived)
	if total(own, "reclaim_stalls") == 0 || stalled <= 0 || stalled > 2*lived { // two processors
		t.Error("the stalls do not fit the process's life")
	}
}

// A Jetson's kernel has tracepoints but no kprobes.
func TestWithoutKprobesSwapInIsStillCounted(t *testing.T) {
	withSwap(t)
	join := cage(t, "22M")
	before := vmstat(t)
	seen := runWatch(t, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS},
		"mount -t tmpfs none /sys/bus/event_source/devices", join+"; exec "+self+" hog")
	swaps, want := eventsOf(seen.Events, trace.EventSwap), vmstat(t)["pswpin"]-before["pswpin"]
	if seen.Method != "ebpf" || !strings.Contains(seen.Reason, "kprobe") || want < 1000 ||
		math.Abs(total(swaps, "swap_in_pages")-want) > want/100 {
		t.Errorf("want %v pages swapped in: %+v", want, seen)
	}
	for _, event := range swaps {
		if event.PID == 0 && event.Values["swap_out_pages"] > 0 || event.PID != 0 && event.Values["swap_in_pages"] > 0 {
			t.Errorf("only swap-out should be by process: %+v", event)
		}
	}
}

func TestChildrenRunAsTheUserWithoutProtection(t *testing.T) {
	t.Setenv("SUDO_USER", userName)
	user, err := child.LookupUser("")
	if err != nil {
		t.Fatal(err)
	}
	if !child.ProtectSelf() {
		t.Fatal("root could not protect itself")
	}
	t.Cleanup(func() { write(t, "/proc/self/oom_score_adj", "0") })
	shell(t, `mkdir -p /opt/tester/bin; cd /opt/tester/bin
		printf '#!/bin/sh\necho $(id -u) $(id -G) $HOME $(cat /proc/self/oom_score_adj)\n' >whoami-really; chmod +x whoami-really`)
	result, err := child.Run(t.Context(), child.Spec{Command: []string{"whoami-really"}, User: user}, 1024)
	if got, want := string(result.Stdout), "1000 1000 20 /home/tester 0\n"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if own, _ := os.ReadFile("/proc/self/oom_score_adj"); string(own) != "-1000\n" {
		t.Errorf("our own score is %q after starting a child", own)
	}
}
