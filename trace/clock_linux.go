package trace

import (
	"time"

	"golang.org/x/sys/unix"
)

func monotonicNS() int64 { return clockNS(unix.CLOCK_MONOTONIC) }

func clockNS(id int32) int64 {
	var ts unix.Timespec
	// These clocks exist on every Linux, so the call cannot fail.
	_ = unix.ClockGettime(id, &ts)
	return ts.Nano()
}

func readClockOffsets() clockOffsets {
	for range 100 {
		monotonic, boot, wall := monotonicNS(), clockNS(unix.CLOCK_BOOTTIME), clockNS(unix.CLOCK_REALTIME)
		// A thread that was preempted between the readings would see a step that never was.
		if time.Duration(monotonicNS()-monotonic) < smallestStep/10 {
			return clockOffsets{asleep: time.Duration(boot - monotonic), wall: time.Duration(wall - boot), known: true}
		}
	}
	return clockOffsets{}
}
