package runs

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

// looseBound bounds a figure of group B so loosely that only its evidence can decide.
func looseBound(metric string) string {
	return fmt.Sprintf("[[criterion]]\ngroup = \"B\"\nmetric = %q\nmax = 1e9\nmin_samples = 1\n", metric)
}

func (r result) wantUndecided(metric, reason string) {
	r.Helper()
	r.want(slices.ContainsFunc(r.Criteria, func(c summary.Criterion) bool {
		return c.Metric == metric && c.Result == summary.Undecided && strings.Contains(c.Reason, reason)
	}), "%s is not inconclusive because of %q: %+v", metric, reason, r.Criteria)
}

func TestAClassThatWasNeverSentPassesNothing(t *testing.T) {
	b := newBench(t)
	b.write("prompts.jsonl", strings.Repeat(`{"class":"short","prompt":"Hello?"}`+"\n", 5)+`{"class":"long","prompt":"Tell me all about it."}`+"\n")
	group := base() + looseBound("ttft_ms.p50") + "[[group]]\nname = \"B\"\n"
	const unsent = "a prompt of the class long"
	b.run(3, group+"requests = 5\n").wantUndecided("ttft_ms.p50", "no prompt of the class long was sent")
	b.edgesoak("doctor", "plan.toml").Want(0, unsent)
	trial := b.run(0, group+"requests = 5\n", "--trial")
	trial.want(strings.Contains(trial.Trial.Criteria[0].Reason, unsent), "the trial does not foresee it: %+v", trial.Trial.Criteria)

	b.run(0, group+"requests = 5\norder = \"spread\"\n")
	cold := b.run(0, group+"requests = 1\nstart = \"cold\"\n")
	cold.want(cold.warns("class_not_sent"), "a cold group got no warning")
}

// chunkedServer streams so many tokens in each chunk, and gives its count only at the end.
func chunkedServer(t *testing.T, count int, finish string, chunks ...int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, tokens := range chunks {
			time.Sleep(40 * time.Millisecond)
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", strings.Repeat("word ", tokens))
			w.(http.Flusher).Flush()
		}
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}]}\n\n", finish)
		fmt.Fprintf(w, "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":%d}}\n\ndata: [DONE]\n\n", count)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("[engine]\nkind = \"openai\"\nurl = %q\nmodel = \"m\"\n[idle]\nduration = \"0s\"\n", server.URL)
}

func TestTokenFiguresNeedCountsThatCanBeTrue(t *testing.T) {
	t.Parallel()
	ones := func(n int) []int { return slices.Repeat([]int{1}, n) }
	for name, c := range map[string]struct {
		count          int
		finish, length string
		chunks         []int
		metric, reason string // no reason is a pass
	}{
		"a fixed length that is kept":       {16, "length", "fixed", ones(16), "latency_ms.p50", ""},
		"a fixed length that is not":        {6, "stop", "fixed", ones(6), "latency_ms.p50", "at 6 of 16 tokens"},
		"TTFT does not rest on length":      {6, "stop", "fixed", ones(6), "ttft_ms.p50", ""},
		"400 tokens of at most 16":          {400, "length", "natural", ones(16), "tpot_ms.p50", "cannot be true"},
		"twelve tokens in the first":        {16, "length", "natural", []int{12, 1, 1, 1, 1}, "tpot_ms.p50", "leaves the time per token open"},
		"three tokens in every chunk":       {15, "stop", "natural", []int{3, 3, 3, 3, 3}, "tpot_ms.p50", ""},
		"an end token that is only counted": {6, "stop", "natural", ones(5), "tpot_ms.p50", ""},
	} {
		t.Run(name, func(t *testing.T) {
			plan := chunkedServer(t, c.count, c.finish, c.chunks...) + looseBound(c.metric) +
				fmt.Sprintf("[workload]\nprompts = \"prompts.jsonl\"\nmax_tokens = 16\nlength = %q\n[[group]]\nname = \"B\"\nclasses = [\"short\"]\nrequests = 3\n", c.length)
			if c.reason != "" {
				newBench(t).run(3, plan).wantUndecided(c.metric, c.reason)
				return
			}
			r := newBench(t).run(0, plan)
			r.want(r.warns("length_not_kept") == (c.length == "fixed" && c.count < 16), "warnings %+v", r.Warnings)
			// The chunks are even, so the time per token is the mean gap over the tokens in a chunk.
			var paces []float64
			for _, row := range r.requests {
				if gaps := slices.IndexFunc(row.GapsMS, func(ms float64) bool { return ms > 0 }); row.Group == "B" && gaps >= 0 {
					paces = append(paces, (*row.LastContentMS-*row.FirstTokenMS)/float64((len(row.GapsMS)-gaps)*c.chunks[0]))
				}
			}
			got, want := r.group("B").TPOTMS.Max, slices.Max(paces)
			r.want(got > 0.999*want && got < 1.001*want, "TPOT is %v, want %v", got, want)
		})
	}
}

