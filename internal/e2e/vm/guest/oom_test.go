//go:build vm

package guest

import (
	"encoding/json"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

const oomPlan = `user = "tester"
group = [
  { name = "greedy", classes = ["greedy"], requests = 1 },
  { name = "doomed", classes = ["doomed"], requests = 1 },
  { name = "after", classes = ["plain"], requests = 2 },
]
criterion = [{ group = "after", metric = "ttft_ms.p50", max = 60000, min_samples = 2 }]
`

// Each launch notes its process id, its user, and its own and edgesoak's protection from the OOM killer.
const noteLaunch = "echo $$ $(id -u) $(cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj) >>launches; "

func TestAnOOMKillIsBlamedOnItsRequest(t *testing.T) {
	for _, test := range []struct {
		name, method, start, protection string
		how                             *syscall.SysProcAttr
	}{
		{"root", "ebpf", "exec SERVER", "-1000", nil},
		{"user", "vmstat", "exec SERVER", "0", asUser()},
		{"wrapped", "ebpf", "SERVER; exit $?", "-1000", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			write(t, "/proc/sys/kernel/dmesg_restrict", "1")
			before := vmstat(t)
			o := edgesoak(t, test.how, "run plan.toml", noteLaunch+cage(t, "20M")+"; "+test.start, oomPlan, 1)
			if watch := o.manifest.MemoryWatch; watch.Method != test.method || test.method != "ebpf" && watch.Reason == "" {
				t.Errorf("memory watch %+v, want %s", watch, test.method)
			}
			if o.summary.Verdict != summary.Rejected || o.summary.Group("after").Success != 2 {
				t.Errorf("the run did not go on to a rejection\n%s", o.printed)
			}

			greedy, doomed := o.requestOf(t, "greedy"), o.requestOf(t, "doomed")
			if greedy.ErrorCode != trace.ErrorOOMKill || greedy.InputTokens == nil || greedy.FirstContentMS == nil {
				t.Errorf("the request that died with the server: %+v", greedy)
			}
			var exits []string
			for _, event := range eventsOf(o.events, trace.EventServerExit) {
				exits = append(exits, event.Reason)
			}
			if doomed.ErrorCode != trace.ErrorEngineExit || !slices.Equal(exits, []string{"oom_kill", "killed", "planned"}) {
				t.Errorf("a kill from user space gave %s, and the exits were %q", doomed.ErrorCode, exits)
			}

			counted := vmstat(t)["oom_kill"] - before["oom_kill"]
			if counted != 1 || len(o.summary.OOMKills) != 1 || !is(o.summary.Group("greedy").OOMKills, 1) ||
				!is(o.summary.Group("doomed").OOMKills, 0) {
				t.Fatalf("the kernel counted %v kills, want 1; the summary has %+v\n%s", counted, o.summary.OOMKills, o.printed)
			}
			kill := o.summary.OOMKills[0]
			launched := eventsOf(o.events, trace.EventServerStart)[0].PID
			if (kill.PID == launched) == (test.name == "wrapped") || kill.PID == 0 {
				t.Errorf("the victim is %d, and %d was launched", kill.PID, launched)
			}
			if noted := strings.Split(shell(t, "cat "+o.dir+"/launches"), "\n"); !slices.Contains(noted,
				strconv.Itoa(launched)+" 1000 0 "+test.protection) {
				t.Errorf("process %d has the wrong user or protection: %q", launched, noted)
			}
			if len(kill.Requests) != 1 || kill.Requests[0].RequestID != greedy.ID || kill.Before.SystemAvailableBytes == nil ||
				len(kill.Before.RSSBytes) == 0 {
				t.Errorf("the inventory: %+v", kill)
			}
			if test.method == "ebpf" && (kill.ElapsedMS < greedy.SentMS || kill.ElapsedMS > greedy.DoneMS || kill.Process != "edgesoak") {
				t.Errorf("%+v does not fit %+v", kill, greedy)
			}
			o.wantLead(t, "oom_kill")
			t.Logf("peak RSS of edgesoak: %.1f MiB", float64(*o.summary.Agent.PeakRSSBytes)/(1<<20))

			verify := exec.Command("sh", "-ec", `[ -z "$(find "$0" ! -user tester)" ]; edgesoak verify "$0"`, o.folder)
			verify.SysProcAttr = asUser()
			if output, err := verify.CombinedOutput(); err != nil {
				t.Errorf("the user does not own the folder, or cannot read it: %v\n%s", err, output)
			}
		})
	}
}

func TestARunCountsSwapAsTheKernelDoes(t *testing.T) {
	withSwap(t)
	for name, how := range map[string]*syscall.SysProcAttr{"root": nil, "user": asUser()} {
		t.Run(name, func(t *testing.T) {
			before := vmstat(t)
			o := edgesoak(t, how, "run plan.toml", cage(t, "24M")+"; exec SERVER",
				`group = [{ name = "greedy", classes = ["greedy"], requests = 1 }]`, 0)
			after, swaps := vmstat(t), eventsOf(o.events, trace.EventSwap)
			for _, figure := range []struct {
				value, counter, zeros string
				reported              *int64
			}{
				{"swap_out_pages", "pswpout", "swpout_zero", o.summary.Run.SwapOutPages},
				{"swap_in_pages", "pswpin", "swpin_zero", o.summary.Run.SwapInPages},
			} {
				want, inEvents := after[figure.counter]-before[figure.counter], total(swaps, figure.value)
				if figure.reported == nil {
					t.Fatalf("the summary has no %s", figure.value)
				}
				t.Logf("%s: summary %d, events %v, /proc/vmstat %v", figure.value, *figure.reported, inEvents, want)
				if math.Abs(float64(*figure.reported)-want) > want/100 {
					t.Error("the summary disagrees with the kernel")
				}
				if name == "root" {
					want += after[figure.zeros] - before[figure.zeros]
				}
				if math.Abs(inEvents-want) > want/100 {
					t.Errorf("the events disagree with the kernel's %v", want)
				}
			}
			if total(swaps, "swap_out_pages") < 1000 || name == "root" && o.summary.Swap["edgesoak"]["swap_out_pages"] == 0 {
				t.Errorf("by process: %v; events: %+v", o.summary.Swap, swaps)
			}
		})
	}
}

func TestAStreamThatSlowsAsItSwapsIsNamed(t *testing.T) {
	withSwap(t)
	const server = "; exec SERVER --sim-fault alloc,mib=24,from=11"
	o := edgesoak(t, nil, "run plan.toml", cage(t, "24M")+server, `group = [{ name = "B", classes = ["plain"], requests = 10 }]`, 0)
	o.wantLead(t, "swap_rises")
}

func (o *outcome) wantLead(t *testing.T, code string) {
	t.Helper()
	if !slices.ContainsFunc(o.summary.Leads, func(lead summary.Lead) bool { return lead.Code == code }) {
		t.Errorf("no lead %s\n%s", code, o.printed)
	}
}

func TestDoctorNamesTheMethod(t *testing.T) {
	write(t, "/proc/sys/kernel/dmesg_restrict", "1")
	for how, want := range map[*syscall.SysProcAttr]string{nil: "ebpf", asUser(): "ebpf needs root"} {
		o := edgesoak(t, how, "doctor --json", "", "", 0)
		if printed := strings.ToLower(o.printed); !json.Valid([]byte(o.printed)) || !strings.Contains(printed, want) ||
			how == nil && strings.Contains(printed, "ebpf needs") {
			t.Errorf("want %q in\n%s", want, o.printed)
		}
	}
}
