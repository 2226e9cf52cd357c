package reset

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edgesoak/board"
	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

type files = map[string]string

const (
	bootIDFile = "proc/sys/kernel/random/boot_id"
	orinReason = "sys/devices/platform/bus@0/c360000.pmc/reset_reason"
	piReset    = "sys/firmware/devicetree/base/chosen/power/power_reset"
	piStatus   = "sys/firmware/devicetree/base/chosen/bootloader/rsts"
	piBuilt    = "sys/firmware/devicetree/base/chosen/bootloader/build-timestamp"
	thorReason = "sys/devices/platform/bus@0/c800000.pmc/reset_reason"
	console    = "sys/fs/pstore/console-ramoops-0"
	archived   = "var/lib/systemd/pstore/dmesg-ramoops-0"
	panicLog   = "[ 90.1] Internal error: Oops\n[ 90.2] Kernel panic - not syncing: Fatal exception\n[ 90.3] SMP: stopping secondary CPUs\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cutRun leaves in out a run that has no end, at 14.2 W with one request open.
func cutRun(t *testing.T, out, root, id, bootID string, began time.Duration, change ...func(*manifest.Manifest)) string {
	t.Helper()
	host, _ := os.Hostname()
	m := &manifest.Manifest{
		Format: manifest.Format, RunID: id, Mode: manifest.ModeRun, BootID: bootID, PstoreAtStart: PstoreHashes(root),
		WtmpAtStart: WtmpSize(root), Simulated: true, Agent: manifest.Agent{Host: host},
		TestStartUTC: time.Now().Add(began - time.Hour).Format(time.RFC3339Nano), MonotonicOriginNS: int64(began), TelemetryIntervalMS: 100,
		Config: manifest.Config{Board: board.Detect(root).Identity()},
		Test:   manifest.Test{Groups: []manifest.Group{{Name: "B", Role: manifest.RoleSingle, Kind: manifest.KindChat, Via: manifest.ViaServer}}},
	}
	m.Channels.Columns = []trace.Channel{
		{Name: "system_power_w", Role: trace.RoleSystemPower, Decimals: 1, PeriodMS: 100},
		{Name: "temperature_c", Role: trace.RoleTemperature, PeriodMS: 100},
		{Name: "input_v", Decimals: 2, PeriodMS: 100},
	}
	for _, change := range change {
		change(m)
	}
	live := filepath.Join(t.TempDir(), id)
	w, err := trace.Create(live, trace.WriterOptions{Manifest: m, Columns: m.Channels.Columns})
	must(t, err)
	must(t, w.Freeze(m))
	w.Event(trace.Event{ElapsedMS: 10, Kind: trace.EventGroupStart, Group: "B"})
	w.Event(trace.Event{ElapsedMS: 20, Kind: trace.EventSend, Group: "B", RequestID: "r000001"})
	w.Telemetry(60000, []float64{14.2, 81, 4.71})
	must(t, w.Flush())
	must(t, os.CopyFS(filepath.Join(out, id), os.DirFS(live)))
	must(t, w.Close("done", ""))
	return filepath.Join(out, id)
}

func explain(t *testing.T, out, root string) []Cut {
	t.Helper()
	cuts, err := Explain(out, root)
	must(t, err)
	return cuts
}

func analyse(t *testing.T, dir string) *summary.Summary {
	t.Helper()
	s, err := analysis.Analyze(dir)
	must(t, err)
	return s
}

// dated is a day as the device tree holds a time.
func dated(year int, month time.Month, day int) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(time.Date(year, month, day, 12, 0, 0, 0, time.UTC).Unix())))
}

