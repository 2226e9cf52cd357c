//go:build engines

package engines

import (
	"math"
	"testing"
)

func TestALengthIsCalibratedByProbesOnOllama(t *testing.T) {
	onEach(t, "ollama", func(f folder) {
		engine := f.ollama().attached("ollama")
		r := f.run(engine+judged("depth", "input_tokens = 200\nmax_tokens = 4"), 0)
		for _, request := range r.requestsOf("depth") {
			if math.Abs(float64(*request.InputTokens-200)) > 4 {
				f.Errorf("200 tokens came out as %d", *request.InputTokens)
			}
		}
		f.run(engine+judged("depth", "input_tokens = 300"), 4, "plan.toml:", "beyond the context")
	})
}
