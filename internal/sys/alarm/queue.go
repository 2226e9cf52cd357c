package alarm

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const never = time.Duration(math.MaxInt64)

// queue keeps the kernel's timer set for the earliest alarm. Its times count from the epoch.
type queue struct {
	// arm sets the timer to expire after a wait above 0.
	arm func(wait time.Duration)

	mu      sync.Mutex
	waiting []*Alarm // a handful
	armed   time.Duration
}

// UseKernelTimer makes all later alarms share one timer of the kernel, where it has one.
func UseKernelTimer() { wanted.Store(true) }

var wanted atomic.Bool

// shared is nil while Go's own timers are in use.
func shared() *queue {
	if !wanted.Load() {
		return nil
	}
	return kernelQueue()
}

// kernelQueue is nil where the kernel cannot do the job.
var kernelQueue = sync.OnceValue(func() *queue {
	q := &queue{armed: never}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.arm = openTimer(q.ringDue); q.arm == nil {
		return nil
	}
	return q
})

func (q *queue) set(a *Alarm, due, period time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forget(a)
	a.due, a.period = due, period
	q.waiting = append(q.waiting, a)
	q.rearm()
}

func (q *queue) remove(a *Alarm) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forget(a)
	q.rearm()
}

func (q *queue) forget(a *Alarm) {
	if i := slices.Index(q.waiting, a); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	select {
	case <-a.ring:
	default:
	}
}

// ringDue may be called at any time, and rings no alarm early.
func (q *queue) ringDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	moment := time.Now()
	now := moment.Sub(epoch)
	q.waiting = slices.DeleteFunc(q.waiting, func(a *Alarm) (done bool) {
		if a.due > now {
			return false
		}
		select {
		case a.ring <- moment:
		default:
		}
		if a.period > 0 {
			a.due += ((now-a.due)/a.period + 1) * a.period
		}
		return a.period == 0
	})
	if q.armed <= now {
		q.armed = never
	}
	q.rearm()
}

// rearm leaves the timer to run out if no alarm waits.
func (q *queue) rearm() {
	earliest := never
	for _, a := range q.waiting {
		earliest = min(earliest, a.due)
	}
	if earliest != never && earliest != q.armed {
		q.armed = earliest
		now := time.Since(epoch)
		q.arm(max(earliest, now+1) - now)
	}
}
