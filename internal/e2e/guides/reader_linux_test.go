package guides

import (
	"flag"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/smartplug"
	"edgesoak/internal/sim/thermal"
	"edgesoak/internal/sim/tinymodel"
)

var lifelike = flag.Bool("lifelike", false, "simulate a board's own pace, which takes minutes, and log each command's output")

// pace says how far the simulation is from a real board.
type pace struct {
	shorter        time.Duration // divides the plans' durations
	token, prefill time.Duration // of the model q8_0
	newToken       time.Duration // of the release that the gate stops
	answer         int           // tokens
	enclosure      time.Duration // its time constant
}

const neverWarms = 24 * time.Hour

func chosenPace() pace {
	if *lifelike {
		return pace{
			shorter: 120, token: 30 * time.Millisecond, prefill: time.Millisecond, newToken: 38 * time.Millisecond,
			answer: 16, enclosure: 3 * time.Minute,
		}
	}
	return pace{
		shorter: 2400, token: 5 * time.Millisecond, prefill: 20 * time.Microsecond, newToken: 22 * time.Millisecond,
		answer: 4, enclosure: neverWarms,
	}
}

// reader is someone who follows a guide, in a folder on a simulated board.
type reader struct {
	*testing.T
	guide
	pace
	dir     string
	plugURL string
	folders map[string]string // what RUN_ID and SEARCH_ID stand for
}

func newReader(t *testing.T, g guide) *reader {
	r := &reader{T: t, guide: g, pace: chosenPace(), dir: t.TempDir(), folders: map[string]string{}}
	if g.repeats {
		r.enclosure = neverWarms
	}
	if g.mostShorter > 0 {
		r.shorter = min(r.shorter, g.mostShorter)
	}
	faults := ""
	if g.leaks {
		faults = " --sim-fault keep,mib=1,every=2"
	}
	board := r.startBoard("board", 27)
	plug := httptest.NewServer(&smartplug.Plug{Kind: smartplug.ShellyGen2, Watts: board.Watts})
	t.Cleanup(plug.Close)
	r.plugURL = plug.URL
	if g.metered {
		r.startMeter(board)
	}
	rig.Must(t, tinymodel.WriteDeep(filepath.Join(r.dir, "q4_0.gguf"), 1))
	rig.Must(t, tinymodel.WriteDeep(filepath.Join(r.dir, "q8_0.gguf"), 2))
	rig.Must(t, tinymodel.WriteDeep(filepath.Join(r.dir, "f16.gguf"), 4))
	server := func(token time.Duration) string {
		return fmt.Sprintf(`token=%s; case "$*" in *q4_0*) token=%s; set -- "$@" --sim-damage %g ;; esac
exec '%s' sim llama-server "$@" --sim-load 20ms --sim-token $token --sim-prefill %s \
	--sim-answer %d --sim-threads 8 --sim-board "$BOARD/sim"`,
			token, token/2, g.damage, binary, r.prefill, r.answer) + faults
	}
	for name, script := range map[string]string{
		"bin/edgesoak":           fmt.Sprintf(`exec '%s' --sysroot "$BOARD" "$@"`, binary),
		"bin/docker":             docker,
		"bin/sudo":               `exec "$@"`,
		"bin/llama-server":       server(r.token),
		"build/bin/llama-server": server(r.newToken),
	} {
		r.write(name, "#!/bin/sh\n"+script+"\n")
	}
	if g.voice {
		r.installSpeechServers()
	}
	return r
}

func (r *reader) installSpeechServers() {
	r.write("bin/whisper-server", fmt.Sprintf("#!/bin/sh\nexec '%s' sim whisper-server \"$@\" --sim-load 20ms --sim-listen 400ms\n", binary))
	r.write("venv/bin/python", fmt.Sprintf("#!/bin/sh\nexec '%s' sim piper \"$@\" --sim-load 20ms --sim-speak 5ms\n", binary))
	for _, model := range []string{"ggml-tiny.bin", "en_US-ljspeech-medium.onnx", "en_US-ljspeech-medium.onnx.json"} {
		r.write("models/"+model, "simulated")
	}
}

