package runs

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const fidelityGroup = "[[group]]\nname = \"F\"\nrequest = \"fidelity\"\n"

func fidelityPlan(serverArgs ...string) string {
	return strings.Replace(base(serverArgs...), "max_tokens = 8", "max_tokens = 24\nreference = \"reference.jsonl\"", 1) + fidelityGroup
}

func (b bench) writeQuestions() {
	var prompts strings.Builder
	for i := range 8 {
		fmt.Fprintf(&prompts, `{"id":"q%d","class":"c%d","prompt":"What does warning %[1]d mean?"}`+"\n", i, i%2)
	}
	b.write("prompts.jsonl", prompts.String())
}

// withReference makes a reference of 8 answers and 192 positions on the healthy simulator.
func (b bench) withReference() {
	b.writeQuestions()
	b.write("plan.toml", fidelityPlan())
	b.edgesoak("reference", "plan.toml", "--model", "tiny.gguf").Want(0, "8 answers, 192 positions", "The floor", "fidelity.same_top_token")
}

func (b bench) replaceIn(name, before, after string) {
	text, err := os.ReadFile(filepath.Join(b.dir, name))
	rig.Must(b, err)
	b.write(name, strings.ReplaceAll(string(text), before, after))
}

// judged returns the value of the run's first criterion on a metric.
func (r result) judged(metric string) float64 {
	r.Helper()
	for _, c := range r.Criteria {
		if c.Metric == metric && c.Value != nil {
			return *c.Value
		}
	}
	r.want(false, "%s has no value", metric)
	return 0
}

func TestFidelityTellsADamagedServerFromAHealthyOne(t *testing.T) {
	b := newBench(t)
	b.withReference()
	limits := criterion("F", "fidelity.same_top_token", "min = 0.9") + criterion("F", "fidelity.kl", "max = 0.03") +
		criterion("F", "classes.c1.fidelity.tokens", "min = 96")
	healthy := b.run(0, fidelityPlan()+limits)
	healthy.want(healthy.judged("fidelity.same_top_token") == 1 && healthy.judged("fidelity.kl") == 0,
		"the reference's own model is not at 1 and 0")
	healthy.want(*healthy.Criteria[0].N == 8 && strings.Contains(healthy.report(), "The floor: same top token"),
		"the prompts or the floor are not shown")
	healthy.want(strings.Contains(healthy.report(), "by class: F c0 100 %, c1 100 %"), "the classes are not shown")
	healthy.want(strings.Contains(healthy.page(), "Same top token as the reference"), "the page does not draw it over time")

	damaged := b.run(1, fidelityPlan("--sim-damage", "0.3")+limits)
	// Each wrong position swaps probabilities of 0.6 and 0.2.
	same := damaged.judged("fidelity.same_top_token")
	damaged.want(math.Abs(same-0.7) < 0.1 && math.Abs(damaged.judged("fidelity.kl")-(1-same)*0.4*math.Log(3)) < 0.001, "the figures are off")
	row := damaged.requests[len(damaged.requests)-1]
	damaged.want(strings.Contains(row.Texts["reference_answer"], "simulated") && row.Texts["worst_server"] != "", "the row has %v", row.Texts)
	damaged.want(strings.Contains(damaged.report(), "this device prefers"), "the screen does not show the worst prompt")
	damaged.want(damaged.TestID == healthy.TestID, "another set-up has another test_id")

	b.write("plan.toml", fidelityPlan("--sim-answer", "12"))
	b.edgesoak("reference", "plan.toml", "--model", "tiny.gguf").Want(0)
	again := b.run(1, fidelityPlan("--sim-damage", "0.3")+limits)
	again.want(again.TestID != healthy.TestID, "another reference has the same test_id")
}

func TestFidelityRejectsWithNoLimitOnIt(t *testing.T) {
	together(t, map[string][2]string{
		"NaN":        {"garbage", "broken answer"},
		"word salad": {"salad", "which no working copy of that model gives"},
	}, func(b bench, c [2]string) {
		b.withReference()
		r := b.run(1, fidelityPlan("--sim-fault", c[0])+criterion("F", "latency_ms.max", "max = 600000"))
		r.want(strings.Contains(strings.Join(strings.Fields(r.printed), " "), c[1]), "it does not say %q", c[1])
	})
}

