package reset

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/board"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/sys/sysfs"
)

// finding is a cause, and the words that show it.
type finding struct {
	cause  cutnote.Cause
	reason string
}

// tegraReasons go by the names in Linux's drivers/soc/tegra/pmc.c. The first match decides.
var tegraReasons = []struct {
	pattern string
	cause   cutnote.Cause
}{
	{"*WDT*", cutnote.Watchdog}, {"*WATCHDOG*", cutnote.Watchdog},
	{"SENSOR", cutnote.Heat}, {"AOTAG", cutnote.Heat}, {"*THERM*", cutnote.Heat},
	{"*VMON*", cutnote.UnderVoltage}, {"VREFRO_POWERBAD", cutnote.UnderVoltage},
	{"MAINSWRST", cutnote.Reboot}, {"SW_MAIN", cutnote.Reboot},
	{"SYS_RESET_N", cutnote.PowerLoss}, {"POWER_ON_RESET", cutnote.PowerLoss},
	{"*", cutnote.Unknown},
}

// piResetBits are those of a Pi 5's power_reset, from the lowest. The fourth is its enable signal.
var piResetBits = []cutnote.Cause{cutnote.OverVoltage, cutnote.UnderVoltage, cutnote.Heat, "", cutnote.Watchdog}

// kernelLines are what a kernel says as it goes down, the weightiest first.
var kernelLines = []struct {
	text  string
	cause cutnote.Cause
}{
	{"critical temperature reached", cutnote.Heat},
	{"hardware protection shutdown (temperature too high)", cutnote.Heat},
	{"kernel panic", cutnote.Panic},
	{"reboot: restarting system", cutnote.Reboot},
}

// inquiry gathers a board's evidence into a note.
type inquiry struct {
	root string
	note *cutnote.Note
}

// askBoard fills in the cause of the board's last reset, for a run that began at start.
// It never opens /dev/watchdog, which would arm it.
func askBoard(b *board.Board, start time.Time, note *cutnote.Note) {
	in := inquiry{b.Root(), note}
	hardware, kernel := cmp.Or(in.tegra(), in.pi()), in.pstore(start)
	if b.Module() == "rk3588" {
		in.rockchipPMIC()
	}
	// A panic ends in a reboot by software, so the kernel's word beats all but a fault that the hardware saw.
	found := cmp.Or(hardware, kernel, finding{cause: cutnote.PowerLoss})
	if !hardware.cause.Rejects() && (kernel.cause.Rejects() || kernel.cause == cutnote.Reboot && hardware.cause == cutnote.Unknown) {
		found = kernel
	}
	note.Cause, note.Reason = found.cause, found.reason
}

// read returns nothing for a file that cannot be read, and notes one that is closed to this user.
func (in inquiry) read(path string) []byte {
	text, err := sysfs.Read(path)
	in.noteUnread(path, err)
	return text
}

func (in inquiry) noteUnread(path string, err error) {
	if errors.Is(err, fs.ErrPermission) {
		in.note.Unread = append(in.note.Unread, in.name(path))
	}
}

// name is a path as the board has it.
func (in inquiry) name(path string) string {
	return filepath.Join("/", strings.TrimPrefix(path, filepath.Clean(in.root)))
}

func (in inquiry) keep(path string, lines ...string) {
	in.note.Evidence = append(in.note.Evidence, cutnote.Evidence{Source: in.name(path), Lines: lines})
}

func (in inquiry) tegra() (found finding) {
	for _, path := range slices.Concat(sysfs.Glob(in.root, "sys/devices/platform/*.pmc/reset_*"), sysfs.Glob(in.root, "sys/devices/platform/bus@0/*.pmc/reset_*")) {
		lines := lastLines(in.read(path))
		if len(lines) == 0 {
			continue
		}
		in.keep(path, lines...)
		for _, row := range tegraReasons {
			if matches, _ := filepath.Match(row.pattern, lines[0]); matches && filepath.Base(path) == "reset_reason" {
				found = finding{row.cause, lines[0]}
				break
			}
		}
	}
	return found
}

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
	for bit, cause := range piResetBits {
		if bits&(1<<bit) != 0 && cause != "" {
			return finding{cause, reason}
		}
	}
	const byWatchdog = 0x20 // as is every ordinary reboot of a Pi
	switch {
	case status&byWatchdog != 0:
		return finding{cutnote.Unknown, fmt.Sprintf("rsts %#x: a watchdog or a reboot", status)}
	case found:
		return finding{cutnote.PowerLoss, reason}
	}
	return finding{}
}

// pstore reads the last boot's log, which outlives a reset in RAM.
func (in inquiry) pstore(start time.Time) (found finding) {
	const live, archive = "sys/fs/pstore", "var/lib/systemd/pstore"
	for _, dir := range []string{live, archive} {
		_, err := os.ReadDir(filepath.Join(in.root, dir))
		in.noteUnread(filepath.Join(in.root, dir), err)
	}
	var lines []string
	for _, pattern := range []string{live + "/console-*", live + "/dmesg-*", archive + "/console-*", archive + "/dmesg*", archive + "/*/dmesg*.txt"} {
		for _, path := range sysfs.Glob(in.root, pattern) {
			// The live console is always the last boot's. The others may be of a crash long
			// ago. The margin allows for a step of the clock, and is less than a boot takes.
			info, err := os.Stat(path)
			if err != nil || strings.HasSuffix(path, ".enc.z") || pattern != live+"/console-*" && info.ModTime().Before(start.Add(-10*time.Second)) {
				continue
			}
			text, err := readEnd(path)
			in.noteUnread(path, err)
			if last := lastLines(text); len(last) > 0 && len(in.note.Evidence) < maxSources {
				in.keep(path, last...)
				lines = append(lines, strings.Split(string(text), "\n")...)
			}
		}
	}
	for _, row := range kernelLines {
		if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(strings.ToLower(line), row.text) }); i >= 0 {
			_, message, stamped := strings.Cut(lines[i], "] ")
			if !stamped {
				message = lines[i]
			}
			return finding{row.cause, shorten(message)}
		}
	}
	if len(lines) > 0 {
		return finding{cutnote.Unknown, "its RAM kept the kernel's log, which names no cause"}
	}
	return finding{}
}

// rockchipPMIC keeps the line in which a vendor kernel logs why the PMIC went on and off.
// What its bits mean is not confirmed, so it decides nothing.
func (in inquiry) rockchipPMIC() {
	path := filepath.Join(in.root, "dev/kmsg")
	log, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(log)
	entry := make([]byte, 8192)
	for n, _ := unix.Read(log, entry); n > 0; n, _ = unix.Read(log, entry) {
		for line := range strings.Lines(string(entry[:n])) {
			if _, message, _ := strings.Cut(line, ";"); strings.HasPrefix(message, "rk8") && strings.Contains(message, "OFF:") {
				in.keep(path, shorten(message))
				return
			}
		}
	}
}

// These bounds keep a note well under its size limit.
const (
	maxSources   = 12
	maxLines     = 40
	maxLineBytes = 200
	maxLogBytes  = 256 << 10
)

func readEnd(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxLogBytes {
		_, _ = file.Seek(-maxLogBytes, io.SeekEnd) // at worst it is read from the start
	}
	return io.ReadAll(io.LimitReader(file, maxLogBytes))
}

func lastLines(text []byte) (lines []string) {
	for line := range strings.Lines(string(text)) {
		if line = shorten(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-maxLines):]
}

// shorten also cleans: RAM that lost power for a moment has flipped bits.
func shorten(line string) string {
	line = strings.Trim(line, " \t\r\n\x00")
	return usertext.SafeLine(strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "?"))
}
