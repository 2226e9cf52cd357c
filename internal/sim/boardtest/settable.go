package boardtest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The masks are those of NVIDIA's file for the Orin NX 16 GB: MAXN and 25W
// switch without a reboot, and 15W does not. The rest is cut short.
const jetsonModes = `< PARAM TYPE=CLOCK NAME=CPU_A78_0 >
MAX_FREQ /sys/devices/system/cpu/cpufreq/policy0/gone
MAX_FREQ_KNEXT /sys/devices/system/cpu/cpufreq/policy0/scaling_max_freq
< PARAM TYPE=CLOCK NAME=CPU_A78_1 >
MAX_FREQ_KNEXT /sys/devices/system/cpu/cpufreq/policy4/scaling_max_freq

< POWER_MODEL ID=0 NAME=MAXN >
CPU_ONLINE CORE_7 1
TPC_POWER_GATING TPC_PG_MASK 240
CPU_A78_0 MAX_FREQ -1
CPU_A78_1 MAX_FREQ -1
GPU MAX_FREQ -1
< POWER_MODEL ID=2 NAME=15W >
TPC_POWER_GATING TPC_PG_MASK 252
< POWER_MODEL ID=3 NAME=25W >
CPU_ONLINE CORE_7 0
TPC_POWER_GATING TPC_PG_MASK 240
CPU_A78_0 MAX_FREQ 1497600
CPU_A78_1 MAX_FREQ 1200000
GPU MAX_FREQ 408000000
< PM_CONFIG DEFAULT=2 >
`

// nvpmodelScript writes one file at a time, so a kill can leave half a mode.
// $NVPMODEL_PAUSE is the time between two. Its words are the real program's.
const nvpmodelScript = `#!/bin/sh
cd "${0%/usr/sbin/nvpmodel}" || exit 1
put() { echo "$2" >"$1"; [ -z "$NVPMODEL_PAUSE" ] || sleep "$NVPMODEL_PAUSE"; }
case "$1 $2" in
"-m 0") set -- 0 1 1984000 1984000 918000000 0 ;;
"-m 3") set -- 3 0 1497600 1190400 408000000 2133000000 ;;
*)
	echo "NVPM WARN: Reboot required for changing to this power mode: $2"
	echo "NVPM WARN: DO YOU WANT TO REBOOT NOW? enter YES/yes to confirm:"
	read -r answer && echo "$answer" >rebooted
	echo "NVPM ERROR: bad input!"
	exit 234 ;;
esac
cpu=sys/devices/system/cpu gpu=sys/class/devfreq/17000000.gpu
put $cpu/cpu7/online "$2"
put $cpu/cpufreq/policy0/scaling_min_freq 729600
put $cpu/cpufreq/policy0/scaling_max_freq "$3"
put $cpu/cpufreq/policy4/scaling_min_freq 729600
put $cpu/cpufreq/policy4/scaling_max_freq "$4"
put $gpu/min_freq 306000000
put $gpu/max_freq "$5"
put sys/kernel/nvpmodel_emc_cap/emc_iso_cap "$6"
put var/lib/nvpmodel/status "pmode:000$1"
`

// SettableJetson returns an Orin NX in MAXN, with the files that a plan's
// [board] needs and a scripted nvpmodel. Its floors are not the mode's, as
// when someone has set them by hand.
func SettableJetson(t testing.TB) string {
	t.Helper()
	root := Tree(t, "orin-nx-jp6")
	for _, policy := range []string{"policy0", "policy4"} {
		writeClock(t, root, "sys/devices/system/cpu/cpufreq/"+policy+"/scaling_",
			"115200 729600 1190400 1497600 1984000", "schedutil performance userspace")
	}
	writeClock(t, root, "sys/class/devfreq/17000000.gpu/", "306000000 408000000 612000000 918000000", "nvhost_podgov performance userspace")
	for name, text := range map[string]string{
		"var/lib/nvpmodel/status":                               "pmode:0000",
		"sys/devices/system/cpu/cpu7/online":                    "1",
		"sys/devices/system/cpu/cpu0/cpuidle/state0/disable":    "0",
		"sys/devices/system/cpu/cpu0/cpuidle/state1/disable":    "0",
		"sys/class/devfreq/17000000.gpu/device/railgate_enable": "1",
		"sys/kernel/nvpmodel_emc_cap/emc_iso_cap":               "0",
		"sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked":   "0",
		"sys/kernel/debug/bpmp/debug/clk/emc/rate":              "665600000",
		"sys/kernel/debug/bpmp/debug/clk/emc/max_rate":          "3199000000",
		"etc/nvpmodel.conf":                                     jetsonModes,
		"usr/sbin/nvpmodel":                                     nvpmodelScript,
	} {
		Write(t, root, name, text+"\n")
	}
	check(t, os.Chmod(filepath.Join(root, "usr/sbin/nvpmodel"), 0o755))
	return root
}

// SettableRK3588 returns a Rock 5B with the files that a plan's [board] needs.
func SettableRK3588(t testing.TB) string {
	t.Helper()
	root := Tree(t, "rock5b-vendor-5.10")
	for policy, top := range map[string]string{"policy0": "", "policy4": " 2016000 2256000", "policy6": " 2016000 2304000"} {
		writeClock(t, root, "sys/devices/system/cpu/cpufreq/"+policy+"/scaling_", "408000 1200000 1800000"+top,
			"ondemand schedutil performance userspace")
	}
	writeClock(t, root, "sys/class/devfreq/fb000000.gpu/", "300000000 600000000 1000000000", "simple_ondemand performance userspace")
	writeClock(t, root, "sys/class/devfreq/fdab0000.npu/", "300000000 600000000 1000000000", "rknpu_ondemand performance userspace")
	writeClock(t, root, "sys/class/devfreq/dmc/", "528000000 1068000000 1560000000 2112000000", "dmc_ondemand performance userspace")
	Write(t, root, "sys/devices/system/cpu/cpu0/cpuidle/state0/disable", "0\n")
	Write(t, root, "sys/devices/system/cpu/cpu0/cpuidle/state1/disable", "0\n")
	return root
}

// writeClock leaves the clock free over all its steps, under the first governor.
func writeClock(t testing.TB, root, prefix, steps, governors string) {
	t.Helper()
	each := strings.Fields(steps)
	for name, text := range map[string]string{
		"available_frequencies": steps, "min_freq": each[0], "max_freq": each[len(each)-1],
		"available_governors": governors, "governor": strings.Fields(governors)[0],
	} {
		Write(t, root, prefix+name, text+"\n")
	}
}

// Snapshot returns the text of every file in a tree, by its name.
func Snapshot(t testing.TB, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(root, name))
		files[name] = string(text)
		return err
	}))
	return files
}
