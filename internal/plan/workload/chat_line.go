package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/usertext"
)

const (
	// MaxOutputTokens is the highest max_tokens.
	MaxOutputTokens = 1 << 20
	maxTurns        = 250
	turnsExample    = `"turns": ["Do you have tea?", "Which kinds?"]`
)

// turnKeys may stand on a line, or in one of its turns.
var turnKeys = []string{"prompt", "max_tokens", "expect", "forbid", "expect_json", "images", "fields"}

func readChat(l *line) (script, error) {
	written := slices.DeleteFunc([]string{"prompt", "messages", "turns"}, func(key string) bool { return l.keys[key] == nil })
	if len(written) == 0 {
		return nil, nil
	}
	if len(written) > 1 {
		return nil, fmt.Errorf("the line has both %q and %q; keep one", written[0], written[1])
	}
	c := &chat{turns: make([]turn, 1), images: l.images}
	var err error
	switch value := l.keys[written[0]]; written[0] {
	case "prompt":
		c.turns[0], err = readUserTurn(value)
	case "messages":
		c.turns[0], c.ownSystem, err = readMessages(value)
	default:
		c.conversation = true
		c.turns, err = l.readTurns(value)
	}
	if err != nil {
		return nil, err
	}
	return c, l.readChatSettings(c)
}

// readChatSettings reads all that a line says of a chat but its messages.
func (l *line) readChatSettings(c *chat) error {
	if value := l.keys["system"]; value != nil {
		if c.ownSystem {
			return errors.New(`the line has "system", and a system message in "messages"; keep one`)
		}
		// An empty one stands for none, in place of the plan's.
		if c.ownSystem = true; json.Unmarshal(value, &c.system) != nil {
			return errors.New("system must be text in quotes")
		}
	}
	return l.applyToTurns(c.turns)
}

// applyToTurns gives the line's max_tokens and fields to every turn, and its checks and images to the last.
func (l *line) applyToTurns(turns []turn) error {
	var shared turn
	if err := l.readSettings(&shared, l.keys); err != nil {
		return err
	}
	last := &turns[len(turns)-1]
	last.images, last.checks = append(last.images, shared.images...), last.checks.and(shared.checks)
	var images []string
	for i := range turns {
		t := &turns[i]
		t.maxTokens, t.fields, images = cmp.Or(t.maxTokens, shared.maxTokens), merged(shared.fields, t.fields), append(images, t.images...)
	}
	if l.firstReading {
		return l.images.register(images)
	}
	return nil
}

func readUserTurn(value json.RawMessage) (turn, error) {
	prompt, err := text("prompt", value)
	return userTurn(prompt), err
}

func (l *line) readTurns(value json.RawMessage) ([]turn, error) {
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &items) != nil:
		return nil, fmt.Errorf("turns must be a list of the user's messages, as in %s", turnsExample)
	case len(items) == 0:
		return nil, fmt.Errorf("the conversation is empty: turns must list the user's messages, as in %s", turnsExample)
	case len(items) > maxTurns:
		return nil, fmt.Errorf("a conversation may have at most %d turns, not %d", maxTurns, len(items))
	}
	turns := make([]turn, len(items))
	for i, item := range items {
		var err error
		if turns[i], err = l.readTurn(item); err != nil {
			return nil, fmt.Errorf("turn %d: %w", i+1, err)
		}
	}
	return turns, nil
}

func (l *line) readTurn(item json.RawMessage) (turn, error) {
	if item[0] != '{' {
		return readUserTurn(item)
	}
	keys, err := promptfile.ObjectKeys(item)
	if err != nil {
		return turn{}, err
	}
	if keys["role"] != nil {
		return turn{}, fmt.Errorf(`a turn is only what the user says, as in %s; a chat with roles goes under "messages"`, turnsExample)
	}
	if err := refuseUnknown(keys, slices.Concat(turnKeys, []string{"tool_result", "reference"})); err != nil {
		return turn{}, err
	}
	t, err := readUserTurn(keys["prompt"])
	if err != nil {
		return t, err
	}
	if value := keys["tool_result"]; value != nil && json.Unmarshal(value, &t.toolResult) != nil {
		t.toolResult = string(value) // a result is often JSON itself
	}
	return t, l.readSettings(&t, keys)
}

// readSettings reads all of turnKeys but the prompt.
func (l *line) readSettings(t *turn, keys map[string]json.RawMessage) (err error) {
	if value := keys["max_tokens"]; value != nil {
		count, ok := number(value)
		if !ok || count < 1 || count > MaxOutputTokens || count != float64(int(count)) {
			return fmt.Errorf("max_tokens must be a whole number from 1 to %d", MaxOutputTokens)
		}
		t.maxTokens = int(count)
	}
	if value := keys["images"]; value != nil && string(value) != "[]" {
		if t.images, _, err = texts("images", value, maxPromptImages); err != nil {
			return err
		}
	}
	if t.fields, err = l.fields(keys["fields"]); err != nil {
		return err
	}
	t.checks, err = readChecks(keys, l.firstReading)
	return err
}

var roles = []string{"system", "developer", "user", "assistant", "tool"}

// readMessages reads a chat that is sent as it was written.
func readMessages(value json.RawMessage) (t turn, hasSystem bool, err error) {
	var messages []struct {
		Role    string
		Content json.RawMessage
	}
	var compact bytes.Buffer
	if json.Unmarshal(value, &messages) != nil || json.Compact(&compact, value) != nil || json.Unmarshal(compact.Bytes(), &t.messages) != nil {
		return t, false, errors.New(`messages must be a list, as in [{"role": "user", "content": "Hello"}]`)
	}
	t.user = -1
	for i, message := range messages {
		if !slices.Contains(roles, message.Role) {
			return t, false, fmt.Errorf("message %d has the unknown role %q; %s", i+1, message.Role, usertext.Suggest(message.Role, roles))
		}
		text, err := contentText(message.Content)
		if err != nil && (message.Role != "assistant" || !errors.Is(err, io.EOF)) {
			return t, false, fmt.Errorf("message %d needs a content that is text or a list of parts", i+1)
		}
		t.bytes += len(text)
		hasSystem = hasSystem || message.Role == "system" || message.Role == "developer"
		if message.Role == "user" {
			t.text, t.user = text, i
		}
	}
	if t.user < 0 || t.bytes == 0 {
		return t, false, errors.New("messages needs a message from the user, with some text")
	}
	return t, hasSystem, nil
}

// contentText returns a message's text, and io.EOF when it has no content, as a tool call has not.
func contentText(content json.RawMessage) (string, error) {
	if len(content) == 0 || string(content) == "null" {
		return "", io.EOF
	}
	var text string
	if json.Unmarshal(content, &text) == nil {
		return text, nil
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(content, &parts)
	var texts []string
	for _, part := range parts {
		if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n"), err
}
