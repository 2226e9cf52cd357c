package dashboard

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/headless"
)

func TestTheFullestScreenFits80By24(t *testing.T) {
	points := make([]*float64, headless.TrendPoints)
	points[0], points[2], points[59] = new(100.0), new(500.0), new(900.0)
	status := headless.Status{
		Running: true, Folder: "/" + strings.Repeat("deep/", 40) + "RUN\x1b[2J", Phase: "running", Group: "B", Done: 3, Total: 60,
		LeftS: new(90.0), TTFTMS: new(410.0), Watts: new(9.5), MemoryAvailableBytes: new(2e9), DiskFreeBytes: new(int64(1e9)),
		Trends: &headless.Trends{StepS: 2, TTFTMS: points, Watts: points, TemperatureC: points},
	}
	now := time.Now()
	soFar := &SoFar{Read: now.Add(-7 * time.Second), Test: manifest.Test{Groups: []manifest.Group{
		{Name: "A", DurationMS: 1e6}, {Name: "B"}, {Name: "C", Requests: 5}, {Name: "E", DurationMS: 3.6e6},
		{Name: "E/B", Role: manifest.RolePart},
	}}}
	for range 30 {
		soFar.Criteria = append(soFar.Criteria, summary.Criterion{Group: "E", Metric: "temperature_c.max", Max: new(80.0)})
	}
	soFar.Criteria = append(soFar.Criteria,
		summary.Criterion{Group: "A", Metric: "ttft_ms.p50", Max: new(500.0), Value: new(400.0)},
		summary.Criterion{Group: "B", Metric: "success", Min: new(50.0), Value: new(3.0), Result: summary.Undecided},
		summary.Criterion{Group: "B", Metric: "ttft_ms.p95", Max: new(500.0), Value: new(900.0)})

	screen := Screen(status, soFar, now)
	lines := strings.Split(screen, "\n")
	for _, line := range lines {
		if utf8.RuneCountInString(line) > 80 || strings.Contains(line, "\x1b") {
			t.Errorf("%q does not fit", line)
		}
	}
	for _, want := range []string{
		"RUN", "about 90 s left", "2 more groups, more than 1 h", "The last 2 min", "TTFT  ▁ ▅ ", "█ 100-900 ms", "read 7 s ago",
		"verdict.\n! B ttft_ms.p95 ", " 900 ms, past the limit of 500 ms\n  A ttft_ms.p50 ", " 400 ms, within 500 ms", "no figure yet", " more\n",
		"\n  B success ", " 3, undecided; the limit is 50",
	} {
		if !strings.Contains(screen, want) || len(lines) > 24 {
			t.Fatalf("want %q in 24 rows:\n%s", want, screen)
		}
	}
}
