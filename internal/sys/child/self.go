package child

import (
	"os"
	"strconv"
	"strings"
	"sync"
)

const oomScoreFile = "/proc/self/oom_score_adj"

// oomScore orders changes to the score, which is lifted around each fork.
var oomScore sync.Mutex

// ProtectSelf keeps the OOM killer away from edgesoak, so that the record of
// a memory shortage survives it. It reports whether that was permitted.
func ProtectSelf() bool {
	oomScore.Lock()
	defer oomScore.Unlock()
	return setOOMScore(-1000) == nil
}

func setOOMScore(score int) error {
	return os.WriteFile(oomScoreFile, []byte(strconv.Itoa(score)), 0)
}

// unprotected runs fork without any protection, whether ours or systemd's.
// Resetting the child's score afterwards would come too late for a wrapper
// script that forks at once.
func unprotected(fork func()) {
	oomScore.Lock()
	defer oomScore.Unlock()
	data, _ := os.ReadFile(oomScoreFile)
	if score, _ := strconv.Atoi(strings.TrimSpace(string(data))); score < 0 && setOOMScore(0) == nil {
		defer func() { _ = setOOMScore(score) }() // going back to a score once held is permitted
	}
	fork()
}

// Self returns the command that starts this same binary.
func Self() []string {
	binary, err := os.Executable()
	if err != nil {
		return []string{os.Args[0]}
	}
	// qemu-user answers /proc/self/exe with the guest's program, and this one with itself.
	emulator, err := os.Readlink("/proc/thread-self/exe")
	if err == nil && emulator != binary {
		if _, err := os.Stat(emulator); err == nil {
			return []string{emulator, binary}
		}
	}
	return []string{binary}
}
