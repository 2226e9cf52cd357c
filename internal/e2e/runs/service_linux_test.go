package runs

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/thermal"
	"edgesoak/trace"
)

// camera marks frames from a shell, until it has sent so many. Then it hangs.
func (b bench) camera(frames int) {
	b.write("camera",
		fmt.Sprintf("#!/bin/sh\nfor _ in $(seq %d); do \"$EDGESOAK_BINARY\" mark frame camera; sleep 0.05; done\nexec sleep 600\n", frames))
}

const besideACamera = `
[[background]]
name = "camera"
command = ["./camera"]
[[group]]
name = "G"
classes = ["short"]
think = "200ms"
background = ["camera"]
`

func TestATasksFramesAreGivenBesideThoseOfTheIdleBaseline(t *testing.T) {
	b := newBench(t)
	b.camera(100_000)
	plan := strings.Replace(base(), `duration = "0s"`, "duration = \"2s\"\nbackground = [\"camera\"]", 1) + besideACamera + `duration = "3s"
[[criterion]]
group = "G"
metric = "background.camera.max_frame_gap_ms"
max = 60000
`
	r := b.run(0, plan)
	loaded, idle := r.group("G").Background["camera"], r.Idle.Background["camera"]
	r.want(loaded != nil && idle != nil, "frames in the group %v, and in the baseline %v", loaded, idle)
	// The task sleeps for 50 ms after each frame.
	r.want(loaded.Coverage == 1 && loaded.FramesPerS > 0 && loaded.FramesPerS <= 21 && loaded.MaxFrameGapMS >= 50, "%+v", loaded)
	b.edgesoak("report", r.dir).Want(0, "Background work", "when idle")
	page, err := os.ReadFile(filepath.Join(r.dir, "report.html"))
	rig.Must(t, err)
	r.want(strings.Contains(string(page), "Background frames"), "the timeline has no frames")
}

func TestATaskThatHangsVoidsItsGroup(t *testing.T) {
	b := newBench(t)
	b.camera(4)
	r := b.run(3, base()+besideACamera+`duration = "12s"
[[criterion]]
group = "G"
metric = "background.camera.frames_per_s"
min = 0
`)
	r.want(r.touched("background_silent") && len(r.group("G").Voided) > 0, "the group is not void")
}

func TestALimitThatThePlanGivesNoNumbersForIsRefused(t *testing.T) {
	b := newBench(t)
	for metric, says := range map[string]string{
		"power.battery_hours":            "battery_wh = 99",
		"temperature_rise_c.max":         `a [[probe]] named "ambient"`,
		"background.camera.frames_per_s": `background = ["camera"]`,
	} {
		b.write("plan.toml", base()+"[environment]\nbattery_wh = \"two cells\"\n[[group]]\nname = \"G\"\n"+
			fmt.Sprintf("[[criterion]]\ngroup = \"G\"\nmetric = %q\nmin = 1\n", metric))
		b.edgesoak("run", "plan.toml").Want(2, says)
	}
}

// ownPlan names a server, a model and meters that are not there, as a plan on a laptop does.
const ownPlan = `
[environment]
battery_wh = 1
ambient_c = 20
[require]
backend = "CUDA"
[live]
on_end = ["touch", "told"]
[engine]
kind = "llamacpp"
binary = "./no-such-server"
model = "no-such-model.gguf"
args = ["-c", "4096", "--no-such-flag", "7", "-ngl", "99"]
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[power]]
driver = "power_supply"
[[power]]
name = "mains"
driver = "pzem004t"
port = "no-such-port"
[[probe]]
name = "ambient"
path = "no-such-probe"
[[group]]
name = "G"
classes = ["short"]
duration = "2h"
`

