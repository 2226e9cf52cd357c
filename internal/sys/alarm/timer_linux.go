package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// openTimer calls expired, from a goroutine of its own, after each wait that
// is passed to arm. The timer lasts as long as the process.
func openTimer(expired func()) (arm func(wait time.Duration)) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), "timerfd")
	raw, err := file.SyscallConn()
	// A file that the poller has refused takes no deadline.
	if err != nil || file.SetDeadline(time.Time{}) != nil {
		file.Close()
		return nil
	}
	// Every expiry is an edge for the poller, so the file is never read.
	go raw.Read(func(uintptr) (done bool) { //nolint:errcheck // it never returns
		expired()
		return false
	})
	return func(wait time.Duration) {
		// A 32-bit kernel's seconds end at 68 years.
		setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(min(wait, 1<<30*time.Second)))}
		_ = unix.TimerfdSettime(fd, 0, &setting, nil) // it cannot fail on an open timer
	}
}
