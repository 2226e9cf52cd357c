package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/usertext"
)

// Prompt is one chat request.
type Prompt struct {
	ID    string
	Class string
	// Messages is the JSON array of chat messages.
	Messages json.RawMessage
	// Text is the last user message, which is what a product command gets.
	Text string
	// Bytes is the length of the text in all its messages.
	Bytes int
	// MaxTokens replaces the group's; 0 leaves that in force.
	MaxTokens int

	expect, forbid []check
}

const (
	defaultClass    = "default"
	maxPrompts      = 100_000
	maxPromptID     = 200
	maxPromptFaults = 20
)

var promptKeys = []string{"id", "class", "prompt", "messages", "max_tokens", "expect", "forbid"}

// parsePrompts reads JSON Lines. It also takes what editors and exports make of
// them: objects over several lines, and one array of them all.
func (l *loader) parsePrompts(file *usertext.File) []Prompt {
	var prompts []Prompt
	lineOf, spelling := map[string]int{}, map[string]string{}
	at := place{file: file.Path, line: 1}
	before := len(l.faults)
	for rest := file.Text; len(l.faults) < before+maxPromptFaults; {
		advance := func(n int) {
			at.line += strings.Count(rest[:n], "\n")
			rest = rest[n:]
		}
		advance(len(rest) - len(strings.TrimLeft(rest, " \t\n,[]\ufeff")))
		if rest == "" {
			break
		}
		line, _, _ := strings.Cut(rest, "\n")
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
			advance(len(line))
			continue
		}
		decoder := json.NewDecoder(strings.NewReader(rest))
		var object json.RawMessage
		if decoder.Decode(&object) != nil || object[0] != '{' {
			l.lineFault(at, rest, line)
			if strings.TrimSpace(line) == "{" {
				return nil // the lines below belong to the same object
			}
			advance(len(line))
			continue
		}
		prompt, err := parsePrompt(object, len(prompts)+1)
		class := cmp.Or(spelling[strings.ToLower(prompt.Class)], prompt.Class)
		switch first, taken := lineOf[prompt.ID]; {
		case err != nil:
			l.fault(at, "%v", err)
		case taken:
			l.fault(at, "the id %q is already used on line %d", prompt.ID, first)
		case class != prompt.Class:
			l.fault(at, "the class %q is written %q above, and a group would take only one of the two", prompt.Class, class)
		case len(prompts) == maxPrompts:
			l.fault(at, "a file may hold at most %d prompts", maxPrompts)
			return nil
		default:
			prompts, lineOf[prompt.ID], spelling[strings.ToLower(class)] = append(prompts, prompt), at.line, class
		}
		advance(int(decoder.InputOffset()))
	}
	if len(l.faults) > before {
		return nil
	}
	if len(prompts) == 0 {
		l.fault(place{file: file.Path}, "the file holds no prompt; write one a line, as in %s", promptExample)
	}
	return prompts
}

const promptExample = `{"id": "hours", "class": "short", "prompt": "When do you open?"}`

// lineFault explains why no object starts at line, the first line of rest.
func (l *loader) lineFault(at place, rest, line string) {
	if !strings.HasPrefix(line, "{") {
		l.fault(at, "each line must be a JSON object, as in %s", promptExample)
		return
	}
	if strings.TrimSpace(line) == "{" {
		line = rest
	}
	offset, problem := jsonFault(line)
	at.line += offset - 1
	l.fault(at, "%s", problem)
}

// jsonFault returns the line and the cause of a fault in JSON, or an empty cause.
func jsonFault(text string) (line int, problem string) {
	var value json.RawMessage
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), &value))
	if !ok {
		return 0, ""
	}
	at := max(int(syntax.Offset)-1, 0)
	problem = "this is not valid JSON: " + syntax.Error()
	switch rest := text[at:]; {
	case strings.TrimSpace(text) == "":
		problem = "the file is empty"
	case strings.HasPrefix(rest, "'") || strings.IndexAny(rest, "“”‘’„") == 0:
		problem = `this is not valid JSON: it needs straight double quotes (")`
	case strings.Contains(problem, "beginning of") && strings.IndexAny(rest, "}]") == 0:
		problem += "; remove the comma before it"
	case strings.Contains(problem, "escape"):
		problem += `; write a backslash as \\`
	case strings.Contains(problem, "unexpected end"):
		problem += `; a quote or bracket is not closed, or a line break in the text is not written as \n`
	}
	return usertext.LineAt(text, at), problem
}

