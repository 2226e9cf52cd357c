package runs

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const oneRequest = `
[[group]]
name = "B"
classes = ["short"]
requests = 1
`

const endless = `
[[group]]
name = "B"
classes = ["hang"]
requests = 1
timeout = "1h"
[[group]]
name = "never"
requests = 1
`

func TestCtrlCCancelsSealsAndReports(t *testing.T) {
	b := newBench(t)
	process, finish := b.start(base() + endless)
	b.awaitEvent(trace.EventSend, "B")
	server := b.awaitEvent(trace.EventServerStart, "").PID
	rig.Must(t, process.Signal(syscall.SIGHUP)) // a lost terminal is no reason to stop
	rig.Must(t, process.Signal(syscall.SIGINT))
	r := finish(3)
	r.want(r.group("B").Cancelled == 1 && *r.group("B").FailureRate == 0, "%+v", r.group("B").Requests)
	r.want(r.Record.EndReason == "stopped" && r.group("never").Attempts == 0, "ended as %s", r.Record.EndReason)
	r.want(syscall.Kill(server, 0) == syscall.ESRCH, "the server outlived the run")
}

func TestTheTemperatureLimitStopsTheLoadAndRejects(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	_, finish := b.start(base()+"[limits]\nmax_temperature_c = 90\n"+endless, "--sysroot", "board")
	b.awaitEvent(trace.EventSend, "B")
	b.setTemperature(90)
	r := finish(1)
	r.want(r.Record.EndReason == "max_temperature" && r.group("never").Attempts == 0, "ended as %s", r.Record.EndReason)
}

func TestAHeldSteadyWindowEndsItsGroup(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	r := b.run(0, base()+`
[[group]]
name = "E"
classes = ["short"]
duration = "4m"
steady = { slope_c_per_min = 60, over = "3s", hold = "3s" }
`, "--sysroot", "board")
	r.want(r.eventsOf(trace.EventGroupEnd)[0].Reason == "steady", "the group ran to its cap")
	r.want(r.group("E").Steady != nil, "the analysis found no window where the run did")
}

func TestAGroupWaitsForTheBoardToCool(t *testing.T) {
	b := newBench(t)
	b.setTemperature(70)
	_, finish := b.start(base()+oneRequest+`cooldown = { to_c = 60, timeout = "1s" }
[[group]]
name = "C"
classes = ["short"]
requests = 1
cooldown = { to_c = 60, timeout = "4m" }
`, "--sysroot", "board")
	b.awaitEvent(trace.EventGroupEnd, "B")
	b.setTemperature(55)
	r := finish(0)
	waits := r.eventsOf(trace.EventCooldown)
	r.want(waits[0].Reason == "timeout" && waits[1].Reason == "reached", "%+v", waits)
	r.want(r.group("C").TemperatureC.Max == 55, "group C ran at %v °C", r.group("C").TemperatureC.Max)
}

func TestAFailedSetUpLeavesItsRecord(t *testing.T) {
	for name, c := range map[string]struct{ plan, says string }{
		"model":   {strings.Replace(base(), "tiny.gguf", "absent.gguf", 1), "absent.gguf"},
		"load":    {base("--sim-fail-load"), "failed to load"},
		"probe":   {base("--sim-fault", "refuse"), "probe"},
		"require": {base() + "[require]\nbackend = \"CUDA\"\n", "CUDA"},
		"meter":   {base() + "[[power]]\nname = \"wall\"\ndriver = \"pzem004t\"\nport = \"absent-port\"\npoint = \"wall\"\n", "absent-port"},
		"probes":  {base() + "[[probe]]\nname = \"case\"\npath = \"/absent/temp\"\n", "/absent/temp"},
		"sensor":  {base() + "[limits]\nmax_temperature_c = 90\n", "max_temperature_c"},
		"task":    {base() + "[[background]]\nname = \"cam\"\ncommand = [\"./absent-camera\"]\n", "absent-camera"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			rig.Must(t, os.Mkdir(filepath.Join(b.dir, "board"), 0o755))
			groups := oneRequest
			if name == "task" {
				groups += `background = ["cam"]`
			}
			r := b.run(4, c.plan+groups, "--sysroot", "board")
			r.want(r.Record.EndReason == "setup_failed" && strings.Contains(r.Record.EndMessage, c.says), "the record says %+v", r.Record)
			r.want(strings.Contains(r.printed, c.says) && r.group("B").Attempts == 0, "want %q and no request", c.says)
		})
	}
}

func TestNothingStartsOnABadPlanOrASmallDisk(t *testing.T) {
	b := newBench(t)
	b.write("typo.toml", base()+oneRequest+"concurency = 2\n")
	b.edgesoak("run", "typo.toml").Want(2, "typo.toml:", "concurrency")
	b.write("ages.toml", base()+"[[group]]\nname = \"B\"\nrate = 10000\nduration = \"2000h\"\n")
	b.edgesoak("run", "ages.toml").Want(4, "too little disk")
	if _, err := os.Stat(filepath.Join(b.dir, "runs")); err == nil {
		t.Error("a folder was made")
	}
}

func TestRepeatsShareTheirIdentity(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	last := b.run(0, base()+oneRequest, "--repeat", "2", "--sysroot", "board")
	dirs, _ := filepath.Glob(filepath.Join(b.dir, "runs", "*"))
	last.want(len(dirs) == 2, "folders: %v", dirs)
	for _, dir := range dirs {
		r := b.read(filepath.Join("runs", filepath.Base(dir)), "")
		last.want(r.TestID == last.TestID && r.ConfigID == last.ConfigID, "the repeats differ in their ids")
	}
	b.write("site.toml", "[environment]\nenclosure = \"open\"\n")
	other := b.run(0, base()+oneRequest, "--site", "site.toml", "--sysroot", "board")
	other.want(other.TestID == last.TestID && other.ConfigID != last.ConfigID, "a site must change the set-up and not the test")
}

func TestRecordFollowsACommand(t *testing.T) {
	b := newBench(t)
	outcome := b.edgesoak("record", "--interval", "20ms", "--", "sh", "-c", "echo from the command; sleep 1; exit 7").Want(0,
		"from the command")
	r := b.read(outcome.LastLine(), outcome.Stdout)
	r.want(r.Summary.Run.Processes["command"].PeakRSSBytes != nil && r.warns("command_failed"), "%+v", r.Summary.Run.Processes)
}

func TestAModelInPlaceOfAPlanIsToldApart(t *testing.T) {
	if said := newBench(t).edgesoak("run", "tiny.gguf").Want(2).Stderr; !strings.Contains(said, "--model") {
		t.Errorf("the fix is not named: %s", said)
	}
}
