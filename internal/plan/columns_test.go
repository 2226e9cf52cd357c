package plan

import (
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
)

func TestColumnsChooseThePromptsAndEnterTheTest(t *testing.T) {
	const plan = "[engine]\nmodel = 'a.gguf'\n[workload]\nprompts = 'p.csv'\ncolumns = { prompt = 'body', class = 'topic' }\n" +
		"[[group]]\nname = 'B'\n"
	const prompts = "Title,Body,Topic\nTea,Is there tea?,drinks\n"
	ids := map[string]bool{}
	for column, want := range map[string]string{"body": `user: "Is there tea?"`, "title": `user: "Tea"`} {
		folder(t, map[string]string{"plan.toml": strings.Replace(plan, "body", column, 1), "p.csv": prompts})
		p, err := Load("plan.toml", Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Inputs.Preview(p.Test.Groups[0]); !strings.Contains(got, want) || !strings.Contains(got, "class drinks") {
			t.Errorf("%s: got %s", column, got)
		}
		m := manifest.Manifest{Test: p.Test}
		if err := m.Stamp(); err != nil || ids[m.TestID] {
			t.Errorf("another column is the same test (%v)", err)
		}
		ids[m.TestID] = true
	}
	files := map[string]string{"plan.toml": strings.Replace(plan, "topic", "topics", 1), "p.csv": prompts}
	if faults := faultsOf(t, files, Options{}); len(faults) != 1 || !strings.Contains(faults[0].Message, `did you mean "topic"`) {
		t.Errorf("a missing column gives %v", faults)
	}
}
