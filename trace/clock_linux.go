package trace

import "golang.org/x/sys/unix"

func monotonicNS() int64 {
	var ts unix.Timespec
	// This clock exists on every Linux, so the call cannot fail.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts)
	return ts.Nano()
}
