package goodput

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"unsafe"

	"edgesoak/internal/format/usertext"
)

// object is a JSON object by its folded keys, so that ttftMs and ttft_ms are one.
// Its values are parts of the file's text, which is too large to copy.
type object map[string]string

// parseObject reads valid JSON.
func parseObject(text string) (object, error) {
	if text[0] != '{' {
		return nil, errors.New("is not an object with named fields")
	}
	written := map[string]string{}
	key, isKey := "", true
	for part := range parts(text) {
		if !isKey {
			written[key] = part
		} else if err := unmarshal(part, &key); err != nil {
			return nil, err
		}
		isKey = !isKey
	}
	o := object{}
	for key, value := range written {
		name := usertext.Fold(key)
		if other, twice := o[name]; twice && other != value {
			return nil, fmt.Errorf("has %.40q twice, spelled two ways; keep one", name)
		}
		o[name] = value
	}
	return o, nil
}

// parts yields the items of a valid JSON list, or the keys and values of an object in turn.
func parts(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, depth, quoted := 1, 0, false
		for i := 1; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				quoted = !quoted
			case quoted && c == '\\':
				i++
			case quoted:
			case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}'):
				if part := strings.TrimSpace(text[start:i]); part != "" && !yield(part) {
					return
				}
				start = i + 1
			case c == '[' || c == '{':
				depth++
			case c == ']' || c == '}':
				depth--
			}
		}
	}
}

// unmarshal is json.Unmarshal without a copy of the text, which that only reads.
func unmarshal(text string, into any) error {
	return json.Unmarshal(unsafe.Slice(unsafe.StringData(text), len(text)), into)
}

var foldedNames sync.Map

// folded remembers the folded form of a field's name, which is asked for in every row.
func folded(name string) string {
	known, ok := foldedNames.Load(name)
	if !ok {
		known, _ = foldedNames.LoadOrStore(name, usertext.Fold(name))
	}
	return known.(string)
}

// text returns the first of the keys that the object has, as a table's cell would hold it.
func (o object) text(keys ...string) (cell string, found bool) {
	for _, key := range keys {
		if raw, ok := o[folded(key)]; ok {
			if isNumber := raw[0] <= '9' && raw[0] != '"'; isNumber || unmarshal(raw, &cell) != nil {
				cell = raw
			}
			return cell, true
		}
	}
	return "", false
}

// decode reads the file's one JSON value. A bare list is taken as the requests.
func decode(file *usertext.File) (object, error) {
	text := withoutNonFinite(file.Text)
	if syntax, ok := errors.AsType[*json.SyntaxError](unmarshal(text, &struct{}{})); ok {
		line := usertext.LineAt(text, int(syntax.Offset)-1)
		switch {
		case strings.HasSuffix(syntax.Error(), "after top-level value"):
			return nil, fmt.Errorf("%s:%d: more follows the first JSON value; keep one result a file", file.Path, line)
		case strings.HasPrefix(syntax.Error(), "unexpected end") || int(syntax.Offset) == len(text) && strings.HasPrefix(syntax.Error(), "invalid character ' '"):
			return nil, fmt.Errorf("%s: the JSON is empty or cut short; copy the file again", file.Path)
		}
		return nil, fmt.Errorf("%s:%d: is not valid JSON: %w", file.Path, line, syntax)
	}
	if text = strings.TrimSpace(text); text[0] == '[' {
		return object{"requests": text}, nil
	}
	top, err := parseObject(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return top, nil
}

// withoutNonFinite turns the NaN and Infinity that Python writes into null.
func withoutNonFinite(text string) string {
	var out strings.Builder
	copied, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == 'N' || c == 'I' || c == '-'):
			for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[i:], word) {
					if copied == 0 {
						out.Grow(len(text) + strings.Count(text, "NaN"))
					}
					out.WriteString(text[copied:i])
					out.WriteString("null")
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}
