package runs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

const (
	jetsonSettings = "\n[board]\npower_mode = '25w'\ncpu_governor = 'performance'\ngpu_max_mhz = 306\npin_clocks = true\n"
	rk3588Settings = "\n[board]\ncpu_governor = 'performance'\ncpu_max_mhz = 1200\nnpu_max_mhz = 600\npin_clocks = true\n"
	oneAnswer      = "\n[[group]]\nname = 'B'\nclasses = ['short']\nrequests = 1\n"
	neverEnds      = "\n[[group]]\nname = 'B'\nclasses = ['short']\nthink = '200ms'\nduration = '1h'\n"
)

// watchBoard returns a check that the board's files are as they are now.
func (b bench) watchBoard(root string) (unchanged func(when string)) {
	before := boardtest.Snapshot(b, root)
	return func(when string) {
		b.Helper()
		if diff := cmp.Diff(before, boardtest.Snapshot(b, root)); diff != "" {
			b.Fatalf("the board is left changed %s:\n%s", when, diff)
		}
	}
}

func (b bench) launch(env []string, args ...string) *exec.Cmd {
	command := exec.CommandContext(b.Context(), binary, args...)
	command.Dir, command.Env = b.dir, append(append(os.Environ(), b.env()...), env...)
	rig.Must(b, command.Start())
	return command
}

func kill(command *exec.Cmd) {
	_ = command.Process.Kill() // it may have ended
	_ = command.Wait()
}

func TestABoardIsSetForTheRunAlone(t *testing.T) {
	root := boardtest.SettableJetson(t)
	b := newBench(t)
	unchanged := b.watchBoard(root)

	stock := b.run(0, base()+oneAnswer, "--sysroot", root)
	set := b.run(0, base()+oneAnswer+jetsonSettings+"[require]\npower_mode = 'MAXN'\n", "--sysroot", root)
	unchanged("by a run")
	config := set.manifest.Config
	set.want(config.Board.PowerMode == "25W" && config.BoardSettings.PowerMode == "25W" && config.Board.CeilingsMHz["gpu"] == 306,
		"the manifest has %+v", config)
	set.want(set.TestID == stock.TestID && set.ConfigID != stock.ConfigID, "[board] belongs in config_id alone")
	set.want(len(set.eventsOf(trace.EventPowerMode)) == 0, "the record saw the mode change")
	b.edgesoak("doctor", "plan.toml", "--sysroot", root).Want(0, "offers these settings")

	refused := b.run(4, base()+oneAnswer+"[board]\npower_mode = '15W'\n", "--sysroot", root)
	refused.want(strings.Contains(refused.printed, "sudo nvpmodel -m 2") && len(refused.eventsOf(trace.EventServerStart)) == 0,
		"it printed %s", refused.printed)
	b.edgesoak("doctor", "plan.toml", "--sysroot", root).Want(4, "needs a reboot")
	b.run(4, base("--no-such-flag", "--sim-load", "never")+oneAnswer+jetsonSettings, "--sysroot", root)
	unchanged("by a failed start")

	rig.Must(t, os.RemoveAll(filepath.Join(b.dir, "runs")))
	process, finish := b.start(base()+neverEnds+jetsonSettings, "--sysroot", root)
	b.awaitEvent(trace.EventSend, "B")
	b.edgesoak("resume", "--sysroot", root).Want(4, "another run is in progress")
	rig.Must(t, process.Signal(syscall.SIGTERM))
	finish(3)
	unchanged("by a stop")
}

