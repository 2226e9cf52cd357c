package report

import (
	"math"
	"strings"
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func TestARequestsPeakIsFromTheReadingsWithinIt(t *testing.T) {
	p := peaks{meters: map[string]*meterPeaks{}}
	for _, open := range [][2]float64{{100, 160}, {110, 400}, {205, 245}, {500, 600}} {
		p.requests = append(p.requests, attempt{Request: &analysis.Request{SentMS: open[0], DoneMS: open[1]}})
	}
	for i, watts := range []float64{20, 7.5, 11.05, 12, 7.5, 7.5, 7.5, 7.5, 30, 9, 40} {
		status := map[bool]string{false: trace.PowerOK, true: trace.PowerClipped}[watts == 40]
		p.add(trace.PowerReading{ElapsedMS: 50 * float64(i+1), Meter: "dc", Watts: watts, Status: status})
	}
	if p.of("dc", 0) != 11.05 || p.of("dc", 1) != 12 || !math.IsNaN(p.of("dc", 2)) || !math.IsNaN(p.of("dc", 3)) ||
		!math.IsNaN(p.of("wall", 0)) {
		t.Errorf("the peaks are %v", p.meters["dc"].watts)
	}
}

func TestAbandonedRequestsAreNotShownAsFailures(t *testing.T) {
	for _, abandoned := range []bool{true, false} {
		run := reporttest.New("gone")
		run.Group(manifest.Group{Name: "B"}, 4, func(i int) reporttest.Reply {
			return reporttest.Reply{TTFTMS: 100, TPOTMS: 20, Tokens: 10, Edit: func(row *trace.Request) {
				if i == 1 {
					row.Status, row.Abandoned = trace.StatusCancelled, abandoned
				}
			}}
		})
		page := render(t, run.Write(t), "html")
		if strings.Contains(page, ">Failed requests<") == abandoned || strings.Contains(page, `"marks":[`) == abandoned ||
			strings.Contains(page, "They are not failures") != abandoned {
			t.Errorf("a cancelled request with abandoned = %v is in the wrong place", abandoned)
		}
	}
}
