package alarm

import (
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// slack is longer than a tick's work, and no longer than Go's own timers are late anyway.
const slack = time.Millisecond

// AllowSlack lets the kernel end this process's sleeps up to 1 ms late. Go's monitor
// thread sleeps for 20 µs at a time while a tick reads its files, and so wakes six times
// or more; with slack it wakes twice. An [Alarm] on the kernel's timer stays exact.
//
// The first call waits for every thread, so make it before any file can hang.
func AllowSlack() { allowSlack() }

var allowSlack = sync.OnceFunc(func() {
	// A build with cgo refuses, and only wakes more often.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0)
})
