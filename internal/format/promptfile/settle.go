package promptfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"edgesoak/internal/format/usertext"
)

// LastMessage stands in [Prompt.Borrowed] for a reference answer that was a chat's last message.
const LastMessage = "the last message"

// settle gives the values the shapes that the workloads read.
func (p *Prompt) settle(n names) error {
	p.settleTranscript()
	p.settleLoneText()
	p.settleChat(n)
	p.joinContext()
	if p.Borrowed["class"] != "" {
		p.Keys["class"] = encode(className(scalar(p.Keys["class"])))
	}
	if err := p.holdBackAnswer(); err != nil {
		return err
	}
	return p.moveTools()
}

// className makes a name of a data set's category. If that loses more than punctuation,
// a checksum is added, so that "C++" and "C#", or two Chinese words, stay two classes.
func className(category string) string {
	const longestStem = 57 // leaves room for the checksum in a name of 64
	name := usertext.SafeName(category, "")
	lost := func(r rune) bool {
		return usertext.NotInName(r) && (r == '#' || !unicode.IsSpace(r) && !unicode.IsPunct(r))
	}
	if len(name) <= longestStem && !strings.ContainsFunc(category, lost) {
		return cmp.Or(name, "default")
	}
	sum := sha256.Sum256([]byte(strings.TrimSpace(category)))
	return fmt.Sprintf("%.*s-%x", longestStem, cmp.Or(name, "class"), sum[:3])
}

// settleTranscript takes the "text" beside a clip for what the clip says, as lists of recordings mean it.
// Without a clip, a transcript is a data set's own column.
func (p *Prompt) settleTranscript() {
	switch name := p.Borrowed["transcript"]; {
	case p.Keys["audio"] == nil && name != "":
		p.Keys[name] = p.Keys["transcript"]
		delete(p.Keys, "transcript")
		delete(p.Borrowed, "transcript")
	case p.Keys["audio"] == nil:
		p.leaveUnread("transcript")
	case p.Keys["transcript"] == nil && usertext.Fold(p.Borrowed["prompt"]) == "text":
		p.Keys["transcript"], p.Borrowed["transcript"] = p.Keys["prompt"], p.Borrowed["prompt"]
	}
}

// settleLoneText takes a query or an input for the prompt, if it stands alone beside its answer.
func (p *Prompt) settleLoneText() {
	if p.Keys["reference"] == nil || slices.ContainsFunc(chatKeys, func(key string) bool { return p.Keys[key] != nil }) {
		return
	}
	switch {
	case p.Keys["query"] != nil && p.Keys["documents"] == nil:
		p.rename("query", "prompt")
	case scalar(p.Keys["input"]) != "":
		p.rename("input", "prompt") // an embedding takes a prompt too
	}
}

type message struct {
	Role    string
	Content json.RawMessage
}

// settleChat goes by what a value holds: files put a list of messages under any of the names of a prompt.
func (p *Prompt) settleChat(n names) {
	var chat []message
	var chats [][]json.RawMessage
	var written []Keys
	switch prompt := p.Keys["prompt"]; {
	case p.Keys["messages"] != nil:
		// Some files repeat the chat's first question as its prompt.
		_ = json.Unmarshal(p.Keys["messages"], &chat) // a fault is told when the chat is read
		if prompt != nil && slices.ContainsFunc(chat, func(m message) bool { return scalar(m.Content) == scalar(prompt) }) {
			delete(p.Keys, "prompt")
		}
	case json.Unmarshal(prompt, &chat) == nil && len(chat) > 0:
		p.Keys["messages"] = prompt
		delete(p.Keys, "prompt")
	case json.Unmarshal(prompt, &chats) == nil && len(chats) == 1:
		p.Keys["messages"] = encode(chats[0])
		delete(p.Keys, "prompt")
	case json.Unmarshal(p.Keys["turns"], &written) == nil && len(written) > 0 && written[0]["prompt"] == nil:
		for _, keys := range written {
			if turn := (&Prompt{Keys: keys, Borrowed: map[string]string{}}); keys != nil {
				n.borrow(turn)
			}
		}
		p.Keys["turns"] = encode(written)
	}
}

