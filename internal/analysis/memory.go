package analysis

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// What each row adds to the peak memory of an analysis and its report, as measured.
const (
	bytesPerRequest = metrics.BytesPerRequest
	bytesPerMarked  = 200 // a request that has marks
	bytesPerMark    = 50
	bytesPerEvent   = 60 // a dropped arrival, or the end of a cycle
	// smallBytes is not worth a check, and is what the rest of an analysis takes.
	smallBytes = 32 << 20
)

// freeMemory counts the garbage of an earlier analysis as free.
func freeMemory() int64 {
	runtime.GC()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	return min(procfs.MemoryRoom(), math.MaxInt64/2) + int64(heap.HeapIdle-heap.HeapReleased)
}

// budget ends an analysis that cannot fit with an error, before the kernel ends it.
// Once it is spent, rows are counted and not kept, so that the error can give the need.
type budget struct {
	need atomic.Int64
	// room is the most that the need may be. It is found when the need first passes small.
	room  func() int64
	small int64
}

func newBudget(small int64, free func() int64) *budget {
	return &budget{room: sync.OnceValue(free), small: small}
}

// take reports whether so many more bytes may be kept.
func (b *budget) take(bytes int64) bool {
	need := b.need.Add(bytes)
	return need <= b.small || need <= b.room()
}

func (b *budget) check(dir string) error {
	if b.take(0) {
		return nil
	}
	return fmt.Errorf("%s: its analysis needs about %d MiB of memory, and there are %d MiB; "+
		"the record is unharmed, so copy the folder to a larger machine and use it there",
		dir, (b.need.Load()+b.small)>>20, (b.room()+b.small)>>20)
}

// bytesToKeep is what the journal would grow by. A send is counted with its request.
func (j *journal) bytesToKeep(e trace.Event) int64 {
	switch e.Kind {
	case trace.EventDropped, trace.EventServerStart, trace.EventCycleEnd, trace.EventFrames:
		return bytesPerEvent
	case trace.EventMark:
		first := e.RequestID != j.lastMarked && j.marks[e.RequestID] == nil
		if j.lastMarked = e.RequestID; first {
			return bytesPerMarked + bytesPerMark
		}
		return bytesPerMark
	}
	return 0
}
