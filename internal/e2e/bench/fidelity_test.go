//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/reference"
	"edgesoak/trace"
)

var (
	smolLM2   = flag.String("smollm2", "", "the folder that make test-models fills")
	positions = flag.Int("positions", 1000, "how many positions the fidelity benchmark steps through")
	// A slow build would hide what each step costs beyond its token.
	fastServer = flag.String("fast-server", "llama-server", "a llama-server that uses the CPU's vector instructions")
)

// TestFidelity has one server take turns: it generates an answer, and then steps through the reference's answer to the same prompt.
// Both times include reading the prompt.
func TestFidelity(t *testing.T) {
	const prompts, rounds = 5, 2
	dir, trusted, tested := t.TempDir(), filepath.Join(*smolLM2, "f16.gguf"), filepath.Join(*smolLM2, "q8_0.gguf")
	plan := fmt.Sprintf(`engine = { binary = %q, model = %q, args = ["-t", "1", "-c", "2048", "-np", "1"] }
workload = { prompts = "prompts.jsonl", reference = "reference.jsonl", max_tokens = %d }
idle = { duration = "0s" }
`, *fastServer, tested, *positions/prompts/rounds)
	var groups string
	for round := range rounds {
		groups += fmt.Sprintf(`{ name = "B%d", length = "fixed", requests = %d }, { name = "F%[1]d", request = "fidelity" }, `, round, prompts)
	}
	rig.Must(t, os.WriteFile(filepath.Join(dir, "plan.toml"), []byte(plan+"group = ["+groups+"]\n"), 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "prompts.jsonl"), []byte(rig.RepairPrompts(prompts)), 0o644))
	env := []string{"EDGESOAK_RUNTIME_DIR=" + filepath.Join(dir, "runtime")}
	rig.Run(t, dir, env, *binary, "reference", "plan.toml", "--model", trusted).Want(0)
	record, err := trace.Open(filepath.Join(dir, rig.Run(t, dir, env, *binary, "run", "plan.toml").Want(0).LastLine()))
	rig.Must(t, err)

	var stepped, generated struct{ ms, tokens float64 }
	for row := range record.Requests() {
		switch row.Group[0] {
		case 'F':
			stepped.ms, stepped.tokens = stepped.ms+row.DoneMS-row.SentMS, stepped.tokens+row.Number("positions")
		case 'B':
			generated.ms, generated.tokens = generated.ms+row.DoneMS-row.SentMS, generated.tokens+float64(*row.OutputTokens)
		}
	}
	base := rig.PerplexityBase(t, dir, trusted, max(*positions, 256)) // it gives no mean of under 100 positions
	began := time.Now()
	base.KL(t, tested)
	// A millisecond for each is a second for 1,000.
	theirs := float64(time.Since(began).Milliseconds()) / float64(base.Positions)
	stepping := figure{"Stepping through 1,000 positions, SmolLM2 q8_0 on one thread", "s", stepped.ms / stepped.tokens}
	stepping.beside("generating 1,000 tokens", generated.ms/generated.tokens, timesPeer(1.5))
	stepping.beside("llama-perplexity --kl-divergence", theirs, target{})
	note("llama-perplexity reads its text in batches, so it does not test the path that generates. Its time includes loading the model.")

	text, err := os.ReadFile(filepath.Join(dir, "reference.jsonl"))
	rig.Must(t, err)
	file, fault := reference.Read(string(text))
	if fault != nil {
		t.Fatal(fault)
	}
	stored := 0
	for _, id := range file.IDs {
		stored += len(file.Answer(id).Positions)
	}
	info, err := os.Stat(base.Path)
	rig.Must(t, err)
	figure{"The reference's size for a position", "bytes", float64(len(text)) / float64(stored)}.
		beside("llama-perplexity's base file", float64(info.Size())/float64(base.Positions), atMost(1000, "bytes"))
}