// A board with no clock dates every file at about the same early time, or at none that makes sense.
func TestAPanicIsKnownByItsTextAndNotByItsDate(t *testing.T) {
	const secondPanic = "var/lib/systemd/pstore/dmesg-ramoops-1"
	for name, c := range map[string]struct {
		after  files
		unseen bool
		want   cutnote.Cause
	}{
		"only the old panic":                   {nil, false, cutnote.Reboot},
		"the old panic under another name":     {files{secondPanic: panicLog}, false, cutnote.Reboot},
		"a new panic":                          {files{secondPanic: "[ 7.0] Kernel panic - not syncing: again\n"}, false, cutnote.Panic},
		"the run could not read the old panic": {nil, true, cutnote.Reboot},
	} {
		root, out := boardtest.Tree(t, "orin-nano-jp6"), t.TempDir()
		boardtest.Write(t, root, archived, panicLog)
		must(t, os.Chtimes(filepath.Join(root, archived), time.Time{}, time.Now().Add(time.Hour)))
		cutRun(t, out, root, "a", "first", 0, func(m *manifest.Manifest) {
			if c.unseen {
				m.PstoreAtStart = nil
			}
		})
		boardtest.Write(t, root, bootIDFile, "second\n")
		boardtest.Write(t, root, orinReason, "MAINSWRST\n")
		for file, text := range c.after {
			boardtest.Write(t, root, file, text)
			must(t, os.Chtimes(filepath.Join(root, file), time.Time{}, time.Unix(30, 0)))
		}
		if got := explain(t, out, root)[0].Note.Cause; got != c.want {
			t.Errorf("%s: the cause is %s, want %s", name, got, c.want)
		}
	}
}

