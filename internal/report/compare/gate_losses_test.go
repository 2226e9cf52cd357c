package compare

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

// rescript gives a run another group B, and no criteria on it but one that always holds.
func rescript(g manifest.Group, n int, reply func(i int) reporttest.Reply) func(*reporttest.Run) {
	return func(r *reporttest.Run) {
		fresh := reporttest.New(r.Manifest.RunID)
		fresh.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "ttft_ms.p50", Max: new(5000.0)}}
		g := g
		g.Name = "B"
		fresh.Group(g, n, reply)
		*r = *fresh
	}
}

func all(changes ...func(*reporttest.Run)) func(*reporttest.Run) {
	return func(r *reporttest.Run) {
		for _, change := range changes {
			change(r)
		}
	}
}

// gated holds three runs against three, and returns the gate with its text on one line.
func gated(t *testing.T, base, candidate func(*reporttest.Run), named ...Subject) (*Gate, string) {
	t.Helper()
	g, err := GateFolders(side(t, "base", 3, 10, base), side(t, "new", 3, 10, candidate), GateOptions{Tolerance: 0.1, Metrics: named})
	if err != nil {
		t.Fatal(err)
	}
	return g, gateText(t, g, "text")
}

func gateText(t *testing.T, g *Gate, format string) string {
	t.Helper()
	var out strings.Builder
	if err := g.Write(&out, format, layout.Screen{}); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func wantGate(t *testing.T, g *Gate, text string, want summary.Result, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from %.3000s", phrase, text)
		}
	}
	if g.Result != want || want != summary.Pass && strings.Contains(text, "Go ahead") {
		t.Errorf("got %s, want %s: %.3000s", g.Result, want, text)
	}
}

func TestAQuarterOfThePromptsBecomeFiveTimesSlower(t *testing.T) {
	script := func(slowness float64, class string) func(*reporttest.Run) {
		return rescript(manifest.Group{SLO: manifest.SLO{TTFTMS: new(200.0)}}, 20, func(i int) reporttest.Reply {
			if i%4 == 3 {
				return reporttest.Reply{TTFTMS: 100 * slowness, TPOTMS: 10, Tokens: 11, Edit: func(q *trace.Request) { q.Class = class }}
			}
			return reporttest.Reply{TTFTMS: 100, TPOTMS: 10, Tokens: 11, Edit: func(q *trace.Request) { q.Class = "short" }}
		})
	}
	g, text := gated(t, script(1, "long"), script(5, "long"))
	wantGate(t, g, text, summary.Fail, "fail B classes.long.ttft_ms.p50 100 ms 500 ms +400 %", "fail B ttft_ms.p95",
		"fail B slo_attainment 1 0.750 +25 %", "pass B ttft_ms.p50", "pass B classes.short.ttft_ms.p50", "pass B peak_process_rss_bytes")
	g, text = gated(t, script(1, "short"), script(5, "short"))
	wantGate(t, g, text, summary.Fail, "fail B ttft_ms.p95")
}

func TestMoreMemoryFailsTheGate(t *testing.T) {
	for moreBytes, want := range map[float64]summary.Result{1e7: summary.Pass, 5e8: summary.Fail} {
		g, text := gated(t, nil, func(r *reporttest.Run) { r.MoreRSSBytes = moreBytes })
		wantGate(t, g, text, want, string(want)+" B peak_process_rss_bytes")
	}
}

func TestANewLeakStopsTheGateThoughThePlanHasNoCriteria(t *testing.T) {
	soak := func(leakBytesPerS float64) func(*reporttest.Run) {
		return func(r *reporttest.Run) {
			id := r.Manifest.RunID
			*r = *reporttest.Soak("board", leakBytesPerS)
			r.Manifest.RunID = id
		}
	}
	g, text := gated(t, soak(0), soak(0))
	wantGate(t, g, text, summary.Pass)
	g, text = gated(t, soak(0), soak(4e6))
	wantGate(t, g, text, summary.Undecided, "The new side leaks: engine:main was still growing")
	g, text = gated(t, soak(4e6), soak(4e6))
	wantGate(t, g, text, summary.Pass, "Both sides leak")
	g, text = gated(t, soak(4e6), soak(12e6))
	wantGate(t, g, text, summary.Undecided, "The new side leaks")
}

func TestARejectedBaselineIsSaidFirst(t *testing.T) {
	g, text := gated(t, func(r *reporttest.Run) { r.HotterC = 40 }, nil)
	wantGate(t, g, text, summary.Pass, "Make a new baseline")
	first := regexp.MustCompile(`^GATE PASSED, but the baseline itself was rejected[^-]*- The baseline itself is rejected in 3 of 3 runs`)
	if !first.MatchString(text) || strings.Contains(text, "same baseline") || strings.Contains(text, "Go ahead") {
		t.Error(text)
	}
}

