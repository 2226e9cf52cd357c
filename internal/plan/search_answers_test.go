package plan

import (
	"strings"
	"testing"
)

func TestFidelityDoesNotGuardWhatItCannotSee(t *testing.T) {
	const surprise = "[[criterion]]\ngroup = 'B'\nmetric = 'fidelity.surprise'\nmax = 0.1\nmin_samples = 1\n"
	const checks = "[[criterion]]\ngroup = 'B'\nmetric = 'answer_pass_rate'\nmin = 0.9\n"
	for text, says := range map[string]string{
		"'--repeat-penalty' = [1, 3]\n" + surprise:      "Fidelity cannot see",
		"'--reasoning-budget' = [0, 99]\n" + surprise:   "Fidelity cannot see",
		"'--image-max-tokens' = [16, 256]\n" + surprise: "Fidelity cannot see",
		"'--kv-cache-dtype' = ['auto', 'fp8']\n":        "changes the answers",
		"'--repeat-penalty' = [1, 3]\n" + checks:        "",
		"'-ctk' = ['f16', 'q8_0']\n" + surprise:         "",
	} {
		folder(t, map[string]string{
			"plan.toml":     searchBase + "[search]\nminimize = 'ttft_ms.p50'\n[search.vary]\n" + text,
			"prompts.jsonl": `{"prompt": "What is two and two?", "expect": "four"}`,
		})
		if _, err := LoadSearch("plan.toml", Options{}); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v, want %q", text, err, says)
		}
	}
}
