package standings

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/decide"
)

// example is a finished search of two models by three thread counts. The second
// model takes half the energy, and each step in threads a fifth more and 100 ms less.
// The last candidate never ran.
func example(model string) *Search {
	s := New("out/s", &seriesfile.Series{Name: "kiosk", End: seriesfile.EndDone, Search: &seriesfile.Search{
		Group: "B", Metric: "power.j_per_token", Own: 1,
		Vary: []seriesfile.Setting{{Key: "model", Values: []any{"m/q8_0.gguf", model}}, {Key: "-t", Values: []any{-1.0, 4.0, 6.0}}},
	}})
	add := func(id, round int, value float64) *Run {
		ttft := summary.Criterion{Group: "B", Metric: "ttft_ms.p50", Max: new(450.0), Value: new(float64(500 - id%3*100))}
		roomy := summary.Criterion{Group: "B", Metric: "tpot_ms.p50", Max: new(450.0), Value: new(10.0)}
		s.Runs = append(s.Runs, Run{ID: "run", Criteria: []summary.Criterion{roomy, ttft}, Trial: decide.Trial{Candidate: id, Round: round, Value: value}})
		return &s.Runs[len(s.Runs)-1]
	}
	for id := range 5 {
		add(id, 1, math.Pow(1.2, float64(id%3))/float64(1+id/3))
	}
	add(3, decide.Whole, 0.5).Out = decide.Rejected
	add(4, decide.Whole, 0.61).Passed = true
	return s
}

func TestTheHeadlineIsTheWinnersConfirmedFigure(t *testing.T) {
	r := example("m/q4_k_m.gguf").Report()
	if want := "Ship q4_k_m, 4 threads: 0.610 J a token, 50 % below the plan's own set-up in short runs"; r.Headline != want || r.Complete {
		t.Errorf("%s; complete is %v", r.Headline, r.Complete)
	}
}

func TestEffectsHoldOnAPartOfTheGrid(t *testing.T) {
	for i, want := range []float64{2, 1, 1 / 1.2, 1, 1.2} {
		if got := example("q4.gguf").Report().Effects[i]; got.Ratio == nil || math.Abs(*got.Ratio-want) > 1e-6 {
			t.Errorf("%s: %v, want %v", got.label, human.Optional(got.Ratio, human.Exact), want)
		}
	}
}

func TestTheFrontIsAgainstTheTightestLimit(t *testing.T) {
	f := example("q4.gguf").Report().front()
	for id, want := range []bool{false, false, true, true, true} {
		if f.criterion.Metric != "ttft_ms.p50" || f.points[id].Joined != want {
			t.Errorf("against %s, candidate %d is %+v", f.title(), id, f.points[id])
		}
	}
}

func TestASettingStaysText(t *testing.T) {
	r := example("=cmd<script>\x1b[2J.gguf").Report()
	for _, format := range report.Formats {
		var out bytes.Buffer
		if err := r.Write(&out, format, false, layout.Screen{}); err != nil {
			t.Fatal(err)
		}
		bad := map[string]string{"csv": ",=cmd", "html": "cmd<script>", "junit": "cmd<script>", "md": "cmd<script>"}[format]
		if text := out.String(); !strings.Contains(text, "cmd") || strings.Contains(text, "\x1b") || bad != "" && strings.Contains(text, bad) {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}

func TestWilsonsInterval(t *testing.T) {
	// With no success in n, the upper end is z²/(n+z²).
	if got, want := wilsonBound(0, 10, false), 6.635776/16.635776; math.Abs(got-want) > 1e-9 || math.Abs(wilsonBound(1, 10, true)-(1-want)) > 1e-9 {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestALongReasonIsGivenOnce(t *testing.T) {
	const reason = "power mode 15W needs a reboot, which edgesoak never does; run 'sudo nvpmodel -m 2'"
	s := example("q4.gguf")
	s.Runs = s.Runs[:3]
	for id := 3; id < 6; id++ {
		s.File.Search.Skip(id, reason)
	}
	var out bytes.Buffer
	if err := s.Report().Write(&out, "md", false, layout.Screen{}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Count(text, "needs a reboot") != 1 || strings.Count(text, "as for q4") != 2 {
		t.Error(text)
	}
}

func TestAWinnerAtTheTopOfItsRangeMayCarryMore(t *testing.T) {
	for _, top := range []bool{false, true} {
		s := example("q4.gguf")
		s.Runs[len(s.Runs)-1].TopOfRange = top
		if notes := strings.Join(s.Report().Notes, " "); strings.Contains(notes, "may carry more") != top {
			t.Errorf("top is %v: %s", top, notes)
		}
	}
}
