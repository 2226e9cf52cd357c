package report

import (
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/reporttest"
)

func TestAnSLOOnSpeechIsNamedByWhatItBounds(t *testing.T) {
	slo := manifest.SLO{TTFTMS: new(500.0), MaxGapMS: new(50.0)}
	says(t, SLO(slo, metrics.KindOf(metrics.KindVoice)), "first audio ≤ 500 ms, longest silence ≤ 50 ms")
}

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
