package knobs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/boardtest"
)

type settings = manifest.BoardSettings

type files = map[string]string

const (
	cpu0       = "sys/devices/system/cpu/cpufreq/policy0/scaling_"
	cpu4       = "sys/devices/system/cpu/cpufreq/policy4/scaling_"
	cpu6       = "sys/devices/system/cpu/cpufreq/policy6/scaling_"
	orinGPU    = "sys/class/devfreq/17000000.gpu/"
	rockNPU    = "sys/class/devfreq/fdab0000.npu/"
	idle       = "sys/devices/system/cpu/cpu0/cpuidle/"
	status     = "var/lib/nvpmodel/status"
	program    = "usr/sbin/nvpmodel"
	cpuHeat    = "sys/class/thermal/cooling_device0/cur_state"
	memoryHalt = "sys/kernel/debug/bpmp/debug/bwmgr/bwmgr_halt"
	thorPower  = "sys/bus/pci/devices/0000:01:00.0/power/control"
	onlyNote   = "#!/bin/sh\necho pmode:000$2 >\"${0%/usr/sbin/nvpmodel}/" + status + "\""
)

var jetson, rk3588 = boardtest.SettableJetson, boardtest.SettableRK3588

func thor(t testing.TB) string { return boardtest.Tree(t, "thor-jp7") }

func TestMain(m *testing.M) {
	// A fixture's files never change by themselves.
	settleWithin, coolWithin = 0, 200*time.Millisecond
	os.Exit(m.Run())
}

func quiet(string) {}

func write(t *testing.T, root string, texts files) {
	t.Helper()
	for name, text := range texts {
		boardtest.Write(t, root, name, text+"\n")
	}
}

func wantUnchanged(t *testing.T, root string, before files) {
	t.Helper()
	if diff := cmp.Diff(before, boardtest.Snapshot(t, root)); diff != "" {
		t.Errorf("the board is left changed:\n%s", diff)
	}
}

