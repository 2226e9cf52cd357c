package plan

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// check is one entry of expect or forbid: a phrase or a /pattern/.
type check struct {
	written string
	phrase  string // normalised
	pattern *regexp.Regexp
}

const (
	maxChecks     = 100
	maxCheckBytes = 1000
)

func parseChecks(key string, value json.RawMessage) ([]check, error) {
	var entries []string
	if json.Unmarshal(value, &entries) != nil {
		entries = make([]string, 1)
		if json.Unmarshal(value, &entries[0]) != nil {
			return nil, fmt.Errorf(`%s must be a list of phrases and /patterns/, as in ["unplug", "/wait \\d+ minutes/"]`, key)
		}
	}
	if len(entries) > maxChecks {
		return nil, fmt.Errorf("%s may list at most %d checks", key, maxChecks)
	}
	checks := make([]check, len(entries))
	for i, entry := range entries {
		c := check{written: entry, phrase: normalise(entry)}
		if c.phrase == "" || len(entry) > maxCheckBytes {
			return nil, fmt.Errorf("each of %s must be 1 to %d bytes of text", key, maxCheckBytes)
		}
		// A final i is how other tools ask for any letter case, which is the rule here.
		if body := strings.TrimSuffix(entry, "i"); len(body) > 2 && body[0] == '/' && body[len(body)-1] == '/' {
			if strings.Contains(body, "\b") {
				return nil, fmt.Errorf(`%s: the pattern %q holds a backspace; in JSON a word boundary is written \\b`, key, entry)
			}
			var err error
			if c.pattern, err = regexp.Compile("(?i)" + body[1:len(body)-1]); err != nil {
				return nil, fmt.Errorf("%s: %s is not a pattern in RE2 syntax: %w", key, entry, err)
			}
			if c.pattern.MatchString("") && c.pattern.MatchString("any answer") {
				return nil, fmt.Errorf("%s: %s matches every answer", key, entry)
			}
		}
		checks[i] = c
	}
	return checks, nil
}

// normalise hides what a model varies without changing its words: letter case,
// line breaks, bold marks and typographic apostrophes.
func normalise(text string) string {
	text = strings.NewReplacer("**", "", "’", "'", "\u2011", "-").Replace(text)
	return strings.ToLower(strings.Join(strings.Fields(text), " "))
}

func (c check) foundIn(answer, normalised string) bool {
	if c.pattern != nil {
		return c.pattern.MatchString(answer)
	}
	return strings.Contains(normalised, c.phrase)
}

// HasChecks reports whether the prompt has anything to expect or forbid.
func (p Prompt) HasChecks() bool { return len(p.expect)+len(p.forbid) > 0 }

// Check returns what is wrong with a whole answer; nothing means that it passes.
func (p Prompt) Check(answer string) (faults []string) {
	normalised := normalise(answer)
	for _, c := range p.expect {
		if !c.foundIn(answer, normalised) {
			faults = append(faults, "missing: "+c.written)
		}
	}
	for _, c := range p.forbid {
		if c.foundIn(answer, normalised) {
			faults = append(faults, "forbidden: "+c.written)
		}
	}
	return faults
}

func classesOf(prompts []Prompt) []string {
	classes := make([]string, len(prompts))
	for i, prompt := range prompts {
		classes[i] = prompt.Class
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}