// objectFields splits an object, refusing a key that is written twice.
func objectFields(object json.RawMessage) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	fields := map[string]json.RawMessage{}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key := strings.ToLower(strings.TrimSpace(fmt.Sprint(token)))
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		if fields[key] != nil {
			return nil, fmt.Errorf("the key %q is written twice", key)
		}
		// Exports write null in the columns that a row does not use.
		if string(value) != "null" {
			fields[key] = value
		}
	}
	return fields, nil
}

func parsePrompt(object json.RawMessage, number int) (Prompt, error) {
	p := Prompt{ID: strconv.Itoa(number), Class: defaultClass}
	fields, err := objectFields(object)
	if err != nil {
		return p, err
	}
	if fields["prompt"] == nil && fields["messages"] == nil {
		err = fmt.Errorf(`the line needs "prompt" or "messages", as in %s`, promptExample)
	} else if fields["prompt"] != nil && fields["messages"] != nil {
		err = errors.New(`the line has both "prompt" and "messages"; keep one`)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err := p.set(key, fields[key]); err != nil {
			return p, err
		}
	}
	return p, err
}

func (p *Prompt) set(key string, value json.RawMessage) (err error) {
	switch key {
	case "id":
		var number json.Number
		if json.Unmarshal(value, &p.ID) != nil && json.Unmarshal(value, &number) == nil {
			p.ID = number.String()
		} else if value[0] != '"' {
			p.ID = ""
		}
		if p.ID = strings.TrimSpace(p.ID); p.ID == "" || len(p.ID) > maxPromptID {
			return fmt.Errorf("id must be text of 1 to %d bytes", maxPromptID)
		}
	case "class":
		if json.Unmarshal(value, &p.Class) != nil {
			return errors.New("class must be text in quotes")
		}
		if p.Class = strings.TrimSpace(p.Class); !validName(p.Class) {
			return errors.New("class " + nameAdvice(p.Class))
		}
	case "prompt":
		if json.Unmarshal(value, &p.Text) != nil || strings.TrimSpace(p.Text) == "" {
			return errors.New("prompt must be text that is not empty")
		}
		p.Messages, p.Bytes = slices.Concat([]byte(`[{"role":"user","content":`), value, []byte(`}]`)), len(p.Text)
	case "messages":
		return p.setMessages(value)
	case "max_tokens":
		count, err := strconv.ParseFloat(strings.Trim(string(value), `"`), 64)
		if err != nil || !(count >= 1 && count <= maxOutputTokens) || count != float64(int(count)) {
			return fmt.Errorf("max_tokens must be a whole number from 1 to %d", maxOutputTokens)
		}
		p.MaxTokens = int(count)
	case "expect":
		p.expect, err = parseChecks(key, value)
	case "forbid":
		p.forbid, err = parseChecks(key, value)
	default:
		if !strings.HasPrefix(key, "_") {
			return fmt.Errorf("unknown key %q; %s (a key of your own starts with _)", key, usertext.Suggest(key, promptKeys))
		}
	}
	return err
}

var roles = []string{"system", "developer", "user", "assistant", "tool"}

func (p *Prompt) setMessages(value json.RawMessage) error {
	var messages []struct {
		Role    string
		Content json.RawMessage
	}
	if json.Unmarshal(value, &messages) != nil {
		return errors.New(`messages must be a list, as in [{"role": "user", "content": "Hello"}]`)
	}
	asks := false
	for i, message := range messages {
		if !slices.Contains(roles, message.Role) {
			return fmt.Errorf("message %d has the unknown role %q; %s", i+1, message.Role, usertext.Suggest(message.Role, roles))
		}
		text, err := contentText(message.Content)
		if err != nil && (message.Role != "assistant" || !errors.Is(err, io.EOF)) {
			return fmt.Errorf("message %d needs a content that is text or a list of parts", i+1)
		}
		p.Bytes += len(text)
		if message.Role == "user" {
			p.Text, asks = text, true
		}
	}
	if !asks || p.Bytes == 0 {
		return errors.New("messages needs a message from the user, with some text")
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, value)
	p.Messages = compact.Bytes()
	return err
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