func TestSettingsAreMadeAndRestored(t *testing.T) {
	jetsonClocks := files{
		cpu0 + "min_freq": "1984000", cpu4 + "min_freq": "1984000", orinGPU + "min_freq": "918000000", idle + "state1/disable": "1",
		orinGPU + "device/railgate_enable": "0", memoryLockFile: "1", memoryRateFile: "3199000000",
	}
	for name, c := range map[string]struct {
		tree          func(testing.TB) string
		start, during files
		want          settings
	}{
		"a mode, by its name in any case": {jetson, nil,
			files{status: "pmode:0003", cpu4 + "max_freq": "1190400", "sys/devices/system/cpu/cpu7/online": "0"}, settings{PowerMode: "25w"}},
		"a mode that the status file only claims": {jetson, files{cpu0 + "max_freq": "729600"},
			files{cpu0 + "max_freq": "1984000"}, settings{PowerMode: "MAXN"}},
		"a ceiling inside a mode, without its decimals": {jetson, nil,
			files{status: "pmode:0003", cpu0 + "max_freq": "1190400"}, settings{PowerMode: "25W", CPUMaxMHz: 1190}},
		"a ceiling below the mode's floor": {jetson, nil,
			files{cpu0 + "max_freq": "115200", cpu0 + "min_freq": "115200"}, settings{PowerMode: "25W", CPUMaxMHz: 115.2}},
		"pinned as by jetson_clocks": {jetson, nil, files{
			cpu0 + "min_freq": "1497600", orinGPU + "min_freq": "408000000", idle + "state0/disable": "1", cpu0 + "governor": "schedutil",
			orinGPU + "device/railgate_enable": "0", memoryLockFile: "1", memoryRateFile: "2133000000",
		}, settings{PowerMode: "25W", PinClocks: new(true)}},
		"a pinned board stays pinned in another mode": {jetson, jetsonClocks,
			files{cpu0 + "min_freq": "1497600", memoryLockFile: "1", memoryRateFile: "2133000000"}, settings{PowerMode: "25W"}},
		"a pinned board is freed": {jetson, jetsonClocks,
			files{
				cpu0 + "min_freq": "115200", memoryLockFile: "0", idle + "state1/disable": "0", orinGPU + "device/railgate_enable": "1",
			}, settings{PinClocks: new(false)}},
		"a pinned board is freed in another mode": {jetson, jetsonClocks,
			files{cpu0 + "min_freq": "729600", memoryLockFile: "0", orinGPU + "device/railgate_enable": "1"},
			settings{PowerMode: "25W", PinClocks: new(false)}},
		"each cluster gets its own step": {rk3588, nil,
			files{
				cpu0 + "max_freq": "1800000", cpu4 + "max_freq": "2016000", cpu6 + "max_freq": "2016000",
				cpu6 + "governor": "performance", rockNPU + "max_freq": "600000000",
			},
			settings{CPUMaxMHz: 2016, NPUMaxMHz: 600, CPUGovernor: "performance"}},
		"an RK3588 is pinned": {rk3588, nil,
			files{
				cpu6 + "min_freq": "2304000", rockNPU + "min_freq": "1000000000", "sys/class/devfreq/dmc/governor": "performance",
				idle + "state0/disable": "0", idle + "state1/disable": "1",
			},
			settings{PinClocks: new(true)}},
		"a floor that busy big cores have raised is left alone": {rk3588, files{cpu0 + "min_freq": "1800000"},
			files{cpu0 + "max_freq": "1200000", cpu0 + "min_freq": "1800000"}, settings{CPUMaxMHz: 1200}},
		"JetPack 6 needs its bandwidth manager halted": {jetson, files{memoryHalt: "0"},
			files{memoryLockFile: "1", memoryHalt: "1", memoryRateFile: "3199000000"}, settings{PinClocks: new(true)}},
		"and set going again": {jetson, files{memoryLockFile: "1", memoryHalt: "1", memoryRateFile: "3199000000"},
			files{memoryLockFile: "0", memoryHalt: "0"}, settings{PinClocks: new(false)}},
		"a lock that was never in force is not put in force": {jetson, files{memoryLockFile: "1", memoryHalt: "0"},
			files{memoryHalt: "0"}, settings{PowerMode: "25W"}},
		"Thor's GPU is kept awake on its PCI bus": {thor, files{thorPower: "auto"}, files{thorPower: "on"}, settings{PinClocks: new(true)}},
		"Rockchip's script is undone": {rk3588, files{
			cpu4 + "governor": "userspace", cpu4 + "setspeed": "2256000", rockNPU + "governor": "userspace",
			rockNPU + "userspace/set_freq": "1000000000",
		},
			files{cpu4 + "governor": "schedutil", rockNPU + "governor": "rknpu_ondemand"}, settings{PinClocks: new(false)}},
		"a governor needs no cool board": {rk3588, files{cpuHeat: "2"}, files{cpu0 + "governor": "schedutil"},
			settings{CPUGovernor: "schedutil"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := c.tree(t)
			write(t, root, c.start)
			before := boardtest.Snapshot(t, root)
			if _, err := Set(t.Context(), root, c.want, quiet); err != nil {
				t.Fatal(err)
			}
			now := boardtest.Snapshot(t, root)
			for file, text := range c.during {
				if now[file] != text+"\n" {
					t.Errorf("%s holds %q, want %s", file, now[file], text)
				}
			}
			if _, held := now[cpu4+"setspeed"]; held {
				write(t, root, files{cpu4 + "setspeed": "<unsupported>"}) // as the kernel has it under another governor
			}
			if restored, err := Restore(root, quiet); !restored || err != nil {
				t.Errorf("restored %v, %v", restored, err)
			}
			wantUnchanged(t, root, before)
		})
	}
}