func TestFidelityInARepeatSeesDecay(t *testing.T) {
	b := newBench(t)
	b.withReference()
	// The check and the probe take 2 requests, F takes 3 with its warm-up, and the repeat's third prompt is the 9th.
	plan := fidelityPlan("--sim-fault", "salad,from=9") + "requests = 2\nclasses = [\"c0\"]\nmax_tokens = 4\n" +
		"[[group]]\nname = \"E\"\nrepeat = [\"F\"]\nduration = \"3s\"\n" + criterion("E/F", "fidelity.same_top_token", "min = 0.0001")
	r := b.run(3, plan)
	r.want(r.warns("answers_decayed"), "a mean that hides the decay is trusted")
}

func TestWhatCannotBeHeldAgainstAReferenceIsNamedBeforeAnyLoad(t *testing.T) {
	type refusal struct {
		change       func(bench) (plan string)
		exit, doctor int
		says         string
	}
	edit := func(name, before, after string) func(bench) string {
		return func(b bench) string {
			b.replaceIn(name, before, after)
			return fidelityPlan()
		}
	}
	changePlan := func(before, after string) func(bench) string {
		return func(bench) string { return strings.Replace(fidelityPlan(), before, after, 1) }
	}
	attached := func(route, body string) func(bench) string {
		return func(b bench) string {
			return b.behindProxy("llamacpp", route, body) + "reference = \"reference.jsonl\"\n" + fidelityGroup
		}
	}
	together(t, map[string]refusal{
		"a changed prompt": {edit("prompts.jsonl", "warning 3", "error 3"), 2, 2,
			`prompts.jsonl:4: the prompt "q3", or its system message, has changed`},
		"a new prompt":     {edit("prompts.jsonl", `"q7"`, `"q8"`), 2, 2, `no answer to the prompt "q8"`},
		"a system message": {changePlan("[workload]", "[workload]\nsystem = \"Be brief.\""), 2, 2, "has changed"},
		"a damaged file":   {edit("reference.jsonl", `"answers":8`, `"answers":9`), 2, 2, "cut short"},
		"no file":          {changePlan("reference.jsonl", "other.jsonl"), 2, 2, "make it with: edgesoak reference"},
		"no key":           {changePlan("reference = ", "# "), 2, 2, `add reference = "reference.jsonl"`},
		"a vocabulary":     {edit("reference.jsonl", `"vocabulary":"`, `"vocabulary":"0`), 4, 4, "another tokenizer"},
		"other ids":        {edit("reference.jsonl", `"tokenized":"`, `"tokenized":"0`), 4, 0, "another tokenizer"},
		"a template":       {attached("/apply-template", `{"prompt": "[INST] Hi"}`), 4, 4, "another chat template"},
		"drafts":           {attached("/slots", `[{"speculative": true}]`), 4, 4, "speculative decoding"},
		"no probabilities": {attached("/completion", `{"content": "a"}`), 4, 4, "gives no probabilities"},
		"another kind": {func(b bench) string {
			return b.behindProxy("openai", "", "") + "reference = \"reference.jsonl\"\n" + fidelityGroup
		}, 2, 2, "edgesoak score"},
	}, func(b bench, c refusal) {
		b.withReference()
		b.write("plan.toml", c.change(b))
		if printed := b.edgesoak("run", "plan.toml").Want(c.exit, c.says); strings.Contains(printed.Stderr, "running") {
			b.Errorf("load was sent:\n%s", printed.Stderr)
		}
		if doctor := b.edgesoak("doctor", "plan.toml").Want(c.doctor); c.doctor != 0 &&
			!strings.Contains(strings.Join(strings.Fields(doctor.Stdout+doctor.Stderr), " "), c.says) {
			b.Errorf("doctor does not say %q:\n%s", c.says, doctor.Stdout)
		}
	})
}

// behindProxy starts a plan that attaches to the simulator, through a proxy that answers one route itself. It ends inside [workload].
func (b bench) behindProxy(kind, route, body string, serverArgs ...string) string {
	spec := inference.Spec{Kind: "llamacpp", Command: []string{binary, "sim", "llama-server"}, Model: "tiny.gguf", Dir: b.dir}
	spec.Args = append([]string{"--sim-load", "20ms", "--sim-token", "2ms"}, serverArgs...)
	server, err := inference.New(spec, trace.NewClock())
	rig.Must(b, err)
	b.Cleanup(server.Stop)
	_, err = server.Start(b.Context(), nil)
	rig.Must(b, err)
	target, err := url.Parse(server.URL())
	rig.Must(b, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != route {
			forward.ServeHTTP(w, r)
			return
		}
		_, _ = io.WriteString(w, body)
	}))
	b.Cleanup(proxy.Close)
	return fmt.Sprintf("[engine]\nkind = %q\nurl = %q\n[idle]\nduration = \"0s\"\n[workload]\nprompts = \"prompts.jsonl\"\nmax_tokens = 12\n",
		kind, proxy.URL)
}

