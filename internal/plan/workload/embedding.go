package workload

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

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
			if err != nil {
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
	return &post{route: "/v1/embeddings", fields: merged(fields, map[string]any{"input": inputs}), bytes: size, inputs: new(len(inputs)), validate: validate}
}

var errNotFinite = errors.New("holds a value that is not a finite number")

// dimensionOf counts the numbers of a vector, which is a list or packed in base64.
func dimensionOf(vector json.RawMessage) (n int, err error) {
	var packed string
	if bytes.HasPrefix(vector, []byte(`"`)) && json.Unmarshal(vector, &packed) == nil {
		floats, err := base64.StdEncoding.DecodeString(packed)
		if err != nil || len(floats) == 0 || len(floats)%4 != 0 {
			return 0, errors.New("is not 32-bit numbers in base64")
		}
		for ; n < len(floats)/4; n++ {
			if value := math.Float32frombits(binary.LittleEndian.Uint32(floats[4*n:])); value-value != 0 {
				return 0, errNotFinite
			}
		}
		return n, nil
	}
	list, isList := bytes.CutPrefix(vector, []byte("["))
	if list = bytes.TrimSpace(bytes.TrimSuffix(list, []byte("]"))); !isList || len(list) == 0 || list[0] == '[' {
		return 0, errors.New("is not one list of numbers")
	}
	// llama.cpp writes NaN as null, which encoding/json would read as 0.
	for item := range bytes.SplitSeq(list, []byte(",")) {
		item = bytes.TrimSpace(item)
		if _, finite := number(item); !finite || item[0] == '"' {
			return 0, errNotFinite
		}
		n++
	}
	return n, nil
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