func TestAUsersOwnPlanRunsTheSimulatedBatteryFlat(t *testing.T) {
	b := newBench(t)
	b.write("own.toml", ownPlan)
	outcome := b.edgesoak("demo", "own.toml", "--speed", "20").Want(3, "SIMULATED", "20 times faster")
	r := b.read(outcome.LastLine(), outcome.Stdout+outcome.Stderr)
	g := r.group("G")
	r.want(g.Success > 0 && g.TemperatureC.End > g.TemperatureC.Start+5 && g.Probes["ambient"].Mean == 20,
		"the board did not warm up in its room")
	r.want(g.TemperatureRiseC != nil && math.Abs(g.TemperatureRiseC.Max-(g.TemperatureC.Max-20)) < 0.01,
		"the rise is %+v", g.TemperatureRiseC)
	r.want(g.Meters["mains"].Point == "wall" && *g.Meters["mains"].MeanW > *g.Power.MeanW, "the wall does not see the supply's losses")
	_, err := os.Stat(filepath.Join(b.dir, "told"))
	r.want(err != nil, "on_end was told of a simulation")

	flat := regexp.MustCompile(`flat after ([0-9.]+) h`).FindStringSubmatch(r.eventsOf(trace.EventRunEnd)[0].Message)
	r.want(flat != nil, "the run did not end with a flat battery")
	lasted, _ := strconv.ParseFloat(flat[1], 64)
	// The board's own tests hold this to 1 %. Here the start and the stop take a share that a busy machine can stretch.
	if hours := r.Summary.Run.Power.BatteryHours; hours != nil {
		t.Logf("battery_hours is %.4f, and it lasted %.4f", *hours, lasted)
		r.want(math.Abs(*hours/lasted-1) < 0.25, "battery_hours is %v, and it lasted %v", *hours, lasted)
	} else {
		r.want(r.Summary.Run.Power.Coverage < 0.95, "there are no battery hours")
	}
}

func TestASearchCanMaximiseTheBatteryLifeOrTheWarmestRoom(t *testing.T) {
	objectives := map[string]string{"battery": "power.battery_hours", "room": "max_ambient_c"}
	together(t, objectives, func(b bench, metric string) {
		var board *thermal.Board
		var err error
		// Its enclosure follows the load at once, and its room is so cold that it never throttles.
		options := thermal.Options{TimeConstant: 100 * time.Millisecond, AmbientC: -30, BatteryWh: 99}
		withoutForks(func() { board, err = thermal.New(filepath.Join(b.dir, "board"), options) })
		rig.Must(b, err)
		var running sync.WaitGroup
		running.Go(func() { board.Run(b.Context()) })
		b.Cleanup(running.Wait)
		b.write("plan.toml", base("--sim-board", "board/sim", "--sim-threads", "8", "--sim-token", "20ms")+fmt.Sprintf(`
[environment]
battery_wh = 99
ambient_c = -30
[[power]]
driver = "power_supply"
interval = "500ms"
[[group]]
name = "G"
classes = ["short"]
concurrency = 2
duration = "10s"
steady = { after = "5s" }
[search]
maximize = %q
vary = { "-t" = [8, 1] }
`, metric))
		b.edgesoak("search", "plan.toml", "--sysroot", "board").Want(0, "Ship 1 thread")
	})
}

func TestATasksMarkGroupReachesTheSocket(t *testing.T) {
	b := newBench(t)
	plan := func(group string) string {
		return base() + strings.Replace(besideACamera, "[[group]]", fmt.Sprintf("mark_group = %q\n[[group]]", group), 1) + "duration = \"2s\"\n"
	}
	b.write("camera", "#!/bin/sh\nstat -c '%a %G' \"$EDGESOAK_MARK_SOCKET\" > socket\nexec sleep 600\n")
	group, err := user.LookupGroupId(strconv.Itoa(os.Getegid()))
	rig.Must(t, err)
	r := b.run(0, plan(group.Name))
	seen, err := os.ReadFile(filepath.Join(b.dir, "socket"))
	r.want(string(seen) == "660 "+group.Name+"\n", "the socket is %q, %v", seen, err)

	b.write("plan.toml", plan("no-such-group"))
	b.edgesoak("run", "plan.toml").Want(4, `there is no group "no-such-group"`)
}

func TestAWatchedTaskFindsTheRunByItself(t *testing.T) {
	b := newBench(t)
	name := fmt.Sprint("cam", os.Getpid())
	b.write(name, fmt.Sprintf("#!/bin/sh\nwhile '%s' mark frame camera; do sleep 0.1; done\n", binary))
	task := exec.Command(filepath.Join(b.dir, name))
	task.Env = append(os.Environ(), b.env()...)
	rig.Must(t, task.Start())
	defer func() { _, _ = task.Process.Kill(), task.Wait() }()
	plan := strings.NewReplacer(`duration = "0s"`, `duration = "2s"`, `command = ["./camera"]`, fmt.Sprintf("process = %q", name)).
		Replace(base() + besideACamera + "duration = \"2s\"\n")
	r := b.run(0, plan+"[[criterion]]\ngroup = \"idle\"\nmetric = \"background.camera.frames_per_s\"\nmin = 0.1\n")
	r.want(r.group("G").Background["camera"] != nil, "the group has no frames")
}
