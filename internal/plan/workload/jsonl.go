package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"edgesoak/internal/format/usertext"
)

// jsonLines is a JSON object for each prompt. It also takes what editors and
// exports make of them: objects over several lines, and one array of them all.
type jsonLines struct{}

// looksLikeJSON looks past a title, so that JSON under another name is not sent as plain text.
func looksLikeJSON(text string) bool {
	start := regexp.MustCompile(`^[\s\x{feff}]*(\[\s*)?\{\s*["'“]`)
	const linesTried = 5
	for tried := 0; tried < linesTried && text != ""; {
		if start.MatchString(text[:min(len(text), 1024)]) {
			return true
		}
		var line string
		line, text, _ = strings.Cut(text, "\n")
		if line = strings.TrimSpace(line); line != "" && !isComment(line) {
			tried++
		}
	}
	return false
}

func isComment(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")
}

func (jsonLines) split(text string, visit func(record, error) bool) {
	at := record{line: 1}
	advance := func(n int) {
		at.line += strings.Count(text[at.start:at.start+n], "\n")
		at.start += n
	}
	for {
		rest := strings.TrimLeft(text[at.start:], " \t\r\n,[]\ufeff")
		if advance(len(text) - at.start - len(rest)); rest == "" {
			return
		}
		if decoder := json.NewDecoder(strings.NewReader(rest)); rest[0] == '{' && decoder.Decode(&struct{}{}) == nil {
			if at.end = at.start + int(decoder.InputOffset()); !visit(at, nil) {
				return
			}
			advance(at.end - at.start)
			continue
		}
		// Only now is the line's end looked for: an array may be one line of the whole file.
		line, _, _ := strings.Cut(rest, "\n")
		// Below a lone brace, the lines belong to the same broken object.
		if !isComment(line) && (!visit(explainLine(at, rest, line)) || strings.TrimSpace(line) == "{") {
			return
		}
		advance(len(line))
	}
}

func (jsonLines) decode(text string) (map[string]json.RawMessage, error) {
	keys, err := objectKeys(text)
	switch {
	case err != nil:
		return nil, err
	case keys["conversations"] != nil:
		return fromShareGPT(keys)
	case keys["body"] != nil && (keys["custom_id"] != nil || keys["url"] != nil):
		return fromBatch(keys)
	}
	return keys, nil
}

// explainLine says why no object starts at line, the first line of rest.
func explainLine(at record, rest, line string) (record, error) {
	if !strings.HasPrefix(line, "{") {
		return at, fmt.Errorf("each line must be a JSON object, as in %s", promptExample)
	}
	if line = strings.TrimSpace(line); line == "{" {
		line = rest
	}
	offset, problem := jsonFault(line)
	at.line += offset - 1
	return at, errors.New(problem)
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

// objectKeys splits an object, refusing a key that is written twice.
func objectKeys(object string) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(strings.NewReader(object))
	keys := map[string]json.RawMessage{}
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
		if keys[key] != nil {
			return nil, fmt.Errorf("the key %q is written twice", key)
		}
		// Exports write null in the columns that a row does not use.
		if string(value) != "null" {
			keys[key] = value
		}
	}
	return keys, nil
}
