package promptfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// OwnedFields are the parts of a request that the measurement depends on, with
// the plan key that sets each.
var OwnedFields = map[string]string{
	"max_tokens": "max_tokens", "max_completion_tokens": "max_tokens", "n_predict": "max_tokens", "num_predict": "max_tokens",
	"ignore_eos": "length", "cache_prompt": "cache", "model": "the engine's model", "messages": "prompts", "prompt": "prompts",
	"stream": "", "stream_options": "", "n": "", "timings_per_token": "", "return_progress": "", "id_slot": "",
}

// convertForeign reads the two formats that nest a request inside names of their own.
func (p *Prompt) convertForeign(n names) (err error) {
	switch {
	case p.Keys["conversations"] != nil:
		p.Keys, err = fromShareGPT(p.Keys)
	case p.Keys["body"] != nil && (p.Keys["custom_id"] != nil || p.Keys["url"] != nil):
		p.Keys, err = fromBatch(p.Keys, n)
	}
	return err
}

// speakers are all who speak in the ShareGPT files that are about.
var speakers = []string{
	"human", "user", "system", "gpt", "chatgpt", "assistant", "model", "bot", "bing", "bard", "function_call", "observation", "tool",
}

// fromShareGPT makes a conversation of the human's messages. The recorded
// answers are left out, because the server under test gives its own.
func fromShareGPT(keys Keys) (Keys, error) {
	var messages []struct{ From, Role, Value, Content string }
	if json.Unmarshal(keys["conversations"], &messages) != nil {
		return nil, errors.New(`conversations must be a list, as in [{"from": "human", "value": "Hello"}]`)
	}
	// These files carry all sorts of notes beside the conversation.
	line := Keys{}
	for _, key := range []string{"id", "class", "at_s", "system", "max_tokens", "expect", "forbid", "expect_json", "fields", "tools"} {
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
	line["turns"] = encode(turns)
	return line, nil
}

// fromBatch reads a line of an OpenAI batch file. The plan chooses the model and
// how it is called, so the fields that say so are left out.
func fromBatch(keys Keys, n names) (Keys, error) {
	var body Keys
	if json.Unmarshal(keys["body"], &body) != nil {
		return nil, errors.New(`body must be the request, as in {"messages": [{"role": "user", "content": "Hello"}]}`)
	}
	if strings.Contains(string(keys["url"]), "responses") {
		return nil, errors.New("a batch for /v1/responses cannot be read; write it for /v1/chat/completions")
	}
	line, fields := Keys{}, Keys{}
	for key, value := range keys {
		if key == "custom_id" {
			line["id"] = value
		} else if key != "id" && n.find(key) != nil {
			line[key] = value
		}
	}
	for name, value := range body {
		setBy, owned := OwnedFields[name]
		switch {
		case string(value) == "null":
		case setBy == "max_tokens":
			line["max_tokens"] = value
		case name != "tools" && name != "context" && n.find(name) != nil:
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