// joinContext adds the text that an instruction is about. Beside our own "prompt", an "input" is a text to embed.
func (p *Prompt) joinContext() {
	if p.Borrowed["prompt"] == "" && p.Borrowed["context"] == "" {
		p.leaveUnread("context")
		return
	}
	for _, key := range []string{"input", "context"} {
		var prompt, more string
		_ = json.Unmarshal(p.Keys["prompt"], &prompt) // a fault is told when the prompt is read
		if strings.TrimSpace(prompt) == "" || json.Unmarshal(p.Keys[key], &more) != nil {
			continue
		}
		if delete(p.Keys, key); strings.TrimSpace(more) != "" {
			p.Keys["prompt"] = encode(prompt + "\n\n" + more)
		}
	}
	p.leaveUnread("context")
}

func (p *Prompt) leaveUnread(key string) {
	if p.Keys[key] != nil {
		p.Unread = append(p.Unread, key)
		delete(p.Keys, key)
	}
}

// holdBackAnswer takes the assistant's last message out of a chat. A server would
// go on with that text, and time the few tokens that it adds.
func (p *Prompt) holdBackAnswer() error {
	prefill := false
	if value := p.Keys["prefill"]; value != nil && json.Unmarshal(value, &prefill) != nil {
		return errors.New("prefill must be true or false")
	}
	delete(p.Keys, "prefill")
	var written []json.RawMessage
	var chat []message
	if prefill || json.Unmarshal(p.Keys["messages"], &chat) != nil || json.Unmarshal(p.Keys["messages"], &written) != nil {
		return nil // a fault is told when the chat is read
	}
	end := len(chat)
	for end > 0 && chat[end-1].Role == "assistant" {
		end--
	}
	if end < len(chat) {
		p.Keys["messages"], p.Borrowed["reference"] = encode(written[:end]), LastMessage
		if answer := chat[len(chat)-1].Content; p.Keys["reference"] == nil && scalar(answer) != "" {
			p.Keys["reference"] = answer
		}
	}
	return nil
}

// moveTools puts a line's functions among the fields of its request, in OpenAI's form.
func (p *Prompt) moveTools() error {
	value := p.Keys["tools"]
	delete(p.Keys, "tools")
	// Their list is often written inside a string.
	if inner := ""; json.Unmarshal(value, &inner) == nil {
		value = json.RawMessage(strings.TrimSpace(inner))
	}
	var tools []json.RawMessage
	if len(value) > 0 && json.Unmarshal(value, &tools) != nil {
		return errors.New(`tools must be a list of functions, as in [{"name": "lights", "parameters": {}}]`)
	}
	fields := Keys{}
	if written := p.Keys["fields"]; len(tools) == 0 || written != nil && (json.Unmarshal(written, &fields) != nil || fields["tools"] != nil) {
		return nil
	}
	for i, tool := range tools {
		var wrapped struct{ Function json.RawMessage }
		if json.Unmarshal(tool, &wrapped) != nil || wrapped.Function == nil {
			tools[i] = encode(map[string]any{"type": "function", "function": tool})
		}
	}
	fields["tools"] = json.RawMessage(pythonTypes.Replace(string(encode(tools))))
	p.Keys["fields"] = encode(fields)
	return nil
}

// pythonTypes works on compact JSON, so that a schema's properties keep their order. Servers know only JSON Schema's types.
var pythonTypes = strings.NewReplacer(
	`"type":"dict"`, `"type":"object"`, `"type":"float"`, `"type":"number"`, `"type":"tuple"`,
	`"type":"array"`, `"type":"any"`, `"type":"string"`,
)
