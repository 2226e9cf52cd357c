package compare

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func quantized(name string) func(*reporttest.Run) {
	return engine(func(e *trace.Engine) { e.Quantization, e.Model = name, "assistant-"+strings.ToLower(name)+".gguf" })
}

func folders(t *testing.T, paths ...string) *Comparison {
	t.Helper()
	c, err := Folders(paths, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// text checks that the comparison has the phrases, in that order.
func text(t *testing.T, c *Comparison, phrases ...string) string {
	t.Helper()
	var out strings.Builder
	if err := c.Write(&out, "text", layout.Screen{Columns: 80}); err != nil {
		t.Fatal(err)
	}
	rest := strings.Join(strings.Fields(out.String()), " ")
	var found bool
	for _, phrase := range phrases {
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", phrase, out.String())
		}
	}
	return out.String()
}

func TestARejectionComesFirstAndGetsNoPraise(t *testing.T) {
	for _, runs := range []int{1, 3} {
		crashing := side(t, "crash", runs, 10, func(r *reporttest.Run) {
			id := r.Manifest.RunID
			*r = *reporttest.Crashing("board", 10+float64(id[len(id)-1]-'0')/50)
			r.Manifest.RunID, r.Manifest.Config.Board.PowerMode = id, "25W"
		})
		sound := side(t, "sound", runs, 20, nil)
		for _, order := range [][]string{{sound, crashing}, {crashing, sound}} {
			c := folders(t, order...)
			got := text(t, c, "25W is rejected; 15W is accepted: only 15W meets the plan", "25W: rejected", "Next: ")
			if strings.Contains(got, "better") || strings.Contains(got, "worse") || strings.Contains(got, "ahead") || c.Pairs[0].Winner != nil {
				t.Errorf("it is praised:\n%s", got)
			}
		}
	}
}

func TestSingleRunsHaveAnUnconfirmedLeader(t *testing.T) {
	noLimit := func(name string) func(*reporttest.Run) {
		return func(r *reporttest.Run) { quantized(name)(r); r.Manifest.Test.Criteria[0].Max = new(100.0) }
	}
	c := folders(t, side(t, "slow", 1, 30, noLimit("Q8_0")), side(t, "fast", 1, 10, noLimit("Q4_0")))
	text(t, c, "Both accepted: q4_0 leads, unconfirmed",
		"q4_0 is 3× as fast in B tpot_ms.mean (time per token): 10.0 ms against 30.0 ms for q8_0", "Next: Repeat",
		"B tpot_ms.mean ahead, unconfirmed")
	if f := find(t, c.Pairs[0], "tpot_ms.mean", ""); f.Result != Unconfirmed || *f.Leader != 2 || c.Pairs[0].Winner != nil {
		t.Errorf("got %+v", f)
	}
}

func TestSixSetUpsHaveARowEach(t *testing.T) {
	var dirs []string
	for i, tpotMS := range []float64{20, 30, 12, 8, 16, 10} {
		dirs = append(dirs, side(t, "s"+strconv.Itoa(i)+"-", 3, tpotMS, func(r *reporttest.Run) {
			r.HotterC = map[int]float64{3: 40}[i]
			engine(func(e *trace.Engine) { e.Settings = map[string]string{"threads": strconv.Itoa(i + 1)} })(r)
		}))
	}
	c := folders(t, dirs...)
	got := text(t, c, "2 rejected, 4 accepted: 6 threads leads", "B tpot_ms.p50 max 25 1 thread pass 20.2 ms",
		"2 threads fail 30.2 ms", "3 threads pass")
	for line := range strings.Lines(got) {
		if strings.Count(line, " pass ")+strings.Count(line, " fail ") > 1 || len([]rune(line)) > 81 {
			t.Errorf("a line is too wide or has two results: %q", line)
		}
	}
	c, err := Folders(dirs, Options{Rank: &Subject{Group: "B", Metric: "tpot_ms.p50"}})
	if err != nil {
		t.Fatal(err)
	}
	text(t, c, "6 threads leads in B tpot_ms.p50", "Repeats confirm", "1 6 threads accepted 10.0 ms",
		"2 3 threads", "3 5 threads", "4 1 thread", "- 4 threads rejected 8.03 ms", "- 2 threads rejected")
}

func TestTwoHostsAreUnitsAndNoRepeats(t *testing.T) {
	hot := reporttest.Unit("hot", 20)
	hot.HotterC = 40
	got := text(t, folders(t, reporttest.Unit("cool", 20).Write(t), hot.Write(t)), "2 different hosts",
		"hot: Unlike the rest: temperature_c.max is 88.2 °C against 48.2 °C")
	if strings.Contains(got, "is the noise") {
		t.Error(got)
	}
}

func TestSetUpsAreNamedByWhatDiffers(t *testing.T) {
	settings := func(quantization string, pairs ...string) func(*reporttest.Run) {
		return func(r *reporttest.Run) {
			quantized(quantization)(r)
			engine(func(e *trace.Engine) {
				e.Settings = map[string]string{}
				for pair := range slices.Chunk(pairs, 2) {
					e.Settings[pair[0]] = pair[1]
				}
			})(r)
		}
	}
	for want, changes := range map[string][]func(*reporttest.Run){
		"q4_0, KV q8_0|q8_0, KV f16": {
			settings("Q4_0", "cache_type_k", "q8_0", "cache_type_v", "q8_0", "args", "-ctk q8_0"),
			settings("Q8_0", "cache_type_k", "f16", "cache_type_v", "f16", "args", ""),
		},
		"--mlock|-ngl -1":       {settings("F16", "args", "-c 512 --mlock"), settings("F16", "args", "-c 512 -ngl -1")},
		"ubatch 128|ubatch 512": {settings("F16", "ubatch", "128", "args", "-ub 128"), settings("F16", "ubatch", "512", "args", "")},
		"with a fan|q8_0":       {func(r *reporttest.Run) { quantized("Q4_0")(r); r.Manifest.SiteName = "with a fan" }, quantized("Q8_0")},
		"lab, q4_0|lab, q8_0": {
			func(r *reporttest.Run) { quantized("Q4_0")(r); r.Manifest.SiteName = "lab" },
			func(r *reporttest.Run) { quantized("Q8_0")(r); r.Manifest.SiteName = "lab" },
		},
		"Orin Nano|RK3588":  {func(*reporttest.Run) {}, func(r *reporttest.Run) { r.Manifest.Config.Board.Module = "RK3588" }},
		"assistant|small":   {func(*reporttest.Run) {}, engine(func(e *trace.Engine) { e.Model = "small.gguf" })},
		"limit 25|limit 30": {func(*reporttest.Run) {}, func(r *reporttest.Run) { r.Manifest.Test.Criteria[0].Max = new(30.0) }},
	} {
		c := folders(t, side(t, "a", 1, 10, changes[0]), side(t, "b", 1, 10, changes[1]))
		if got := c.Setups[0].Name + "|" + c.Setups[1].Name; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