// The kills fall anywhere from the first change to the end of the restore. One
// in five resumes is killed too.
func TestKillsLeaveTheBoardAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		tree     func(testing.TB) string
		settings string
	}{"jetson": {boardtest.SettableJetson, jetsonSettings}, "rk3588": {boardtest.SettableRK3588, rk3588Settings}} {
		t.Run(name, func(t *testing.T) {
			root := c.tree(t)
			b := newBench(t)
			b.write("plan.toml", "telemetry.interval = '10ms'\n"+c.settings)
			unchanged, slowly := b.watchBoard(root), []string{"NVPMODEL_PAUSE=0.005"}
			// It returns once the old values are on the disk, or the recording is over.
			start := func() (command *exec.Cmd, changed time.Time) {
				rig.Must(t, os.RemoveAll(filepath.Join(b.dir, "runs")))
				command = b.launch(slowly, "record", "plan.toml", "--duration", "10ms", "--sysroot", root)
				for deadline := time.Now().Add(time.Minute); !knobs.Changed(root) && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
					if sealed, _ := filepath.Glob(filepath.Join(b.dir, "runs/*", trace.SealFile)); len(sealed) > 0 {
						break
					}
				}
				return command, time.Now()
			}
			whole, began := start()
			rig.Await(t, "the board is restored", func() bool { return !knobs.Changed(root) })
			length := min(time.Since(began), time.Second/2)
			rig.Must(t, whole.Wait())

			moments, caught := rand.New(rand.NewPCG(16, 3)), 0
			for i := range 50 {
				command, _ := start()
				time.Sleep(time.Duration(moments.Int64N(int64(length))))
				if kill(command); knobs.Changed(root) {
					caught++
				}
				if i%5 == 0 {
					resume := b.launch(slowly, "resume", "--sysroot", root)
					time.Sleep(time.Duration(moments.Int64N(int64(length / 3))))
					kill(resume)
				}
				b.edgesoak("resume", "--sysroot", root).Want(0)
				unchanged("after a kill and resume")
			}
			if t.Logf("%d of 50 kills found the board changed", caught); caught == 0 {
				t.Error("so nothing was shown")
			}
		})
	}
}

// reboot gives a simulated Jetson a new boot id, and a reason for it.
func reboot(t *testing.T, root, reason string) {
	boardtest.Write(t, root, "proc/sys/kernel/random/boot_id", time.Now().Format(time.RFC3339Nano))
	boardtest.Write(t, root, "sys/devices/platform/bus@0/c360000.pmc/reset_reason", reason+"\n")
}

func TestARepeatGoesOnAfterAReset(t *testing.T) {
	root := boardtest.SettableJetson(t)
	b := newBench(t)
	b.write("plan.toml", base()+"\n[[group]]\nname = 'B'\nclasses = ['short']\nduration = '3s'\n"+jetsonSettings)
	command := b.launch(nil, "run", "plan.toml", "--repeat", "2", "--sysroot", root)
	b.awaitEvent(trace.EventSend, "B")
	kill(command)
	cut, _ := filepath.Glob(filepath.Join(b.dir, "runs/[0-9]*"))
	reboot(t, root, "BCCPLEXWDT")

	b.edgesoak("resume", "--sysroot", root).Want(1, "restored the board's settings", "a watchdog reset the board", "run 2 of 2")
	var s summary.Summary
	b.edgesoak("report", cut[0], "--format", "json").Want(1).Decode(&s)
	if s.Reset == nil || s.Reset.Cause != cutnote.Watchdog || s.Reset.Last.TemperatureC == nil ||
		s.Reset.Last.Volts == nil || knobs.Changed(root) {
		t.Errorf("the reset is %+v", s.Reset)
	}
	b.edgesoak("report", cut[0]).Want(1, "REJECTED", "reset_reason: BCCPLEXWDT", "serial console")
	b.edgesoak("verify", cut[0]).Want(3, "a watchdog reset the board")
	b.edgesoak("resume", "--sysroot", root).Want(0, "newly cut off")
	b.edgesoak("resume", "mistyped", "--sysroot", root).Want(2, "mistyped")

	rig.Must(t, os.Truncate(filepath.Join(cut[0], cutnote.File), 40))
	b.edgesoak("verify", cut[0]).Want(2, cutnote.File)
	b.edgesoak("report", cut[0]).Want(3, cutnote.File)
}

func TestResumeEndsTheTextfileOfACutRun(t *testing.T) {
	root := boardtest.SettableJetson(t)
	b := newBench(t)
	b.write("plan.toml", base()+neverEnds+"[live]\ntextfile = 'run.prom'\n")
	shown := func() string {
		text, _ := os.ReadFile(filepath.Join(b.dir, "run.prom"))
		return string(text)
	}
	command := b.launch(nil, "run", "plan.toml", "--sysroot", root)
	b.awaitEvent(trace.EventSend, "B")
	rig.Await(t, "the textfile has watts", func() bool { return strings.Contains(shown(), "edgesoak_power_watts") })
	kill(command)
	cut, _ := filepath.Glob(filepath.Join(b.dir, "runs/[0-9]*"))
	reboot(t, root, "BCCPLEXWDT")

	b.edgesoak("resume", "--sysroot", root).Want(0)
	var s summary.Summary
	b.edgesoak("report", cut[0], "--format", "json").Want(1).Decode(&s)
	for _, want := range []string{
		"edgesoak_running 0\n", `verdict="rejected"} 1`,
		fmt.Sprintf("status=\"success\"} %d\n", s.Group("B").Success), fmt.Sprintf("status=\"error\"} %d\n", s.Group("B").Error),
	} {
		if text := shown(); !strings.Contains(text, want) || strings.Contains(text, "_watts") {
			t.Fatalf("want %q and no readings in:\n%s", want, text)
		}
	}

	const later = "edgesoak_running 0\nedgesoak_run_info{run_id=\"later\"} 1\n"
	b.write("run.prom", later)
	rig.Must(t, os.Remove(filepath.Join(cut[0], cutnote.File)))
	b.edgesoak("resume", "--sysroot", root).Want(0, "a watchdog reset the board")
	if shown() != later {
		t.Errorf("a later run's file became:\n%s", shown())
	}
}

