package promptfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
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
	if strings.HasPrefix(strings.TrimSpace(text), "[") && json.Valid([]byte(text)) {
		return true
	}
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

func (jsonLines) split(text string) iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		at := Place{Line: 1}
		advance := func(n int) {
			at.Line += strings.Count(text[at.Start:at.Start+n], "\n")
			at.Start += n
		}
		for {
			rest := strings.TrimLeft(text[at.Start:], " \t\r\n,[]\ufeff")
			if advance(len(text) - at.Start - len(rest)); rest == "" {
				return
			}
			if decoder := json.NewDecoder(strings.NewReader(rest)); rest[0] == '{' && decoder.Decode(&struct{}{}) == nil {
				if at.End = at.Start + int(decoder.InputOffset()); !yield(at, nil) {
					return
				}
				advance(at.End - at.Start)
				continue
			}
			// Only now is the line's end looked for: an array may be one line of the whole file.
			line, _, _ := strings.Cut(rest, "\n")
			// Below a lone brace, the lines belong to the same broken object.
			if !isComment(line) && (!yield(explainLine(at, rest, line)) || strings.TrimSpace(line) == "{") {
				return
			}
			advance(len(line))
		}
	}
}

func (jsonLines) decode(text string) (Keys, error) { return ObjectKeys([]byte(text)) }

// explainLine says why no object starts at line, the first line of rest.
func explainLine(at Place, rest, line string) (Place, error) {
	if strings.HasPrefix(line, "```") {
		return at, errors.New("this line is a Markdown fence; remove it")
	}
	if !strings.HasPrefix(line, "{") {
		return at, fmt.Errorf("each line must be a JSON object, as in %s", Example)
	}
	if line = strings.TrimSpace(line); line == "{" {
		line = rest
	}
	offset, problem := JSONFault(line)
	at.Line += offset - 1
	return at, errors.New(problem)
}

// JSONFault returns the line and the cause of a fault in JSON, or an empty cause.
func JSONFault(text string) (line int, problem string) {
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

// writtenKey is a key of a JSON object. No two are equal, so a map of them shows a key that is written twice.
type writtenKey struct{ name *string }

func (k *writtenKey) UnmarshalText(text []byte) error {
	k.name = new(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

// ObjectKeys returns an object's values by their keys in lower case. It refuses a key that is written twice.
func ObjectKeys(object []byte) (Keys, error) {
	var written map[writtenKey]json.RawMessage
	if err := json.Unmarshal(object, &written); err != nil {
		return nil, err
	}
	keys := Keys{}
	for key, value := range written {
		switch {
		case string(value) == "null": // as exports write in the columns that a row does not use
		case keys[*key.name] != nil:
			return nil, fmt.Errorf("the key %q is written twice", *key.name)
		default:
			keys[*key.name] = value
		}
	}
	return keys, nil
}
