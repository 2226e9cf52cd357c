package reset

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/sys/sysfs"
)

// tegraReasons go by the names in Linux's drivers/soc/tegra/pmc.c. JetPack 4 puts
// TEGRA_ before them. The first match decides.
var tegraReasons = []struct {
	cause    cutnote.Cause
	patterns []string
}{
	{cutnote.Watchdog, []string{"*WDT*", "*WATCHDOG*"}},
	{cutnote.Heat, []string{"SENSOR", "AOTAG", "*THERM*"}},
	{cutnote.OverVoltage, []string{"VMON_*_OV", "VMON_*_MAX"}},
	{cutnote.UnderVoltage, []string{"VMON*", "VREFRO_POWERBAD", "VREFRO_POWER_BAD"}},
	{cutnote.Reboot, []string{"MAINSWRST", "SW_MAIN", "SOFTWARE_RESET"}},
	{cutnote.PowerLoss, []string{"SYS_RESET_N", "POWER_ON_RESET"}},
}

// tegraFiles hold the reason: the first two from JetPack 5, and the others before it.
var tegraFiles = []string{
	"sys/devices/platform/*.pmc/reset_reason", "sys/devices/platform/bus@0/*.pmc/reset_reason",
	"sys/kernel/pmc/tegra_reset_reason", "sys/kernel/debug/pmc-reset",
}

// tegraLabel stands before the reason in debugfs and in the boot log.
const tegraLabel = "PMC reset source:"

func (in inquiry) tegra() finding {
	for _, pattern := range tegraFiles {
		for _, path := range sysfs.Glob(in.root, pattern) {
			if lines := lastLines(in.read(path)); len(lines) > 0 {
				in.keep(path, lines...)
				level := filepath.Join(filepath.Dir(path), "reset_level")
				if lines := lastLines(in.read(level)); len(lines) > 0 {
					in.keep(level, lines...)
				}
				return tegraFinding(lines[0])
			}
		}
	}
	if line := in.bootLogLine(func(line string) bool { return strings.Contains(line, tegraLabel) }); line != "" {
		return tegraFinding(line)
	}
	// Every Jetson keeps a reason, so finding none does not show that the power went.
	return finding{cutnote.Unknown, "its reason for the reset could not be read"}
}

func tegraFinding(line string) finding {
	if _, reason, labelled := strings.Cut(line, tegraLabel); labelled {
		line = strings.TrimSpace(reason)
	}
	name := strings.TrimPrefix(line, "TEGRA_")
	for _, row := range tegraReasons {
		for _, pattern := range row.patterns {
			if matches, _ := filepath.Match(pattern, name); matches {
				return finding{row.cause, line}
			}
		}
	}
	return finding{cutnote.Unknown, line}
}

// piResetBits are those of a Pi 5's power_reset, from the lowest. The fourth is its enable signal.
var piResetBits = []cutnote.Cause{cutnote.OverVoltage, cutnote.UnderVoltage, cutnote.Heat, "", cutnote.Watchdog}

// piVoltageBitsMended dates the first bootloader that does not set the voltage bits
// merely because the Pi is fed through its header.
var piVoltageBitsMended = time.Date(2026, time.August, 12, 0, 0, 0, 0, time.UTC)

func (in inquiry) pi() finding {
	word := func(property string) (value uint32, found bool) {
		for _, base := range []string{"sys/firmware/devicetree/base", "proc/device-tree"} {
			path := filepath.Join(in.root, base, "chosen", property)
			if data := in.read(path); len(data) == 4 {
				value = binary.BigEndian.Uint32(data)
				in.keep(path, fmt.Sprintf("%#x", value))
				return value, true
			}
		}
		return 0, false
	}
	bits, found := word("power/power_reset")
	status, _ := word("bootloader/rsts")
	reason := fmt.Sprintf("power_reset %#x", bits)
	const voltageBits = 0b11
	const byWatchdog = 0x20 // as is every ordinary reboot of a Pi
	// The voltage bits can be false, or left over from an earlier reset if the power never went.
	built, dated := word("bootloader/build-timestamp")
	mayBeFalse := dated && time.Unix(int64(built), 0).Before(piVoltageBitsMended)
	doubted := bits&voltageBits != 0 && (mayBeFalse || status&byWatchdog != 0)
	if doubted {
		bits &^= voltageBits
	}
	for bit, cause := range piResetBits {
		if bits&(1<<bit) != 0 && cause != "" {
			return finding{cause, reason}
		}
	}
	switch {
	case status&byWatchdog != 0:
		return finding{cutnote.Unknown, fmt.Sprintf("rsts %#x: a watchdog or a reboot", status)}
	case doubted:
		return finding{cutnote.Unknown, reason + ": a bootloader from before 2026-08-12 can report a voltage fault where there was none"}
	case found:
		return finding{cutnote.PowerLoss, reason}
	}
	return finding{}
}

// rockchipPMIC keeps the line in which a vendor kernel logs why the PMIC went on and off.
// What its bits mean is not confirmed, so it decides nothing.
func (in inquiry) rockchipPMIC() {
	in.bootLogLine(func(line string) bool { return strings.HasPrefix(line, "rk8") && strings.Contains(line, "OFF:") })
}

// bootLogLine keeps and returns the first wanted line of this boot's kernel log.
func (in inquiry) bootLogLine(wanted func(string) bool) string {
	path := filepath.Join(in.root, "dev/kmsg")
	log, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(log)
	entry := make([]byte, 8192)
	for n, _ := unix.Read(log, entry); n > 0; n, _ = unix.Read(log, entry) {
		for line := range strings.Lines(string(entry[:n])) {
			if _, message, _ := strings.Cut(line, ";"); wanted(message) {
				in.keep(path, shorten(message))
				return shorten(message)
			}
		}
	}
	return ""
}
