package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAPlanIsHeldAgainstTheFreeMemory(t *testing.T) {
	const photo = `{"class": "photo", "prompt": "What is it?", "images": ["a.png"]}` + "\n"
	files := map[string]string{
		"a.png":         "\x89PNG\r\n\x1a\n" + strings.Repeat("A", 3<<20), // 4 MiB in base64
		"prompts.jsonl": photo + strings.Repeat(`{"class": "text", "prompt": "Hello"}`+"\n", 99),
	}
	folder(t, files)
	for _, c := range []struct{ group, warning, refusal string }{
		{"classes = ['photo']\nconcurrency = 32", "", ""},
		{"classes = ['photo']\nconcurrency = [1, 33]", "", "group B/33: 33 of its prompts at once need up to 528 MiB of memory, and 520 MiB are free; lower concurrency"},
		{"classes = ['photo']\nrate = 1\nmax_in_flight = 64\nrequests = 100", "lower max_in_flight", ""},
		{"classes = ['photo']\nrate = 1\nmax_in_flight = 64\nrequests = 10", "", ""},
		{"concurrency = 100", "", ""}, // only one of them has the image
		{"requests = 1_000_000", "", ""},
		{"requests = 10_000_000", "the analysis of 10000000 requests needs about", ""},
		{"rate = 100\nduration = '1d'", "the analysis of 8640000 requests needs about", ""},
		{"rate = 100\nduration = '1m'\nrequests = 10_000_000", "", ""},
	} {
		if err := os.WriteFile("plan.toml", []byte("[engine]\nmodel = 'm.gguf'\n[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\n"+c.group), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := Load("plan.toml", Options{})
		if err != nil {
			t.Fatal(err)
		}
		warnings, err := p.CheckMemory(520 << 20)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) ||
			(warnings == nil) != (c.warning == "") || !strings.Contains(fmt.Sprint(warnings), c.warning) {
			t.Errorf("%q: got %q and %v", c.group, warnings, err)
		}
	}
}

func TestOnlyTheQuestionsOfADecisionCountAgainstMemory(t *testing.T) {
	const questions = `"questions": {"a": {"type": "noul", "instructions": "Yes?"}}`
	if got := questionsMemory([]byte(`{"state": [{}, {}, {}], ` + questions + `}`)); got != 2*600+80 {
		t.Errorf("got %d", got)
	}
}
