package plan

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/sys/child"
)

const maxDuration = 90 * 24 * time.Hour

func (t *table) text(key, fallback string) string {
	n := t.get(key)
	if n == nil {
		return fallback
	}
	text, ok := n.value.(string)
	switch {
	case !ok:
		t.wrongType(key, n, "text in quotes")
	case strings.TrimSpace(text) == "":
		t.fault(key, "%s is empty; give it a value or leave it out", key)
	case strings.ContainsRune(text, 0):
		t.fault(key, "%s holds a NUL character", key)
	default:
		return text
	}
	return fallback
}

// choice reads one of a few words.
func (t *table) choice(key, fallback string, valid ...string) string {
	text := t.text(key, fallback)
	if text != fallback && !slices.Contains(valid, text) {
		t.fault(key, "unknown %s %q; %s", key, text, usertext.Suggest(text, valid))
		t.misspelt = true
		return cmp.Or(usertext.Nearest(text, valid), fallback)
	}
	return text
}

func (t *table) name(key, fallback string) string {
	name := t.text(key, fallback)
	if name != fallback && !usertext.ValidName(name) {
		t.fault(key, "%s %s", key, usertext.NameAdvice(name))
	}
	return name
}

// ownName reads the name of one of several tables, which then goes into its messages.
func (t *table) ownName(what, fallback string, taken map[string]place) string {
	name := t.name("name", fallback)
	if name == "" {
		return ""
	}
	t.title = what + " " + name
	if first, ok := taken[name]; ok {
		t.fault("name", "the name is already used on line %d", first.line)
	} else {
		taken[name] = t.placeOf("name")
	}
	return name
}

func (t *table) flag(key string, fallback bool) bool {
	n := t.get(key)
	if n == nil {
		return fallback
	}
	value, ok := n.value.(bool)
	if !ok {
		t.wrongType(key, n, "true or false")
		return fallback
	}
	return value
}

func (t *table) numberAt(key string, n *node, least, most float64) (float64, bool) {
	var value float64
	switch number := n.value.(type) {
	case int64:
		value = float64(number)
	case float64:
		value = number
	default:
		t.wrongType(key, n, "a number")
		return 0, false
	}
	if !(value >= least && value <= most) {
		t.faultAt(n.place, "%s must be from %s to %s, not %v", key, numberText(least), numberText(most), value)
		return 0, false
	}
	return value, true
}

func numberText(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (t *table) integerAt(key string, n *node, least, most float64) (float64, bool) {
	value, ok := t.numberAt(key, n, least, most)
	if ok && value != math.Trunc(value) {
		t.wrongType(key, n, "a whole number")
		return 0, false
	}
	return value, ok
}

func (t *table) optionalNumber(key string, least, most float64) *float64 {
	if n := t.get(key); n != nil {
		if value, ok := t.numberAt(key, n, least, most); ok {
			return &value
		}
	}
	return nil
}

func (t *table) integer(key string, fallback, least, most int) int {
	if n := t.get(key); n != nil {
		if value, ok := t.integerAt(key, n, float64(least), float64(most)); ok {
			return int(value)
		}
	}
	return fallback
}

func (t *table) duration(key string, fallback, least, most time.Duration) time.Duration {
	const wanted = `a duration with its unit in quotes, such as "400ms", "30s", "15m" or "1h30m"`
	n := t.get(key)
	if n == nil {
		return fallback
	}
	text, _ := n.value.(string)
	value, ok := ParseDuration(text)
	switch {
	case !ok:
		t.wrongType(key, n, wanted)
	case value < least || value > most:
		t.fault(key, "%s must be from %s to %s, not %s", key, human.Time(least), human.Time(most), text)
	default:
		return value
	}
	return fallback
}

// ParseDuration reads Go's durations, and also days, "min" and a space before the unit.
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.NewReplacer(" ", "", "min", "m").Replace(text)
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || strings.Trim(count, "0123456789.") != "" || hours > maxDuration {
			return 0, false
		}
		days, text = 24*hours, cmp.Or(rest, "0s")
	}
	value, err := time.ParseDuration(text)
	return days + value, err == nil
}

// items returns a list's values, or a lone value as a list of one.
func (t *table) items(key string) []*node {
	n := t.get(key)
	if n == nil {
		return nil
	}
	if items, ok := n.value.([]*node); ok {
		return items
	}
	return []*node{n}
}

// texts reads a list of distinct texts, or one alone.
func (t *table) texts(key string) []string {
	var texts []string
	seen := map[string]bool{}
	for _, item := range t.items(key) {
		switch text, ok := item.value.(string); {
		case !ok || text == "" || strings.ContainsRune(text, 0):
			t.wrongType("each of "+key, item, "text in quotes")
		case seen[text]:
			t.faultAt(item.place, "%s lists %q twice", key, text)
		default:
			texts, seen[text] = append(texts, text), true
		}
	}
	return texts
}

// arguments reads a command line. No shell splits it, so it has to be a list.
func (t *table) arguments(key string) []string {
	n := t.get(key)
	if n == nil {
		return nil
	}
	items, ok := n.value.([]*node)
	if !ok {
		t.fault(key, `%s must be a list with each word in its own quotes, as in ["-t", "4"]`, key)
	}
	var words []string
	for _, item := range items {
		switch value := item.value.(type) {
		case int64:
			words = append(words, strconv.FormatInt(value, 10))
		case string:
			if strings.ContainsRune(value, 0) {
				t.faultAt(item.place, "%s holds a NUL character", key)
			}
			if secretFlag(value) {
				t.faultAt(item.place, "%s is refused, because a plan is copied into every run folder; %s", flagOf(value), keyAdvice)
			} else if name := secretInside(value); name != "" && key != "on_end" { // a run folder's copy hides those of on_end
				t.faultAt(item.place, "the value of %s is refused, because a plan is copied into every run folder; %s; "+
					`a container gets a variable by its name alone, as in "-e", "NAME"`, name, keyAdvice)
			}
			words = append(words, value)
		default:
			t.wrongType("each of "+key, item, "text in quotes")
		}
	}
	return words
}

// command reads a program and its arguments. A program alone needs no list.
func (t *table) command(key string) []string {
	if n := t.get(key); n != nil {
		if _, alone := n.value.(string); alone {
			program := t.text(key, "?")
			if strings.Contains(program, " -") || key == "command" && strings.Contains(program, " ") {
				t.fault(key, `%s is not read by a shell; write each word in its own quotes, as in ["python3", "ask.py"]`, key)
			}
			return []string{program}
		}
	}
	words := t.arguments(key)
	if t.has(key) && (len(words) == 0 || words[0] == "") {
		t.fault(key, "%s names no program", key)
		return []string{"?"}
	}
	return words
}

// absolute resolves a path against the file that holds the key, and ~ against
// the home of the plan's user.
func (t *table) absolute(key, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		user, err := child.LookupUser(t.l.plan.User)
		if err != nil {
			t.fault(key, "%s starts with ~, but there is no home folder: %v", key, err)
			return path
		}
		return filepath.Join(user.Home, rest)
	}
	if path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "/") {
		return path
	}
	return filepath.Join(t.placeOf(key).dir, path)
}
