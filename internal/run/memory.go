//go:build linux

package run

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// keepHeapSmall lets the heap grow to 2 MiB between collections, where Go would
// let it grow to 4. A setting that is already tighter stays.
func keepHeapSmall() (restore func()) {
	const percent = 50
	before := debug.SetGCPercent(percent)
	debug.SetGCPercent(min(before, percent))
	return func() { debug.SetGCPercent(before) }
}

// forgetPeakRSS starts the peak anew, so that a repeat is not charged with the
// analysis of the run before it. If the kernel refuses, the figure errs high.
func forgetPeakRSS() {
	releaseMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// releaseMemory gives back the heap and the code that were used to read the plan, or to
// analyse an earlier run. So every run of a series begins alike.
func releaseMemory() {
	debug.FreeOSMemory()
	program, _ := os.Readlink("/proc/self/exe")
	mappings, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range unchangedParts(string(mappings), program) {
		// The pages stay in the page cache, and come back as they are needed.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.from, m.to-m.from, unix.MADV_DONTNEED)
	}
}

type addressRange struct{ from, to uintptr }

// unchangedParts finds, in the text of smaps, the read-only mappings of a file that hold
// nothing but the file. One that a loader or a debugger has written to must be kept.
func unchangedParts(smaps, file string) (parts []addressRange) {
	var mapping addressRange
	var clean bool
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &mapping.from, &mapping.to)
			clean = err == nil && file != "" && strings.HasSuffix(line, " "+file+"\n") && !strings.Contains(fields[1], "w")
		case fields[0] == "Anonymous:":
			clean = clean && fields[1] == "0"
		case fields[0] == "Swap:" && fields[1] == "0" && clean:
			parts = append(parts, mapping)
		}
	}
	return parts
}