func TestAReferenceOverwritesOnlyAReference(t *testing.T) {
	b := newBench(t)
	b.write("plan.toml", strings.Replace(fidelityPlan(), "reference.jsonl", "prompts.jsonl", 1))
	b.edgesoak("reference", "plan.toml", "--model", "tiny.gguf").Want(2, "is not overwritten")
	b.write("plan.toml", fidelityPlan()+"max_tokens = 20000\n")
	b.edgesoak("reference", "plan.toml", "--model", "tiny.gguf").Want(2, "a reference holds 50000")
	b.edgesoak("reference", "plan.toml").Want(2, "--model")

	b.withReference()
	b.write("broken.toml", "[engine]\nargs = [\"--sim-fault\", \"garbage\"]\n")
	b.edgesoak("reference", "plan.toml", "--site", "broken.toml").Want(4, "not numbers")
	b.edgesoak("doctor", "plan.toml").Want(0)
}

func TestScoreDecidesARunOnAServerWithoutProbabilities(t *testing.T) {
	type expected struct {
		serverArgs []string
		exit       int
	}
	together(t, map[string]expected{
		"healthy": {nil, 0}, "word salad": {[]string{"--sim-fault", "salad,after=2"}, 1},
	}, func(b bench, c expected) {
		b.writeQuestions()
		plan := b.behindProxy("openai", "/completion", "", c.serverArgs...) + "[[group]]\nname = \"B\"\nrequests = 16\n"
		r := b.run(3, plan+criterion("B", "fidelity.surprise", "max = 0.3"))
		r.want(strings.Contains(strings.Join(strings.Fields(r.printed), " "), "edgesoak score RUN"), "it does not say what to do")

		score := []string{"score", r.dir, "--model", "tiny.gguf", "--binary", "./server", "--answers", "10", "--", "--sim-token", "1ms"}
		b.edgesoak(score...).Want(c.exit, "reads 10 answers", "Surprise of tiny.gguf")
		var scored summary.Summary
		rig.Must(b, json.Unmarshal([]byte(b.edgesoak("report", r.dir, "--format", "json").Want(c.exit).Stdout), &scored))
		r.want(*scored.Criteria[0].N == 8, "the evidence is %d, want the 8 prompts", *scored.Criteria[0].N)
		b.edgesoak("verify", r.dir).Want(0)

		b.replaceIn(filepath.Join(strings.TrimPrefix(r.dir, b.dir), "derived", "score.json"), r.RunID, "another")
		b.edgesoak("report", r.dir).Want(3, "another run")
	})
}

func TestScoreRefusesWhatItCannotReplay(t *testing.T) {
	b := newBench(t)
	b.writeQuestions()
	score := func(r result, flags ...string) rig.Outcome {
		return b.edgesoak(append([]string{"score", r.dir, "--model", "tiny.gguf", "--binary", "./server"}, flags...)...)
	}
	const group = "[[group]]\nname = \"B\"\nrequests = 2\n"
	score(b.run(0, base()+group+"length = \"fixed\"\n")).Want(2, "Left out: 2 answers", "no answer that can be scored")
	b.write("plan.toml", base()+group+"length = \"fixed\"\n"+criterion("B", "fidelity.surprise", "max = 1"))
	b.edgesoak("run", "plan.toml").Want(2, `only with length = "natural"`)

	const reply = `data: {"choices":[{"delta":{"content":"This"},"finish_reason":"stop"}],"usage":{"prompt_tokens":90,"completion_tokens":1}}`
	otherTemplate := b.run(0, b.behindProxy("openai", "/v1/chat/completions", reply+"\n\ndata: [DONE]\n\n")+group)
	score(otherTemplate).Want(4, "another tokenizer or chat template")
	score(otherTemplate, "--ignore-counts").Want(0, "Surprise")
}
