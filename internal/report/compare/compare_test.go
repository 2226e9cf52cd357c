package compare

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

// alike draws n samples around level with a 10 % spread and neighbours that are alike.
func alike(random *rand.Rand, n int, level float64) []float64 {
	const correlation = 0.5
	samples := make([]float64, n)
	z := random.NormFloat64()
	for i := range samples {
		samples[i] = level * (1 + 0.1*z)
		z = correlation*z + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
	}
	return samples
}

// generated is a run of 200 requests with a 10 % spread and a correlation of
// 0.5 between neighbours, in both TTFT and TPOT. It is analysed in memory,
// since thousands of folders would take minutes.
func generated(random *rand.Rand, config string, slowness float64) *Run {
	const n, tokens = 200, 64
	ttfts, tpots := alike(random, n, 300*slowness), alike(random, n, 50*slowness)
	analysed := &analysis.Run{Manifest: &manifest.Manifest{Config: manifest.Config{Board: trace.Board{PowerMode: config}}}}
	var nowMS float64
	var requests metrics.Builder
	for i := range n {
		r := metrics.NewRequest(strconv.Itoa(i))
		r.Group, r.Status, r.OutputTokens, r.TTFTMS, r.TPOTMS, r.MaxGapMS = "B", trace.StatusSuccess, tokens, ttfts[i], tpots[i], 1.5*tpots[i]
		r.SentMS, r.LatencyMS = nowMS, r.TTFTMS+(tokens-1)*r.TPOTMS
		nowMS += r.LatencyMS
		r.DoneMS = nowMS
		requests.Add(r)
	}
	analysed.Requests = requests.List()
	group := summary.Group{Name: "B", Kind: manifest.KindChat, Via: manifest.ViaServer, State: summary.StateDone}
	group.Requests = metrics.Pool{Requests: analysed.Requests, WindowS: nowMS / 1000}.Figures()
	analysed.Summary = &summary.Summary{RunID: strconv.FormatUint(random.Uint64(), 16), Complete: true, Groups: []summary.Group{group}}
	return reduce("", analysed)
}

func find(t *testing.T, p Pair, metric, point string) Figure {
	t.Helper()
	at := slices.IndexFunc(p.Figures, func(f Figure) bool { return f.Group == "B" && f.Metric == metric && f.Point == point })
	if at < 0 {
		t.Fatalf("no figure %s %s", metric, point)
	}
	return p.Figures[at]
}

func differs(f Figure) bool { return f.Low != nil && f.Result != NoClearDifference }

func TestFalseAlarmsAndPowerOver200Pairs(t *testing.T) {
	for _, c := range []struct {
		name                string
		runs                int
		runEffect, slowness float64
		least, most         int
	}{
		{"no difference", 1, 0, 1, 0, 16},
		{"10 % slower", 1, 0, 1.1, 180, 200},
		{"one run a side mistakes the runs' own effect for a difference", 1, 0.02, 1, 17, 200},
		{"three runs a side do not", 3, 0.02, 1, 0, 16},
		{"three runs a side, 10 % slower", 3, 0.02, 1.1, 100, 200},
		{"five runs a side, 10 % slower", 5, 0.02, 1.1, 180, 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var inAnyFigure, inTPOT int
			for seed := range uint64(200) {
				random := rand.New(rand.NewPCG(seed, 8))
				var runs []*Run
				for range c.runs {
					runs = append(runs, generated(random, "a", 1+c.runEffect*random.NormFloat64()),
						generated(random, "b", c.slowness*(1+c.runEffect*random.NormFloat64())))
				}
				comparison, err := compare(runs, Options{})
				if err != nil {
					t.Fatal(err)
				}
				if slices.ContainsFunc(comparison.Pairs[0].Figures, differs) {
					inAnyFigure++
				}
				if differs(find(t, comparison.Pairs[0], "tpot_ms.mean", "")) {
					inTPOT++
				}
			}
			t.Logf("%s: a difference in tpot_ms.mean: %d; in any figure: %d", c.name, inTPOT, inAnyFigure)
			if inTPOT < c.least || inAnyFigure > c.most {
				t.Errorf("want from %d to %d", c.least, c.most)
			}
		})
	}
}

// device scripts the runs of one set-up.
type device struct {
	runs, tokens int
	tpotMS       float64
	change       func(*reporttest.Run)
}

