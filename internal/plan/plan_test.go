package plan

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	twoPrompts = `{"id": "s", "class": "short", "prompt": "Hello?", "expect": ["hi"]}
{"id": "l", "class": "long", "prompt": "A long one"}
`
	aDecision = `{"state": "The pump rattles.", "questions": {"fault": {"type": "noul", "instructions": "Is it broken?"}}}`
)

// folder writes files beside the usual prompts and decision, and makes that the working folder.
func folder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, set := range []map[string]string{{"prompts.jsonl": twoPrompts, "refund.json": aDecision}, files} {
		for name, text := range set {
			if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func mustLoad(t *testing.T, text string) *Plan {
	t.Helper()
	folder(t, map[string]string{"plan.toml": text})
	p, err := Load("plan.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func fullPlan(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func groupNames(p *Plan) string {
	var names []string
	for _, group := range p.Test.Groups {
		names = append(names, group.Name+":"+string(group.Role))
	}
	return strings.Join(names, " ")
}

func TestAPlanWithEveryPart(t *testing.T) {
	p := mustLoad(t, fullPlan(t))
	want := "A:single B:single C:single D:single D/decisions:companion decisions:single E:repeat " +
		"E/B:part E/C:part E/D:part E/D/decisions:companion"
	if got := groupNames(p); got != want {
		t.Errorf("groups:\n got %s\nwant %s", got, want)
	}
	wantPart := manifest.Group{
		Name: "E/D", Role: manifest.RolePart, Parent: "E", Source: "D", Kind: "chat", Via: "product", Engine: "main", Cache: "observe", Warmup: 1,
		Mix: map[string]float64{"short": 0.8, "long": 0.2}, MaxTokens: 128, TimeoutMS: 300_000, AnswerChecks: true,
		Concurrency: 2, ThinkMS: 5000, Background: []string{"camera"},
		SLO: manifest.SLO{TTFTMS: new(3000.0), MaxGapMS: new(400.0), DeadlineMS: new(30_000.0)},
	}
	wantDecisions := manifest.Group{
		Name: "decisions", Role: manifest.RoleSingle, Kind: "decision", Via: "server", Engine: "decider", Warmup: 1, TimeoutMS: 300_000,
		DurationMS: 600_000, Rate: 0.2, Arrival: "poisson", MaxInFlight: 16, SLO: manifest.SLO{DeadlineMS: new(30_000.0)},
	}
	wantEngines := []Engine{
		{
			Name: "main", Kind: "llamacpp", Command: []string{"llama-server"}, Model: filepath.Join(p.Dir, "models/assistant-q4_k_m.gguf"),
			Args: []string{"-c", "8192", "-np", "2", "-ngl", "99"}, ReadyTimeout: 10 * time.Minute,
		},
		{
			Name: "decider", Kind: "ardana", Command: []string{"ardana"}, Model: "decider:2b",
			ReadyTimeout: 10 * time.Minute, ReuseConnections: true,
		},
	}
	for _, diff := range []string{
		cmp.Diff(wantPart, *p.Test.Find("E/D")),
		cmp.Diff(wantDecisions, *p.Test.Find("decisions")),
		cmp.Diff(wantEngines, p.Engines),
		cmp.Diff(manifest.SLO{TTFTMS: new(60_000.0), MaxGapMS: new(400.0), DeadlineMS: new(120_000.0)}, p.Test.Find("C").SLO),
		cmp.Diff(&manifest.SteadyRule{SlopeCPerMin: 0.1, OverMS: 900_000, HoldMS: 1_800_000}, p.Test.Find("E").Steady),
		cmp.Diff(map[string]any{
			"enclosure": "sealed aluminium", "cooling": "passive", "supply": "19 V adapter", "ambient_c": int64(35),
		}, p.Environment),
		cmp.Diff(0x41, *p.Meters[1].Address),
		cmp.Diff(aDecision, p.Files["decision-refund.json"]),
		cmp.Diff(twoPrompts, p.Files["prompts.jsonl"]),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheBuiltInPlan(t *testing.T) {
	const model = `odd "name" é.gguf`
	folder(t, map[string]string{model: "GGUF"})
	p, err := ForModel(model)
	if err != nil {
		t.Fatal(err)
	}
	if p.Engines[0].Model != filepath.Join(p.Dir, model) || !p.Test.StarterPrompts || len(p.Test.Criteria) != 0 || p.Name != "odd-name" {
		t.Errorf("got %s, %+v, starter %v", p.Name, p.Engines[0], p.Test.StarterPrompts)
	}
	// Its copies in a run folder are a plan that gives the same test.
	folder(t, map[string]string{"plan.toml": p.Files["plan.toml"], "prompts.jsonl": p.Files["prompts.jsonl"]})
	again, err := Load("plan.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(p.Test, again.Test); diff != "" {
		t.Error(diff)
	}
	if _, err := ForModel("absent.gguf"); err == nil {
		t.Error("a missing model was accepted")
	}
}

func TestDefaults(t *testing.T) {
	p := mustLoad(t, "[engine]\nmodel = 'm.gguf'\n[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\n")
	want := manifest.Test{Seed: 1, Prompts: p.Test.Prompts, IdleMS: 30_000, Groups: []manifest.Group{{
		Name: "B", Role: manifest.RoleSingle, Kind: "chat", Via: "server", Engine: "main", Cache: "miss", Warmup: 1, MaxTokens: 128,
		Sampling: map[string]any{"temperature": int64(0)}, TimeoutMS: 300_000, AnswerChecks: true, Requests: 20, Concurrency: 1,
	}}}
	if diff := cmp.Diff(want, p.Test); diff != "" || p.Name != "plan" || p.Interval != 100*time.Millisecond || p.Flush != 2*time.Second {
		t.Errorf("%s %v %v\n%s", p.Name, p.Interval, p.Flush, diff)
	}
}

func TestTheDefaultLengthReachesEveryClient(t *testing.T) {
	for _, step := range mustLoad(t, base+"concurrency = [1, 32]").Test.Groups {
		if step.Requests != 32 {
			t.Errorf("%s sends %d requests, want 32", step.Name, step.Requests)
		}
	}
}

func TestSweepsAndCompanionsAreSpelledOut(t *testing.T) {
	p := mustLoad(t, base+`concurrency = [1, 4]
with = ["beside"]
[[group]]
name = "beside"
engine = "decider"
[[group]]
name = "open"
rate = [0.25, 2]
duration = "1d12h"
`)
	if got, want := groupNames(p), "B/1:step B/1/beside:companion B/4:step B/4/beside:companion open/0.25:step open/2:step"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	step, open := p.Test.Find("B/4"), p.Test.Find("open/0.25")
	if step.Concurrency != 4 || step.Parent != "B" || open.Rate != 0.25 || open.Concurrency != 0 || open.DurationMS != 36*3_600_000 {
		t.Errorf("%+v\n%+v", step, open)
	}
}

func TestAProductAloneAndAToolAlone(t *testing.T) {
	p := mustLoad(t, "[product]\ncommand = './ask'\n[workload]\nprompts = 'prompts.jsonl'\nlength = 'fixed'\n[[group]]\nname = 'P'\n")
	if group := p.Test.Groups[0]; group.Via != "product" || group.Engine != "" || group.Cache != "observe" || group.FixedLength {
		t.Errorf("%+v", group)
	}
	p = mustLoad(t, "[engine]\nmodel = 'm.gguf'\n[[group]]\nname = 'T'\ntool = 'llama-bench'\n")
	if group := p.Test.Groups[0]; group.Kind != "tool" || group.Via != "engine" || group.Requests != 5 {
		t.Errorf("%+v", group)
	}
}

func TestARecordingNeedsNoLoad(t *testing.T) {
	folder(t, map[string]string{"plan.toml": "[telemetry]\ninterval = '1s'\n[[probe]]\nname = 'case'\npath = '/sys/x'\n"})
	if p, err := LoadForRecord("plan.toml", Options{}); err != nil || p.Interval != time.Second || len(p.Probes) != 1 {
		t.Errorf("%+v, %v", p, err)
	}
	if p, err := LoadForRecord("", Options{}); err != nil || p.Interval != 100*time.Millisecond || len(p.Files) != 0 {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestASiteChangesTheSetUpAndNotTheTest(t *testing.T) {
	full := fullPlan(t)
	plain := mustLoad(t, full)
	folder(t, map[string]string{"plan.toml": full, "sites/rk.toml": `power = []
[engine]
binary = ["taskset", "-c", "4-7", "llama-server"]
model = "small.gguf"
[engines.decider]
url = "http://127.0.0.1:8000"
[require]
board = "rk3588"
`})
	p, err := Load("plan.toml", Options{Site: "sites/rk.toml"})
	if err != nil {
		t.Fatal(err)
	}
	main := p.Engines[0]
	for _, diff := range []string{
		cmp.Diff(plain.Test, p.Test),
		cmp.Diff(plain.Engines[0].Args, main.Args),
		cmp.Diff(filepath.Join(p.Dir, "sites", "small.gguf"), main.Model),
		cmp.Diff([]string{"taskset", "-c", "4-7", "llama-server"}, main.Command),
		cmp.Diff(Require{Board: "rk3588"}, p.Require),
		cmp.Diff("http://127.0.0.1:8000", p.Engines[1].URL),
		cmp.Diff(time.Duration(0), p.Engines[1].ReadyTimeout),
		cmp.Diff(0, len(p.Meters)),
	} {
		if diff != "" || p.Files["site.toml"] == "" {
			t.Error(diff)
		}
	}
	for site, want := range map[string][2]string{
		"# nothing":                      {"site.toml", "sets nothing"},
		"\n[[criterion]]\nmax = 1":       {"site.toml:2", "belongs in the plan"},
		"[limits]\nmax_temperature = 90": {"site.toml:2", `did you mean "max_temperature_c"?`},
		"[engines.decidr]\nmodel = 'x'":  {"site.toml:1", `did you mean "decider"?`},
		"[engine]\nkind = 'ardana'":      {"site.toml:2", "another test"},
		"[engine]\nkind = 'openai'\nurl = 'http://127.0.0.1:1'\nmodel = 'm'": {"plan.toml:*", "cold start"},
	} {
		faults := faultsOf(t, map[string]string{"plan.toml": full, "site.toml": site}, Options{Site: "site.toml"})
		wantOnly(t, faults, strings.Replace(want[0], "*", strconv.Itoa(usertext.LineAt(full, strings.Index(full, "start ="))), 1), want[1])
	}
}

func TestRequire(t *testing.T) {
	r := Require{Board: "Orin Nano", PowerMode: "15w", Backend: "cuda", Quantization: "q4_k_m", ModelSHA256: "0123456789ab"}
	board := trace.Board{Family: "jetson", Module: "Jetson Orin Nano 8GB", Model: trace.Unknown, PowerMode: "15W"}
	engine := trace.Engine{Backend: "CUDA+RPC", Quantization: "Q4_K_M", Files: []trace.File{{SHA256: "0123456789abcdef"}}}
	unmet := func() []string {
		return append(r.UnmetByBoard(board), r.UnmetByEngines(map[string]trace.Engine{"main": engine, "other": {}})...)
	}
	if got := unmet(); got != nil {
		t.Error(got)
	}
	board.Module, board.PowerMode, engine = "Jetson Orin NX", "15W_4CORE", trace.Engine{Backend: "CPU", Quantization: trace.Unknown}
	if diff := cmp.Diff([]string{
		`[require] asks for board = "Orin Nano", but it is "jetson Jetson Orin NX"`,
		`[require] asks for power_mode = "15w", but it is "15W_4CORE"`,
		`[require] asks for backend = "cuda", but it is "CPU"`,
		`[require] asks for quantization = "q4_k_m", which cannot be found out here`,
		`[require] asks for model_sha256 = "0123456789ab", which cannot be found out here`,
	}, unmet()); diff != "" {
		t.Error(diff)
	}
}