// overwrite changes files of a board in place, as sysfs would.
func overwrite(t *testing.T, pattern, text string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file is like %s: %v", pattern, err)
	}
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		rig.Must(t, err)
		_, err = fmt.Fprintf(file, "%-8s\n", text)
		rig.Must(t, errors.Join(err, file.Close()))
	}
}

func TestASensorThatStopsTellingTheTruthPassesNothing(t *testing.T) {
	t.Parallel()
	const gpu = "sys/class/thermal/thermal_zone1/temp"
	const hottest, current = "sys/class/thermal/thermal_zone0/temp", "sys/class/hwmon/*/curr?_input"
	for name, c := range map[string]struct{ file, text, metric, reason string }{
		"all is well":              {hottest, "81000", "temperature_c.max", ""},
		"the hottest zone is gone": {hottest, "none", "temperature_c.max", "gave no true reading"},
		"it jumps to -40":          {hottest, "-40000", "temperature_c.max", "gave no true reading"},
		"it jumps to 0":            {hottest, "0", "temperature_c.max", "gave no true reading"},
		"the GPU is powered off":   {gpu, "-256000", "temperature_c.max", ""},
		"the board draws less":     {current, "300", "power.j_per_token", ""},
		"the meter reads 0 W":      {current, "0", "power.j_per_token", "no running board draws"},
	} {
		t.Run(name, func(t *testing.T) {
			b, root := newBench(t), boardtest.Tree(t, "orin-nano-jp6")
			overwrite(t, filepath.Join(root, hottest), "80000")
			if c.file == gpu {
				overwrite(t, filepath.Join(root, gpu), "82000")
			}
			// A long period keeps a busy machine's late readings from being gaps.
			plan := strings.Replace(base(), `interval = "20ms"`, `interval = "500ms"`, 1)
			_, finish := b.start(plan+looseBound(c.metric)+"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nthink = \"100ms\"\nduration = \"5s\"\n", "--sysroot", root)
			b.awaitEvent(trace.EventSend, "B")
			overwrite(t, filepath.Join(root, c.file), c.text)
			if c.reason == "" {
				finish(0)
			} else {
				finish(3).wantUndecided(c.metric, c.reason)
			}
		})
	}
}

func TestOnlyABatteryOrAPartialRailMayReadNothing(t *testing.T) {
	t.Parallel()
	for meter, exit := range map[string]int{"": 3, `point = "battery"`: 0, `rails = ["VDD_SOC"]`: 0} {
		t.Run(meter, func(t *testing.T) {
			b, root := newBench(t), boardtest.Tree(t, "orin-nano-jp6")
			overwrite(t, filepath.Join(root, "sys/class/hwmon/*/curr?_input"), "0")
			plan := strings.Replace(base(), `interval = "20ms"`, `interval = "500ms"`, 1) + "[[power]]\ndriver = \"hwmon\"\n" + meter + "\n"
			r := b.run(exit, plan+looseBound("power.mean_w")+"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nthink = \"100ms\"\nduration = \"2s\"\n", "--sysroot", root)
			if exit != 0 {
				r.wantUndecided("power.mean_w", "no running board draws")
			}
		})
	}
}

func TestAStepFailsWithItsCompanion(t *testing.T) {
	b := newBench(t)
	for prompt, want := range map[string]summary.Result{"Hello?": summary.Pass, "[[sim:refuse]]": summary.Fail} {
		b.write("prompts.jsonl", fmt.Sprintf("{\"class\":\"short\",\"prompt\":\"Hi?\"}\n{\"class\":\"other\",\"prompt\":%q}\n", prompt))
		r := b.run(0, base()+"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nconcurrency = [1, 2]\nrequests = 4\nthink = \"200ms\"\nwith = [\"C\"]\n"+
			"[[group]]\nname = \"C\"\nclasses = [\"other\"]\nthink = \"50ms\"\n")
		r.want(r.Sweeps[0].Steps[0].Result == want, "beside %s: %+v", prompt, r.Sweeps)
	}
}

