//go:build engines

package engines

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/tinymodel"
)

// The schema's properties are not in the alphabet's order, and allow one answer each.
const richPrompts = `{"class": "plain", "prompt": "ab cd"}
{"class": "turns", "turns": ["ab cd", "ef gh", "ij kl"]}
{"class": "schema", "prompt": "ab cd", "max_tokens": 200, "fields": {"response_format": {"type": "json_schema", ` +
	`"json_schema": {"schema": {"type": "object", "properties": {"zebra": {"const": 1}, "apple": {"const": 2}}, ` +
	`"required": ["zebra", "apple"]}}}}}
{"class": "tools", "prompt": "ab cd", "fields": {"tools": [{"type": "function", ` +
	`"function": {"name": "open_valve", "parameters": {"type": "object", "properties": {}}}}]}}
{"class": "called", "messages": [{"role": "user", "content": "ab cd"}, ` +
	`{"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "open_valve", ` +
	`"arguments": "{\"which\": 2}"}}]}, ` +
	`{"role": "tool", "tool_call_id": "1", "content": "ef"}]}
{"class": "image", "prompt": "ab cd", "images": ["dot.png"]}
`

func TestOllamaTakesWhatProductsSend(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) {
		var dot bytes.Buffer
		rig.Must(o, png.Encode(&dot, image.NewGray(image.Rect(0, 0, 8, 8))))
		o.write("dot.png", dot.String())
		o.write("prompts.jsonl", richPrompts)
		plan := o.attached(kind)
		for _, class := range []string{"plain", "turns", "schema", "tools", "called", "image"} {
			plan += judged(class, fmt.Sprintf("classes = [%q]", class))
		}
		r := o.run(plan, 3, "cannot read images")
		r.wantVoid("prompt_cut", "image") // Ollama answers without the image

		length := func(group string, n int) int { return *r.requestsOf(group)[n].InputTokens }
		if plain := length("plain", 0); length("turns", 0) != plain || length("turns", 1) < plain+8 ||
			length("tools", 0) < plain+len("open_valve") ||
			length("called", 0) < plain+len(`open_valve{"which":2}`) {
			o.Errorf("not all arrived: %+v", r.requests)
		}
		if answer := strings.Join(strings.Fields(r.requestsOf("schema")[0].Answer), ""); answer != `{"zebra":1,"apple":2}` {
			o.Errorf("the answer is %s", answer)
		}
	})
}

func TestOllamaEmbedsButDoesNotRank(t *testing.T) {
	onBothKinds(t, nil, func(o ollama, kind string) {
		o.write("prompts.jsonl", fmt.Sprintf(`{"class": "two", "input": ["ab cd", "ef gh ij"]}
{"class": "long", "input": %q}
{"class": "rank", "query": "ab", "documents": ["cd", "ef"]}
`, tinymodel.Words(600, 0)))
		engine := o.attached(kind)
		if kind == "ollama" {
			engine += "options = { num_ctx = 512 }\n" // a request without it would load the model anew
			o.run(engine+judged("rank", "request = 'rerank'\nclasses = ['rank']"), 2, "is Ollama, which answers chats and embeddings, but no rerank")
		}
		plan := engine + judged("index", "request = 'embedding'\nclasses = ['two']")
		r := o.run(plan, 0)
		if request := r.requestsOf("index")[0]; *request.Inputs != 2 || *request.InputTokens < 5 {
			o.Errorf("%+v", request)
		}
		// A text that does not fit is refused, and not cut.
		o.run(plan+judged("long", "request = 'embedding'\nclasses = ['long']"), 1, "exceeds the context")
	})
}
