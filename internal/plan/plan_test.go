package plan

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/manifest"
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
	want := "A:single B:single C:single D:single D/decisions:companion decisions:single E:repeat E/B:part E/C:part E/D:part E/D/decisions:companion"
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
		{Name: "decider", Kind: "ardana", Command: []string{"ardana"}, Model: "decider:2b", ReadyTimeout: 10 * time.Minute, ReuseConnections: true},
	}
	for _, diff := range []string{
		cmp.Diff(wantPart, *p.Test.Find("E/D")),
		cmp.Diff(wantDecisions, *p.Test.Find("decisions")),
		cmp.Diff(wantEngines, p.Engines),
		cmp.Diff(manifest.SLO{TTFTMS: new(60_000.0), MaxGapMS: new(400.0), DeadlineMS: new(120_000.0)}, p.Test.Find("C").SLO),
		cmp.Diff(&manifest.SteadyRule{SlopeCPerMin: 0.1, OverMS: 900_000, HoldMS: 1_800_000}, p.Test.Find("E").Steady),
		cmp.Diff(map[string]any{"enclosure": "sealed aluminium", "cooling": "passive", "supply": "19 V adapter", "ambient_c": int64(35)}, p.Environment),
		cmp.Diff(0x41, *p.Meters[1].Address),
		cmp.Diff(aDecision, string(p.Files["decision-refund.json"])),
		cmp.Diff(twoPrompts, string(p.Files["prompts.jsonl"])),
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
	folder(t, map[string]string{"plan.toml": string(p.Files["plan.toml"]), "prompts.jsonl": string(p.Files["prompts.jsonl"])})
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
