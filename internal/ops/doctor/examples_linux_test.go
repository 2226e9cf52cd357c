package doctor

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"edgesoak/internal/plan"
)

func TestTheCommentedExamplesOfTrafficAreValid(t *testing.T) {
	text := template("chat.toml.in")
	groups := regexp.MustCompile(`(?m)^# \[\[group\]\].*\n(# .*\n)+`).FindAllString(text, -1)
	prompts := regexp.MustCompile(`(?m)^#   \{.*\n`).FindAllString(text, -1)
	uncomment := func(lines []string) string {
		return regexp.MustCompile(`(?m)^# +`).ReplaceAllString(strings.Join(lines, ""), "")
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"plan.toml": "[engine]\nmodel = 'a.gguf'\n[engines.embedder]\nmodel = 'b.gguf'\n" +
			"[workload]\nprompts = 'prompts.jsonl'\n[slo]\nttft = '5s'\n" + uncomment(groups),
		"prompts.jsonl": `{"class": "short", "prompt": "Hi"}` + "\n" + uncomment(prompts),
		"shelf.jpg":     "\xff\xd8\xff",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := plan.Load(filepath.Join(dir, "plan.toml"), plan.Options{}); err != nil || len(groups) < 5 || len(prompts) < 7 {
		t.Errorf("%d groups and %d prompts: %v", len(groups), len(prompts), err)
	}
}
