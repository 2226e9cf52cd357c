package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"edgesoak/board"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/starter"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sim/speech"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/power"
	"edgesoak/sensors"
)

func examine(t *testing.T, root, planText string) *Report {
	t.Helper()
	var p *plan.Plan
	if planText != "" {
		dir := t.TempDir()
		boardtest.Write(t, dir, "prompts.jsonl", string(plan.StarterPrompts()))
		boardtest.Write(t, dir, PlanFile, planText+"\n[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\nrequests = 60\n")
		if err := tinymodel.Write(filepath.Join(dir, "tiny.gguf")); err != nil {
			t.Fatal(err)
		}
		p = load(t, dir)
	}
	report, err := Examine(t.Context(), root, p)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func load(t *testing.T, dir string) *plan.Plan {
	t.Helper()
	p, err := plan.Load(filepath.Join(dir, PlanFile), plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func expectText(t *testing.T, report *Report, wanted ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(report.Text()), " ")
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, report.Text())
		}
	}
}

func TestEachSourceHasAReadingOrAReason(t *testing.T) {
	t.Parallel()
	root := boardtest.Tree(t, "orin-nano-jp5")
	boardtest.Write(t, root, "sys/firmware/devicetree/base/model", "Box\x1b[2J\x00")
	boardtest.Write(t, root, "dev/i2c-7", "")
	boardtest.Write(t, root, "dev/ttyUSB0", "")
	boardtest.Write(t, root, "dev/ttyS3", "")
	boardtest.Write(t, root, "sys/class/tty/ttyS3/type", "0\n")
	if err := os.RemoveAll(filepath.Join(root, "sys/kernel/debug")); err != nil {
		t.Fatal(err)
	}
	report := examine(t, root, "")
	expectText(t, report, "SIMULATED", "module Jetson Orin Nano 8GB", "model Box\uFFFD[2J", "power mode 15W",
		"zone_cpu_therm_c 48.5 °C (throttles at 99 °C)", "zone_cv0_therm_c no reading just now", "mount -t debugfs", "5.000 W",
		"modprobe i2c-dev'", "taken: 0x40 ina3221", "/dev/i2c-7 usable header pins 3 and 5", "Serial ports /dev/ttyUSB0 usable")
	for _, c := range report.Channels {
		if (c.Value == nil) == (c.Problem == "") {
			t.Errorf("%s has the value %v and the problem %q", c.Name, c.Value, c.Problem)
		}
	}
	if _, err := json.Marshal(report); err != nil || len(report.Serial) != 1 {
		t.Errorf("%v; ports %v", err, report.Serial)
	}
}

func TestASetUpThatWouldRun(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("doctor sent %s %s", r.Method, r.URL)
		}
		fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
	}))
	defer server.Close()
	root := boardtest.Tree(t, "orin-nano-jp6")
	boardtest.Write(t, root, "sys/bus/w1/devices/28-0123/temperature", "31250\n")
	report := examine(t, root, `
		environment = { cooling = "passive" }
		require = { power_mode = "MAXN_SUPER" }
		limits = { max_temperature_c = 102 }
		engine = { binary = "/bin/false", model = "tiny.gguf" }
		engines = { other = { kind = "openai", url = "`+server.URL+`", model = "m" } }
		probe = [{ name = "case", path = "/sys/bus/w1/devices/28-0123/temperature" }]
		criterion = [{ group = "B", metric = "power.mean_w", max = 15 }, { group = "B", metric = "peak_process_rss_bytes", max = 1e9 }]`)
	expectText(t, report, "ok engine main", "ok engine other ready at", "ok probe case 31.25 °C", "ok sensors", "a fan is turning")
	if report.Failures() > 0 {
		t.Error(report.Text())
	}
}

