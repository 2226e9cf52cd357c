package procfs

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is what every process had used at one moment.
type Snapshot struct {
	at    time.Time
	stats map[int]Stat
}

// TakeSnapshot reads every process that this user may see.
func TakeSnapshot() Snapshot {
	snapshot := Snapshot{at: time.Now(), stats: map[int]Stat{}}
	pids, _ := PIDs()
	for _, pid := range pids {
		if stat, err := ReadStat(pid); err == nil {
			snapshot.stats[pid] = stat
		}
	}
	return snapshot
}

// Busy is a process that used the processor between two snapshots.
type Busy struct {
	PID  int
	Name string
	// Share is of one core, and takes in the children that it waited for.
	Share float64
}

// BusySince names the processes that have used at least minShare of a core
// since before, the busiest first, leaving out the trees of the given pids.
func (s Snapshot) BusySince(before Snapshot, minShare float64, except ...int) []Busy {
	elapsed := s.at.Sub(before.at)
	used := map[int]time.Duration{}
	reaped := map[int]time.Duration{}
	for pid, stat := range s.stats {
		old := before.stats[pid]
		if old.Start != stat.Start {
			old = Stat{}
		}
		used[pid], reaped[pid] = stat.CPU-old.CPU, stat.ReapedCPU-old.ReapedCPU
	}
	// A child that ended brings its parent all that it ever used, not only its latest work.
	for pid, old := range before.stats {
		if now, alive := s.stats[pid]; alive && now.Start == old.Start {
			continue
		}
		heir := before.ancestor(old.Parent, func(pid int) bool { _, alive := s.stats[pid]; return alive })
		reaped[heir] -= old.CPU + old.ReapedCPU
	}
	var busy []Busy
	for pid := range s.stats {
		share := float64(used[pid]+max(reaped[pid], 0)) / float64(max(elapsed, Tick))
		if share > 0 && share >= minShare && s.ancestor(pid, func(pid int) bool { return slices.Contains(except, pid) }) == 0 {
			busy = append(busy, Busy{PID: pid, Name: Name(pid), Share: share})
		}
	}
	slices.SortFunc(busy, func(a, b Busy) int { return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.PID, b.PID)) })
	return busy
}

// ancestor returns the nearest match among pid and its ancestors, or 0.
func (s Snapshot) ancestor(pid int, matches func(int) bool) int {
	// A snapshot is not taken in one instant, so a reused pid could close a loop.
	for range len(s.stats) {
		if pid == 0 || matches(pid) {
			return pid
		}
		pid = s.stats[pid].Parent
	}
	return 0
}
