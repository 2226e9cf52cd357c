package analysis

import (
	"fmt"
	"strings"
	"testing"

	"edgesoak/trace"
)

func freeBytes(n int64) func() int64 { return func() int64 { return n } }

func TestARunThatCannotFitIsAnErrorAndNeverAPartOfItsFigures(t *testing.T) {
	const rows = 50
	for name, c := range map[string]struct {
		event trace.Event
		need  int64
	}{
		"requests": {trace.Event{Kind: trace.EventWarning}, rows * bytesPerRequest},
		"drops":    {trace.Event{Kind: trace.EventDropped, Group: "P"}, rows * (bytesPerRequest + bytesPerEvent)},
		"marks":    {trace.Event{Kind: trace.EventMark, Reason: "first_visible"}, rows * (bytesPerRequest + bytesPerMarked + bytesPerMark)},
	} {
		f := newFixture(t)
		f.plan("P", viaProduct)
		f.replies("P", 1000, rows)
		for i := range rows {
			c.event.RequestID = fmt.Sprintf("r%d", i+1)
			f.event(c.event)
		}
		dir := f.write()
		if run, err := read(dir, false, newBudget(0, freeBytes(c.need)), Options{}, nil); err != nil || run.Requests.Len() != rows {
			t.Errorf("%s, with just enough memory: %v", name, err)
		}
		for _, free := range []int64{c.need - 1, 1000} {
			memory := newBudget(0, freeBytes(free))
			_, err := read(dir, false, memory, Options{}, nil)
			if err == nil || !strings.Contains(err.Error(), dir+": its analysis needs about") || memory.need.Load() != c.need {
				t.Errorf("%s in %d bytes: counted %d of %d, and got %v", name, free, memory.need.Load(), c.need, err)
			}
		}
	}
}
