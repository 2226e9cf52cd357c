package workload

import (
	"encoding/json"
	"errors"
	"fmt"

	"edgesoak/trace"
)

var embeddingKind = Kind{
	Name:     "embedding",
	Keys:     selectionKeys,
	Input:    promptsKey,
	Example:  promptsExample,
	Needs:    `"input" or "prompt"`,
	lineKeys: []string{"input", "fields"},
	fromLine: readEmbedding,
	warmup:   func(*Source) script { return embed([]string{warmupText}, len(warmupText), nil) },
}

// maxInputs keeps a reply within the 32 MiB that is read of one.
const maxInputs = 256

func readEmbedding(l *line) (script, error) {
	if l.keys["input"] == nil {
		if l.keys["prompt"] == nil {
			return nil, nil
		}
		prompt, err := text("prompt", l.keys["prompt"])
		return embed([]string{prompt}, len(prompt), nil), err // the line's fields are its chat's
	}
	inputs, size, err := texts("input", l.keys["input"], maxInputs)
	if err != nil {
		return nil, err
	}
	fields, err := l.fields(l.keys["fields"])
	if fields["input"] != nil {
		err = errors.New("fields: input stands on the line itself, outside fields")
	}
	return embed(inputs, size, fields), err
}

func embed(inputs []string, size int, fields map[string]any) script {
	validate := func(s *Source, body []byte, row *trace.Request) error {
		var reply struct {
			Data []struct {
				Index     *int
				Embedding json.RawMessage
			}
			Usage usage
		}
		if err := json.Unmarshal(body, &reply); err != nil {
			return fmt.Errorf("the reply is not a list of embeddings: %.200s", body)
		}
		if len(reply.Data) != len(inputs) {
			return fmt.Errorf("the reply has %d embeddings for %d inputs", len(reply.Data), len(inputs))
		}
		seen := make([]bool, len(inputs))
		for i, item := range reply.Data {
			if item.Index != nil {
				i = *item.Index
			}
			if i < 0 || i >= len(seen) || seen[i] {
				return fmt.Errorf("the reply has the index %d twice, or has no such input", i)
			}
			seen[i] = true
			dimension, err := dimensionOf(item.Embedding)
			if err == nil && s.gaveToAnotherText(item.Embedding, inputs[i]) {
				err = errSameVector
			}
			if err != nil {
				row.AnswerBroken = errors.Is(err, errNotFinite) || errors.Is(err, errAllZeros) || errors.Is(err, errSameVector)
				return fmt.Errorf("embedding %d %w", i, err)
			}
			// A request may ask for a dimension of its own.
			if first := s.first(fmt.Sprint("dimension ", fields["dimensions"]), dimension); first != dimension {
				return fmt.Errorf("embedding %d has %d dimensions, and the first one had %d", i, dimension, first)
			}
		}
		row.InputTokens = reply.Usage.inputTokens()
		return nil
	}
	return &post{
		route: "/v1/embeddings", fields: merged(fields, map[string]any{"input": inputs}), bytes: size,
		inputs: new(len(inputs)), validate: validate,
	}
}

// usage is the count of tokens in a reply.
type usage struct {
	PromptTokens int `json:"prompt_tokens"`
	TotalTokens  int `json:"total_tokens"`
}

func (u usage) inputTokens() *int {
	if tokens := max(u.PromptTokens, u.TotalTokens); tokens > 0 {
		return &tokens
	}
	return nil
}
