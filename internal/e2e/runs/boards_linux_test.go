package runs

import (
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sim/smartplug"
	"edgesoak/trace"
)

const boardGroup = "[[group]]\nname = 'B'\nclasses = ['short']\nduration = '3s'\nthink = '50ms'\n"

func TestAGPUIsReadThroughOneNvidiaSMI(t *testing.T) {
	b := newBench(t)
	root := boardtest.Tree(t, "generic-arm64")
	gpu := boardtest.BusyGPU()
	gpu["memory.used"] = "[N/A]"
	withoutForks(func() { boardtest.NVIDIAGPU(t, root, gpu) })
	r := b.run(0, base()+boardGroup+"[[power]]\ndriver = 'nvidia'\n", "--sysroot", root)
	group := r.group("B")
	r.want(group.Power != nil && group.Power.Partial && group.Power.MeanW != nil && math.Abs(*group.Power.MeanW-91.25) < 0.01,
		"the meter gave %+v", group.Power)
	r.want(group.TemperatureC != nil && group.TemperatureC.Max >= 71, "the GPU's 71 °C is not the hottest")
	r.want(group.PeakGPUMemoryBytes == nil, "a value that is not given has a figure")
	r.want(boardtest.Snapshot(t, root)["gpu/loops"] == "started\n", "nvidia-smi was not started once")
}

type files = map[string]string

func (b bench) change(root string, texts files) {
	for name, text := range texts {
		boardtest.Write(b, root, name, text)
	}
}

func TestPinnedClocksAreInForceAndPutBack(t *testing.T) {
	const (
		littleFloor = "sys/devices/system/cpu/cpufreq/policy0/scaling_min_freq"
		halt        = "sys/kernel/debug/bpmp/debug/bwmgr/bwmgr_halt"
		thorPower   = "sys/bus/pci/devices/0000:01:00.0/power/control"
	)
	type pinning struct {
		tree                        func(testing.TB) string
		file, before, during, after string
	}
	together(t, map[string]pinning{
		"JetPack 6": {boardtest.SettableJetson, halt, "0", "1", "0"},
		"Thor":      {func(t testing.TB) string { return boardtest.Tree(t, "thor-jp7") }, thorPower, "auto", "on", "auto"},
		// Busy big cores have raised the little cores' floor. It is not the user's, so it is not put back.
		"RK3588": {boardtest.SettableRK3588, littleFloor, "1800000", "1800000", "408000"},
	}, func(b bench, c pinning) {
		var root string
		withoutForks(func() { root = c.tree(b) })
		b.change(root, files{c.file: c.before + "\n"})
		process, finish := b.start(base()+neverEnds+"[board]\npin_clocks = true\n", "--sysroot", root)
		b.awaitEvent(trace.EventSend, "B")
		during := strings.TrimSpace(boardtest.Snapshot(b, root)[c.file])
		rig.Must(b, process.Signal(os.Interrupt))
		finish(3)
		if after := strings.TrimSpace(boardtest.Snapshot(b, root)[c.file]); during != c.during || after != c.after {
			b.Errorf("%s was %s during the run, and %s after it", c.file, during, after)
		}
	})
}

func TestResumeBlamesAResetOnlyOnItsOwnEvidence(t *testing.T) {
	const (
		orinReason = "sys/devices/platform/bus@0/c360000.pmc/reset_reason"
		thorReason = "sys/devices/platform/bus@0/c800000.pmc/reset_reason"
		piReset    = "sys/firmware/devicetree/base/chosen/power/power_reset"
		piBuilt    = "sys/firmware/devicetree/base/chosen/bootloader/build-timestamp"
		panicLog   = "var/lib/systemd/pstore/dmesg-ramoops-0"
	)
	oldPanic := files{panicLog: "[ 7.0] Kernel panic - not syncing: long ago\n"}
	type reset struct {
		tree          string
		before, after files
		exit          int
		says          string
	}
	together(t, map[string]reset{
		"an old panic": {"orin-nano-jp6", oldPanic, files{orinReason: "MAINSWRST\n"}, 3, "software"},
		"a new panic": {"orin-nano-jp6", oldPanic,
			files{orinReason: "MAINSWRST\n", panicLog: "[ 9.0] Kernel panic - not syncing: now\n"}, 1, "panic"},
		"JetPack 4": {"nano-jp4", nil, files{"sys/kernel/pmc/tegra_reset_reason": "TEGRA_WATCHDOG\n"}, 1, "watchdog"},
		"Thor":      {"thor-jp7", nil, files{thorReason: "VMON_PLUS_OV\n"}, 1, "over-voltage"},
		// Its bootloader is from May 2025.
		"Pi 5": {"pi5", files{piBuilt: "\x68\x1c\x00\x00"}, files{piReset: "\x00\x00\x00\x02"}, 3, "bootloader"},
	}, func(b bench, c reset) {
		root := boardtest.Tree(b, c.tree)
		b.change(root, c.before)
		b.write("plan.toml", base()+neverEnds)
		command := b.launch(nil, "run", "plan.toml", "--sysroot", root)
		b.awaitEvent(trace.EventSend, "B")
		kill(command)
		b.change(root, files{"proc/sys/kernel/random/boot_id": "another boot\n"})
		b.change(root, c.after)
		cut := b.edgesoak("resume", "--sysroot", root).Want(0, c.says).LastLine()
		b.edgesoak("report", cut).Want(c.exit)
	})
}

func TestAShellyThatDemandsHTTPSIsRead(t *testing.T) {
	b := newBench(t)
	secure := httptest.NewTLSServer(&smartplug.Plug{Kind: smartplug.ShellyGen2, Watts: func() float64 { return 20 }})
	defer secure.Close()
	plain := httptest.NewServer(http.RedirectHandler(secure.URL, http.StatusTemporaryRedirect))
	defer plain.Close()
	b.write("plan.toml", base()+boardGroup+"[[power]]\ndriver = 'shelly'\nurl = '"+plain.URL+"'\n")
	b.edgesoak("doctor", "plan.toml").Want(0, "20.0")
}
