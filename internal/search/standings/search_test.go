package standings

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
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
		s.Runs = append(s.Runs, Run{
			ID: "run", Criteria: []summary.Criterion{roomy, ttft}, Trial: decide.Trial{Candidate: id, Round: round, Value: value},
		})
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
	if want := "Ship q4_k_m, 4 threads: 0.610 J a token, 50 % below the plan's own set-up in short runs; " +
		"1 of 6 candidates untested; answers not checked"; r.Headline != want || r.Complete {
		t.Errorf("%s; complete is %v", r.Headline, r.Complete)
	}
}

func TestEffectsHoldOnAPartOfTheGrid(t *testing.T) {
	for i, want := range []float64{2, 1, 1 / 1.2, 1, 1.2} {
		if got := example("q4.gguf").Report().Effects[i]; got.Ratio == nil || math.Abs(*got.Ratio-want) > 1e-5 {
			t.Errorf("%s: %v, want %v", got.label, human.Optional(got.Ratio, human.Exact), want)
		}
	}
}

func TestTheEffectOnATemperatureIsInDegrees(t *testing.T) {
	s := example("q4.gguf")
	s.Metric = "temperature_c.max"
	for i, run := range s.Runs {
		s.Runs[i].Value = float64(70 + 4*(run.Candidate%3) - 10*(run.Candidate/3))
	}
	for i, want := range []string{"+10.0 °C", "0 °C", "-4.0 °C", "0 °C", "+4.0 °C"} {
		if got := s.Report().Effects[i]; got.change() != want || got.Ratio != nil {
			t.Errorf("%s: %q, want %q and no ratio", got.label, got.change(), want)
		}
	}
}

func TestALimitOnMemoryIsShownInBinaryUnits(t *testing.T) {
	memory := summary.Criterion{Group: "B", Metric: "peak_process_rss_bytes", Value: new(float64(300 << 20)), Max: new(float64(1 << 30))}
	if row := criteriaTable([]summary.Criterion{memory}).Rows[0]; row[2].Text != "300 MiB" || row[3].Text != "max 1 GiB" {
		t.Errorf("%+v", row)
	}
}

func TestTheFrontIsOfThoseThatCouldBeShipped(t *testing.T) {
	f := example("q4.gguf").Report().tradeOffs()[0]
	for id, want := range []bool{false, false, true, false, true} {
		if f.criterion.Metric != "ttft_ms.p50" || f.points[id].Joined != want {
			t.Errorf("against %s, candidate %d is %+v", f.title(), id, f.points[id])
		}
	}
}

// threads is a search of two thread counts, of which neither is the plan's own.
func threads(trials ...decide.Trial) *Search {
	s := New("out/s", &seriesfile.Series{Name: "kiosk", End: seriesfile.EndDone, Search: &seriesfile.Search{
		Group: "B", Metric: "tpot_ms.p50", Own: 2, Vary: []seriesfile.Setting{{Key: "-t", Values: []any{2.0, 4.0}}},
	}})
	for i, trial := range trials {
		s.Runs = append(s.Runs, Run{ID: fmt.Sprint("run", i+1), Trial: trial})
	}
	return s
}

func short(id, round int, value float64) decide.Trial {
	return decide.Trial{Candidate: id, Round: round, Value: value}
}

