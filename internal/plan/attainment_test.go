package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnAttainmentThatCouldNeverPassIsRefused(t *testing.T) {
	const slo = "slo = { deadline = '10s' }\n"
	for group, says := range map[string]string{
		"requests = 300\n":       "no bound of an slo applies",
		slo + "requests = 6\n":   "needs 300 samples",
		slo + "requests = 300\n": "",
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{
			"prompts.jsonl": `{"prompt": "Hello?"}`,
			"plan.toml": "[product]\ncommand = ['cat']\n[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\n" + group +
				"[[criterion]]\ngroup = 'B'\nmetric = 'slo_attainment'\nmin = 0.99\n",
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, err := Load(filepath.Join(dir, "plan.toml"), Options{})
		if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%q gives %v, want %q", group, err, says)
		}
	}
}
