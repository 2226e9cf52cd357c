package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/usertext"
)

const (
	defaultClass = "default"
	maxReplayS   = 90 * 24 * 3600
)

// line is one prompt of the file, whatever the file's format.
type line struct {
	keys      map[string]json.RawMessage
	id, class string
	// reference is the answer that the file gives, if any. It is never sent.
	reference json.RawMessage
	unread    []string // the line's other names
	number    int
	images    *imageStore
	attached  *attachedFiles
	passed    map[string][]int
	// firstReading is set while the plan is checked. Costly checks are made only then.
	firstReading bool
}

// commonKeys may stand on a line of any kind.
var commonKeys = []string{"id", "class", "at_s", "reference"}

// lineKeys lists the keys that the kinds read. A new one needs a row in promptfile's table of names
// only if it holds something else than text, or goes by other names too.
func lineKeys() []string {
	keys := slices.Clone(commonKeys)
	for _, kind := range Kinds {
		for _, key := range kind.lineKeys {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func readLine(read promptfile.Prompt, file *PromptFile) (*line, error) {
	keys := read.Keys
	l := &line{keys: keys, id: read.ID, class: defaultClass, reference: keys["reference"], unread: read.Unread}
	l.number, l.images, l.attached, l.passed = read.Line, &file.images, &file.attached, file.passedOver
	if value := keys["class"]; value != nil {
		if json.Unmarshal(value, &l.class) != nil {
			return nil, errors.New("class must be text in quotes")
		}
		if l.class = strings.TrimSpace(l.class); !usertext.ValidName(l.class) {
			return nil, errors.New("class " + usertext.NameAdvice(l.class))
		}
	}
	return l, nil
}

// passOver notes that a kind cannot send the line, although the line looks as if it were meant for it.
func (l *line) passOver(kind string) {
	if l.firstReading {
		l.passed[kind] = append(l.passed[kind], l.number)
	}
}

// describe checks the line for every kind that can send it.
func (l *line) describe(p *Prompt) error {
	if value := l.keys["at_s"]; value != nil {
		var ok bool
		if p.AtS, ok = number(value); !ok || p.AtS < 0 || p.AtS > maxReplayS {
			return fmt.Errorf("at_s must be the seconds from the group's start, from 0 to %d, not %.40s", maxReplayS, value)
		}
		p.flags |= hasTime
	}
	if l.keys["transcript"] != nil {
		p.flags |= hasTranscript
	}
	used := slices.Clone(commonKeys)
	for i, kind := range Kinds {
		if kind.fromLine == nil {
			continue
		}
		s, err := kind.fromLine(l)
		if err != nil {
			return err
		}
		if s != nil {
			if p.kinds == 0 {
				s.describe(p)
			}
			p.kinds, used = p.kinds|1<<i, append(used, kind.lineKeys...)
		}
	}
	if p.kinds == 0 && len(l.unread) > 0 {
		return fmt.Errorf(`the line has no "prompt", only %.200q; %s`, l.unread, promptfile.ColumnsAdvice)
	}
	if p.kinds == 0 {
		return fmt.Errorf(`the line needs "prompt" or "messages", as in %s; other requests need %s`, promptfile.Example, otherNeeds())
	}
	for _, key := range slices.Sorted(maps.Keys(l.keys)) {
		if !slices.Contains(used, key) {
			return fmt.Errorf(`%s has no effect on this line, which has no "prompt", "messages" or "turns"; remove it`, key)
		}
	}
	return nil
}

func otherNeeds() string {
	var needs []string
	for _, kind := range Kinds[1:] {
		if kind.Needs != "" {
			needs = append(needs, kind.Needs+" ("+kind.Name+")")
		}
	}
	return strings.Join(needs, ", or ")
}

// refuseNearMiss refuses an unread name that was surely meant to change the request or its checks.
func refuseNearMiss(read promptfile.Prompt) error {
	for _, name := range read.Unread {
		meant := usertext.Misspelt(name, append(lineKeys(), "prefill", "tools"))
		// Beside a prompt, "turn" or "input_ids" is a data set's own name.
		isMain := func(key string) bool {
			return slices.Contains([]string{"prompt", "messages", "turns", "input", "query"}, key)
		}
		if isMain(meant) && slices.ContainsFunc(slices.Collect(maps.Keys(read.Keys)), isMain) || read.Keys[meant] != nil || meant == name {
			meant = ""
		}
		if meant != "" || slices.Contains(commonFields, name) {
			return unknownKey(name, []string{meant})
		}
	}
	return nil
}

func unknownKey(key string, known []string) error {
	if slices.Contains(commonFields, key) {
		return fmt.Errorf(`unknown key %q; a field of the request goes inside "fields", as in "fields": {%[1]q: ...}`, key)
	}
	return fmt.Errorf("unknown key %q; %s (a key of your own starts with _)", key, usertext.Suggest(key, known))
}

func refuseUnknown(keys map[string]json.RawMessage, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(known, key) && !strings.HasPrefix(key, "_") {
			return unknownKey(key, known)
		}
	}
	return nil
}

// number reads a finite number, with or without quotes.
func number(value json.RawMessage) (float64, bool) {
	n, err := strconv.ParseFloat(strings.Trim(string(value), `"`), 64)
	return n, err == nil && n-n == 0
}

// text reads text that is not empty.
func text(key string, value json.RawMessage) (string, error) {
	var s string
	if json.Unmarshal(value, &s) != nil || strings.TrimSpace(s) == "" {
		return "", fmt.Errorf("%s must be text that is not empty", key)
	}
	return s, nil
}

// texts reads a list of 1 to most texts, or one alone, and adds up their bytes.
func texts(key string, value json.RawMessage, most int) (list []string, bytes int, err error) {
	if json.Unmarshal(value, &list) != nil {
		list = make([]string, 1)
		if json.Unmarshal(value, &list[0]) != nil {
			return nil, 0, fmt.Errorf(`%s must be a list of texts, as in ["one", "two"]`, key)
		}
	}
	if len(list) == 0 || len(list) > most {
		return nil, 0, fmt.Errorf("%s must list 1 to %d texts, not %d", key, most, len(list))
	}
	for i, item := range list {
		if strings.TrimSpace(item) == "" {
			return nil, 0, fmt.Errorf("%s: text %d is empty", key, i+1)
		}
		bytes += len(item)
	}
	return list, bytes, nil
}

// encode writes a value that holds only text, lists, maps and checked JSON, and so cannot fail.
func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
