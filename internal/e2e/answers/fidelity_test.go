//go:build answers

package answers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/e2e/rig"
)

// The system message is short to save time, and makes Ollama's template write what llama-server's does.
const fidelityWorkload = `
[workload]
prompts = "prompts.jsonl"
reference = "reference.jsonl"
system = "Be helpful."
max_tokens = 16

[[group]]
name = "F"
request = "fidelity"
`

// withReference returns a new folder with the prompts and the reference of another.
func withReference(t *testing.T, source folder) folder {
	f := newFolder(t)
	for _, name := range []string{"prompts.jsonl", "reference.jsonl"} {
		text, err := os.ReadFile(source.path(name))
		rig.Must(t, err)
		f.write(name, string(text))
	}
	return f
}

func (f folder) figure(run, group, path string) float64 {
	f.t.Helper()
	s, err := analysis.Analyze(run)
	rig.Must(f.t, err)
	metric, err := metrics.Parse(path)
	rig.Must(f.t, err)
	value := metric.Lookup(s.Group(group)).Value
	if value == nil {
		f.t.Fatalf("%s has no %s", group, path)
	}
	return *value
}

// distance is how far one copy of the model is from the f16 file, by each measure.
type distance struct{ otherTopToken, kl, surprise, perplexityKL float64 }

func TestFidelity(t *testing.T) {
	t.Parallel()
	source := newFolder(t)
	source.write("prompts.jsonl", rig.RepairPrompts(10))
	source.write("plan.toml", engine("q8_0")+fidelityWorkload)
	printed := source.edgesoak("reference", "plan.toml", "--model", model("f16")).Want(0, "10 answers", "no flash attention").Stdout
	t.Log(printed)
	// The limits are those that it suggests.
	_, limits, _ := strings.Cut(printed, "[[criterion]]")
	limits = "[[criterion]]" + limits
	base := rig.PerplexityBase(t, source.dir, model("f16"), 256)

	var mu sync.Mutex
	distances := map[string]distance{}
	t.Run("copies", func(t *testing.T) {
		for name, exit := range map[string]int{"f16": 0, "q8_0": 0, "q4_0": 1, "q2_k": 1} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := withReference(t, source)
				run := f.run(engine(name)+fidelityWorkload+"[[group]]\nname = \"B\"\nrequests = 10\n"+limits, exit)
				f.edgesoak("score", run, "--model", model("f16"), "--", "-t", "1").Want(exit, "reads 10 answers")
				d := distance{
					1 - f.figure(run, "F", "fidelity.same_top_token"), f.figure(run, "F", "fidelity.kl"), f.figure(run, "B", "fidelity.surprise"),
					base.KL(t, model(name)),
				}
				t.Logf("%+v over %v positions", d, f.figure(run, "F", "fidelity.tokens"))
				mu.Lock()
				defer mu.Unlock()
				distances[name] = d
			})
		}
		for name, says := range map[string]string{"nan": "broken answer", "shuffled": "same_top_token", "rope": "same_top_token"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				withReference(t, source).run(engine(name)+fidelityWorkload+"max_tokens = 4\nrequests = 5\n"+limits, 1, says)
			})
		}
		t.Run("drafts", func(t *testing.T) {
			f := withReference(t, source)
			f.write("plan.toml", engine("q8_0", "--spec-type", "ngram-simple")+fidelityWorkload)
			f.edgesoak("doctor", "plan.toml").Want(4, "speculative")
			f.write("plan.toml", engine("q8_0", "--chat-template", "llama2")+fidelityWorkload)
			f.edgesoak("doctor", "plan.toml").Want(0, "another chat template")
			f.edgesoak("run", "plan.toml").Want(4, "another chat template")
		})
		t.Run("ollama", func(t *testing.T) {
			t.Parallel()
			f := withReference(t, source)
			run := f.run(f.ollamaWith("q8_0")+fidelityWorkload+limits, 0)
			t.Log(f.figure(run, "F", "fidelity.same_top_token"), f.figure(run, "F", "fidelity.kl"), f.figure(run, "F", "fidelity.tokens"))
			if positions := f.figure(run, "F", "fidelity.tokens"); positions < 120 {
				t.Errorf("only %v positions were compared", positions)
			}
		})
	})
	if len(distances) == 4 {
		wantPerplexitysOrder(t, distances)
	}
}

func wantPerplexitysOrder(t *testing.T, distances map[string]distance) {
	for name, measure := range map[string]func(distance) float64{
		"llama-perplexity":        func(d distance) float64 { return d.perplexityKL },
		"fidelity.kl":             func(d distance) float64 { return d.kl },
		"fidelity.same_top_token": func(d distance) float64 { return d.otherTopToken },
		"fidelity.surprise":       func(d distance) float64 { return d.surprise },
	} {
		values := []float64{measure(distances["f16"]), measure(distances["q8_0"]), measure(distances["q4_0"]), measure(distances["q2_k"])}
		if name == "fidelity.same_top_token" {
			slices.Sort(values[2:]) // in so few positions, one choice can turn these two round
		}
		if !slices.IsSorted(values) || values[1] >= values[2] {
			t.Errorf("%s orders f16, q8_0, q4_0 and q2_k as %s", name, fmt.Sprint(values))
		}
	}
}

// Ollama's template has no system message of its own, and that of the model's file has one.
func TestAReferenceMadeWithOllama(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("prompts.jsonl", rig.RepairPrompts(5))
	workload := strings.NewReplacer("system = \"Be helpful.\"\n", "", "max_tokens = 16", "max_tokens = 6").Replace(fidelityWorkload)
	plan := f.ollamaWith("q8_0") + workload
	f.write("plan.toml", plan)
	f.edgesoak("reference", "plan.toml", "--model", "q8_0").Want(0, "5 answers, 30 positions")
	if run := f.run(plan, 0); f.figure(run, "F", "fidelity.kl") > 0.02 || f.figure(run, "F", "fidelity.tokens") != 30 {
		t.Errorf("the model is not close to its own answers: %+v", f.summary(run).Group("F"))
	}
	f.write("plan.toml", engine("q8_0")+workload)
	f.edgesoak("run", "plan.toml").Want(4, "another chat template")
}
