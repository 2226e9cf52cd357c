package tick

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Every is like [time.NewTicker], with one wake-up a tick. A timer of Go's own
// wakes the poller twice, since that rounds to milliseconds, and keeps the
// runtime's monitor thread polling in between.
func Every(interval time.Duration) (ticks <-chan time.Time, stop func()) {
	file := openTimer(interval)
	if file == nil {
		ticker := time.NewTicker(interval)
		return ticker.C, ticker.Stop
	}
	out := make(chan time.Time, 1)
	raw, _ := file.SyscallConn() // it fails only for a nil file
	var expiries uint64
	// The file never blocks, so the scheduler need not be told of the call.
	// Going back to the poller after each read misses nothing: one read empties a timer.
	go raw.Read(func(fd uintptr) (done bool) { //nolint:errcheck // it ends when the file is closed
		if _, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&expiries)), 8); errno == 0 {
			select {
			case out <- time.Now():
			default:
			}
		}
		return false
	})
	return out, func() { file.Close() }
}

// openTimer is nil where the kernel cannot do the job.
func openTimer(interval time.Duration) *os.File {
	// Only the kernel's clock gives a monotonic reading. A virtual one does not.
	if now := time.Now(); now == now.Round(0) { //nolint:staticcheck // Equal would ignore that reading
		return nil
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil
	}
	file, period := os.NewFile(uintptr(fd), "timerfd"), unix.NsecToTimespec(int64(interval))
	// A file that the poller has refused takes no deadline.
	if file.SetDeadline(time.Time{}) != nil || unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: period, Interval: period}, nil) != nil {
		file.Close()
		return nil
	}
	return file
}