// Written back, the floor that the big cores had raised would pin the little ones for good.
func TestARaisedFloorIsNotTakenForTheUsersOwn(t *testing.T) {
	root := rk3588(t)
	before := boardtest.Snapshot(t, root)
	write(t, root, files{cpu0 + "min_freq": "1800000"})
	if _, err := Set(t.Context(), root, settings{PinClocks: new(true)}, quiet); err != nil {
		t.Fatal(err)
	}
	if _, err := Restore(root, quiet); err != nil {
		t.Fatal(err)
	}
	wantUnchanged(t, root, before)

	write(t, root, files{cpu0 + "min_freq": "1800000"})
	if err := open(root).readBack([]value{numberValue(cpu0+"min_freq", 408000)}); err != nil {
		t.Errorf("a restore fails while the big cores are busy: %v", err)
	}
}

func TestRefusalsLeaveTheBoardAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		tree  func(testing.TB) string
		start files
		want  settings
		says  string
	}{
		"no such mode":       {jetson, nil, settings{PowerMode: "40W"}, "MAXN, 15W, 25W"},
		"no modes":           {rk3588, nil, settings{PowerMode: "15W"}, "Only a Jetson"},
		"no such step":       {rk3588, nil, settings{CPUMaxMHz: 1500}, "408, 1200, 1800, 2016, 2256, 2304"},
		"above the mode":     {jetson, nil, settings{PowerMode: "25W", GPUMaxMHz: 918}, "in power mode 25W are 306, 408"},
		"no such unit":       {jetson, nil, settings{NPUMaxMHz: 600}, "no NPU clock"},
		"no such governor":   {rk3588, nil, settings{CPUGovernor: "fast"}, "ondemand, schedutil, performance"},
		"an unknown mode":    {jetson, files{status: ""}, settings{PowerMode: "25W"}, "could not be restored"},
		"a hot board":        {rk3588, files{cpuHeat: "1", cpu0 + "max_freq": "1200000"}, settings{CPUMaxMHz: 408}, "throttling"},
		"a status that lies": {jetson, files{program: onlyNote}, settings{PowerMode: "25W"}, "25W is not in force"},
		"an error with exit 0": {jetson, files{program: "#!/bin/sh\necho 'NVPM ERROR: failed to set power mode!'"}, settings{PowerMode: "25W"},
			"failed to set power mode"},
		"nowhere to save": {rk3588, files{"var/lib": ""}, settings{CPUMaxMHz: 408}, "saved first"},
	} {
		t.Run(name, func(t *testing.T) {
			root := c.tree(t)
			write(t, root, c.start)
			before := boardtest.Snapshot(t, root)
			if _, err := Set(t.Context(), root, c.want, quiet); err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("the error is %v, want %q in it", err, c.says)
			}
			wantUnchanged(t, root, before)
		})
	}
}

func TestAModeThatNeedsARebootIsNeverEntered(t *testing.T) {
	root := jetson(t)
	wantCommand := func(err error, command string) {
		t.Helper()
		if reboot, ok := errors.AsType[*RebootError](err); !ok || reboot.Command != command {
			t.Errorf("the error is %v, want the command %s", err, command)
		}
	}
	wantCommand(Check(root, settings{PowerMode: "15W"}), "sudo nvpmodel -m 2")

	// In this file the masks do not tell, so it is nvpmodel that asks.
	write(t, root, files{
		"var/lib/nvpmodel/conf_file_path": "/etc/own.conf", "etc/own.conf": "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=1 NAME=MODE_10W >",
	})
	before := boardtest.Snapshot(t, root)
	_, err := Set(t.Context(), root, settings{PowerMode: "10W"}, quiet)
	wantCommand(err, "sudo nvpmodel -m 1 -f /etc/own.conf")
	wantUnchanged(t, root, before)
}

