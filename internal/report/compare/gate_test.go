package compare

import (
	"encoding/xml"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

// noisy is a run whose four gated figures each have a noise of their own, which is the hardest case for a pass.
func noisy(random *rand.Rand, slowness float64, onlyTPOT bool) *Run {
	around := func(value float64, slowed bool) float64 {
		if slowed {
			value *= slowness
		}
		return value * (1 + 0.02*random.NormFloat64())
	}
	s := &summary.Summary{Complete: true, Verdict: summary.Accepted, Groups: []summary.Group{{Name: "B"}}}
	run := &Run{Verdict: s.Verdict, Complete: true, summary: s, manifest: &manifest.Manifest{}, readings: map[Subject]reading{}}
	for _, f := range gatedFigures(s, nil)[:4] {
		run.readings[f.Subject] = reading{value: around(100, !onlyTPOT || f.Metric == "tpot_ms.p50")}
	}
	return run
}

func TestTheGateOver200Pairs(t *testing.T) {
	for _, c := range []struct {
		name                    string
		slowness                float64
		onlyTPOT                bool
		passes, fails, mostPass int
		mostFail                int
	}{
		{name: "no change", slowness: 1, passes: 180, mostPass: 200, mostFail: 10},
		{name: "20 % in all figures", slowness: 1.2, fails: 190, mostFail: 200},
		{name: "20 % in one figure", slowness: 1.2, onlyTPOT: true, fails: 190, mostFail: 200},
		{name: "10 % in one figure", slowness: 1.1, onlyTPOT: true, mostPass: 20, mostFail: 200},
	} {
		counts := map[summary.Result]int{}
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 17))
			var base, candidate []*Run
			for range 3 {
				base, candidate = append(base, noisy(random, 1, false)), append(candidate, noisy(random, c.slowness, c.onlyTPOT))
			}
			g, err := gate(newSetup(1, base...), newSetup(2, candidate...), GateOptions{Tolerance: 0.1})
			if err != nil || len(g.Figures) != 4 {
				t.Fatalf("%+v, %v", g, err)
			}
			counts[g.Result]++
		}
		t.Logf("%s: %v", c.name, counts)
		if passes, fails := counts[summary.Pass], counts[summary.Fail]; passes < c.passes || passes > c.mostPass || fails < c.fails ||
			fails > c.mostFail {
			t.Errorf("%s: want %+v", c.name, c)
		}
	}
}

// side writes a folder of repeats, each a little slower than the one before.
func side(t *testing.T, name string, runs int, tpotMS float64, change func(*reporttest.Run)) string {
	t.Helper()
	dir := t.TempDir()
	for i := range runs {
		run := reporttest.Unit("board", tpotMS*(1+0.004*float64(i)))
		if run.Manifest.RunID = name + strconv.Itoa(i); change != nil {
			change(run)
		}
		run.WriteAt(t, filepath.Join(dir, run.Manifest.RunID))
	}
	return dir
}

