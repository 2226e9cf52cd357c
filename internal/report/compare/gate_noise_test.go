package compare

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// board is how a simulated device's runs vary. Its requests are in three classes with checks,
// under an SLO that most of them meet. They have a 10 % spread, and neighbours are alike.
type board struct {
	requests int
	// pauses is the share of requests whose first token is held up, for 200 ms on average.
	pauses float64
	// slowClass multiplies the times of the last class, and slowTail those of one request in ten.
	slowClass, slowTail float64
}

// run differs from others by 2 % in its TTFT, 2 % in its TPOT and 1 % in its memory.
func (b board) run(random *rand.Rand) *Run {
	const tokens = 64
	around := func(level, spread float64) float64 { return level * (1 + spread*random.NormFloat64()) }
	ttfts, tpots := alike(random, b.requests, around(300, 0.02)), alike(random, b.requests, around(50, 0.02))
	plan := manifest.Group{Name: "B", Kind: manifest.KindChat, SLO: manifest.SLO{TTFTMS: new(520.0)}}
	var nowMS float64
	var requests metrics.Builder
	for i := range b.requests {
		r, slowness := metrics.NewRequest(strconv.Itoa(i)), 1.0
		if i%3 == 2 {
			slowness = max(b.slowClass, 1)
		}
		if i%10 == 9 {
			slowness *= max(b.slowTail, 1)
		}
		r.Group, r.Class, r.PromptID, r.Status, r.SLO = "B", []string{"a", "b", "c"}[i%3], strconv.Itoa(i%12), trace.StatusSuccess, &plan.SLO
		r.OutputTokens, r.TTFTMS, r.TPOTMS = tokens, ttfts[i]*slowness*(1+float64(i%3)/4), tpots[i]*slowness
		if random.Float64() < b.pauses {
			r.TTFTMS += 200 * random.ExpFloat64()
		}
		r.AnswerChecked, r.AnswerPassed = true, true
		r.SentMS, r.LatencyMS = nowMS, r.TTFTMS+(tokens-1)*r.TPOTMS
		nowMS += r.LatencyMS
		r.DoneMS = nowMS
		requests.Add(r)
	}
	analysed := &analysis.Run{Manifest: &manifest.Manifest{Test: manifest.Test{Groups: []manifest.Group{plan}}}, Requests: requests.List()}
	g := summary.Group{Name: "B", Kind: plan.Kind, State: summary.StateDone}
	g.Requests, g.Classes = metrics.Pool{Requests: analysed.Requests, WindowS: nowMS / 1000}.Figures(), map[string]*summary.Requests{}
	for class, own := range metrics.GroupBy(analysed.Requests, func(r *metrics.Request) string { return r.Class }) {
		g.Classes[class] = new(metrics.Pool{Requests: own, WindowS: nowMS / 1000}.Figures())
	}
	analysed.Summary = &summary.Summary{Complete: true, Verdict: summary.Accepted, Groups: []summary.Group{g}}
	run := reduce("", analysed)
	for _, f := range gatedFigures(run.summary, nil) {
		if metric, err := metrics.Parse(f.Metric); err == nil && metric.Lookup(&g).Value != nil {
			run.readings[f.Subject] = reading{value: *metric.Lookup(&g).Value}
		}
	}
	run.readings[Subject{Group: "B", Metric: "peak_process_rss_bytes"}] = reading{value: around(2e9, 0.01)}
	speed := *g.TokensPerS
	run.readings[Subject{Group: "B", Metric: "power.j_per_token"}] = reading{value: around(speed, 0.01) / (speed * speed)}
	return run
}

func TestTheWholeGateOver200Pairs(t *testing.T) {
	for _, c := range []struct {
		name                 string
		runs                 int
		new                  board
		leastPass, mostPass  int
		leastFail, mostFails int
	}{
		{"unchanged", 3, board{requests: 200}, 180, 200, 0, 10},
		{"unchanged, with pauses", 3, board{requests: 200, pauses: 0.05}, 180, 200, 0, 10},
		{"unchanged, with pauses and 60 requests", 5, board{requests: 60, pauses: 0.05}, 180, 200, 0, 10},
		// With less evidence the medians are too often in doubt, but the gate must still not fail.
		{"unchanged, with 60 requests", 3, board{requests: 60}, 120, 200, 0, 10},
		{"unchanged, with 20 requests", 5, board{requests: 20}, 120, 200, 0, 10},
		{"one class is 30 % slower", 3, board{requests: 200, slowClass: 1.3}, 0, 0, 190, 200},
		{"one request in ten is twice as slow", 3, board{requests: 200, slowTail: 2}, 0, 0, 190, 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 27))
			// Making a run is the slow part, so the pairs are drawn from a stock of them.
			var bases, candidates []*Run
			for range 100 {
				bases = append(bases, board{requests: c.new.requests, pauses: c.new.pauses}.run(random))
				candidates = append(candidates, c.new.run(random))
			}
			draw := func(stock []*Run) *Setup {
				random.Shuffle(len(stock), func(i, j int) { stock[i], stock[j] = stock[j], stock[i] })
				return newSetup(1, stock[:c.runs]...)
			}
			counts, stoppedByMain := map[summary.Result]int{}, 0
			for range 200 {
				g, err := gate(draw(bases), draw(candidates), GateOptions{Tolerance: 0.1})
				if err != nil || len(g.Figures)+len(g.Unproven) != 19 {
					t.Fatalf("%+v, %v", g, err)
				}
				counts[g.Result]++
				if slices.ContainsFunc(g.Figures, func(f GateFigure) bool { return f.Main && f.Result != summary.Pass }) {
					stoppedByMain++
				}
			}
			t.Logf("%s: %v; the main figures alone stop %d", c.name, counts, stoppedByMain)
			passes, fails := counts[summary.Pass], counts[summary.Fail]
			if c.leastPass > 0 && 200-passes-stoppedByMain > 10 {
				t.Error("the further figures stop over 5 % of unchanged pairs")
			}
			if passes < c.leastPass || passes > c.mostPass || fails < c.leastFail || fails > c.mostFails {
				t.Errorf("want %+v", c)
			}
		})
	}
}
