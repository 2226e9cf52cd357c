package llama

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// structure is what a request says about the form of its answer.
type structure struct {
	Tools []struct {
		Function struct {
			Name       string
			Parameters json.RawMessage
		}
	}
	ToolChoice     any             `json:"tool_choice"`
	Schema         json.RawMessage `json:"json_schema"`
	ResponseFormat struct {
		Type       string
		Schema     json.RawMessage
		JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
	} `json:"response_format"`
}

// pieces returns the tokens of an answer in JSON, or nil for one in words. With
// tools, the answer is the arguments of a call to the first.
func (s structure) pieces() (tool string, pieces []string) {
	var text string
	switch format := s.ResponseFormat; {
	case len(s.Tools) > 0 && s.ToolChoice != "none":
		tool, text = s.Tools[0].Function.Name, example(s.Tools[0].Function.Parameters)
	case s.Schema != nil || strings.HasPrefix(format.Type, "json"):
		text = example([]byte(cmp.Or(string(s.Schema), string(format.JSONSchema.Schema), string(format.Schema))))
	}
	for runes := []rune(text); len(runes) > 0; runes = runes[min(wordBytes, len(runes)):] {
		pieces = append(pieces, string(runes[:min(wordBytes, len(runes))]))
	}
	return tool, pieces
}

// example writes a value that meets a schema, with its properties in the schema's order.
func example(schema json.RawMessage) string {
	var s struct {
		Type       any
		Enum       []json.RawMessage
		Const      json.RawMessage
		Items      json.RawMessage
		Properties json.RawMessage
	}
	_ = json.Unmarshal(schema, &s) // no schema gives an empty object
	switch {
	case s.Const != nil:
		return string(s.Const)
	case len(s.Enum) > 0:
		return string(s.Enum[0])
	case s.Type == "string":
		return `"simulated"`
	case s.Type == "integer" || s.Type == "number":
		return "1"
	case s.Type == "boolean":
		return "true"
	case s.Type == "array":
		return "[" + example(s.Items) + "]"
	}
	var members []string
	decoder := json.NewDecoder(bytes.NewReader(s.Properties))
	for _, err := decoder.Token(); err == nil && decoder.More(); {
		var property json.RawMessage
		name, _ := decoder.Token() // a fault shows in the value
		if err = decoder.Decode(&property); err == nil {
			quoted, _ := json.Marshal(name)
			members = append(members, string(quoted)+": "+example(property))
		}
	}
	return "{" + strings.Join(members, ", ") + "}"
}
