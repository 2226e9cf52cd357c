package analysis

import (
	"sync/atomic"
	"testing"

	"edgesoak/trace"
)

func TestFewLongRepliesAreReadAhead(t *testing.T) {
	const replies = 200
	long := trace.Request{GapsMS: make([]float64, 1<<18)}
	var parsed atomic.Int64
	rows := func(yield func(trace.Request) bool) {
		for range replies {
			if parsed.Add(1); !yield(long) {
				return
			}
		}
	}
	var seen int64
	for range ahead(rows) {
		if seen++; parsed.Load()-seen > 3 {
			t.Fatalf("%d replies were parsed when reply %d was used", parsed.Load(), seen)
		}
	}
	if seen != replies {
		t.Errorf("got %d replies", seen)
	}
}
