package report

import (
	"strings"
	"testing"

	"edgesoak/internal/report/reporttest"
)

func TestACapacityStatesItsSLOAndItsStepsAreOnTheTimeline(t *testing.T) {
	run := reporttest.Capacity()
	says(t, brief(t, run), "carries 2 clients", "TTFT ≤ 500 ms")
	page := render(t, run.Write(t), "html")
	for _, step := range []string{"B/1", "B/2", "B/3"} {
		if !strings.Contains(page, `"`+step+`"`) {
			t.Errorf("the timeline has no lane for %s", step)
		}
	}
}