func TestResumeCallsOnEndOnceForEachTest(t *testing.T) {
	root := boardtest.SettableJetson(t)
	b := newBench(t)
	// The group waits for a cool board, so the kill cannot come too late.
	cutOff := func(name string, flags ...string) {
		b.setZones(root, 95)
		b.write(name+".toml",
			base()+oneAnswer+"cooldown = { to_c = 60, timeout = '1h' }\n[live]\non_end = ['sh', '-c', 'echo "+name+" >>told']\n")
		command := b.launch(nil, append([]string{"run", name + ".toml", "--sysroot", root}, flags...)...)
		rig.Await(t, "the run starts", func() bool {
			found, _ := filepath.Glob(filepath.Join(b.dir, "runs/*Z-"+name+"-*", trace.ManifestFile))
			return len(found) > 0
		})
		kill(command)
		b.setZones(root, 40)
		reboot(t, root, "SYS_RESET_N")
	}
	wantTold := func(want string) {
		t.Helper()
		if told, _ := os.ReadFile(filepath.Join(b.dir, "told")); string(told) != want {
			t.Fatalf("on_end heard %q, want %q", told, want)
		}
	}
	cutOff("repeat", "--repeat", "2")
	b.edgesoak("resume", "--no-load", "--sysroot", root).Want(0, "lost power")
	wantTold("")
	cutOff("single")
	b.edgesoak("resume", "--sysroot", root).Want(3, "going on with", "The worst run was inconclusive")
	wantTold("single\nrepeat\n")
}

func (b bench) setZones(root string, celsius int) {
	zones, _ := filepath.Glob(filepath.Join(root, "sys/class/thermal/thermal_zone*/temp"))
	for _, zone := range zones {
		rig.Must(b, os.WriteFile(zone, fmt.Appendf(nil, "%d\n", 1000*celsius), 0o644))
	}
}

// Each boot runs the unit's own command line, and each run is cut off.
func TestABoardThatAlwaysResetsDoesNotLoop(t *testing.T) {
	root := boardtest.SettableJetson(t)
	b := newBench(t)
	b.write("plan.toml", base()+neverEnds+jetsonSettings+"[live]\non_end = ['sh', '-c', 'echo $EDGESOAK_VERDICT >>told']\n")
	_, line, _ := strings.Cut(b.edgesoak("service", "plan.toml", "--sysroot", root).Want(0).Stdout, "\nExecStart=")
	line, _, _ = strings.Cut(line, "\n")
	atBoot := strings.Fields(line + " --repeat 9")[1:]
	link := filepath.Join(root, "etc/systemd/system/multi-user.target.wants/edgesoak.service")
	rig.Must(t, os.MkdirAll(filepath.Dir(link), 0o755))
	rig.Must(t, os.Symlink("../edgesoak.service", link))
	runs := func(file string) int {
		found, _ := filepath.Glob(filepath.Join(b.dir, "runs/[0-9]*", file))
		return len(found)
	}
	for boot := 1; boot <= 4; boot++ {
		command := b.launch(nil, atBoot...)
		rig.Await(t, "the next run starts", func() bool { return runs(trace.ManifestFile) == boot })
		kill(command)
		reboot(t, root, "SYS_RESET_N")
	}
	b.edgesoak(atBoot...).Want(0, "gone down 4 times", "lost power")
	told, _ := os.ReadFile(filepath.Join(b.dir, "told"))
	if _, err := os.Lstat(link); err == nil || runs(trace.ManifestFile) != 4 || runs(cutnote.File) != 4 ||
		knobs.Changed(root) || string(told) != "inconclusive\n" {
		t.Errorf("armed: %v; %d runs, %d notes; on_end heard %q", err == nil, runs(trace.ManifestFile), runs(cutnote.File), told)
	}
}
