package load

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// NewAlarm returns the most punctual alarm that this kernel offers.
func NewAlarm() Alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return runtimeAlarm{}
	}
	return &kernelAlarm{fd: fd, file: os.NewFile(uintptr(fd), "timerfd")}
}

// kernelAlarm waits on a timerfd. The runtime's poller rounds its own timeouts
// to milliseconds, but returns at once when a descriptor becomes ready.
type kernelAlarm struct {
	fd       int // file.Fd would make the file blocking
	file     *os.File
	expiries [8]byte
}

func (a *kernelAlarm) Wait(ctx context.Context, due time.Time) bool {
	if ctx.Err() != nil {
		return false
	}
	_ = a.file.SetReadDeadline(time.Time{}) // an earlier context may have left one
	defer context.AfterFunc(ctx, func() { _ = a.file.SetReadDeadline(time.Now()) })()

	left := time.Until(due)
	if left <= 0 {
		return true
	}
	err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil)
	if err == nil {
		_, err = a.file.Read(a.expiries[:])
	}
	if err != nil {
		return runtimeAlarm{}.Wait(ctx, due)
	}
	return ctx.Err() == nil
}

func (a *kernelAlarm) Close() { _ = a.file.Close() }
