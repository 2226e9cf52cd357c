// Package procfs finds processes and reads their figures from the real /proc.
package procfs

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"edgesoak/internal/sys/sysfs"
)

// Tick is the unit of the kernel's times in /proc, whatever its own timer rate.
const Tick = 10 * time.Millisecond

// exitingFlag is the kernel's PF_EXITING.
const exitingFlag = 0x4

// Stat is the part of /proc/PID/stat that edgesoak uses.
type Stat struct {
	Parent int
	Zombie bool
	// Exiting is set from the moment that a process begins to die. Freeing its memory may then take seconds.
	Exiting bool
	// Start is the process's birth on CLOCK_BOOTTIME.
	Start time.Duration
	// The Reaped figures are those of the children that it has waited for.
	CPU, ReapedCPU                 time.Duration
	MajorFaults, ReapedMajorFaults int64
	RSSBytes                       int64
}

// Path returns the path of one of a process's files.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// ReadStat reads the figures of a process.
func ReadStat(pid int) (Stat, error) {
	text, err := sysfs.Read(Path(pid, "stat"))
	if err != nil {
		return Stat{}, err
	}
	stat, ok := ParseStat(text)
	if !ok {
		return Stat{}, fmt.Errorf("%s is not in the kernel's format", Path(pid, "stat"))
	}
	return stat, nil
}

// ParseStat reads the text of /proc/PID/stat without allocating.
func ParseStat(text []byte) (Stat, bool) {
	// The name may hold spaces and brackets, so fields count from the last bracket.
	end := bytes.LastIndexByte(text, ')')
	if end < 0 || len(text) < end+3 {
		return Stat{}, false
	}
	var field [25]int64 // numbered as in proc(5)
	rest := text[end+3:]
	for i := 4; i < len(field); i++ {
		var ok bool
		if field[i], rest, ok = sysfs.CutInt(rest); !ok {
			return Stat{}, false
		}
	}
	return Stat{
		Parent:            int(field[4]),
		Zombie:            text[end+2] == 'Z' || text[end+2] == 'X',
		Exiting:           field[9]&exitingFlag != 0,
		MajorFaults:       field[12],
		ReapedMajorFaults: field[13],
		CPU:               time.Duration(field[14]+field[15]) * Tick,
		ReapedCPU:         time.Duration(field[16]+field[17]) * Tick,
		Start:             time.Duration(field[22]) * Tick,
		RSSBytes:          field[24] * int64(os.Getpagesize()), // 16 KiB on a Raspberry Pi 5
	}, true
}

// HasEnded reports whether a process is gone, or on its way.
func HasEnded(pid int) bool {
	stat, err := ReadStat(pid)
	return err != nil || stat.Zombie || stat.Exiting
}

// Name returns the kernel's short name for a process, or "" if it is gone.
func Name(pid int) string { return sysfs.Text(Path(pid, "comm")) }
