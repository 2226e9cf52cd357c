//go:build answers

package answers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sys/child"
)

const twoQuestions = `
[workload]
prompts = "prompts.jsonl"
max_tokens = 40

[[group]]
name = "B"
requests = 2
`

func failed(s *summary.Summary, metric string) bool {
	return slices.ContainsFunc(s.Criteria, func(c summary.Criterion) bool { return c.Metric == metric && c.Result == summary.Fail })
}

func TestNaNWeightsAreRejectedWithNothingSetUp(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("prompts.jsonl", `{"prompt": "When do you open?"}`)
	f.run(engine("nan")+twoQuestions, 1, "REJECTED", "2 broken answers", "Asked: When do you open?")
}

func TestNullProbabilitiesAreInvalid(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("prompts.jsonl", `{"prompt": "When do you open?", "fields": {"logprobs": true, "top_logprobs": 2}}`)
	f.run(engine("nan")+twoQuestions, 1, "2 broken answers", "probability is null")
	f.run(engine("q8_0")+twoQuestions, 0)
}

// Ollama breaks a reply off after 31 equal tokens, so the request is no success.
func TestNaNWeightsAreRejectedOnOllama(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("prompts.jsonl", `{"prompt": "When do you open?"}`)
	f.run(f.ollamaWith("nan")+twoQuestions, 1, "REJECTED", "broken answer")
}

// initPlan returns what init writes, cut down to a few of its short questions and their limit on answers.
func (f folder) initPlan(name string) string {
	f.edgesoak("init").Want(0)
	text, err := os.ReadFile(f.path("plan.toml"))
	rig.Must(f.t, err)
	var plan struct {
		Workload map[string]any   `toml:"workload"`
		Groups   []map[string]any `toml:"group"`
		Criteria []map[string]any `toml:"criterion"`
	}
	rig.Must(f.t, toml.Unmarshal(text, &plan))
	plan.Groups = slices.DeleteFunc(plan.Groups, func(g map[string]any) bool { return g["name"] != "B" })
	plan.Criteria = slices.DeleteFunc(plan.Criteria, func(c map[string]any) bool { return c["metric"] != "answer_pass_rate" })
	plan.Workload["max_tokens"], plan.Groups[0]["requests"] = 24, 10
	text, err = toml.Marshal(plan)
	rig.Must(f.t, err)
	return engine(name) + string(text)
}

func TestInitsPlanTellsDamagedWeightsFromHealthyOnes(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]int{"q8_0": 0, "q4_0": 0, "shuffled": 1, "rope": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			s := f.summary(f.run(f.initPlan(name), code))
			if failed(s, "answer_pass_rate") != (code == 1) || code == 0 && s.Verdict != summary.Accepted {
				t.Errorf("%s, with the criteria %+v", s.Verdict, s.Criteria)
			}
		})
	}
}

// Each run takes other subjects, so that no two send the same prompts.
var subjects = strings.Fields(`tea bread rain trains owls glass bicycles rivers cheese lamps maps bees snow ships clocks rice bridges
	pianos stars wool salt kites doors moss coins drums ferns tents ink lemons roads fog nails goats soap ropes caves plums hats wind`)

const everyKindOfPrompt = `
[workload]
prompts = "prompts.jsonl"
max_tokens = 32

[[group]]
name = "natural"
classes = ["words"]
requests = 2

[[group]]
name = "fixed"
classes = ["brief"]
length = "fixed"
requests = 2

[[group]]
name = "made-up"
input_tokens = 64
length = "fixed"
requests = 2

[[group]]
name = "structured"
classes = ["json", "code", "tool"]
requests = 6
`

func promptsAbout(subjects []string) string {
	type object = map[string]any
	tool := object{"type": "function", "function": object{"name": "order", "parameters": object{
		"type": "object", "properties": object{"item": object{"type": "string"}, "count": object{"type": "integer"}},
	}}}
	var file strings.Builder
	for _, subject := range subjects {
		for _, line := range []object{
			{"class": "words", "prompt": "List some facts about " + subject + "."},
			{"class": "brief", "prompt": "Answer yes or no: do people like " + subject + "?"},
			{"class": "json", "prompt": "Describe " + subject + " in JSON.", "fields": object{"response_format": object{"type": "json_object"}}},
			{"class": "code", "prompt": "Write Python that prints a table of " + subject + "."},
			{"class": "tool", "prompt": "Order two " + subject + ".", "fields": object{"tools": []object{tool}}},
		} {
			_ = json.NewEncoder(&file).Encode(line) // text always encodes
		}
	}
	return file.String()
}

// HEALTHY_RUNS=20 makes this the measurement that docs/answers.md quotes.
func TestHealthyModelsAreNeverCalledBroken(t *testing.T) {
	t.Parallel()
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("HEALTHY_RUNS"), "1"))
	rig.Must(t, err)
	for i := range runs {
		name := []string{"q4_0", "q8_0"}[i%2]
		t.Run(fmt.Sprintf("%02d-%s", i, name), func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			f.write("prompts.jsonl", promptsAbout(subjects[2*i%len(subjects):][:2]))
			s := f.summary(f.run(fmt.Sprintf("seed = %d\n", i+1)+engine(name)+everyKindOfPrompt, 0))
			var answers, tokens int
			var loops float64
			for _, g := range s.Groups {
				if g.BrokenAnswers > 0 || g.Success != g.Attempts {
					t.Fatalf("%s has %d broken answers and %d successes of %d", g.Name, g.BrokenAnswers, g.Success, g.Attempts)
				}
				answers, tokens, loops = answers+g.Success, tokens+*g.Tokens, loops+*g.LoopingAnswerRate*float64(g.Success)
			}
			t.Logf("%d answers, %d tokens, %.0f loops", answers, tokens, loops)
		})
	}
}

// ollamaWith starts a real Ollama that holds one model, and returns the start of a plan for it.
func (f folder) ollamaWith(name string) string {
	address := rig.FreeAddress(f.t)
	env := []string{"HOME=" + f.dir, "OLLAMA_HOST=" + address, "OLLAMA_MODELS=" + f.path("store"), "OLLAMA_NO_CLOUD=1"}
	process, err := child.Start(child.Spec{Command: []string{"ollama", "serve"}, Dir: f.dir, Env: env})
	rig.Must(f.t, err)
	f.t.Cleanup(func() { process.Stop(5 * time.Second) })
	rig.Await(f.t, "Ollama is ready", func() bool { return rig.Run(f.t, f.dir, env, "ollama", "list").Code == 0 })
	f.write("Modelfile", "FROM "+model(name)+"\nPARAMETER num_thread 1\nPARAMETER num_ctx 256\n")
	rig.Run(f.t, f.dir, env, "ollama", "create", name, "-f", "Modelfile").Want(0)
	return fmt.Sprintf("[engine]\nkind = \"ollama\"\nurl = \"http://%s\"\nmodel = %q\n\n[idle]\nduration = \"0s\"\n", address, name)
}