func TestThrottlingCannotPassUnlessHeatIsWatched(t *testing.T) {
	b := newBench(t)
	plan := base() + looseBound("throttled_s") + "[[group]]\nname = \"B\"\nclasses = [\"short\"]\nrequests = 20\n"
	b.run(0, plan, "--sysroot", boardtest.Tree(t, "orin-nano-jp6"))
	pi := boardtest.Tree(t, "pi5")
	rig.Must(t, os.Remove(filepath.Join(pi, "sys/devices/platform/soc/soc:firmware/get_throttled")))
	rig.Must(t, os.RemoveAll(filepath.Join(pi, "dev/vcio")))
	b.run(3, plan, "--sysroot", pi).wantUndecided("throttled_s", "throttling by heat is not watched")
	b.edgesoak("doctor", "plan.toml", "--sysroot", pi).Want(0, "cannot pass")
}

func TestARunInWhichNothingSucceededMeasuredNothing(t *testing.T) {
	b := newBench(t)
	b.write("prompts.jsonl", `{"class":"fine","prompt":"Hello?"}`+"\n"+`{"class":"bad","prompt":"[[sim:error]]"}`+"\n")
	group := base() + "[[group]]\nname = \"B\"\nrequests = 4\n"
	b.run(3, group+"classes = [\"bad\"]\n").wantUndecided("success", "nothing was measured")
	b.run(0, group)
}

func TestASweepSaysWhatItsStepsLacked(t *testing.T) {
	b := newBench(t)
	sweep := "[[group]]\nname = \"B\"\nclasses = [\"short\"]\nconcurrency = [1, 2]\n"
	r := b.run(0, base()+"[slo]\ndeadline = \"1ms\"\n"+sweep+"requests = 4\n")
	r.want(r.Sweeps[0].HighestPassing == nil && strings.Contains(r.Sweeps[0].Steps[0].Reason, "slo_attainment"), "%+v", r.Sweeps)
	r = b.run(0, base()+"[slo]\ndeadline = \"1m\"\n"+sweep+"requests = 4\n")
	r.want(r.Sweeps[0].HighestPassing != nil, "%+v", r.Sweeps)

	r = b.run(3, base()+sweep+"duration = \"100ms\"\n"+strings.Replace(looseBound("ttft_ms.p99"), "min_samples = 1\n", "", 1))
	b.edgesoak("report", r.dir).Want(3, "Too little evidence")
}

func TestDroppedArrivalsStandBesideTheDeadline(t *testing.T) {
	b := newBench(t)
	r := b.run(0, base("--sim-token", "50ms")+"[slo]\ndeadline = \"1m\"\n[[group]]\nname = \"B\"\nclasses = [\"short\"]\nrate = 40\nmax_in_flight = 1\nduration = \"1s\"\n")
	g := r.group("B")
	r.want(g.Dropped > 0 && *g.DeadlineAttainment == 1 && *g.SLOAttainment == float64(g.Success)/float64(g.Scheduled), "%+v", g.Requests)
	b.edgesoak("report", r.dir).Want(0, "of those sent")
}

func TestAProductsDeadlineRunsToItsEnd(t *testing.T) {
	b := newBench(t)
	b.write("speak", "#!/bin/sh\ncat >/dev/null\necho An answer.\nsleep 1\n")
	plan := func(deadline string) string {
		return "[product]\ncommand = [\"sh\", \"speak\"]\n[workload]\nprompts = \"prompts.jsonl\"\n[idle]\nduration = \"0s\"\n[slo]\ndeadline = \"" + deadline +
			"\"\n[[group]]\nname = \"B\"\nvia = \"product\"\nclasses = [\"short\"]\nrequests = 1\n"
	}
	late, inTime := b.run(0, plan("800ms")), b.run(0, plan("1m"))
	late.want(*late.group("B").DeadlineAttainment == 0 && late.group("B").CompleteMS.Min >= 1000, "%+v", late.group("B").Requests)
	inTime.want(*inTime.group("B").DeadlineAttainment == 1, "%+v", inTime.group("B").Requests)
}

func TestOneLostFileHidesNothingInTheOthers(t *testing.T) {
	b := newBench(t)
	r := b.run(0, base()+looseBound("ttft_ms.p50")+"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nrequests = 3\n")
	for _, name := range []string{trace.PowerFile, trace.LogFile, trace.TelemetryFile} {
		rig.Must(t, os.Remove(filepath.Join(r.dir, name)))
		var s summary.Summary
		b.edgesoak("report", r.dir, "--format", "json").Want(3, name).Decode(&s)
		r.want(s.Groups[0].State == summary.StateDone && s.Groups[0].Success == 3, "without %s: %+v", name, s.Groups[0])
	}
}