func compared(t *testing.T, devices ...device) (*Comparison, string) {
	t.Helper()
	random := rand.New(rand.NewPCG(4, 4))
	var dirs []string
	for i, d := range devices {
		for range d.runs {
			run := reporttest.New("run" + strconv.Itoa(len(dirs)))
			run.Manifest.Config.Board.PowerMode = "mode" + strconv.Itoa(i)
			run.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "tpot_ms.p50", Max: new(8.0)}}
			run.Group(manifest.Group{Name: "B"}, 40, func(int) reporttest.Reply {
				return reporttest.Reply{TTFTMS: 20 + random.Float64(), TPOTMS: d.tpotMS * (1 + 0.01*random.Float64()), Tokens: d.tokens}
			})
			if d.change != nil {
				d.change(run)
			}
			dirs = append(dirs, run.Write(t))
		}
	}
	c, err := Folders(dirs, Options{})
	if err != nil {
		return nil, err.Error()
	}
	var text strings.Builder
	for _, format := range Formats {
		if err := c.Write(&text, format, layout.Screen{}); err != nil {
			t.Fatal(err)
		}
	}
	return c, strings.Join(strings.Fields(text.String()), " ")
}

func engine(change func(*trace.Engine)) func(*reporttest.Run) {
	return func(run *reporttest.Run) {
		e := run.Manifest.Config.Engines[manifest.DefaultEngine]
		change(&e)
		run.Manifest.Config.Engines[manifest.DefaultEngine] = e
	}
}

func TestWhatAFasterSetUpIsCalled(t *testing.T) {
	otherModel := engine(func(e *trace.Engine) { e.Model = "smaller" })
	for name, c := range map[string]struct {
		runs   int
		change func(*reporttest.Run)
		result Judgement
		wins   bool
		says   string
	}{
		"one run a side": {1, nil, Unconfirmed, false, "unconfirmed: repeat"},
		"repeats":        {3, nil, Better, true, "mode1 is better in"},
		"another model":  {3, otherModel, Better, true, "config.engines.main.model assistant smaller"},
		"another test":   {3, func(r *reporttest.Run) { r.Manifest.Test.Seed = 2 }, Lower, false, "No winner: the tests differ"},
		"another model on another board": {3, func(r *reporttest.Run) {
			otherModel(r)
			r.Manifest.Config.Board.Module = "RK3588"
		}, Lower, false, "No winner: both the model and the board differ"},
		"another quantization": {3, engine(func(e *trace.Engine) { e.Quantization = "Q2_K" }), Better, true,
			"worse in none; quality not checked"},
		"fast survivors": {3, func(r *reporttest.Run) { r.Requests[3].Status = trace.StatusTimeout }, Lower, false, "mode1 was rejected"},
		"other criteria": {3, func(r *reporttest.Run) { r.Manifest.Test.Criteria[0].Max = new(7.0) }, Better, true,
			"Their criteria differ"},
		"unfinished": {3, func(r *reporttest.Run) { r.Unsealed = true }, Lower, false, "No winner: a run is unfinished"},
		"voided": {3, func(r *reporttest.Run) {
			r.Event(trace.Event{Kind: trace.EventVoid, Group: "B", Message: "camera died"})
		},
			Withheld, false, "did not run as declared in mode1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, text := compared(t, device{c.runs, 11, 10, nil}, device{c.runs, 11, 5, c.change})
			p := got.Pairs[0]
			f := find(t, p, "tpot_ms.mean", "")
			if f.Result != c.result || (p.Winner != nil) != c.wins || c.wins && *p.Winner != 2 || !strings.Contains(text, c.says) {
				t.Errorf("tpot_ms.mean is %q and the winner %v in:\n%.3000s", f.Result, p.Winner, text)
			}
			if f.Result != Withheld && !(*f.Low < 0.5 && 0.5 < *f.High && *f.High < 0.52) {
				t.Errorf("the interval is %v to %v", *f.Low, *f.High)
			}
		})
	}
}

func TestCriteriaComeFirstWithTheirMargins(t *testing.T) {
	c, text := compared(t, device{1, 11, 10, nil}, device{1, 11, 5, nil})
	slow, fast := c.Criteria[0].Outcomes[0], c.Criteria[0].Outcomes[1]
	if slow.Result != summary.Fail || math.Abs(*slow.MarginShare+0.256) > 0.005 || fast.Result != summary.Pass ||
		math.Abs(*fast.Margin-2.975) > 0.02 {
		t.Errorf("got %+v and %+v", slow, fast)
	}
	criteria, differences, figures := strings.Index(text, "B tpot_ms.p50 max 8 mode0 fail"), strings.Index(text,
		"config.board.power_mode mode0 mode1"), strings.Index(text, "ratio interval")
	if !slices.IsSorted([]int{0, criteria, differences, figures}) || len(c.Differences) != 1 {
		t.Errorf("out of order, or more than one difference: %.2000s", text)
	}
}

