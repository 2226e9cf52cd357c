package memwatch

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"edgesoak/internal/record/event"
	"edgesoak/sensors/memwatch/internal/bpf"
	"edgesoak/trace"
)

const (
	// maxNamed bounds the events of one report; quieter processes share one more.
	maxNamed = 8
	// idleReports is how long a quiet process keeps its place in the kernel's map.
	idleReports = 15
)

// activity is an amount of swapping and reclaim.
type activity struct{ swapOut, swapIn, stalls, stallNS uint64 }

func (a activity) plus(b activity) activity {
	return activity{a.swapOut + b.swapOut, a.swapIn + b.swapIn, a.stalls + b.stalls, a.stallNS + b.stallNS}
}

func (a activity) since(earlier activity) activity {
	return activity{
		rise(earlier.swapOut, a.swapOut), rise(earlier.swapIn, a.swapIn),
		rise(earlier.stalls, a.stalls), rise(earlier.stallNS, a.stallNS),
	}
}

// rise is how much a counter grew. One that went back, as the kernel's sums
// over processors can, did not grow.
func rise(from, to uint64) uint64 { return max(from, to) - from }

func (a activity) weight() uint64 { return a.swapOut + a.swapIn + a.stalls }

func (a activity) payload() event.Swap {
	return event.Swap{
		OutPages: float64(a.swapOut), InPages: float64(a.swapIn), ReclaimStalls: float64(a.stalls),
		ReclaimStallMS: float64(a.stallNS/1000) / 1000,
	}
}

// swapMeter turns running totals into events. Each page is in exactly one:
// that of a process where a hook saw it, else the one with no process.
type swapMeter struct {
	stallsHooked bool
	nested       bool
	forget       func(pid int) error

	system activity
	// ahead is what the hooks have counted and the kernel's totals do not show yet.
	ahead     activity
	processes map[int]*process
}

type process struct {
	total activity
	idle  int
}

// report returns the events for what happened since the last report.
func (m *swapMeter) report(nowMS float64, system activity, usage map[int]bpf.Usage) []trace.Event {
	counted, changes := system.since(m.system), m.changes(usage)
	m.system = m.system.plus(counted)
	hooked := m.ahead
	for _, c := range changes {
		hooked = hooked.plus(c.activity)
	}
	// From Linux 6.0 a hook fires once for a folio, which may be 512 pages, and
	// does not say how many. The others are known only from the kernel's totals.
	rest := counted.since(hooked)
	if m.ahead = hooked.since(counted); m.stallsHooked {
		rest.stalls = 0
	}

	var events []trace.Event
	for _, c := range changes {
		if c.pid == 0 || len(events) == maxNamed {
			rest = rest.plus(c.activity)
			continue
		}
		name := usage[c.pid].Name
		e, swap := trace.Event{ElapsedMS: nowMS}, c.payload()
		swap.Process = unix.ByteSliceToString(name[:])
		if m.nested {
			swap.HostPID = strconv.Itoa(c.pid)
		} else {
			e.PID = c.pid
			// The hook saw the name of a thread, which need not be the program's.
			if comm, err := os.ReadFile("/proc/" + strconv.Itoa(c.pid) + "/comm"); err == nil {
				swap.Process = strings.TrimSuffix(string(comm), "\n")
			}
		}
		events = append(events, event.With(e, swap))
	}
	if rest.weight() > 0 {
		events = append(events, event.With(trace.Event{ElapsedMS: nowMS}, rest.payload()))
	}
	return events
}

type change struct {
	pid int
	activity
}

// changes lists the processes whose totals grew, the busiest first.
func (m *swapMeter) changes(usage map[int]bpf.Usage) []change {
	var changes []change
	for pid, u := range usage {
		p := m.processes[pid]
		if p == nil {
			p = &process{}
			m.processes[pid] = p
		}
		total := activity{u.SwapOutPages, u.SwapInPages, u.Stalls, u.StallNS}
		if grown := total.since(p.total); grown.weight() > 0 {
			changes = append(changes, change{pid, grown})
			*p = process{total: total}
		} else if p.idle++; pid != 0 && p.idle >= idleReports && m.forget(pid) == nil {
			delete(m.processes, pid)
		}
	}
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.pid, b.pid))
	})
	return changes
}
