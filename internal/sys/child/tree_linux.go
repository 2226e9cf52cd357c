package child

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// runTag is how the tag of every child of this process begins. The tag is
// what finds a daemon that has left both its group and its parent.
var runTag = sync.OnceValue(func() string {
	return fmt.Sprintf("EDGESOAK_CHILD=%x.%x.", os.Getpid(), time.Now().UnixNano())
})

var tagsGiven atomic.Uint64

func newTag() string { return runTag() + strconv.FormatUint(tagsGiven.Add(1), 10) + "." }

// Tree lists the living processes that belong to p: its group, whatever
// inherited its environment, and their descendants.
func (p *Process) Tree() []int {
	var members []int
	parents := map[int]int{}
	for _, pid := range p.candidates() {
		parent, group, alive := readStat(pid)
		switch {
		case !alive:
		case pid == p.pid || group == p.pid || p.tagged(pid):
			members = append(members, pid)
		default:
			parents[pid] = parent
		}
	}
	for next := 0; next < len(members); next++ {
		for pid, parent := range parents {
			if parent == members[next] {
				members = append(members, pid)
			}
		}
	}
	return members
}

// candidates lists the processes that may belong to p. The kernel hands out
// ids in a circle, so for a young process only those given since need a look,
// which keeps a process for each request cheap.
func (p *Process) candidates() []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1) // what was read is still of use
	var pids []int
	for _, name := range names {
		if name[0] >= '1' && name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	if time.Since(p.started) < time.Minute && newestPID() >= p.pid {
		return slices.DeleteFunc(pids, func(pid int) bool { return pid < p.pid })
	}
	return pids
}

// newestPID returns the id that the kernel gave last, or 0.
func newestPID() int {
	data, _ := os.ReadFile("/proc/loadavg")
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(data[bytes.LastIndexByte(data, ' ')+1:])))
	return pid
}

func readStat(pid int) (parent, group int, alive bool) {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name, in brackets, may hold anything.
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	const state, ppid, pgrp, threads = 0, 1, 2, 17
	if len(fields) <= threads {
		return 0, 0, false
	}
	parent, _ = strconv.Atoi(fields[ppid])
	group, _ = strconv.Atoi(fields[pgrp])
	// A zombie with more threads still holds its memory and its port.
	dead := (fields[state] == "Z" || fields[state] == "X") && fields[threads] == "1"
	return parent, group, !dead
}

func (p *Process) tagged(pid int) bool {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environment, []byte(p.tag))
}
