package compare

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func named(name string) func(*reporttest.Run) {
	return func(r *reporttest.Run) { r.Manifest.SiteName, r.Manifest.Config.Board.PowerMode = name, name }
}

func lacks(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}

func TestFoldersThatPlainlyDifferAreNeverPooled(t *testing.T) {
	for _, runs := range []int{1, 3} {
		fast, alike, slow := side(t, "fast", runs, 7, nil), side(t, "alike", runs, 7.3, nil), side(t, "slow", runs, 21, nil)
		if c := folders(t, fast, alike); len(c.Setups) != 1 {
			t.Errorf("with %d runs, folders that are alike make %d set-ups", runs, len(c.Setups))
		}
		c := folders(t, fast, slow, alike)
		lacks(t, text(t, c, "differ too much to be repeats", "as fast"), "is the noise")
		if len(c.Setups) != 2 || len(c.Setups[0].Runs) != 2*runs {
			t.Errorf("with %d runs: %+v", runs, c.Setups)
		}
	}
	mixed := side(t, "mixed", 2, 7, func(r *reporttest.Run) {
		if r.Manifest.RunID == "mixed1" {
			*r = *reporttest.Unit("board", 21)
		}
	})
	lacks(t, text(t, folders(t, mixed), "the runs differ widely", "from 7.00 ms to 21.0 ms"), "is the noise")
}

func TestNoLeaderIsOneThatAnotherBeatsOutright(t *testing.T) {
	heavy := func(r *reporttest.Run) { r.MoreRSSBytes = 1e9 }
	c := folders(t, side(t, "a", 3, 10, all(named("heavy"), heavy)), side(t, "b", 3, 10.05, named("lean")), side(t, "c", 3, 20, named("slow")))
	text(t, c, "All 3 accepted: lean leads", "It is level with heavy in that figure, ahead of it in another", "1 lean", "2 heavy", "3 slow")
}

func TestLongerAnswersDoNotWin(t *testing.T) {
	script := func(name string, tpotMS float64, tokens int) string {
		return side(t, name, 3, 10, all(rescript(manifest.Group{}, 20, reporttest.Steady(200, tpotMS, tokens)), named(name)))
	}
	short, long := script("short", 10, 20), script("long", 10, 40)
	lengths := "The answers differ in length. In B, the median is 20 tokens for short and 40 for long."
	c := folders(t, short, long)
	if lacks(t, text(t, c, "no winner", lengths, `length = "fixed"`, "Set-ups"), "Prefer", "better"); c.Pairs[0].Winner != nil {
		t.Error("there is a winner")
	}
	text(t, folders(t, short, long, script("slow", 15, 20)), "no leader can be named", "The answers differ in length")
	// Faster tokens do not help a user who waits longer. They win when the wait is shorter too.
	text(t, folders(t, short, script("rambling", 8, 40)), "no winner")
	text(t, folders(t, short, script("quick", 4, 24)), "quick is better", "The answers differ in length")
}

func TestLongNamesKeepThePartThatDiffers(t *testing.T) {
	model := func(version string) func(*reporttest.Run) {
		return engine(func(e *trace.Engine) { e.Model = "acme-field-service-assistant-instruct-1.5b-2026-" + version })
	}
	c := folders(t, side(t, "a", 3, 10, model("v1")), side(t, "b", 3, 20, model("v2")))
	text(t, c, "-v1 is better in", "figure result", "-v1", "-v2")
	if a, b := c.Setups[0].Name, c.Setups[1].Name; !strings.HasSuffix(a, "-v1") || !strings.HasSuffix(b, "-v2") {
		t.Errorf("the names are %q and %q", a, b)
	}
}

func TestATieIsATie(t *testing.T) {
	// 21.0 against 20.9 MiB is half a percent, as 10 MB is of these runs' 2 GB.
	larger := func(r *reporttest.Run) { r.MoreRSSBytes = 1e7 }
	usual := side(t, "a", 3, 10, named("usual"))
	c := folders(t, usual, side(t, "b", 3, 5, all(named("fast"), larger)))
	text(t, c, "fast is better in", "and worse in none")
	if f := find(t, c.Pairs[0], "peak_process_rss_bytes", ""); !f.Tie || *f.Low <= 1 || f.Leader != nil {
		t.Errorf("got %+v", f)
	}
	twin := side(t, "c", 3, 10.05, all(named("twin"), larger))
	lacks(t, text(t, folders(t, usual, twin), "Both accepted: a tie"), "better", "worse")
	text(t, folders(t, side(t, "d", 3, 20, named("slow")), twin, usual), "usual, twin tie in B latency_ms.p50", "1 usual", "1 twin", "3 slow")
}

