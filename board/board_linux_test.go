package board

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

func TestRecognisesEveryTree(t *testing.T) {
	// Family, module key, module, JetPack, power mode; then the lowest throttling trip and the count of SoC zones.
	want := map[string]string{
		"nano-jp4":             "jetson|nano|Jetson Nano|4.6.6|MAXN|97|4",
		"nano-2gb-jp4":         "jetson|nano-2gb|Jetson Nano 2GB|4.6.6|MAXN|97|4",
		"xavier-nx-jp4":        "jetson|xavier-nx|Jetson Xavier NX|4.6.6|MODE_20W_6CORE|90|4",
		"xavier-nx-jp5":        "jetson|xavier-nx|Jetson Xavier NX|5.1.2|MODE_20W_6CORE|90|4",
		"agx-xavier-jp4":       "jetson|agx-xavier|Jetson AGX Xavier|4.6.6|MAXN|90|4",
		"agx-xavier-jp5":       "jetson|agx-xavier|Jetson AGX Xavier|5.1.2|MAXN|90|4",
		"orin-nano-jp5":        "jetson|orin-nano|Jetson Orin Nano 8GB|5.1.2|15W|99|9",
		"orin-nano-jp6":        "jetson|orin-nano|Jetson Orin Nano 8GB|6.2|MAXN_SUPER|99|9",
		"orin-nx-jp6":          "jetson|orin-nx|Jetson Orin NX 16GB|6.2|15W|99|9",
		"orin-nx-jp7":          "jetson|orin-nx|Jetson Orin NX 16GB|7.2|25W|99|9",
		"agx-orin-jp5":         "jetson|agx-orin|Jetson AGX Orin|5.1.2|MODE_30W|99|9",
		"agx-orin-jp6":         "jetson|agx-orin|Jetson AGX Orin|6.2|MAXN|99|9",
		"thor-jp7":             "jetson|thor|Jetson AGX Thor|7.0|120W|109|5",
		"rock5b-vendor-5.10":   "rk3588|rk3588|RK3588||unknown|75|7",
		"orangepi5-vendor-6.1": "rk3588|rk3588|RK3588S||unknown|75|7",
		"rock5b-mainline":      "rk3588|rk3588|RK3588||unknown|85|7",
		"pi5":                  "raspberrypi|pi5|Raspberry Pi 5||unknown|80|1",
		"generic-arm64":        "generic||unknown||unknown|0|0",
	}
	got := map[string]string{}
	for _, name := range boardtest.Names() {
		b := Detect(boardtest.Tree(t, name))
		id := b.Identity()
		tripC, zones := 0.0, 0
		for _, zone := range b.Zones() {
			if zone.ThrottleC > 0 {
				tripC = lowest(tripC, zone.ThrottleC)
			}
			if zone.SoC {
				zones++
			}
		}
		got[name] = fmt.Sprintf("%s|%s|%s|%s|%s|%v|%d", id.Family, b.Module(), id.Module, id.Details["jetpack"], id.PowerMode, tripC, zones)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// The model comes without its NUL, and the real ceilings stand beside the mode's name.
func TestIdentityOfASuperModeThatDoesNotKeepItsPromise(t *testing.T) {
	root := boardtest.Tree(t, "orin-nano-jp6")
	boardtest.Write(t, root, "sys/class/devfreq/17000000.gpu/max_freq", "624750000\n")
	boardtest.Write(t, root, "sys/devices/system/cpu/cpufreq/policy4/scaling_min_freq", "1728000\n")
	want := trace.Board{
		Family: "jetson", Module: "Jetson Orin Nano 8GB", Model: "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super",
		Arch: runtime.GOARCH, OSImage: "Ubuntu 22.04.5 LTS", Kernel: "5.15.148-tegra", Governor: "schedutil", PowerMode: "MAXN_SUPER",
		Details: map[string]string{
			"l4t": "36.4.3", "jetpack": "6.2", "cuda": "12.6.11", "gpu_driver": "nvgpu", "cpus_online": "0-5", "clocks_pinned": "cpu4",
		},
		CeilingsMHz: map[string]float64{"cpu0": 1728, "cpu4": 1728, "gpu": 624.75},
	}
	if diff := cmp.Diff(want, Detect(root).Identity()); diff != "" {
		t.Error(diff)
	}
}

func TestDetails(t *testing.T) {
	for _, c := range []struct{ tree, key, want string }{
		{"rock5b-vendor-5.10", "npu_driver", "rknpu 0.9.8"},
		{"rock5b-vendor-5.10", "armbian", "23.8.1"},
		{"rock5b-mainline", "npu_driver", "rocket"},
		{"rock5b-mainline", "gpu_driver", "panthor"},
		{"nano-jp4", "cuda", "10.2.300"},
	} {
		if got := Detect(boardtest.Tree(t, c.tree)).Identity().Details[c.key]; got != c.want {
			t.Errorf("%s: %s is %q, want %q", c.tree, c.key, got, c.want)
		}
	}
}

func remove(t *testing.T, root, pattern string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(root, pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACarriersImage(t *testing.T) {
	root := boardtest.Tree(t, "orin-nano-jp6")
	remove(t, root, "etc/nv_tegra_release")
	boardtest.Write(t, root, "sys/firmware/devicetree/base/model", "Some Maker's Orin NX box\x00")
	boardtest.Write(t, root, "var/lib/dpkg/status",
		"Package: bash\nVersion: 5.1-6\n\nPackage: nvidia-l4t-core\nStatus: install ok installed\nVersion: 36.4.4-20250616085344\n")
	if id := Detect(root).Identity(); id.Module != "Jetson Orin Nano 8GB" || id.Details["l4t"] != "36.4.4" ||
		id.Details["jetpack"] != "6.2.1" {
		t.Errorf("got %+v", id)
	}
}

// Rockchip's rk3588s.dtsi has passive trips at 75 and 85 °C, and binds the clocks to the second.
func TestThePowerAllocatorThrottlesFromItsFirstTrip(t *testing.T) {
	root := boardtest.Tree(t, "rock5b-vendor-5.10")
	for governor, want := range map[string]float64{"power_allocator": 75, "step_wise": 85} {
		boardtest.Write(t, root, "sys/class/thermal/thermal_zone0/policy", governor+"\n")
		if zone := Detect(root).Zones()[0]; zone.ThrottleC != want || zone.TargetC != 85 {
			t.Errorf("%s: got %+v, want throttling from %v °C", governor, zone, want)
		}
	}
}

func TestTheThrottlingTripIsFoundWithoutItsBindings(t *testing.T) {
	for tree, want := range map[string][2]float64{"orin-nano-jp6": {99, 104.5}, "rock5b-vendor-5.10": {75, 115}} {
		root := boardtest.Tree(t, tree)
		remove(t, root, "sys/class/thermal/thermal_zone0/cdev*")
		if zone := Detect(root).Zones()[0]; [2]float64{zone.ThrottleC, zone.CriticalC} != want {
			t.Errorf("%s: got %+v, want %v", tree, zone, want)
		}
	}
	root := boardtest.Tree(t, "orin-nano-jp6")
	remove(t, root, "sys/class/thermal/thermal_zone0/trip_point_1_*")
	if zone := Detect(root).Zones()[0]; zone.ThrottleC != 0 {
		t.Errorf("the hot-surface alert passed for throttling: %+v", zone)
	}
}

func TestFilesThatDisturbOrMisleadAreNeverListed(t *testing.T) {
	for _, name := range boardtest.Names() {
		root := boardtest.Tree(t, name)
		boardtest.Write(t, root, "sys/devices/system/cpu/cpufreq/policy0/cpuinfo_cur_freq", "1000\n")
		boardtest.Write(t, root, "sys/kernel/debug/rknpu/freq", "1000\n")
		for _, sensor := range Detect(root).Sensors() {
			banned := func(part string) bool { return strings.Contains(sensor.Path+" "+sensor.Name, part) }
			if slices.ContainsFunc([]string{"cpuinfo_cur_freq", "rknpu/freq", ".npu/load", "-alert"}, banned) ||
				sensor.Kind == CoolingState && banned("fan") {
				t.Errorf("%s lists %+v", name, sensor)
			}
		}
	}
}

func TestAProcessorMonitorStandsInForMissingZones(t *testing.T) {
	root := boardtest.Tree(t, "generic-arm64")
	boardtest.Write(t, root, "sys/class/thermal/thermal_zone0/type", "iwlwifi_1\n")
	boardtest.Write(t, root, "sys/class/hwmon/hwmon3/name", "k10temp\n")
	if zones := Detect(root).Zones(); len(zones) != 2 || zones[0].SoC || !zones[1].SoC || zones[1].Name != "k10temp" {
		t.Errorf("got %+v", zones)
	}
}
