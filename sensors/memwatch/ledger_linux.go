package memwatch

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"edgesoak/internal/record/event"
	"edgesoak/sensors/memwatch/internal/bpf"
	"edgesoak/sensors/memwatch/internal/kmsg"
	"edgesoak/trace"
)

const (
	// holdMS is how long a kill waits for its other witnesses before it is recorded.
	holdMS = 1000
	// claimMS is how soon after a kill a death must come to be taken for it,
	// where there is no process id to go by.
	claimMS = 5000
	// keepMS is how long a victim may take to die: it frees gigabytes first.
	keepMS = 120_000
)

// witnesses says which sources there are.
type witnesses struct{ hooks, log, counter bool }

// sighting is what the witnesses had to say at one look.
type sighting struct {
	nowMS   float64
	counted int // the rise of oom_kill in /proc/vmstat, read after the others
	logged  []kmsg.Kill
	marked  []bpf.Victim
}

// ledger joins what the witnesses say into one event for each kill. The
// kernel's counter decides how many there were, and the others say who and when.
type ledger struct {
	has   witnesses
	clock trace.Clock
	emit  func(trace.Event)
	// nested says that we are in a PID namespace, where the kernel's ids are not ours.
	nested bool

	kills  []*kill
	lastMS float64 // of the previous look
	missed int     // kills that the best witness did not see
}

type kill struct {
	kernelPID int // 0 while nobody has named the victim
	ownerPID  int // who it was taken to be, by the time of death
	claimed   bool
	line      *kmsg.Kill
	marked    bool
	atMS      float64
	spreadMS  float64 // how far atMS may be off
	seenMS    float64
	recorded  bool
}

func (l *ledger) add(seen sighting) {
	for range seen.counted {
		l.open(seen.nowMS)
	}
	for _, line := range seen.logged {
		if k := l.match(line.PID, seen.nowMS, func(k *kill) bool { return k.line == nil }); k != nil {
			k.line = &line
			// The log's clock drifts, so it is believed only between the two looks.
			if at := l.clock.At(line.StampNS); !k.marked && at >= k.atMS-k.spreadMS && at <= seen.nowMS {
				k.atMS, k.spreadMS = at, 2*k.spreadMS
			}
		}
	}
	for _, victim := range seen.marked {
		// Each thread of a dying victim may be marked; the first mark is the kill.
		if k := l.match(victim.PID, seen.nowMS, func(*kill) bool { return true }); k != nil && !k.marked {
			k.marked, k.atMS, k.spreadMS = true, l.clock.At(victim.StampNS), 0
		}
	}
	l.lastMS = seen.nowMS
}

func (l *ledger) open(nowMS float64) *kill {
	k := &kill{atMS: (l.lastMS + nowMS) / 2, spreadMS: (nowMS - l.lastMS) / 2, seenMS: nowMS}
	l.kills = append(l.kills, k)
	return k
}

// match finds the kill that a witness speaks of: one with that id which fits,
// or else one that was only counted. It is nil if the kernel counted none.
func (l *ledger) match(pid int, nowMS float64, fits func(*kill) bool) *kill {
	i := slices.IndexFunc(l.kills, func(k *kill) bool { return k.kernelPID == pid && fits(k) })
	if i < 0 {
		i = slices.IndexFunc(l.kills, func(k *kill) bool { return k.kernelPID == 0 && !k.recorded })
	}
	var k *kill
	switch {
	case i >= 0:
		k = l.kills[i]
	case l.has.counter:
		return nil
	default:
		k = l.open(nowMS)
	}
	k.kernelPID = pid
	return k
}

// claim settles whether a process that has just died of SIGKILL was a victim.
func (l *ledger) claim(pid int) bool {
	for _, k := range l.kills {
		if pid != 0 && (k.ownerPID == pid || !l.nested && k.kernelPID == pid) {
			k.claimed = true
			return true
		}
	}
	for _, k := range slices.Backward(l.kills) {
		unnamed := k.kernelPID == 0 || l.nested || pid == 0
		if unnamed && !k.claimed && l.lastMS-k.seenMS <= claimMS {
			k.claimed, k.ownerPID = true, pid
			return true
		}
	}
	return false
}

// settle records the kills that nothing more will be learnt about, or all of them.
func (l *ledger) settle(all bool) {
	for _, k := range l.kills {
		complete := k.kernelPID != 0 && !l.nested && k.marked == l.has.hooks && (k.line != nil) == l.has.log
		if !k.recorded && (all || complete || k.claimed || l.lastMS-k.seenMS >= holdMS) {
			k.recorded = true
			if l.has.hooks && !k.marked || !l.has.hooks && l.has.log && k.line == nil {
				l.missed++
			}
			l.emit(l.event(k))
		}
	}
	l.kills = slices.DeleteFunc(l.kills, func(k *kill) bool { return l.lastMS-k.seenMS > keepMS })
}

func (l *ledger) event(k *kill) trace.Event {
	e := trace.Event{
		ElapsedMS: trace.Millis(trace.Duration(k.atMS)), PID: k.kernelPID,
		Reason: witnesses{hooks: k.marked, log: k.line != nil, counter: true}.method(),
	}
	known := event.OOMKill{RSSBytes: math.NaN()}
	if l.nested && k.kernelPID != 0 {
		e.PID, known.HostPID = 0, strconv.Itoa(k.kernelPID)
	}
	if e.PID == 0 && k.ownerPID != 0 {
		e.PID, known.PIDFrom = k.ownerPID, "time_of_death"
	}
	if k.spreadMS > 0 {
		known.UncertaintyMS = trace.Millis(trace.Duration(k.spreadMS))
	}
	victim := "a process"
	if k.line != nil {
		victim, known.Process = k.line.Name, k.line.Name
		known.RSSBytes = float64(k.line.RSSBytes)
		if k.line.Cgroup {
			known.Limit = "cgroup"
		}
	}
	if e.PID != 0 {
		victim += fmt.Sprintf(" (pid %d)", e.PID)
	}
	e.Message = "the kernel killed " + victim + " for lack of memory"
	return event.With(e, known)
}

// method names the best witness.
func (w witnesses) method() string {
	switch {
	case w.hooks:
		return "ebpf"
	case w.log:
		return "kmsg"
	case w.counter:
		return "vmstat"
	}
	return "none"
}