func TestWholeRequestFiguresNeedLikeLengths(t *testing.T) {
	for tokens, withheld := range map[int]bool{22: false, 23: true} {
		c, _ := compared(t, device{1, 20, 10, nil}, device{1, tokens, 10, nil})
		for metric, point := range map[string]string{"latency_ms.p50": "", "power.j_per_token": "dc_input"} {
			if f := find(t, c.Pairs[0], metric, point); (f.Result == Withheld) != withheld || (f.Ratio == nil) != withheld {
				t.Errorf("%d against 20 tokens: %s is %+v", tokens, metric, f)
			}
		}
		if f := find(t, c.Pairs[0], "tpot_ms.mean", ""); f.Result != NoClearDifference {
			t.Errorf("tpot_ms.mean is %q", f.Result)
		}
	}
}

func TestMetersPairByPointNotByName(t *testing.T) {
	c, text := compared(t, device{1, 11, 10, nil}, device{1, 11, 10, func(r *reporttest.Run) {
		r.Manifest.Channels.Meters = []trace.Meter{
			{Name: "dc", Point: "wall", PeriodMS: reporttest.TickMS, Averages: true},
			{Name: "shunt", Point: "dc_input", PeriodMS: reporttest.TickMS, Averages: true},
		}
	}})
	if paired, lone := find(t, c.Pairs[0], "power.mean_w", "dc_input"), find(t, c.Pairs[0],
		"power.mean_w", "wall"); paired.Result != NoClearDifference || lone.Ratio != nil {
		t.Errorf("got %+v and %+v", paired, lone)
	}
	if !strings.Contains(text, "The system meter is at wall against dc_input") {
		t.Error("the system meters' points are not noted")
	}
}

func TestWrongAnswersDoNotWin(t *testing.T) {
	answers := func(wrong int, quantization string) func(*reporttest.Run) {
		return func(r *reporttest.Run) {
			engine(func(e *trace.Engine) { e.Quantization = quantization })(r)
			for i := range r.Requests {
				r.Requests[i].AnswerPass = new(i >= wrong)
			}
		}
	}
	c, text := compared(t, device{3, 11, 10, answers(0, "Q8_0")}, device{3, 11, 5, answers(10, "Q2_K")})
	if f := find(t, c.Pairs[0], "answer_pass_rate", ""); *f.Baseline != 1 || *f.Value != 0.75 ||
		c.Pairs[0].Winner != nil || strings.Contains(text, qualityNotChecked) {
		t.Errorf("got %+v in %.2000s", f, text)
	}
}

func TestRepeatsAloneGiveTheirSpread(t *testing.T) {
	if c, text := compared(t, device{3, 11, 10, nil}); len(c.Pairs) != 0 || !strings.Contains(text, "B tpot_ms.mean 3 10.") {
		t.Errorf("got %.2000s", text)
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*reporttest.Run){
		"never compared with a real one": func(r *reporttest.Run) { r.Manifest.Simulated = false },
		"are the same run":               func(r *reporttest.Run) { r.Manifest.RunID = "run0" },
		"is a trial":                     func(r *reporttest.Run) { r.Manifest.Mode = manifest.ModeTrial },
	} {
		if c, text := compared(t, device{1, 11, 10, nil}, device{1, 11, 10, change}); c != nil || !strings.Contains(text, want) {
			t.Errorf("got %.200q, want %q", text, want)
		}
	}
}

func TestInterruptedRequestsAreNoFailuresToCompare(t *testing.T) {
	for code, want := range map[trace.ErrorCode]bool{trace.ErrorHTTP: true, trace.ErrorInterrupted: false} {
		r := metrics.NewRequest("r")
		r.Group, r.Status, r.ErrorCode, r.SentMS, r.DoneMS = "B", trace.StatusError, code, 0, 1000
		group := summary.Group{Name: "B", Kind: manifest.KindChat, State: summary.StateCut}
		group.Requests = metrics.Pool{Requests: metrics.ListOf(r), WindowS: 1}.Figures()
		run := reduce("", &analysis.Run{Manifest: &manifest.Manifest{}, Summary: &summary.Summary{Groups: []summary.Group{group}}})
		if _, has := run.readings[Subject{Group: "B", Metric: "failure_rate"}]; has != want {
			t.Errorf("%s: has a failure rate: %t", code, has)
		}
	}
}
