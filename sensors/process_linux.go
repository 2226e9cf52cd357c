package sensors

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// Track adds a process, with all its descendants, to one of Options.Processes.
// A subject may have several at once, and each is dropped when it ends; pid 0
// drops them all. A process born since the clock's origin counts from its
// birth, an older one from now. Track may be called at any time, and never blocks.
func (s *Sampler) Track(subject string, pid int) {
	if t := s.trees[subject]; t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.told = append(t.told, pid)
	}
}

// Tracked returns the processes that a subject had at the latest reading.
func (s *Sampler) Tracked(subject string) []int {
	if t := s.trees[subject]; t != nil {
		return t.appendPIDs(nil)
	}
	return nil
}

// census looks for new processes only when the kernel has given out a new pid.
type census struct {
	procfs.Census
	loadavg *file
	lastPID int64
	skipped int
}

func (c *census) fetch() error {
	var lastPID int64
	if c.loadavg.fetch() == nil {
		lastPID, _ = sysfs.ParseInt(c.loadavg.data[bytes.LastIndexByte(c.loadavg.data, ' ')+1:])
	}
	// Some containers show a made-up figure, so it is not trusted for long.
	if c.skipped++; lastPID != 0 && lastPID == c.lastPID && c.skipped < 20 {
		return nil
	}
	c.lastPID, c.skipped = lastPID, 0
	return c.Update()
}

func (c *census) close() { c.loadavg.close() }

func (s *Sampler) addProcesses() {
	if len(s.options.Processes) == 0 {
		return
	}
	all := &census{loadavg: newFile("/proc/loadavg", 2*oneNumber)}
	// The first look is the long one, and a failure will show again in the run.
	_ = all.fetch()
	s.addSource(all, "/proc", often).apply = func() error { return nil }
	var sinceBoot unix.Timespec
	// This clock exists on every Linux, so the call cannot fail.
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot)
	origin := time.Duration(sinceBoot.Nano()) - trace.Duration(s.options.Clock.Now())
	for _, subject := range s.options.Processes {
		if s.trees[subject] == nil {
			s.trees[subject] = &tree{census: &all.Census, origin: origin.Truncate(procfs.Tick)}
			s.addTree(subject, s.trees[subject])
			s.addPSS(subject, s.trees[subject])
			s.addHeldMemory(subject, s.trees[subject])
			s.addOpenFiles(subject, s.trees[subject])
		}
	}
}

func (s *Sampler) addTree(subject string, t *tree) {
	src := s.addSource(t, "/proc/PID/stat", everyTick)
	column := func(channel trace.Channel) int {
		channel.Name, channel.Subject = subject+"_"+channel.Name, subject
		return s.addColumn(src, channel)
	}
	rss := column(trace.Channel{Name: "rss_bytes", Unit: "bytes", Role: trace.RoleProcessRSS})
	reads := trace.Channel{Name: "disk_read_bytes", Unit: "bytes", Role: trace.RoleProcessDiskRead, Source: "/proc/PID/io"}
	if _, err := os.Stat("/proc/self/io"); err != nil {
		reads.Unavailable = "this kernel does not count a process's reads; that needs CONFIG_TASK_IO_ACCOUNTING"
	}
	counters := [usageCount]int{
		cpuMS:       column(trace.Channel{Name: "cpu_ms", Unit: "ms", Role: trace.RoleProcessCPU}),
		majorFaults: column(trace.Channel{Name: "major_faults_count", Unit: "count", Role: trace.RoleProcessMajorFaults}),
		readBytes:   column(reads),
	}
	wasEmpty := false
	src.apply = func() error {
		if !t.everSeen {
			wasEmpty = true
			return nil
		}
		total := t.total
		if wasEmpty {
			// A figure is a rise between two cells, so the first process needs a 0 to rise from.
			total, wasEmpty = usage{}, false
		}
		for i, column := range counters {
			s.row[column] = float64(total[i])
		}
		if t.readsHidden {
			s.row[counters[readBytes]] = math.NaN()
		}
		if t.rssBytes > 0 {
			s.row[rss] = float64(t.rssBytes)
		}
		return nil
	}
}

// pss is a tree's memory with shared pages divided among their users. To find
// it the kernel walks every page under the process's memory lock.
type pss struct {
	tree  *tree
	pids  []int
	buf   [2048]byte
	bytes int64
}

func (p *pss) fetch() error {
	p.bytes = 0
	p.pids = p.tree.appendPIDs(p.pids[:0])
	for _, pid := range p.pids {
		// Not kept open: the file would go on showing the memory from before an exec.
		f, err := sysfs.Open(procfs.Path(pid, "smaps_rollup"))
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		if err != nil {
			continue // it has just ended
		}
		text, _ := f.Read(p.buf[:])
		f.Close()
		kib, _ := sysfs.IntAfter(text, "\nPss:")
		p.bytes += kib * 1024
	}
	return nil
}

func (*pss) close() {}

func (s *Sampler) addPSS(subject string, t *tree) {
	p := &pss{tree: t}
	src := s.addSource(p, "/proc/PID/smaps_rollup", 5*time.Second)
	if _, err := os.Stat("/proc/self/smaps_rollup"); err != nil {
		src.unavailable = "this kernel has no smaps_rollup, which came with Linux 4.14"
	}
	column := s.addColumn(src, trace.Channel{Name: subject + "_pss_bytes", Unit: "bytes", Role: trace.RoleProcessPSS, Subject: subject})
	src.apply = func() error {
		if p.bytes > 0 {
			s.row[column] = float64(p.bytes)
		}
		// However large the model, this takes no more than a thousandth of a core.
		src.dueTick = max(src.dueTick, s.tick+int64(min(1000*src.took, time.Minute)/s.options.Interval))
		return nil
	}
}