func TestAFasterSetUpWithDamagedAnswersNeverLeads(t *testing.T) {
	for figure, scripts := range map[string][3]func(*reporttest.Run){
		"B answer_pass_rate is 0.950": {checked(20, 20), checked(20, 10), checked(20, 5, 3)},
		"F fidelity.same_top_token is 0.745": {
			all(checked(20, 20), faithful(1, 0)), all(checked(20, 10), faithful(0.985, 0.0024)), all(checked(20, 5), faithful(0.75, 0.25)),
		},
	} {
		var dirs []string
		for i, name := range []string{"F16", "Q8_0", "Q2_K"} {
			dirs = append(dirs, side(t, name, 3, 10, all(scripts[i], quantized(name))))
		}
		c := folders(t, dirs[0], dirs[2])
		if text(t, c, "no winner", "q2_k gives worse answers", figure); c.Pairs[0].Winner != nil ||
			find(t, c.Pairs[0], "tpot_ms.mean", "").Leader != nil {
			t.Errorf("%s: it is praised", figure)
		}
		text(t, folders(t, dirs...), "q8_0 leads", "q2_k: no place, because its answers are worse: "+figure)
		c, err := Folders(dirs, Options{Rank: &Subject{Group: "B", Metric: "tpot_ms.p50"}})
		if err != nil {
			t.Fatal(err)
		}
		text(t, c, "q8_0 leads", "1 q8_0", "2 f16", "- q2_k")
	}
}

func TestChangedPromptsAreShownWithBothAnswers(t *testing.T) {
	dirs := []string{side(t, "a", 1, 10, all(checked(10, 10, 7), named("old"))), side(t, "b", 1, 10, all(checked(10, 10, 3), named("new")))}
	c := folders(t, dirs...)
	text(t, c, "1 prompt went from pass to fail, and 1 from fail to pass",
		"Prompt p3: went from pass to fail", `lacks "hydrometer"`, "old, passed: Read the hydrometer.", "new, failed: Pour out the acid.",
		"Prompt p7: went from fail to pass", "old, failed: Pour out the acid.", "new, passed: Read the hydrometer.")
	c, err := Folders(dirs, Options{Reading: report.Options{NoText: true}})
	if err != nil {
		t.Fatal(err)
	}
	lacks(t, text(t, c, "Prompt p3", "Prompt p7"), "acid", "hydrometer")
}

// answerOf is all of a comparison that must not depend on which set-up is the baseline.
func answerOf(c *Comparison) string {
	d := new(layout.Document)
	c.answer(d)
	answer := fmt.Sprintln(d.Headline, d.Tone, d.Findings, d.Summary)
	if c.Ranking != nil {
		for _, row := range c.Ranking.blocks()[0].(layout.Table).Rows {
			for _, cell := range row {
				answer += cell.Text + " | "
			}
		}
	}
	return answer
}

func TestNoOrderOfTheArgumentsChangesTheAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 11))
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	var stock [][]*Run
	for i := range 14 {
		tpotMS, tokens, wrong := pick(10, 10, 10.1, 11, 20), int(pick(11, 11, 11, 11, 22)), int(pick(-1, -1, -1, 2))
		hotter, moreBytes, mode := pick(0, 0, 0, 0, 45), pick(0, 0, 1e7, 1e9), strconv.Itoa(min(i, 11))
		dir := side(t, "s"+strconv.Itoa(i)+"-", int(pick(1, 2, 3)), 10, func(r *reporttest.Run) {
			level := tpotMS * (1 + 0.01*random.NormFloat64())
			rescript(manifest.Group{AnswerChecks: true}, 10, func(i int) reporttest.Reply {
				return reporttest.Reply{TTFTMS: 20 + random.Float64(), TPOTMS: level, Tokens: tokens, Edit: func(q *trace.Request) {
					q.PromptID, q.AnswerPass = strconv.Itoa(i), new(i != wrong)
				}}
			})(r)
			r.Manifest.Test.Criteria = append(r.Manifest.Test.Criteria, manifest.Criterion{Group: "B", Metric: "temperature_c.max", Max: new(80.0)})
			r.HotterC, r.MoreRSSBytes, r.Manifest.Config.Board.PowerMode = hotter, moreBytes, "mode"+mode
		})
		paths := [][]string{{dir}, rundirs.Expand(dir)}[random.IntN(2)]
		runs, err := readRuns(paths, report.Options{}, func(*summary.Summary) []Subject { return []Subject{{Group: "B", Metric: "tpot_ms.p50"}} })
		if err != nil {
			t.Fatal(err)
		}
		stock = append(stock, runs)
	}
	headlines := map[string]bool{}
	for range 100 {
		random.Shuffle(len(stock), func(i, j int) { stock[i], stock[j] = stock[j], stock[i] })
		runs := slices.Concat(stock[:2+random.IntN(5)]...)
		options := []Options{{}, {}, {Rank: &Subject{Group: "B", Metric: "tpot_ms.p50"}}}[random.IntN(3)]
		var first string
		for try := range 3 {
			random.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
			c, err := compare(runs, options)
			if err != nil {
				t.Fatal(err)
			}
			if answer := answerOf(c); try == 0 {
				headline, _, _ := strings.Cut(answer, "[")
				first, headlines[headline] = answer, true
			} else if answer != first {
				t.Fatalf("one order gives\n%s\nand another\n%s", first, answer)
			}
		}
	}
	if len(headlines) < 30 {
		t.Errorf("the cases are too alike: %v", headlines)
	}
}