// background runs work until the test's context ends, and waits for it.
func (r *reader) background(work func()) {
	var running sync.WaitGroup
	running.Go(work)
	r.Cleanup(running.Wait)
}

func (r *reader) startBoard(name string, ambientC float64) *thermal.Board {
	syscall.ForkLock.RLock() // it writes a program; see write
	board, err := thermal.New(filepath.Join(r.dir, name), thermal.Options{TimeConstant: r.enclosure, AmbientC: ambientC, BatteryWh: 80})
	syscall.ForkLock.RUnlock()
	rig.Must(r, err)
	r.background(func() { board.Run(r.Context()) })
	return board
}

const (
	meterDir   = "board/sys/bus/i2c/devices/7-0041/hwmon/hwmon1/"
	meterTable = "[[power]]\ndriver = \"hwmon\"\nbus = 7\naddress = 0x41\nshunt_ohms = 0.01\npoint = \"dc_input\"\n"
)

// startMeter plays an INA226 that the kernel owns, in a product that also has a display.
func (r *reader) startMeter(board *thermal.Board) {
	const displayWatts = 8
	for name, text := range map[string]string{
		"name": "ina226", "in0_input": "10", "in1_input": "19000", "curr1_input": "1000", "shunt_resistor": "10000", "power1_input": "10500000",
	} {
		r.write(meterDir+name, text+"\n")
	}
	file, err := os.OpenFile(filepath.Join(r.dir, meterDir, "power1_input"), os.O_WRONLY, 0)
	rig.Must(r, err)
	r.background(func() {
		defer file.Close()
		for ; r.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			if _, err := file.WriteAt(fmt.Appendf(nil, "%8.0f\n", 1e6*(board.Watts()+displayWatts)), 0); err != nil {
				r.Error(err)
				return
			}
		}
	})
}

