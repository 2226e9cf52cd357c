// Package kmsg reads OOM kills from the kernel log.
package kmsg

import (
	"strconv"
	"strings"
)

// Kill is the kernel's line about one victim.
type Kill struct {
	PID  int // in the initial PID namespace
	Name string
	// StampNS is on the scheduler's clock, which drifts from CLOCK_MONOTONIC.
	StampNS int64
	// RSSBytes is the victim's anonymous, file and shared memory; 0 if not given.
	RSSBytes int64
	// Cgroup says that a control group's limit was reached, not the board's.
	Cgroup bool
}

// Parse reads one record of /dev/kmsg, and reports whether it tells of a kill.
func Parse(record string) (Kill, bool) {
	header, message, _ := strings.Cut(record, ";")
	message, _, _ = strings.Cut(message, "\n")
	fields := strings.Split(header, ",")
	// Whatever a program writes to the log gets a facility above the kernel's 0.
	if priority, err := strconv.ParseUint(fields[0], 10, 32); err != nil || priority > 7 || len(fields) < 3 {
		return Kill{}, false
	}
	cause, victim, _ := strings.Cut(message, "Killed process ")
	number, victim, _ := strings.Cut(victim, " (")
	nameEnd := strings.LastIndex(victim, ") total-vm:")
	pid, err := strconv.ParseInt(number, 10, 32)
	if err != nil || pid <= 0 || nameEnd < 0 {
		return Kill{}, false
	}
	kill := Kill{PID: int(pid), Name: victim[:nameEnd], Cgroup: strings.HasPrefix(cause, "Memory cgroup")}
	if micros, err := strconv.ParseUint(fields[2], 10, 53); err == nil {
		kill.StampNS = int64(micros) * 1000
	}
	for _, key := range []string{"anon-rss:", "file-rss:", "shmem-rss:"} {
		_, size, _ := strings.Cut(victim[nameEnd:], key)
		size, _, _ = strings.Cut(size, "kB")
		if kib, err := strconv.ParseUint(size, 10, 40); err == nil {
			kill.RSSBytes += int64(kib) << 10
		}
	}
	return kill, true
}
