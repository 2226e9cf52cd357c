package load

import (
	"context"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// NewAlarm returns the most punctual alarm that this kernel offers.
func NewAlarm() Alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return runtimeAlarm{}
	}
	return &kernelAlarm{file: os.NewFile(uintptr(fd), "timerfd")}
}

// kernelAlarm waits on a timerfd. The runtime's poller rounds its own timeouts
// to milliseconds, but returns at once when a descriptor becomes ready.
type kernelAlarm struct {
	file *os.File
}

func (a *kernelAlarm) Wait(ctx context.Context, due time.Time) bool {
	if ctx.Err() != nil {
		return false
	}
	_ = a.file.SetReadDeadline(time.Time{}) // an earlier context may have left one
	defer context.AfterFunc(ctx, func() { _ = a.file.SetReadDeadline(time.Now()) })()

	// The poller calls this at once, and again when the timer has run out.
	// Setting it clears its count, so it need not be read. An ordinary system
	// call would first wake the runtime's monitor thread, and make the arrival late.
	var errno syscall.Errno
	raw, _ := a.file.SyscallConn() // it fails only for a nil file
	err := raw.Read(func(fd uintptr) (done bool) {
		left := time.Until(due)
		if left <= 0 {
			return true
		}
		setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}
		_, _, errno = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
		return errno != 0
	})
	if err != nil || errno != 0 {
		return runtimeAlarm{}.Wait(ctx, due)
	}
	return ctx.Err() == nil
}

func (a *kernelAlarm) Close() { _ = a.file.Close() }
