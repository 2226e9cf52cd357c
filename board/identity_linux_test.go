package board

import (
	"slices"
	"testing"

	"edgesoak/internal/sim/boardtest"
)

// On an Orin Nano, id 1 is 7W in the plain file and 25W in the Super one.
func TestTheModesNameComesFromTheFileInUse(t *testing.T) {
	root := boardtest.Tree(t, "orin-nano-jp6")
	boardtest.Write(t, root, "var/lib/nvpmodel/status", "pmode:0001")
	boardtest.Write(t, root, "etc/nvpmodel/super.conf", "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=25W >\n")
	for path, want := range map[string]string{
		"": "7W", "/etc/nvpmodel.conf": "7W", "/etc/nvpmodel/super.conf\n": "25W", "/etc/gone.conf": "mode 1",
	} {
		boardtest.Write(t, root, "var/lib/nvpmodel/conf_file_path", path)
		if got := Detect(root).PowerMode(); got != want {
			t.Errorf("with %q the mode is %s, want %s", path, got, want)
		}
	}
}

// The values are those that Rockchip's fix_freq_rk3588.sh writes. It leaves the floors alone.
func TestClocksHeldByTheUserspaceGovernorArePinned(t *testing.T) {
	root := boardtest.SettableRK3588(t)
	stock := Detect(root).Identity().Details
	if stock["clocks_pinned"]+stock["pinned_mhz"] != "" {
		t.Errorf("a stock board has %v", stock)
	}
	for name, text := range map[string]string{
		"sys/devices/system/cpu/cpufreq/policy0/scaling_governor": "userspace",
		"sys/devices/system/cpu/cpufreq/policy0/scaling_setspeed": "1800000",
		"sys/class/devfreq/fdab0000.npu/governor":                 "userspace",
		"sys/class/devfreq/fdab0000.npu/userspace/set_freq":       "1000000000",
		"sys/class/devfreq/dmc/governor":                          "userspace",
		"sys/class/devfreq/dmc/userspace/set_freq":                "2112000000",
	} {
		boardtest.Write(t, root, name, text+"\n")
	}
	got := Detect(root).Identity().Details
	if got["clocks_pinned"] != "cpu0,memory,npu" || got["pinned_mhz"] != "cpu0=1800,memory=2112,npu=1000" {
		t.Errorf("a pinned board has %v", got)
	}
}

// A big core at 2256 MHz or more raises the little cores' floor to 1800 MHz, which is their ceiling.
func TestBusyBigCoresDoNotPinTheLittleOnes(t *testing.T) {
	const policy = "sys/devices/system/cpu/cpufreq/policy"
	root := boardtest.SettableRK3588(t)
	boardtest.Write(t, root, policy+"0/stats/time_in_state", "408000 10\n1800000 10\n")
	check := func(pinned string, watchedForThrottling bool) {
		t.Helper()
		b := Detect(root)
		watched := slices.ContainsFunc(b.Sensors(), func(s Sensor) bool { return s.Name == "cpu0" && s.Kind == PinnedResidency })
		if got := b.Identity().Details["clocks_pinned"]; got != pinned || watched != watchedForThrottling {
			t.Errorf("pinned: %q, want %q; a fall of cpu0 counts as throttling: %v", got, pinned, watched)
		}
	}
	boardtest.Write(t, root, policy+"0/scaling_min_freq", "1800000\n")
	check("", false)
	boardtest.Write(t, root, policy+"4/scaling_min_freq", "2256000\n")
	boardtest.Write(t, root, policy+"6/scaling_min_freq", "2304000\n")
	check("cpu0,cpu4,cpu6", true)
}
