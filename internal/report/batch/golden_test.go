package batch

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/reporttest"
)

// goldenRuns writes a run for each time per token.
func goldenRuns(t *testing.T, change func(*reporttest.Run), tpotsMS ...float64) []string {
	t.Helper()
	dir := t.TempDir()
	for i, tpotMS := range tpotsMS {
		run := reporttest.Unit("good"+strconv.Itoa(i), tpotMS)
		if serial(i)(run); change != nil {
			change(run)
		}
		run.WriteAt(t, filepath.Join(dir, run.Manifest.RunID))
	}
	return []string{dir}
}

func TestAUnitAgainstTheGoldenRuns(t *testing.T) {
	golden := goldenRuns(t, nil, 19.9, 20, 20.1)
	hotter := func(c float64) func(*reporttest.Run) { return func(r *reporttest.Run) { r.HotterC = c } }
	for name, c := range map[string]struct {
		tpotMS, within float64
		change         func(*reporttest.Run)
		want           summary.Verdict
		says           string
	}{
		"healthy":           {21, 0.1, hotter(4), summary.Accepted, "Next: Pass it on."},
		"faster and cooler": {12, 0.1, hotter(-9), summary.Accepted, "1 of 1 accepted"},
		"no thermal pad": {20, 0.1, hotter(6), summary.Rejected,
			"It runs too hot: temperature_c.max is 54.2 °C. The golden runs have 48.2 °C"},
		"slow because of it":  {24, 0.1, hotter(20), summary.Rejected, "Set this unit aside. Check that the thermal pad"},
		"a slow part":         {23, 0.1, nil, summary.Rejected, "It is too slow: B tpot_ms.p50 is 23.0 ms"},
		"with more allowed":   {23, 0.2, nil, summary.Accepted, "20 % worse"},
		"over its plan alone": {26, 0.5, nil, summary.Rejected, "over its limit of 25 ms. Next: Set this unit aside."},
		"another plan":        {20, 0.1, func(r *reporttest.Run) { r.Manifest.Test.Seed = 2 }, summary.Inconclusive, "another plan"},
		"a trial":             {20, 0.1, func(r *reporttest.Run) { r.Manifest.Mode = manifest.ModeTrial }, summary.Inconclusive, "only a trial"},
		"stopped":             {20, 0.1, func(r *reporttest.Run) { r.Stopped = true }, summary.Inconclusive, "Do not pass this unit yet"},
		"the meter is lost": {20, 0.1, func(r *reporttest.Run) { r.Unplugged = [2]float64{0, 1e6} },
			summary.Inconclusive, "power.mean_w cannot be held against the golden runs"},
		"another set-up": {24, 0.1, func(r *reporttest.Run) { r.Manifest.Config.Board.PowerMode = "7W" },
			summary.Inconclusive, "board.power_mode is 7W against 15W"},
	} {
		run := reporttest.Unit("jetson", c.tpotMS)
		if serial("SN9")(run); c.change != nil {
			c.change(run)
		}
		b, err := Read([]string{run.Write(t)}, Options{Golden: golden, Within: c.within})
		must(t, err)
		text := strings.Join(strings.Fields(written(t, b, "text")), " ")
		if b.Verdict != c.want || !strings.Contains(text, c.says) || !strings.Contains(text, "SN9: ") {
			t.Errorf("%s is %s: %s", name, b.Verdict, text)
		}
	}
}

func TestAPassByASmallFiguresSlackIsExplained(t *testing.T) {
	golden := goldenRuns(t, nil, 19.9, 20, 20.1) // their TTFT is 104 ms, so 10 ms is more than 2 % of it
	for later, explained := range map[float64]bool{0: false, 6: true} {
		run := reporttest.Unit("jetson", 20)
		serial("SN9")(run)
		for i := range run.Requests {
			run.Requests[i].SentMS -= later
		}
		b, err := Read([]string{run.Write(t)}, Options{Golden: golden, Within: 0.02})
		must(t, err)
		text := strings.Join(strings.Fields(written(t, b, "text")), " ")
		if b.Verdict != summary.Accepted || strings.Contains(text, "more room: B ttft_ms.p50 may reach") != explained {
			t.Errorf("%g ms later is %s: %s", later, b.Verdict, text)
		}
	}
}

func TestAUnitWhoseAnswersSurpriseMoreThanTheGoldenRunsIsRejected(t *testing.T) {
	scored := func(surprise float64) func(*reporttest.Run) {
		return func(r *reporttest.Run) {
			for i := range r.Requests {
				r.Requests[i].PromptID = strconv.Itoa(i)
				r.Requests[i].SetNumber(metrics.ScoredTokens, 10)
				r.Requests[i].SetNumber(metrics.SurpriseSum, 10*surprise)
			}
		}
	}
	golden := goldenRuns(t, scored(0.01), 19.9, 20, 20.1)
	for surprise, want := range map[float64]summary.Verdict{0.05: summary.Accepted, 0.6: summary.Rejected} {
		run := reporttest.Unit("jetson", 20)
		serial("SN9")(run)
		scored(surprise)(run)
		b, err := Read([]string{run.Write(t)}, Options{Golden: golden, Within: 0.1})
		if must(t, err); b.Verdict != want {
			t.Errorf("at %g it is %s: %s", surprise, b.Verdict, written(t, b, "text"))
		}
	}
}

func TestALeakIsNotPassedOnThoughThePlanHasNoCriteria(t *testing.T) {
	level, leaking := []string{reporttest.Soak("level", 0).Write(t)}, []string{reporttest.Soak("leaking", 4e6).Write(t)}
	for leak, want := range map[float64]summary.Verdict{0: summary.Accepted, 4e6: summary.Inconclusive} {
		b, err := Read([]string{reporttest.Soak("new", leak).Write(t)}, Options{Golden: level, Within: 0.1})
		must(t, err)
		if text := written(t, b, "md"); b.Verdict != want || strings.Contains(text, "It leaks: engine:main") != (leak > 0) {
			t.Errorf("with %g bytes a second it is %s: %s", leak, b.Verdict, text)
		}
	}
	if _, err := Read(level, Options{Golden: leaking, Within: 0.1}); err == nil || !strings.Contains(err.Error(), "It leaks") {
		t.Errorf("a leaking golden run: %v", err)
	}
}

func TestGoldenRunsThatDisagreeRejectNoUnitLikeOneOfThem(t *testing.T) {
	b, err := Read([]string{reporttest.Unit("new", 23).Write(t)}, Options{Golden: goldenRuns(t, nil, 16, 24), Within: 0.1})
	must(t, err)
	if text := written(t, b, "md"); b.Verdict != summary.Inconclusive || !strings.Contains(text, "The golden runs disagree") {
		t.Error(text)
	}
}

func TestWhatCannotBeGolden(t *testing.T) {
	unit := []string{reporttest.Unit("new", 20).Write(t)}
	for want, change := range map[string]func(*reporttest.Run){
		"It is rejected":         func(r *reporttest.Run) { r.HotterC = 40 },
		"It is inconclusive":     func(r *reporttest.Run) { r.Stopped = true },
		"It is a trial":          func(r *reporttest.Run) { r.Manifest.Mode = manifest.ModeTrial },
		"It is set up otherwise": func(r *reporttest.Run) { r.Manifest.Config.Board.PowerMode = r.Manifest.RunID },
		"no sound value of power.mean_w": func(r *reporttest.Run) {
			if r.Manifest.Agent.Host == "good0" {
				r.Unplugged = [2]float64{0, 1e6}
			}
		},
	} {
		if _, err := Read(unit, Options{Golden: goldenRuns(t, change, 20, 20)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