func page(t *testing.T, r *Report, format string, screen layout.Screen) string {
	t.Helper()
	var out bytes.Buffer
	if err := r.Write(&out, format, false, screen); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestAHeadlineGivesNoPercentageThatTheWholePlanHasOverturned(t *testing.T) {
	for whole, want := range map[float64]string{
		10.1: "Ship 2 threads: tpot_ms.p50 10.1 ms, 50 % below the plan's own set-up in short runs",
		60.4: "Ship 2 threads: tpot_ms.p50 60.4 ms",
	} {
		r := threads(short(0, 1, 10), short(1, 1, 15), short(2, 1, 20), short(0, 2, 10), short(1, 2, 15), short(2, 2, 20),
			decide.Trial{Value: whole, Passed: true}).Report()
		text := page(t, r, "text", layout.Screen{})
		if r.Headline != want || !strings.Contains(text, "the plan's own set-up compared 20.0 ms*") || len(r.Candidates) != 2 {
			t.Errorf("want %q, and a row for the plan's own set-up:\n%s", want, text)
		}
		// 4 threads has a better figure than a winner that wilted, so it cannot be called beaten.
		if got := r.Candidates[1].State; (got == decide.Unconfirmed) != (whole > 15) || r.Complete == (whole > 15) {
			t.Errorf("with a winner at %v ms, 15 ms is %s", whole, got)
		}
	}
}

func TestWithNoWinnerThePageNamesTheNearestMissAndANextStep(t *testing.T) {
	missed := func(id int, over float64) decide.Trial {
		limit := decide.Limit{Name: "ttft", Over: over, Text: fmt.Sprint("it is over by ", over), Remedy: "Shorten the prompt."}
		return decide.Trial{Candidate: id, Value: 10 + 5*float64(id), Out: decide.Rejected, Reason: limit.Text, Limits: []decide.Limit{limit}}
	}
	r := threads(missed(0, 0.5), missed(1, 0.1)).Report()
	text := page(t, r, "html", layout.Screen{})
	if r.Verdict != summary.Rejected || strings.Contains(text, "be shipped") ||
		!strings.Contains(text, "The nearest miss is 4 threads: in the whole plan, it is over by 0.1.") ||
		!strings.Contains(text, "Shorten the prompt.") {
		t.Error(page(t, r, "text", layout.Screen{}))
	}
}

func TestThePageSaysWhenThePlansOwnSetUpIsBetterThanEveryCandidate(t *testing.T) {
	whole := func(id int, value float64) decide.Trial {
		return decide.Trial{Candidate: id, Value: value, Passed: true}
	}
	out := func(id int) decide.Trial { return decide.Trial{Candidate: id, Value: 10, Out: decide.Rejected} }
	shorts := func(own float64) []decide.Trial {
		return []decide.Trial{
			short(0, 1, 40), short(1, 1, 60), short(2, 1, own), short(0, 2, 40), short(1, 2, 60), short(2, 2, own), whole(0, 40),
		}
	}
	for name, c := range map[string]struct {
		trials []decide.Trial
		says   string
	}{
		"in the whole plan": {[]decide.Trial{whole(0, 40), whole(1, 60), whole(2, 20)}, "it passed the whole plan with 20.0 ms, which is better"},
		"in short runs":     {shorts(20), "it may be better than the winner: its short runs gave 20.0 ms"},
		"no other passes":   {[]decide.Trial{out(0), out(1), whole(2, 20)}, "Only the plan's own set-up passed"},
		"it is worse":       {shorts(80), ""},
		"it is tied":        {[]decide.Trial{whole(0, 40), whole(1, 60), whole(2, 39.9)}, ""},
		"it is rejected":    {[]decide.Trial{whole(0, 40), whole(1, 60), out(2)}, ""},
	} {
		text := page(t, threads(c.trials...).Report(), "text", layout.Screen{})
		if !strings.Contains(text, c.says) || c.says == "" && strings.Contains(text, "is no candidate, but") {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestAWideGapIsNoTieHoweverFewTheRuns(t *testing.T) {
	for _, c := range []struct {
		metric         string
		winner, behind float64
		want           decide.State
	}{
		{"tpot_ms.p50", 20, 20.8, decide.Tied},
		{"tpot_ms.p50", 20, 23, decide.Beaten},
		{"temperature_c.max", 53, 55, decide.Tied},
		{"temperature_c.max", 53, 63, decide.Beaten},
	} {
		s := threads(decide.Trial{Value: c.winner, Passed: true}, decide.Trial{Candidate: 1, Value: c.behind, Passed: true})
		s.Metric = c.metric
		if got := s.Report().Candidates[1]; got.State != c.want || strings.Contains(got.Reason, "do not prove") != (c.want == decide.Beaten) {
			t.Errorf("%v against %v is %s: %s", c.behind, c.winner, got.State, got.Reason)
		}
	}
}

func TestARunThatWasCutOffDoesNotMakeItsValueTried(t *testing.T) {
	s := threads(short(0, 1, 10), short(1, 1, math.NaN()))
	s.Runs[1].Cut = true
	r := s.Report()
	if r.Candidates[1].State != decide.Untested || r.Effects[0].Tried != 1 || r.Effects[1].Tried != 0 {
		t.Errorf("4 threads is %s, with the effects %+v", r.Candidates[1].State, r.Effects)
	}
	if text := page(t, r, "text", layout.Screen{}); strings.Contains(text, "the value at 0 %") {
		t.Errorf("a note explains a column that is not there: %s", text)
	}
}

func TestACandidateThatRanIsNotUntested(t *testing.T) {
	var trials []decide.Trial
	for round := 1; round <= 7; round++ {
		trials = append(trials, short(0, round, 10), short(1, round, 10))
	}
	for _, c := range threads(trials...).Report().Candidates {
		if c.State != decide.Unconfirmed {
			t.Errorf("%s is %s", c.Label, c.State)
		}
	}
}

func TestLinksWorkWhereverThePageIsWritten(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	r := threads(short(0, 1, 10)).Report()
	for pageDir, want := range map[string]string{"out/s": "./run1", "elsewhere": "./../out/s/run1", "": "file://" + dir + "/out/s/run1"} {
		if !strings.Contains(page(t, r, "html", layout.Screen{Dir: pageDir}), `href="`+want+`"`) {
			t.Errorf("a page in %q has no link to %s", pageDir, want)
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

func TestTheRankingDoesNotExplainAMetricInEachRow(t *testing.T) {
	s := example("q4.gguf")
	s.Criteria = []manifest.Criterion{{Group: "B", Metric: "ttft_ms.p50", Max: new(450.0)}}
	rejected := &s.Runs[5]
	rejected.Reason = report.CriterionWords(rejected.Criteria[1])
	var out bytes.Buffer
	if err := s.Report().Write(&out, "md", false, layout.Screen{}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(rejected.Reason, "p50 (") || !strings.Contains(out.String(), "p50 is 500 ms, over its limit") {
		t.Error(rejected.Reason, out.String())
	}
}

func TestHeatMattersUnlessEveryFigureIsRepeatable(t *testing.T) {
	for limit, want := range map[string]bool{
		"fidelity.kl": false, "steady.fidelity.kl": true, "temperature_c.max": true, "ttft_ms.p95": true,
	} {
		s := Search{Search: &seriesfile.Search{Metric: "peak_process_rss_bytes", Criteria: []manifest.Criterion{{Metric: limit}}}}
		if s.HeatMatters() != want {
			t.Errorf("with a limit on %s, want %v", limit, want)
		}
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

func TestALimitOnChecksThatOnlyForbidLeavesTheAnswersUnchecked(t *testing.T) {
	for _, onlyForbids := range []bool{false, true} {
		s := example("q4.gguf")
		s.Criteria = append(s.Criteria, manifest.Criterion{Group: "B", Metric: "answer_pass_rate", Min: new(1.0)})
		s.Runs[len(s.Runs)-1].AnswersUnchecked = onlyForbids
		if r := s.Report(); strings.Contains(r.Headline, "answers not checked") != onlyForbids {
			t.Errorf("onlyForbids is %v: %s", onlyForbids, r.Headline)
		}
	}
}
