package starter

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/format/answertext"
)

func TestThePromptsDiffer(t *testing.T) {
	counts, texts := map[string]int{}, map[string]bool{}
	set := prompts()
	for i, p := range set {
		counts[p.Class]++
		texts[p.Prompt] = true
		if i > 0 && p.Prompt[:12] == set[i-1].Prompt[:12] {
			t.Errorf("%s opens as the prompt before it does", p.ID)
		}
	}
	if diff := cmp.Diff(map[string]int{"short": 40, "troubleshooting": 28, "long": 14}, counts); diff != "" || len(texts) != len(set) {
		t.Error(diff)
	}
}

func TestEveryCheckPassesItsSubjectAndFailsWordSalad(t *testing.T) {
	// From SmolLM2 with shuffled weights, and with a wrong RoPE base.
	const salad = "”)”; sulfate:// reformer “ensocied reformer“exampleford prefixesuniedford\n\nus the,\n\n,,,,,\n further,\nus\n dock"
	for _, p := range prompts() {
		_, passes := answertext.Locate(p.Expect[0], Subject(p.Prompt))
		if _, fooled := answertext.Locate(p.Expect[0], salad); !passes || fooled {
			t.Errorf("%s: %s passes its subject: %v, and word salad: %v", p.ID, p.Expect[0], passes, fooled)
		}
	}
}
