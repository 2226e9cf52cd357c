package doctor

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/board"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/starter"
	"edgesoak/internal/sys/fileio"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

//go:embed templates
var templates embed.FS

// PlanKinds are the kinds of plan that [Draft] writes; the first is the usual one.
func PlanKinds() []string {
	return []string{plan.KindLlamaCpp, plan.KindOllama, plan.KindArdana, plan.KindOpenAI, plan.KindCommand, KindVoice}
}

// PlanFile is the name of a drafted plan.
const PlanFile = "plan.toml"

// ErrPlanExists is the error of a draft that would replace a plan.
var ErrPlanExists = errors.New("exists already, and is never overwritten; move it away or work in another folder")

// Draft writes a commented plan that fits the board into dir, with the requests
// that it names. It overwrites nothing, and says of each file what it did.
// If a plan is there that names those requests, they are still written, beside [ErrPlanExists].
func Draft(sysroot, kind, dir string) (done []string, err error) {
	type file struct {
		name    string
		content []byte
	}
	requests := file{"prompts.jsonl", plan.StarterPrompts()}
	if kind == plan.KindArdana {
		requests = file{"decision.json", []byte(template("decision.json"))}
	}
	if kind == KindVoice {
		requests.content, _ = starter.VoiceFile()
	}
	if _, err := os.Lstat(filepath.Join(dir, PlanFile)); err == nil {
		own, _ := os.ReadFile(filepath.Join(dir, PlanFile)) // one that cannot be read names nothing
		if path := filepath.Join(dir, requests.name); strings.Contains(string(own), requests.name) && writeNew(path, requests.content) == nil {
			done = []string{"wrote " + path}
		}
		return done, fmt.Errorf("%s %w", filepath.Join(dir, PlanFile), ErrPlanExists)
	}
	text := strings.NewReplacer(voiceSettings(dir)...).Replace(draftPlan(board.Detect(sysroot), kind))
	for _, f := range []file{requests, {PlanFile, []byte(text)}} {
		path := filepath.Join(dir, f.name)
		switch err := writeNew(path, f.content); {
		case errors.Is(err, fs.ErrExist):
			done = append(done, "kept "+path+", which was there")
		case err != nil:
			return done, err
		default:
			done = append(done, "wrote "+path)
		}
	}
	return done, nil
}

func writeNew(path string, content []byte) error {
	file, err := fileio.CreateWithMode(path, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path) // half a file would be kept the next time
	}
	return err
}

func template(name string) string {
	text, _ := templates.ReadFile("templates/" + name) // they are built in
	return string(text)
}

// draftPlan keeps a line that starts with "?a !b|" only where a holds and b does
// not, and fills in each {{name}}.
func draftPlan(b *board.Board, kind string) string {
	id := b.Identity()
	sensor, throttleC, stopC := heatLimits(b.Zones())
	holds := map[string]bool{
		kind: true, "launched": kind == plan.KindLlamaCpp || kind == plan.KindCommand || kind == KindVoice,
		"jetson": id.Family == "jetson", "mode": id.PowerMode != trace.Unknown,
		"sensor": sensor, "trip": throttleC > 0, "stop": stopC > 0,
		"throttling": showsThrottling(b), "rails": board.TotalRails(b.Rails()) != nil,
	}
	groups := "chat.toml.in"
	switch kind {
	case plan.KindArdana:
		groups = "decisions.toml.in"
	case KindVoice:
		groups = "voice.toml.in"
	}
	var text strings.Builder
	for line := range strings.Lines(template("setup.toml.in") + template(groups) + template("soak.toml.in")) {
		if rest, conditional := strings.CutPrefix(line, "?"); conditional {
			conditions, rest, _ := strings.Cut(rest, "|")
			if slices.ContainsFunc(strings.Fields(conditions), func(c string) bool { return holds[strings.TrimPrefix(c, "!")] == (c[0] == '!') }) {
				continue
			}
			line = rest
		}
		text.WriteString(line)
	}
	name := "this machine"
	if id.Module != trace.Unknown {
		name = "a " + id.Module
	}
	return strings.NewReplacer(
		"{{board}}", name,
		"{{mode}}", strconv.Quote(strings.Map(keepPrintable, id.PowerMode)),
		"{{trip}}", fmt.Sprint(throttleC),
		"{{stop}}", fmt.Sprint(stopC),
	).Replace(text.String())
}

func showsThrottling(b *board.Board) bool {
	return slices.ContainsFunc(b.Sensors(), func(s board.Sensor) bool {
		_, err := os.Stat(s.Path)
		return err == nil && (s.Kind == board.CoolingState || s.Kind == board.FirmwareFlags || s.Kind == board.FirmwareMailbox)
	})
}

// keepPrintable leaves text whose Go quoting is TOML's too.
func keepPrintable(r rune) rune {
	if !strconv.IsPrint(r) {
		return -1
	}
	return r
}

// heatLimits returns whether any SoC zone answers, the lowest temperature at
// which one throttles, and one at which to stop: past throttling, which a test
// should see, and short of the shutdown, which would lose it. 0 is unknown.
func heatLimits(zones []board.Zone) (sensor bool, throttleC, stopC float64) {
	throttleC, stopC = math.Inf(1), math.Inf(1)
	for _, zone := range zones {
		if !zone.SoC {
			continue
		}
		_, err := sysfs.Int(zone.Path)
		sensor = sensor || err == nil
		if zone.ThrottleC > 0 {
			throttleC, stopC = min(throttleC, zone.ThrottleC), min(stopC, zone.TargetC+10)
		}
		if zone.CriticalC > 0 {
			stopC = min(stopC, zone.CriticalC-2.5)
		}
	}
	stopC = math.Floor(stopC)
	known := func(celsius float64) float64 {
		if !sensor || math.IsInf(celsius, 1) {
			return 0
		}
		return celsius
	}
	return sensor, known(throttleC), known(stopC)
}
