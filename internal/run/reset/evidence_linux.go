package reset

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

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

// inquiry gathers a board's evidence into a note.
type inquiry struct {
	root string
	note *cutnote.Note
}

// askBoard fills in the cause of the board's last reset, given what its pstore held when the run began.
// It never opens /dev/watchdog, which would arm it.
func askBoard(b *board.Board, pstoreAtStart []string, note *cutnote.Note) {
	in := inquiry{b.Root(), note}
	var hardware finding
	switch b.Identity().Family {
	case "jetson":
		hardware = in.tegra()
	case "rk3588":
		in.rockchipPMIC()
	default:
		hardware = in.pi()
	}
	kernel := in.pstore(pstoreAtStart)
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

// These bounds keep a note well under its size limit.
const (
	maxSources   = 12
	maxLines     = 40
	maxLineBytes = 200
	maxLogBytes  = 256 << 10
)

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