func TestEachCauseGivesItsVerdict(t *testing.T) {
	const rejected, inconclusive = summary.Rejected, summary.Inconclusive
	for _, c := range []struct {
		tree    string
		after   files
		cause   cutnote.Cause
		verdict summary.Verdict
		says    string
	}{
		{"orin-nano-jp6", files{orinReason: "BCCPLEXWDT\n"}, cutnote.Watchdog, rejected, "BCCPLEXWDT"},
		{"orin-nano-jp5", files{"sys/devices/platform/c360000.pmc/reset_reason": "SENSOR\n"}, cutnote.Heat, rejected, "heat"},
		{"nano-jp4", files{"sys/kernel/debug/pmc-reset": "### PMC reset source: PMIC_WATCHDOG_POR\n"}, cutnote.Watchdog, rejected, "watchdog"},
		{"nano-jp4", files{"sys/kernel/pmc/tegra_reset_reason": "TEGRA_SENSOR\n"}, cutnote.Heat, rejected, "TEGRA_SENSOR"},
		{"nano-jp4", files{"dev/kmsg": "6,1,2,-;### PMC reset source: TEGRA_WATCHDOG\n"}, cutnote.Watchdog, rejected, "(TEGRA_WATCHDOG)"},
		{"nano-jp4", files{"dev/kmsg": "6,1,2,-;### PMC reset source: TEGRA_SOFTWARE_RESET\n"}, cutnote.Reboot, inconclusive, "software"},
		{"nano-jp4", files{"dev/kmsg": "6,1,2,-;### PMC reset source: TEGRA_POWER_ON_RESET\n"}, cutnote.PowerLoss, inconclusive, "lost power"},
		{"nano-jp4", nil, cutnote.Unknown, inconclusive, "could not be read"},
		{"thor-jp7", files{thorReason: "VMON_PLUS_OV\n"}, cutnote.OverVoltage, rejected, "over-voltage"},
		{"thor-jp7", files{thorReason: "VMON_SOC_MAX\n"}, cutnote.OverVoltage, rejected, "over-voltage"},
		{"thor-jp7", files{thorReason: "VMON_SOC_MIN\n"}, cutnote.UnderVoltage, rejected, "under-voltage"},
		{"thor-jp7", files{thorReason: "VREFRO_POWER_BAD\n"}, cutnote.UnderVoltage, rejected, "under-voltage"},
		{"orin-nano-jp6", files{orinReason: "VMON\n"}, cutnote.UnderVoltage, rejected, "under-voltage"},
		{"orin-nano-jp6", files{orinReason: "SYS_RESET_N\n"}, cutnote.PowerLoss, inconclusive,
			"lost power (SYS_RESET_N) after 60 s, at 14.2 W, 4.71 V, 81.0 °C, with 1 request open; it cannot tell a brown-out"},
		{"orin-nano-jp6", files{orinReason: "MAINSWRST\n"}, cutnote.Reboot, inconclusive, "software"},
		{"orin-nano-jp6", files{orinReason: "MAINSWRST\n", console: panicLog}, cutnote.Panic, rejected, "not syncing: Fatal exception"},
		{"orin-nano-jp6", files{orinReason: "MAINSWRST\n", archived: panicLog}, cutnote.Panic, rejected, "panic"},
		{"orin-nano-jp6", files{orinReason: "FUSECRC\n", console: "[ 1.0] all is well\n"}, cutnote.Unknown, inconclusive, "FUSECRC"},
		{"pi5", files{piReset: "\x00\x00\x00\x02"}, cutnote.UnderVoltage, rejected, "0x2"},
		{"pi5", files{piReset: "\x00\x00\x00\x02", piBuilt: dated(2026, 8, 12)}, cutnote.UnderVoltage, rejected, "0x2"},
		{"pi5", files{piReset: "\x00\x00\x00\x02", piBuilt: dated(2026, 8, 11)}, cutnote.Unknown, inconclusive, "bootloader"},
		{"pi5", files{piReset: "\x00\x00\x00\x02", piStatus: "\x00\x00\x10\x20"}, cutnote.Unknown, inconclusive, "a watchdog or a reboot"},
		{"pi5", files{piReset: "\x00\x00\x00\x06", piBuilt: dated(2025, 5, 8)}, cutnote.Heat, rejected, "heat"},
		{"pi5", files{piReset: "\x00\x00\x00\x04"}, cutnote.Heat, rejected, "heat"},
		{"pi5", files{piReset: "\x00\x00\x00\x10"}, cutnote.Watchdog, rejected, "watchdog"},
		{"pi5", files{piReset: "\x00\x00\x00\x00", piStatus: "\x00\x00\x10\x00"}, cutnote.PowerLoss, inconclusive, "lost power"},
		{"pi5", files{piReset: "\x00\x00\x00\x00", piStatus: "\x00\x00\x00\x20"}, cutnote.Unknown, inconclusive, "a watchdog or a reboot"},
		{"rock5b-vendor-5.10", files{"dev/kmsg": "6,1,2,-;rk806 spi2.0: ON: 0x40 OFF:0x0\n"}, cutnote.PowerLoss, inconclusive, "keeps no reason"},
		{"rock5b-vendor-5.10", files{
			console: "[ 9.0] thermal thermal_zone0: critical temperature reached (115 C), shutting down\n",
		}, cutnote.Heat, rejected, "115 C"},
		{"rock5b-vendor-5.10", files{console: "[ 9.0] \xff\x1b[2J usb 1-1: reset\n"}, cutnote.Unknown, inconclusive, "names no cause"},
	} {
		root, out := boardtest.Tree(t, c.tree), t.TempDir()
		dir := cutRun(t, out, root, "a", "first", 0)
		before := boardtest.Snapshot(t, dir)
		boardtest.Write(t, root, bootIDFile, "second\n")
		for name, text := range c.after {
			boardtest.Write(t, root, name, text)
		}
		explain(t, out, root)
		s := analyse(t, dir)
		if s.Reset == nil || s.Reset.Cause != c.cause || s.Verdict != c.verdict || !strings.Contains(s.VerdictNote, c.says) ||
			len(s.Reset.Evidence) != len(c.after) {
			t.Errorf("%q: %s, %s: %+v", c.after, s.Verdict, s.VerdictNote, s.Reset)
		}
		after := boardtest.Snapshot(t, dir)
		if delete(after, cutnote.File); !maps.Equal(before, after) {
			t.Errorf("%q: the record has changed", c.after)
		}
	}
}

