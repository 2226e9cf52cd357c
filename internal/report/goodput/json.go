package goodput

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"edgesoak/internal/format/usertext"
)

// object is a JSON object by its folded keys, so that ttftMs and ttft_ms are one.
type object map[string]json.RawMessage

var errNotObject = errors.New("is not an object with named fields")

func foldKeys(written map[string]json.RawMessage) (object, error) {
	if written == nil {
		return nil, errNotObject
	}
	o := object{}
	for key, value := range written {
		name := usertext.Fold(key)
		if other, twice := o[name]; twice && !bytes.Equal(other, value) {
			return nil, fmt.Errorf("has %.40q twice, spelled two ways; keep one", name)
		}
		o[name] = value
	}
	return o, nil
}

// text returns the first of the keys that the object has, as a table's cell would hold it.
func (o object) text(keys ...string) (cell string, found bool) {
	for _, key := range keys {
		if raw, ok := o[usertext.Fold(key)]; ok {
			if json.Unmarshal(raw, &cell) != nil {
				cell = string(raw)
			}
			return cell, true
		}
	}
	return "", false
}

// perRequest splits a list that has an item for each request.
func perRequest(key string, list json.RawMessage) (items []json.RawMessage, err error) {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if open, _ := decoder.Token(); open != json.Delim('[') {
		return nil, fmt.Errorf("%q is not a list", key)
	}
	for decoder.More() {
		if len(items) == maxRequests {
			return nil, errTooMany
		}
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// decode reads the file's one JSON value. A bare list is taken as the requests.
func decode(file *usertext.File) (object, error) {
	text := withoutNonFinite([]byte(file.Text))
	var written map[string]json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &written)); ok {
		line, problem := usertext.LineAt(string(text), int(syntax.Offset)-1), syntax.Error()
		switch atEnd := int(syntax.Offset) == len(text); {
		case strings.HasSuffix(problem, "after top-level value"):
			return nil, fmt.Errorf("%s:%d: more follows the first JSON value; keep one result a file", file.Path, line)
		case strings.HasPrefix(problem, "unexpected end") || atEnd && strings.HasPrefix(problem, "invalid character ' '"):
			return nil, fmt.Errorf("%s: the JSON is empty or cut short; copy the file again", file.Path)
		}
		return nil, fmt.Errorf("%s:%d: is not valid JSON: %w", file.Path, line, syntax)
	}
	if bytes.TrimSpace(text)[0] == '[' {
		return object{"requests": text}, nil
	}
	top, err := foldKeys(written)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return top, nil
}

// withoutNonFinite turns the NaN and Infinity that Python writes into null.
func withoutNonFinite(text []byte) []byte {
	if json.Valid(text) {
		return text
	}
	stringOrNonFinite := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)
	return stringOrNonFinite.ReplaceAllFunc(text, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return []byte("null")
	})
}
