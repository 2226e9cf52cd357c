package reset

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/sys/sysfs"
)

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

// The kernel shows the logs that outlived a reset in RAM, and systemd moves them to its archive.
const livePstore, archivedPstore = "sys/fs/pstore", "var/lib/systemd/pstore"

// kernelLog is the end of one of pstore's files.
type kernelLog struct {
	path, hash string
	text       []byte
	// ofLastBoot is set for the live console, which every boot writes anew.
	ofLastBoot bool
}

// PstoreHashes lists the logs that pstore holds now, for the manifest of a run that begins.
// After a reset, any other log is from that run. Dates cannot tell, since a board may have
// no clock. The list is nil if some log is closed to this user.
func PstoreHashes(sysroot string) []string {
	in := inquiry{cmp.Or(sysroot, "/"), new(cutnote.Note)}
	hashes := []string{}
	for _, log := range in.kernelLogs() {
		hashes = append(hashes, log.hash)
	}
	if len(in.note.Unread) > 0 {
		return nil
	}
	return hashes
}

func (in inquiry) kernelLogs() (logs []kernelLog) {
	for _, dir := range []string{livePstore, archivedPstore} {
		_, err := os.ReadDir(filepath.Join(in.root, dir))
		in.noteUnread(filepath.Join(in.root, dir), err)
	}
	const console = livePstore + "/console-*"
	for _, pattern := range []string{
		console, livePstore + "/dmesg-*", archivedPstore + "/console-*", archivedPstore + "/dmesg*", archivedPstore + "/*/dmesg*.txt",
	} {
		for _, path := range sysfs.Glob(in.root, pattern) {
			text, err := readEnd(path)
			if in.noteUnread(path, err); err == nil && !strings.HasSuffix(path, ".enc.z") {
				logs = append(logs, kernelLog{path, fmt.Sprintf("%x", sha256.Sum256(text)), text, pattern == console})
			}
		}
	}
	return logs
}

// pstore looks for the cause in the logs that have come since the run began.
func (in inquiry) pstore(atStart []string) finding {
	var lines []string
	for _, log := range in.kernelLogs() {
		if isNew := atStart != nil && !slices.Contains(atStart, log.hash); !isNew && !log.ofLastBoot {
			continue
		}
		if last := lastLines(log.text); len(last) > 0 && len(in.note.Evidence) < maxSources {
			in.keep(log.path, last...)
			lines = append(lines, strings.Split(string(log.text), "\n")...)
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