func (r *reader) write(name, text string) {
	r.Helper()
	// A fork by another test would hold the file open, and a program would then be "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(r.dir, name)
	rig.Must(r, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(r, os.WriteFile(path, []byte(text), 0o755))
}

var (
	fileName  = regexp.MustCompile(`^# (Add to )?(\S+\.toml)\n`)
	long      = regexp.MustCompile(`\b(duration|after|think) = "(\w+)"`)
	baseline  = regexp.MustCompile(`(\[idle\].*\nduration = )"[1-9].*"`)
	maxTokens = regexp.MustCompile(`\bmax_tokens = \d+`)
	address   = regexp.MustCompile(`\burl = ".*"`)
)

// save writes a block of TOML to the file that its first line names, made short and local.
func (r *reader) save(text string) {
	r.Helper()
	named := fileName.FindStringSubmatch(text)
	if named == nil {
		r.Fatalf("the first line must name the file, as in \"# plan.toml\":\n%s", text)
	}
	text = long.ReplaceAllStringFunc(text, func(setting string) string {
		parts := long.FindStringSubmatch(setting)
		length, err := time.ParseDuration(parts[2])
		rig.Must(r, err)
		return fmt.Sprintf("%s = %q", parts[1], length/r.shorter)
	})
	// A shorter baseline would have only a reading or two, which may still show the server's start.
	text = baseline.ReplaceAllString(text, `${1}"3s"`)
	text = maxTokens.ReplaceAllString(text, fmt.Sprint("max_tokens = ", r.answer))
	text = address.ReplaceAllString(text, fmt.Sprintf("url = %q", r.plugURL))
	switch {
	case named[1] != "":
		before, err := os.ReadFile(filepath.Join(r.dir, named[2]))
		rig.Must(r, err)
		text = string(before) + text
	case named[2] == "plan.toml":
		text += "[idle]\nduration = \"0s\"\n"
		if r.metered {
			text += meterTable
		}
	}
	r.write(named[2], text)
}

func (r *reader) shell(line string) rig.Outcome { return r.shellOn("board", line) }

func (r *reader) shellOn(board, line string) rig.Outcome {
	return rig.Run(r, r.dir, []string{
		"PATH=" + filepath.Join(r.dir, "bin") + ":" + os.Getenv("PATH"), "SUDO_USER=",
		"BOARD=" + filepath.Join(r.dir, board), "EDGESOAK_RUNTIME_DIR=" + filepath.Join(r.dir, "runtime"),
	}, "sh", "-c", "exec env "+line) // no shell stays, so that a timeout ends the command itself
}

// enter runs a line of a page, and waits for what it leaves running.
func (r *reader) enter(line string) rig.Outcome {
	for name, folder := range r.folders {
		line = strings.ReplaceAll(line, "runs/"+name, folder)
	}
	words := strings.Fields(strings.TrimPrefix(line, "sudo "))
	switch {
	case words[0] == "make":
		return rig.Run(r, root, nil, append(words, "--dry-run")...)
	case words[0] == "ansible-playbook":
		return r.playRack(words)
	case strings.HasPrefix(words[0], "EDGESOAK_HOST="):
		return r.onOwnBoard(strings.TrimPrefix(words[0], "EDGESOAK_HOST="), line)
	case words[0] != "edgesoak":
		r.Fatalf("the test does not know how to run %q", line)
	case words[1] == "selftest" || words[1] == "fetch":
		// One takes every core and the other needs SSH. They have their own tests, so only the flags are checked.
		return r.shell(line + " --help")
	}
	got := r.shell(line)
	if *lifelike {
		r.Logf("$ %s\n%s", line, got.Stdout)
	}
	if name, makes := map[string]string{"run": "RUN_ID", "search": "SEARCH_ID"}[words[1]]; makes {
		r.folders[name] = strings.TrimPrefix(got.LastLine(), r.dir+"/")
	}
	for strings.Contains(line, "--detach") && r.isRunning() {
		time.Sleep(500 * time.Millisecond)
	}
	return got
}

// onOwnBoard runs a line on a new unit. The one that the page rejects stands in warmer air.
func (r *reader) onOwnBoard(unit, line string) rig.Outcome {
	ambientC := 27.0
	if unit == "SN1042" {
		ambientC = 41
	}
	r.startBoard(unit, ambientC)
	return r.shellOn(unit, line)
}

func (r *reader) isRunning() bool {
	var status struct{ Running bool }
	r.shell("edgesoak status --json").Want(0).Decode(&status)
	return status.Running
}

// playRack stands in for Ansible, which the SSH suite runs for real. The last unit stands in warmer air.
func (r *reader) playRack(words []string) (worst rig.Outcome) {
	for _, word := range words {
		if strings.HasPrefix(word, "docs/") {
			_, err := os.Stat(filepath.Join(root, word))
			rig.Must(r, err)
		}
	}
	airs := []float64{26, 27, 28, 41}
	outcomes := make([]rig.Outcome, len(airs))
	var running sync.WaitGroup
	for i, ambientC := range airs {
		unit := fmt.Sprint("unit", i+1)
		r.startBoard(unit, ambientC)
		line := fmt.Sprintf("EDGESOAK_HOST=%s edgesoak run plan.toml --out results/BATCH/%[1]s", unit)
		running.Go(func() { outcomes[i] = r.shellOn(unit, line) })
	}
	running.Wait()
	for _, got := range outcomes {
		if got.Code >= worst.Code {
			worst = got
		}
	}
	return worst
}

// starvation matches what a busy machine causes in a summary.
var starvation = regexp.MustCompile(
	`"(edgesoak_stalled|agent_cost|power_gap|tpot_open|idle_busy|readings_missing)"|"missed_samples": *[1-9]`)

// wasStarved reports whether any run says that edgesoak itself was kept from running.
func (r *reader) wasStarved() (starved bool) {
	_ = filepath.WalkDir(r.dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "summary.json" {
			text, _ := os.ReadFile(path)
			starved = starved || starvation.Match(text)
		}
		return nil
	})
	return starved
}