func TestEveryFaultOfASetUpIsFoundAtOnce(t *testing.T) {
	t.Parallel()
	report := examine(t, boardtest.Tree(t, "generic-arm64"), `
		require = { power_mode = "15W" }
		limits = { max_temperature_c = 90 }
		engine = { binary = "/bin/false", model = "absent.gguf" }
		product = { command = ["./absent"] }
		background = [{ name = "camera", command = ["./absent"] }]
		power = [{ name = "wall", driver = "pzem004t", port = "absent-port", point = "wall" }]
		probe = [{ name = "case", path = "/sys/bus/w1/devices/28-0123/temperature" }]`)
	expectText(t, report, "FAILED require", "FAILED engine main", "absent.gguf", "FAILED product", "FAILED background camera",
		"FAILED meter wall", "FAILED probe case", "FAILED sensors the limit max_temperature_c")
	if report.Failures() != 7 {
		t.Errorf("%d failures", report.Failures())
	}
}

func TestLiveIsChecked(t *testing.T) {
	t.Parallel()
	taken := httptest.NewServer(nil)
	defer taken.Close()
	root, dir := boardtest.Tree(t, "generic-arm64"), t.TempDir()
	for table, want := range map[string]string{
		"listen = '" + taken.Listener.Addr().String() + "'": "FAILED live live.listen",
		"textfile = '" + dir + "/absent/run.prom'":          "FAILED live live.textfile",
		"textfile = '" + dir + "/run.prom'":                 "ok live",
		"on_end = ['true'], on_end_dir = 'absent'":          "mend live.on_end_dir",
		"on_end = ['./absent']":                             "warning live live.on_end will not run",
	} {
		expectText(t, examine(t, root, "engine = { binary = '/bin/false', model = 'tiny.gguf' }\nlive = { "+table+" }"), want)
	}
	if left := contents(t, dir); len(left) > 0 {
		t.Errorf("doctor left %v", left)
	}
}

func TestAPlanOfMetersAloneIsCheckedForRecord(t *testing.T) {
	t.Parallel()
	const meter = "power = [{ driver = 'hwmon' }]\n"
	loadText := func(text string) (*plan.Plan, error) {
		dir := t.TempDir()
		boardtest.Write(t, dir, PlanFile, text)
		return LoadPlan(filepath.Join(dir, PlanFile), plan.Options{})
	}
	p, err := loadText(meter)
	if err != nil {
		t.Fatal(err)
	}
	report, err := Examine(t.Context(), boardtest.Tree(t, "orin-nano-jp6"), p)
	if err != nil || report.Failures() > 0 {
		t.Fatal(err, report)
	}
	expectText(t, report, "serves 'edgesoak record'", "ok meter hwmon")

	for text, says := range map[string]string{
		"name = 'empty'": "nothing to test",
		meter + "engine = { binary = 'llama-server', model = 'm.gguf' }": "has no load",
	} {
		if _, err := loadText(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", text, err, says)
		}
	}
}

func TestEveryDraftLoadsAndAsksOnlyWhatTheBoardCanMeasure(t *testing.T) {
	// The temperature that stops the run, the one that the criterion allows, and the limit on throttling.
	limits := map[string]string{
		"orin-nano-jp6": "102 99 throttle.causes_s.heat 0", "thor-jp7": "112 109 throttle.causes_s.heat 0",
		"xavier-nx-jp5": "93 90 throttle.causes_s.heat 0", "nano-jp4": "100 97 throttle.causes_s.heat 0",
		"rock5b-vendor-5.10": "95 75 throttled_s 0", "rock5b-mainline": "95 85 throttled_s 0", "pi5": "90 80 throttled_s 0", "generic-arm64": "",
	}
	for tree, want := range limits {
		root := boardtest.Tree(t, tree)
		for _, kind := range PlanKinds() {
			dir := t.TempDir()
			if _, err := Draft(root, kind, dir); err != nil {
				t.Fatal(err)
			}
			_, clips := starter.VoiceFile()
			for name, text := range clips {
				boardtest.Write(t, dir, name, string(speech.Clip(text[:1])))
			}
			p, b := load(t, dir), board.Detect(root)
			var report Report
			synctest.Test(t, func(t *testing.T) {
				report.Rails = inspectMeters(t.Context(), b, power.OnBoard(b))
				report.checkSensors(t.Context(), b, p)
			})
			if unmet := p.Require.UnmetByBoard(b.Identity()); report.Failures() > 0 || len(unmet) > 0 {
				t.Errorf("%s, %s: %v %v", tree, kind, report.Checks, unmet)
			}
			for _, c := range p.Test.Criteria {
				if strings.HasPrefix(c.Metric, "trend.") && c.Metric != "trend.hours_to_full_at_least" {
					t.Errorf("%s, %s: a limit on %s may let a leak pass that a plan without it would not", tree, kind, c.Metric)
				}
			}
			got := ""
			if last := p.Test.Criteria[len(p.Test.Criteria)-2:]; p.Limits.MaxTemperatureC != nil {
				got = fmt.Sprintf("%v %v %s %v", *p.Limits.MaxTemperatureC, *last[1].Max, last[0].Metric, *last[0].Max)
			}
			if got != want {
				t.Errorf("%s, %s: the limits are %q, want %q", tree, kind, got, want)
			}
		}
	}
}