func TestOldEvidenceRejectsNothing(t *testing.T) {
	root, out := boardtest.Tree(t, "orin-nano-jp6"), t.TempDir()
	causeOf := func(dir string) cutnote.Cause {
		explain(t, out, root)
		if reset := analyse(t, dir).Reset; reset != nil {
			return reset.Cause
		}
		return ""
	}
	boardtest.Write(t, root, orinReason, "BCCPLEXWDT\n")
	boardtest.Write(t, root, bootIDFile, "first\n")
	killed := cutRun(t, out, root, "killed", "first", 0)
	if cause := causeOf(killed); cause != "" || !strings.Contains(analyse(t, killed).VerdictNote, "killed") {
		t.Errorf("a kill on the same boot is called %q", cause)
	}

	outlived, earlier := cutRun(t, out, root, "outlived", "first", time.Minute), cutRun(t, out, root, "earlier", "first", 2*time.Minute)
	latest := cutRun(t, out, root, "latest", "second", 3*time.Minute)
	boardtest.Write(t, root, bootIDFile, "third\n")
	got := []cutnote.Cause{causeOf(killed), causeOf(outlived), causeOf(earlier), causeOf(latest)}
	if want := []cutnote.Cause{"", "", cutnote.Unknown, cutnote.Watchdog}; !slices.Equal(got, want) {
		t.Errorf("the causes are %q, want %q", got, want)
	}

	boardtest.Write(t, root, archived, panicLog)
	boardtest.Write(t, root, orinReason, "SYS_RESET_N\n")
	boardtest.Write(t, root, bootIDFile, "fourth\n")
	if cause := causeOf(cutRun(t, out, root, "unplugged", "third", 4*time.Minute)); cause != cutnote.PowerLoss ||
		causeOf(latest) != cutnote.Watchdog {
		t.Errorf("with a panic from before the run, the cause is %q", cause)
	}
}

func TestALaterResetIsNotBlamedOnTheRun(t *testing.T) {
	entry := func(id, user string) string {
		record := make([]byte, 400) // as on arm64
		copy(record[40:], id)
		copy(record[44:], user)
		return string(record)
	}
	boot, login := entry("~~", "reboot")+entry("~~", "runlevel"), entry("ts/0", "nvidia")
	for after, want := range map[string]cutnote.Cause{
		boot + login + boot + boot + login:        cutnote.Watchdog,
		boot + login + boot + boot + login + boot: cutnote.Unknown,
		boot: cutnote.Watchdog, // it was rotated
	} {
		root, out := boardtest.Tree(t, "orin-nano-jp6"), t.TempDir()
		boardtest.Write(t, root, wtmpFile, boot+login+boot)
		cutRun(t, out, root, "a", "first", 0)
		for file, text := range (files{bootIDFile: "later\n", orinReason: "BCCPLEXWDT\n", wtmpFile: after}) {
			boardtest.Write(t, root, file, text)
		}
		if got := explain(t, out, root)[0].Note.Cause; got != want {
			t.Errorf("with %d boots on record the cause is %s, want %s", strings.Count(after, boot), got, want)
		}
	}
}

func TestARunOfAnotherBoardGetsNoNote(t *testing.T) {
	root, out := boardtest.Tree(t, "orin-nano-jp6"), t.TempDir()
	cutRun(t, out, root, "fetched", "first", 0, func(m *manifest.Manifest) { m.Agent.Host = "elsewhere" })
	cutRun(t, out, root, "real", "first", 0, func(m *manifest.Manifest) { m.Simulated = false })
	if cuts := explain(t, out, root); len(cuts) != 2 || cuts[0].Note != nil || cuts[1].Note != nil {
		t.Errorf("got %+v", cuts)
	}
}

func FuzzLastLines(f *testing.F) {
	f.Add([]byte(panicLog + "\xff\x1b[2J\r\n"))
	f.Fuzz(func(t *testing.T, log []byte) {
		if lines := lastLines(log); len(lines) > maxLines || strings.ContainsAny(strings.Join(lines, ""), "\x1b\n") {
			t.Errorf("got %q", lines)
		}
	})
}
