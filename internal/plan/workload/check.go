package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/format/answertext"
	"edgesoak/trace"
)

// checks are what an answer must and must not hold: phrases and /patterns/. A
// pattern is compiled for each use, since a compiled one can take 40 KiB.
type checks struct {
	expect, forbid []string
	json           bool
}

const (
	maxChecks     = 100
	maxCheckBytes = 1000
)

func (c checks) any() bool { return len(c.expect)+len(c.forbid) > 0 || c.json }

func (c checks) and(other checks) checks {
	return checks{slices.Concat(c.expect, other.expect), slices.Concat(c.forbid, other.forbid), c.json || other.json}
}

func readChecks(keys map[string]json.RawMessage, validate bool) (c checks, err error) {
	if c.expect, err = readEntries("expect", keys["expect"], validate); err != nil {
		return c, err
	}
	if c.forbid, err = readEntries("forbid", keys["forbid"], validate); err != nil {
		return c, err
	}
	if value := keys["expect_json"]; value != nil && json.Unmarshal(value, &c.json) != nil {
		return c, errors.New("expect_json must be true or false")
	}
	return c, nil
}

func readEntries(key string, value json.RawMessage, validate bool) (entries []string, err error) {
	if value != nil && json.Unmarshal(value, &entries) != nil {
		entries = make([]string, 1)
		if json.Unmarshal(value, &entries[0]) != nil {
			return nil, fmt.Errorf(`%s must be a list of phrases and /patterns/, as in ["unplug", "/wait \\d+ minutes/"]`, key)
		}
	}
	if len(entries) > maxChecks {
		return nil, fmt.Errorf("%s may list at most %d checks", key, maxChecks)
	}
	for i := 0; validate && err == nil && i < len(entries); i++ {
		err = validateEntry(key, entries[i])
	}
	return entries, err
}

func validateEntry(key, entry string) error {
	if answertext.Normalise(entry) == "" || len(entry) > maxCheckBytes {
		return fmt.Errorf("each of %s must be 1 to %d bytes of text", key, maxCheckBytes)
	}
	pattern, err := answertext.Pattern(entry)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %s is not a pattern in RE2 syntax: %w", key, entry, err)
	case pattern == nil:
	case strings.Contains(entry, "\b"):
		return fmt.Errorf(`%s: the pattern %q holds a backspace; in JSON a word boundary is written \\b`, key, entry)
	case pattern.MatchString("") && pattern.MatchString("any answer"):
		return fmt.Errorf("%s: %s matches every answer", key, entry)
	}
	return nil
}

// faults returns what is wrong with a whole answer; nothing means that it passes.
// Each tool call is read as a further line: its name, then its arguments.
func (c checks) faults(answer string, calls []trace.ToolCall) (faults []string) {
	lines := []string{answer}
	validJSON := len(calls) > 0 || json.Valid([]byte(answer))
	for _, call := range calls {
		lines = append(lines, call.Name+" "+call.Arguments)
		validJSON = validJSON && json.Valid([]byte(call.Arguments))
	}
	if answer == "" {
		lines = lines[1:]
	}
	whole := strings.Join(lines, "\n")
	normalised := answertext.Normalise(whole)
	found := func(entry string) bool {
		if pattern, _ := answertext.Pattern(entry); pattern != nil { // it compiled when the plan was read
			return pattern.MatchString(whole)
		}
		return strings.Contains(normalised, answertext.Normalise(entry))
	}
	for _, entry := range c.expect {
		if !found(entry) {
			faults = append(faults, "missing: "+entry)
		}
	}
	for _, entry := range c.forbid {
		if found(entry) {
			faults = append(faults, answertext.ForbiddenPrefix+entry)
		}
	}
	if c.json && !validJSON {
		faults = append(faults, "not valid JSON")
	}
	return faults
}