func TestTheGatesPageNamesItsRunsAndDrawsWholeBars(t *testing.T) {
	dated := func(day string, tpotsMS ...float64) func(*reporttest.Run) {
		return func(r *reporttest.Run) {
			id := r.Manifest.RunID
			*r = *reporttest.Unit("board", tpotsMS[id[len(id)-1]-'0'])
			r.Manifest.RunID, r.Manifest.TestStartUTC = id, day+"T10:30:00Z"
		}
	}
	g, text := gated(t, dated("2026-03-01", 8, 10, 12), dated("2026-04-02", 8, 10, 12))
	wantGate(t, g, text, summary.Undecided, "The baseline is "+g.Baseline.folders()[0]+", from 2026-03-01.",
		"baseline base2 2026-03-01 10:30 accepted", "new new0 2026-04-02 10:30")
	page := gateText(t, g, "html")
	if !strings.Contains(page, "0 %, at most +42") || regexp.MustCompile(`--high:100\.0%|--low:0\.0%|▶`).MatchString(page) {
		_, chart, _ := strings.Cut(page, "<figure")
		t.Errorf("a bar ends before its bound: %s", chart)
	}
}

// checked scripts 40 answers to so many prompts, of which the wrong ones fail their checks.
func checked(prompts int, tpotMS float64, wrong ...int) func(*reporttest.Run) {
	return rescript(manifest.Group{AnswerChecks: true}, 40, func(i int) reporttest.Reply {
		return reporttest.Reply{TTFTMS: 20, TPOTMS: tpotMS, Tokens: 11, Edit: func(q *trace.Request) {
			q.PromptID, q.Answer, q.AnswerPass = fmt.Sprint("p", i%prompts), "Read the hydrometer.", new(true)
			for _, n := range wrong {
				if n == i%prompts {
					q.Answer, q.AnswerPass, q.AnswerFaults = "Pour out the acid.", new(false), []string{`lacks "hydrometer"`}
				}
			}
		}}
	})
}

func TestTheGateOnAnswers(t *testing.T) {
	f16, q2 := quantized("F16"), quantized("Q2_K")
	commas := func(r *reporttest.Run) {
		for i := range r.Requests {
			r.Requests[i].Answer = strings.Repeat(",", 80)
		}
	}
	for name, c := range map[string]struct {
		base, candidate func(*reporttest.Run)
		named           []Subject
		want            summary.Result
		says            string
	}{
		"unchanged, five prompts": {checked(5, 10), checked(5, 10), nil, summary.Pass, "with 5 distinct prompts a loss of 10 % could go unseen"},
		"another model, five prompts": {all(checked(5, 10), f16), all(checked(5, 5), q2), nil,
			summary.Undecided, "Use at least 25 distinct prompts"},
		"named, five prompts": {checked(5, 10), checked(5, 10), []Subject{{Group: "B", Metric: passRate}},
			summary.Undecided, "5 distinct prompts"},
		"another model, 40 prompts": {all(checked(40, 10), f16), all(checked(40, 5), q2), nil, summary.Pass, "Go ahead"},
		"one of 20 is lost":         {checked(20, 10), checked(20, 5, 3), nil, summary.Undecided, "1 prompt went from pass to fail"},
		"one is lost, one gained":   {checked(20, 10, 4), checked(20, 10, 3), nil, summary.Pass, "and 1 from fail to pass"},
		"a quarter is lost": {checked(40, 10), checked(40, 5, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9), nil, summary.Fail,
			"GATE FAILED: the answers are worse"},
		"lost, with speed named": {checked(20, 10), checked(20, 5, 3, 4, 5), []Subject{{Group: "B", Metric: "tpot_ms.p50"}},
			summary.Undecided, "Pour out the acid."},
		"commas, with no checks": {nil, commas, nil, summary.Fail, "the new side is rejected"},
	} {
		t.Run(name, func(t *testing.T) {
			g, text := gated(t, c.base, c.candidate, c.named...)
			wantGate(t, g, text, c.want, c.says)
		})
	}
}

func TestAGateWithoutChecksSaysSo(t *testing.T) {
	g, text := gated(t, nil, nil)
	if wantGate(t, g, text, summary.Pass, "; answers not checked", "Read some of the new answers"); strings.Contains(text, "Go ahead") {
		t.Error(text)
	}
}

// faithful adds a fidelity group of eight prompts, in which a share of the top tokens is the reference's.
func faithful(share, kl float64) func(*reporttest.Run) {
	return func(r *reporttest.Run) {
		r.Group(manifest.Group{Name: "F", Kind: manifest.KindFidelity}, 8, func(i int) reporttest.Reply {
			return reporttest.Reply{TTFTMS: 300, Tokens: 1, Edit: func(q *trace.Request) {
				q.PromptID = fmt.Sprint("p", i)
				q.SetNumber("positions", 100)
				q.SetNumber("same_top", 100*share-float64(i%2))
				q.SetNumber("kl_sum", 100*kl)
			}}
		})
	}
}

func TestTheGateChecksFidelityWhereThePlanHasIt(t *testing.T) {
	// The figures are those of a harmless change, of a q4_0 KV cache, and of q2_k weights.
	base := all(quantized("F16"), faithful(0.99, 0.002))
	g, text := gated(t, base, all(quantized("Q8_0"), faithful(0.98, 0.003)))
	wantGate(t, g, text, summary.Pass, "pass F fidelity.same_top_token", "pass F fidelity.kl", "Go ahead")
	if strings.Contains(text, "F latency_ms") {
		t.Errorf("the time of stepping is gated:\n%s", text)
	}
	g, text = gated(t, base, faithful(0.91, 0.038))
	wantGate(t, g, text, summary.Fail, "fail F fidelity.kl")
	g, text = gated(t, base, faithful(0.75, 0.25))
	wantGate(t, g, text, summary.Fail, "the answers are worse", "fail F fidelity.same_top_token", "Read the worst prompts")
}
