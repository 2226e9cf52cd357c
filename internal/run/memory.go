//go:build linux

package run

import (
	"os"
	"runtime/debug"
)

// forgetPeakRSS starts the peak anew, so that a repeat is not charged with the
// analysis of the run before it. If the kernel refuses, the figure errs high.
func forgetPeakRSS() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}
