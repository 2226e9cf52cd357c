package sensors

import (
	"slices"
	"sync"
	"time"

	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
)

// usage is what a process and the children that it waited for have used.
type usage [usageCount]int64

const (
	cpuMS = iota
	majorFaults
	readBytes
	usageCount
)

// tree is the input for all the processes of one subject.
type tree struct {
	census *procfs.Census
	origin time.Duration // the run's, on CLOCK_BOOTTIME

	// mu guards told, and the members slice against appendPIDs.
	mu      sync.Mutex
	told    []int
	members []*member // parents before their children

	censusVersion int
	scratch       []int
	buf           [1024]byte

	everSeen    bool
	total       usage
	rssBytes    int64
	readsHidden bool // some process belongs to another user
}

// member holds files that stay with its process, even if the pid is used again.
type member struct {
	pid      int
	parent   *member
	stat, io *sysfs.File
	born     time.Duration
	gone     bool

	now, counted usage
	rssBytes     int64
	// prepaid is the usage of children that have ended. It has been counted,
	// and comes round again in this process's figures once it has waited for them.
	prepaid      usage
	prepaidTicks int
}

func (t *tree) fetch() error {
	t.admit()
	for _, m := range t.members {
		m.gone = !m.read(t.buf[:])
	}
	t.tally()
	return nil
}

// admit takes in the processes that Track has named, and new descendants.
func (t *tree) admit() {
	t.mu.Lock()
	told := t.told
	t.told = nil
	t.mu.Unlock()
	for _, pid := range told {
		if pid > 0 {
			t.add(pid, nil)
			continue
		}
		for _, m := range t.members {
			m.gone = !m.read(t.buf[:])
		}
		t.tally()
		t.close()
	}
	version := t.census.Version()
	if version == t.censusVersion && len(told) == 0 {
		return
	}
	t.censusVersion = version
	for i := 0; i < len(t.members); i++ { // members grows meanwhile
		t.scratch = t.census.AppendChildren(t.scratch[:0], t.members[i].pid)
		for _, pid := range t.scratch {
			t.add(pid, t.members[i])
		}
	}
}

func (t *tree) add(pid int, parent *member) {
	if slices.ContainsFunc(t.members, func(m *member) bool { return m.pid == pid }) {
		return
	}
	stat, err := sysfs.Open(procfs.Path(pid, "stat"))
	if err != nil {
		return
	}
	m := &member{pid: pid, parent: parent, stat: stat}
	m.io, _ = sysfs.Open(procfs.Path(pid, "io"))
	// One that is older than its parent was the child of an earlier holder of that pid.
	if !m.read(t.buf[:]) || parent != nil && m.born < parent.born {
		m.close()
		return
	}
	if m.born < t.origin {
		m.counted = m.now
	}
	t.everSeen = true
	t.mu.Lock()
	defer t.mu.Unlock()
	t.members = append(t.members, m)
}

// read reports whether the process is still there.
func (m *member) read(buf []byte) bool {
	text, _ := m.stat.Read(buf)
	stat, ok := procfs.ParseStat(text)
	if !ok {
		return false
	}
	m.born, m.rssBytes = stat.Start, stat.RSSBytes
	m.now[cpuMS] = (stat.CPU + stat.ReapedCPU).Milliseconds()
	m.now[majorFaults] = stat.MajorFaults + stat.ReapedMajorFaults
	if m.io != nil {
		text, _ = m.io.Read(buf)
		if n, ok := sysfs.IntAfter(text, "\nread_bytes:"); ok {
			m.now[readBytes] = n
		}
	}
	return true
}

// tally adds what is new to the totals, and drops the members that have ended.
func (t *tree) tally() {
	for _, m := range slices.Backward(t.members) {
		if m.gone && m.parent != nil {
			for i := range m.counted {
				m.parent.prepaid[i] += m.counted[i] + m.prepaid[i]
			}
			m.parent.prepaidTicks = 2
		}
	}
	t.rssBytes = 0
	living, hidden := false, false
	for _, m := range t.members {
		if m.gone {
			m.close()
			continue
		}
		m.addNewUsage(&t.total)
		t.rssBytes += m.rssBytes
		living, hidden = true, hidden || m.io == nil && m.rssBytes > 0
	}
	if living {
		t.readsHidden = hidden
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.members = slices.DeleteFunc(t.members, func(m *member) bool { return m.gone })
}

func (m *member) addNewUsage(total *usage) {
	for i := range total {
		rise := max(m.now[i]-m.counted[i], 0)
		repeated := min(rise, m.prepaid[i])
		total[i] += rise - repeated
		m.prepaid[i] -= repeated
	}
	m.counted = m.now
	// A parent that does not wait for its children never gets their figures.
	if m.prepaidTicks = max(m.prepaidTicks-1, 0); m.prepaidTicks == 0 {
		m.prepaid = usage{}
	}
}

func (t *tree) appendPIDs(pids []int) []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.members {
		pids = append(pids, m.pid)
	}
	return pids
}

func (t *tree) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.members {
		m.close()
	}
	t.members = nil
}

func (m *member) close() {
	m.stat.Close()
	if m.io != nil {
		m.io.Close()
	}
}