func TestADraftOverwritesNothing(t *testing.T) {
	root, dir := boardtest.Tree(t, "pi5"), t.TempDir()
	boardtest.Write(t, dir, "prompts.jsonl", "mine")
	if done, err := Draft(root, plan.KindLlamaCpp, dir); err != nil || !strings.HasPrefix(done[0], "kept") {
		t.Fatal(done, err)
	}
	boardtest.Write(t, dir, PlanFile, "mine")
	if _, err := Draft(root, plan.KindArdana, dir); !errors.Is(err, ErrPlanExists) {
		t.Errorf("got %v", err)
	}
	if files := contents(t, dir); !cmp.Equal(files, map[string]string{"prompts.jsonl": "mine", PlanFile: "mine"}) {
		t.Errorf("the folder holds %v", files)
	}
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// seenAt is all that edgesoak makes of a board's files.
func seenAt(t *testing.T, root string) (seen []any) {
	b := board.Detect(root)
	synctest.Test(t, func(t *testing.T) {
		readings, err := takeReadings(t.Context(), sensors.Options{Board: b}, 1)
		readings = slices.DeleteFunc(readings, func(r Reading) bool { return strings.HasPrefix(r.Source, "/proc/") })
		seen = []any{b.Identity(), readings, err, inspectMeters(t.Context(), b, power.OnBoard(b)), i2cBuses(b)}
	})
	return seen
}

func TestACaptureInventsNoKernelLog(t *testing.T) {
	root, dir := boardtest.Tree(t, "nano-jp4"), t.TempDir()
	if err := os.Remove(filepath.Join(root, "dev/kmsg")); err != nil {
		t.Fatal(err)
	}
	if _, err := Capture(root, dir); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(seenAt(t, root), seenAt(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestACaptureStandsInForItsBoardAndKeepsItsSecrets(t *testing.T) {
	for _, tree := range boardtest.Names() {
		root, dir := boardtest.Tree(t, tree), filepath.Join(t.TempDir(), "capture")
		for _, name := range []string{"sys/firmware/devicetree/base/serial-number", "sys/class/dmi/id/product_serial", "etc/machine-id"} {
			boardtest.Write(t, root, name, "SECRET")
		}
		boardtest.Write(t, root, "sys/class/hwmon/hwmon99/name", "hid-5e:c2:e7:01:02:03-battery\n")
		boardtest.Write(t, root, "etc/armbian-release", "VERSION=25.2.1\nIMAGE_UUID=SECRET\n")
		if _, err := Capture(root, dir); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(seenAt(t, root), seenAt(t, dir)); diff != "" {
			t.Errorf("%s: %s", tree, diff)
		}
		for name, text := range contents(t, dir) {
			if strings.Contains(text, "SECRET") || strings.Contains(text, "5e:c2") || strings.Contains(text, "llama-server") ||
				strings.Contains(text, "ALARM") {
				t.Errorf("%s: %s holds %q", tree, name, text)
			}
		}
		if _, err := Capture(root, dir); err == nil {
			t.Errorf("%s: a second capture went into the same folder", tree)
		}
	}
}