func TestTheNextRunRestoresFirst(t *testing.T) {
	root := jetson(t)
	before := boardtest.Snapshot(t, root)
	if _, err := Set(t.Context(), root, settings{PowerMode: "25W", PinClocks: new(true)}, quiet); err != nil || !Changed(root) {
		t.Fatal(err)
	}
	if _, err := Set(t.Context(), root, settings{}, quiet); err != nil {
		t.Error(err)
	}
	wantUnchanged(t, root, before)
}

func TestAFailedRestoreCanBeTriedAgain(t *testing.T) {
	root := jetson(t)
	before := boardtest.Snapshot(t, root)
	if _, err := Set(t.Context(), root, settings{PowerMode: "25W", GPUMaxMHz: 306}, quiet); err != nil {
		t.Fatal(err)
	}
	write(t, root, files{program: "#!/bin/sh\nexit 1"})
	if _, err := Restore(root, quiet); err == nil || !strings.Contains(err.Error(), journalFile) {
		t.Errorf("the error is %v", err)
	}
	boardtest.Write(t, root, program, before[program])
	if _, err := Restore(root, quiet); err != nil {
		t.Error(err)
	}
	wantUnchanged(t, root, before)
}

func TestAModeSetByHandSinceIsKept(t *testing.T) {
	root := jetson(t)
	if _, err := Set(t.Context(), root, settings{PowerMode: "25W"}, quiet); err != nil {
		t.Fatal(err)
	}
	write(t, root, files{status: "pmode:0002"})
	said := ""
	if restored, err := Restore(root, func(text string) { said = text }); restored || err != nil || Changed(root) ||
		!strings.Contains(said, "15W") {
		t.Errorf("restored %v, %v, and said %q", restored, err, said)
	}
}

func TestAValueThatDoesNotHoldIsAnError(t *testing.T) {
	d := open(rk3588(t))
	// What is written there is lost, as when a driver ignores it.
	if err := errors.Join(os.Remove(d.path(rockNPU+"max_freq")), os.Symlink(os.DevNull, d.path(rockNPU+"max_freq"))); err != nil {
		t.Fatal(err)
	}
	if err := d.writeAll([]value{numberValue(rockNPU+"max_freq", 6e8)}); err == nil ||
		!strings.Contains(err.Error(), "after 600000000 was written") {
		t.Errorf("the error is %v", err)
	}
}

func TestAFloorNeverStandsAboveItsCeiling(t *testing.T) {
	d := open(rk3588(t))
	write(t, d.root, files{cpu0 + "min_freq": "1200000", cpu0 + "max_freq": "1200000"})
	for khz, first := range map[int64]string{408000: "min_freq", 1800000: "max_freq"} {
		if got := d.floorsUnderCeilings([]value{
			numberValue(cpu0+"max_freq", khz), numberValue(cpu0+"min_freq", khz),
		}); got[0].File != cpu0+first {
			t.Errorf("for %d kHz the order is %v", khz, got)
		}
	}
}

func TestADamagedFileOfOldValuesStopsARun(t *testing.T) {
	for _, text := range []string{`[{"old": [`, `[{"old": [{"file": "sys/class/thermal/thermal_zone0/trip_point_0_temp", "text": "1"}]}]`} {
		root := rk3588(t)
		write(t, root, files{journalFile: text})
		before := boardtest.Snapshot(t, root)
		if _, err := Set(t.Context(), root, settings{}, quiet); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s: the error is %v", text, err)
		}
		wantUnchanged(t, root, before)
	}
}

func FuzzParseJournal(f *testing.F) {
	f.Add([]byte(`[{"power_mode": {"from": 0, "to": 3}, "old": [{"file": "sys/devices/system/cpu/cpu7/online", "text": "1\n"}]}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		journal, _ := parseJournal(text)
		for _, step := range journal {
			if slices.ContainsFunc(step.Old, func(v value) bool { return !filepath.IsLocal(v.File) }) {
				t.Errorf("%v leaves the board's root", step)
			}
		}
	})
}
