package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/plan/starter"
	"edgesoak/internal/plan/workload"
	"edgesoak/trace"
)

func TestTheStarterSet(t *testing.T) {
	for text, isStarter := range map[string]bool{string(StarterPrompts()): true, `{"id": "starter-short-01", "prompt": "Mine now"}`: false} {
		p := loadWith(t, base, map[string]string{"prompts.jsonl": text})
		if p.Test.StarterPrompts != isStarter {
			t.Errorf("starter prompts are not told from rewritten ones: %.60s", text)
		}
		// The manual that a question comes with must hold what its answer is expected to.
		client := workload.NewTraffic(&p.Inputs, 1, false).Source(p.Test.Groups[0]).Client()
		for range starter.Texts() {
			request := client.Next()
			manual, _, found := strings.Cut(request.Call.Text, "\n\nAnswer from")
			row := trace.Request{Status: trace.StatusSuccess, Answer: manual}
			if request.Finish(&row); found && row.AnswerFaults != nil {
				t.Errorf("%s: %v", row.PromptID, row.AnswerFaults)
			}
		}
	}
}

func loadWith(t *testing.T, text string, files map[string]string) *Plan {
	t.Helper()
	all := map[string]string{"plan.toml": text}
	maps.Copy(all, files)
	folder(t, all)
	p, err := Load("plan.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDecisionsKeepTheirBytes(t *testing.T) {
	crlf := strings.ReplaceAll(aDecision, ", ", ",\r\n") + "\r\n"
	folder(t, map[string]string{
		"plan.toml":     strings.Replace(base, `"refund.json"`, `"manifest.json", "a/a b.json", "A-b.json"`, 1),
		"manifest.json": crlf, "a/a b.json": "\ufeff" + aDecision, "A-b.json": aDecision,
	})
	p, err := Load("plan.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, diff := range []string{
		cmp.Diff(crlf, string(p.Inputs.Decisions[0].Body)),
		cmp.Diff(aDecision, string(p.Inputs.Decisions[1].Body)), // a server refuses a byte order mark
		cmp.Diff("\ufeff"+aDecision, p.Files["decision-a-b.json"]),
		cmp.Diff([]string{
			"decision-A-b-2.json", "decision-a-b.json", "decision-manifest.json", "plan.toml", "prompts.jsonl",
		}, slices.Sorted(maps.Keys(p.Files))),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestFaultyDecisions(t *testing.T) {
	for body, want := range map[string][2]string{
		`{"state": 1}`:                  {"refund.json:1", "questions: this field is required"},
		`{"state": 1, "questions": {}}`: {"refund.json:1", "asks no question"},
		"{\"state\": \"q\",\n\"questions\": {\n\"q\": {\"instructions\": \"?\", \"criteria\": [\"a\"]}}}": {"refund.json:3", "2 to 255"},
		`{"model": "decider:4b", ` + aDecision[1:]: {"refund.json",
			`names the model "decider:4b"`},
	} {
		wantOnly(t, faultsOf(t, map[string]string{"plan.toml": base + "engine = 'decider'", "refund.json": body}, Options{}), want[0], want[1])
	}
}

func TestFaultyTraffic(t *testing.T) {
	const start = "[engine]\nmodel = 'm.gguf'\n[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\n"
	for text, want := range map[string][2]string{
		start + "request = 'rerank'": {"plan.toml:7",
			`from prompts.jsonl:1 on; each needs "query" and "documents"`},
		start + "request = 'embeding'":                  {"plan.toml:7", `did you mean "embedding"`},
		start + "request = 'embedding'\nmax_tokens = 5": {"plan.toml:8", "does not apply to embeddings"},
		start + "request = 'decision'": {"plan.toml:5",
			"nothing to send; list request files"},
		start + "input_tokens = [64, 128]\nconcurrency = [1, 2]": {"plan.toml:8", "sweeps one thing"},
		start + "input_tokens = 64\nclasses = ['short']":         {"plan.toml:8", "cannot go with input_tokens"},
		start + "rate = 1\nthink = '1s'": {"plan.toml:8",
			"between the turns of a conversation"},
		start + criterion("B", "by_turn.2.ttft_ms.p50", "max = 1"):                            {"plan.toml:9", "plays no conversations"},
		start + criterion("B", "inputs_per_s", "min = 1"):                                     {"plan.toml:9", "only embeddings and reranks"},
		strings.Replace(start, "prompts = 'prompts.jsonl'", "decisions = ['refund.json']", 1): {"plan.toml:5", `with request = "decision"`},
	} {
		wantOnly(t, faultsOf(t, map[string]string{"plan.toml": text}, Options{}), want[0], want[1])
	}
}