func TestWhatDecidesTheGate(t *testing.T) {
	baseline := side(t, "base", 3, 10, nil)
	noCriteria := func(r *reporttest.Run) { r.Manifest.Test.Criteria = nil }
	for name, c := range map[string]struct {
		runs    int
		tpotMS  float64
		change  func(*reporttest.Run)
		metrics []Subject
		want    summary.Result
		says    string
	}{
		"the same":                   {3, 10, nil, nil, summary.Pass, "GATE PASSED"},
		"faster":                     {3, 5, nil, nil, summary.Pass, "-50 %"},
		"one new run":                {1, 10, nil, nil, summary.Pass, "1 new run against a baseline of 3"},
		"twice as slow":              {3, 20, nil, nil, summary.Fail, "B tpot_ms.p50 (time per token) is 20.1 ms against 10.0 ms, 100 % worse"},
		"slower with other criteria": {3, 20, noCriteria, nil, summary.Fail, "The criteria have changed"},
		"the same, other criteria":   {3, 10, noCriteria, nil, summary.Pass, "The criteria have changed"},
		"at the tolerance":           {3, 10.99, nil, nil, summary.Undecided, "Make more runs"},
		"rejected, and no slower":    {3, 10, func(r *reporttest.Run) { r.HotterC = 40 }, nil, summary.Fail, "over its limit of 80 °C"},
		"stopped":                    {3, 10, func(r *reporttest.Run) { r.Stopped = true }, nil, summary.Undecided, "let it finish"},
		"another test":               {3, 20, func(r *reporttest.Run) { r.Manifest.Test.Seed = 2 }, nil, summary.Undecided, "different tests"},
		"the meter is lost": {3, 10, func(r *reporttest.Run) { r.Unplugged = [2]float64{0, 1e6} },
			nil, summary.Undecided, "not every run has"},
		"fast survivors": {3, 5, func(r *reporttest.Run) { noCriteria(r); r.Requests[2].Status = trace.StatusTimeout },
			[]Subject{{Group: "B", Metric: "tpot_ms.p50"}}, summary.Undecided, "survivors"},
		"a figure that held": {3, 20, nil, []Subject{{Group: "B", Metric: "ttft_ms.p95"}, {Group: "B", Metric: "failure_rate"}},
			summary.Pass, "2 passed"},
		"a rate that fell":      {3, 20, nil, []Subject{{Group: "B", Metric: "tokens_per_s"}}, summary.Fail, "tokens_per_s"},
		"a rate that went up":   {3, 5, nil, []Subject{{Group: "B", Metric: "tokens_per_s"}}, summary.Pass, "better"},
		"the whole run's watts": {3, 10, nil, []Subject{{Metric: "power.mean_w"}}, summary.Pass, "8.04 W"},
	} {
		t.Run(name, func(t *testing.T) {
			g, err := GateFolders(baseline, side(t, "new", c.runs, c.tpotMS, c.change), GateOptions{Tolerance: 0.1, Metrics: c.metrics})
			if err != nil {
				t.Fatal(err)
			}
			written := map[string]string{}
			for _, format := range append([]string{"junit"}, Formats...) {
				var out strings.Builder
				if err := g.Write(&out, format, layout.Screen{}); err != nil {
					t.Fatal(err)
				}
				written[format] = out.String()
			}
			if text := strings.Join(strings.Fields(written["text"]), " "); g.Result != c.want || !strings.Contains(text, c.says) ||
				!strings.Contains(text, "Next: ") {
				t.Errorf("got %s:\n%s", g.Result, written["text"])
			}
			var suite struct {
				Failures int `xml:"failures,attr"`
				Errors   int `xml:"errors,attr"`
			}
			err = xml.Unmarshal([]byte(written["junit"]), &suite)
			if err != nil || (suite.Failures > 0) != (c.want == summary.Fail) || (suite.Failures+suite.Errors == 0) != (c.want == summary.Pass) {
				t.Errorf("JUnit has %+v: %v", suite, err)
			}
		})
	}
}

func TestOneRunASideDecidesNoGate(t *testing.T) {
	for _, tpotMS := range []float64{10, 20} {
		if g, err := GateFolders(side(t, "base", 1, 10, nil), side(t, "new", 1, tpotMS, nil), GateOptions{Tolerance: 0.1}); err != nil ||
			g.Result != summary.Undecided {
			t.Errorf("at %v ms: %+v, %v", tpotMS, g, err)
		}
	}
}

func TestGateRefusals(t *testing.T) {
	baseline, other := side(t, "base", 2, 10, nil), side(t, "other", 2, 10, nil)
	mixed := side(t, "new", 2, 10, func(r *reporttest.Run) { r.Manifest.Config.Board.PowerMode = r.Manifest.RunID })
	for want, c := range map[string]struct{ dir, group, metric string }{
		"are the same run": {baseline, "B", "ttft_ms.p50"}, "more than one set-up": {mixed, "B",
			"ttft_ms.p50"}, "is not a run folder": {t.TempDir(), "B", "ttft_ms.p50"},
		"no run has a group": {other, "X", "ttft_ms.p50"}, "no run has a sound value": {other, "B",
			"startup_ms.p50"}, "neither more nor less": {other, "B", "input_tokens.p50"},
	} {
		if _, err := GateFolders(baseline, c.dir, GateOptions{
			Tolerance: 0.1, Metrics: []Subject{{Group: c.group, Metric: c.metric}},
		}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for text, want := range map[string]float64{"10%": 0.1, "2.5 %": 0.025, "10": -1, "0.1": -1, "-5%": -1, "NaN%": -1, "%": -1} {
		if got, err := ParseTolerance(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func TestTheGateSeesLossesThatLeaveTheMediansAlone(t *testing.T) {
	for what, lose := range map[string]func(*summary.Group, int){
		"were dropped":   func(g *summary.Group, n int) { g.Dropped = n },
		"were abandoned": func(g *summary.Group, n int) { g.Abandoned = n },
	} {
		for lost, want := range map[int]summary.Result{13: summary.Pass, 40: summary.Undecided} {
			random := rand.New(rand.NewPCG(1, 17))
			var sides [2][]*Run
			for i := range 6 {
				run := noisy(random, 1, false)
				group := &run.summary.Groups[0]
				group.Attempts, group.Scheduled = 100, 100
				lose(group, []int{10, lost}[i%2])
				sides[i%2] = append(sides[i%2], run)
			}
			g, err := gate(newSetup(1, sides[0]...), newSetup(2, sides[1]...), GateOptions{Tolerance: 0.2})
			if err != nil || g.Result != want || want != summary.Pass && !strings.Contains(g.Reasons[0], what) {
				t.Errorf("%d against 10 %s: %+v, %v", lost, what, g, err)
			}
		}
	}
}
