package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// speakers are all who speak in the ShareGPT files that are about.
var speakers = []string{"human", "user", "system", "gpt", "chatgpt", "assistant", "model", "bot", "bing", "bard", "function_call", "observation", "tool"}

// fromShareGPT makes a conversation of the human's messages. The recorded
// answers are left out, because the server under test gives its own.
func fromShareGPT(keys map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	var messages []struct{ From, Role, Value, Content string }
	if json.Unmarshal(keys["conversations"], &messages) != nil {
		return nil, errors.New(`conversations must be a list, as in [{"from": "human", "value": "Hello"}]`)
	}
	// These files carry all sorts of notes beside the conversation.
	line := map[string]json.RawMessage{}
	for _, key := range []string{"id", "class", "at_s", "system", "max_tokens", "expect", "forbid", "expect_json", "fields"} {
		if keys[key] != nil {
			line[key] = keys[key]
		}
	}
	var turns []map[string]any
	for i, message := range messages {
		said := cmp.Or(message.Value, message.Content)
		switch from := strings.ToLower(strings.TrimSpace(cmp.Or(message.From, message.Role))); {
		case !slices.Contains(speakers, from):
			return nil, fmt.Errorf(`message %d is from %.40q; "from" must be "human", "gpt" or "system"`, i+1, from)
		case strings.TrimSpace(said) == "":
		case from == "system":
			line["system"] = encode(said)
		case from == "human" || from == "user":
			turns = append(turns, map[string]any{"prompt": said})
		}
	}
	if len(turns) == 0 {
		return nil, errors.New(`the conversation is empty: it has no message from "human"`)
	}
	// Here a picture opens the conversation.
	for _, key := range []string{"image", "images"} {
		if keys[key] != nil {
			turns[0]["images"] = keys[key]
			for _, turn := range turns {
				// The mark shows a trainer where the picture goes. A server would take it for text.
				said := fmt.Sprint(turn["prompt"])
				turn["prompt"] = cmp.Or(strings.TrimSpace(strings.ReplaceAll(said, "<image>", "")), said)
			}
		}
	}
	tools, err := shareGPTTools(keys["tools"])
	if len(tools) > 0 && line["fields"] == nil {
		line["fields"] = encode(map[string]any{"tools": tools})
	}
	line["turns"] = encode(turns)
	return line, err
}

// shareGPTTools puts a conversation's functions in OpenAI's form. Their list is often written inside a string.
func shareGPTTools(value json.RawMessage) (tools []json.RawMessage, err error) {
	if inner := ""; json.Unmarshal(value, &inner) == nil {
		value = json.RawMessage(strings.TrimSpace(inner))
	}
	if len(value) > 0 && json.Unmarshal(value, &tools) != nil {
		return nil, errors.New(`tools must be a list of functions, as in [{"name": "lights", "parameters": {}}]`)
	}
	for i, tool := range tools {
		var wrapped struct{ Function json.RawMessage }
		if json.Unmarshal(tool, &wrapped) != nil || wrapped.Function == nil {
			tools[i] = encode(map[string]any{"type": "function", "function": tool})
		}
	}
	return tools, nil
}

// fromBatch reads a line of an OpenAI batch file. The plan chooses the model and
// how it is called, so the fields that say so are left out.
func fromBatch(keys map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	var body map[string]json.RawMessage
	if json.Unmarshal(keys["body"], &body) != nil {
		return nil, errors.New(`body must be the request, as in {"messages": [{"role": "user", "content": "Hello"}]}`)
	}
	if strings.Contains(string(keys["url"]), "responses") {
		return nil, errors.New("a batch for /v1/responses cannot be read; write it for /v1/chat/completions")
	}
	line, fields := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for key, value := range keys {
		if key == "custom_id" {
			line["id"] = value
		} else if key != "id" && slices.Contains(lineKeys(), key) {
			line[key] = value
		}
	}
	for name, value := range body {
		setBy, owned := ownedFields[name]
		switch {
		case string(value) == "null":
		case setBy == "max_tokens":
			line["max_tokens"] = value
		case slices.Contains(lineKeys(), name):
			line[name] = value
		case !owned:
			fields[name] = value
		}
	}
	if len(fields) > 0 {
		line["fields"] = encode(fields)
	}
	return line, nil
}
