package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// table reads one TOML table. Asking for a key makes it a known one, and finish
// refuses the rest. A getter that meets a fault reports it and returns its default.
type table struct {
	l       *loader
	title   string // as in messages: "[engine]", "group B"
	at      place
	fields  map[string]*node
	known   []string // the keys that were asked for, in that order
	isKnown map[string]bool
	// misspelt is set once an unknown key was refused. A key that then seems to
	// be missing is likely that one.
	misspelt bool
}

func (l *loader) table(title string, n *node) *table {
	fields, _ := n.value.(map[string]*node)
	return &table{l: l, title: title, at: n.place, fields: fields}
}

func (t *table) has(key string) bool { return t.fields[key] != nil }

// present reports whether the table was written at all.
func (t *table) present() bool { return t.fields != nil }

func (t *table) get(key string) *node {
	if t.isKnown == nil {
		t.isKnown = map[string]bool{}
	}
	if !t.isKnown[key] {
		t.known, t.isKnown[key] = append(t.known, key), true
	}
	return t.fields[key]
}

// keys lists the table's keys in file order.
func (t *table) keys() []string {
	return slices.SortedFunc(maps.Keys(t.fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.fields[a].line, t.fields[b].line), strings.Compare(a, b))
	})
}

// placeOf returns where a key is, or else where its table is.
func (t *table) placeOf(key string) place {
	if field := t.fields[key]; field != nil {
		return field.place
	}
	return t.at
}

func (t *table) fault(key, format string, args ...any) {
	t.faultAt(t.placeOf(key), format, args...)
}

func (t *table) faultAt(at place, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if t.title != "" {
		message = t.title + ": " + message
	}
	t.l.fault(at, "%s", message)
}

// need reports a missing key. It belongs after finish.
func (t *table) need(key, example string) {
	if !t.has(key) && !t.misspelt {
		t.fault(key, "%s is missing, as in %s = %s", key, key, example)
	}
}

// refuse reports those of keys that are written, and why they cannot be.
func (t *table) refuse(why string, keys ...string) {
	for _, key := range keys {
		if t.has(key) {
			t.fault(key, "%s %s", key, why)
		}
	}
}

// topKeys are easily written too late, where TOML counts them to the last table.
var topKeys = []string{"name", "seed", "user"}

// finish refuses every key that nothing asked for.
func (t *table) finish() {
	for _, key := range t.keys() {
		switch {
		case t.isKnown[key]:
			continue
		case looksSecret(key):
			t.fault(key, "%s is refused, because a plan is copied into every run folder; %s", key, keyAdvice)
		case t.title != "" && slices.Contains(topKeys, key):
			t.fault(key, "unknown key %q; the plan's own %s goes above the first table", key, key)
		default:
			t.fault(key, "unknown key %q; %s", key, usertext.Suggest(key, t.known))
		}
		t.misspelt = true
	}
}

func (t *table) wrongType(key string, n *node, wanted string) {
	t.faultAt(n.place, "%s must be %s, not %s", key, wanted, describe(n.value))
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("the text %.40q", value)
	case int64, float64:
		return fmt.Sprintf("the number %v", value)
	case bool:
		return fmt.Sprint(value)
	case []*node:
		return "a list"
	case map[string]*node:
		return "a table"
	}
	return "a date or time of day"
}

// table returns a table inside t, which is empty when it is not written.
func (t *table) table(key string) *table {
	title := "[" + key + "]"
	if t.title != "" {
		title = t.title + ": " + key
	}
	n := t.get(key)
	if n == nil {
		return &table{l: t.l, title: title, at: t.at}
	}
	inner := t.l.table(title, n)
	if !inner.present() {
		wanted := "a table, { key = value }"
		if t.title == "" {
			wanted = "one table, headed [" + key + "]"
		}
		t.wrongType(key, n, wanted)
		t.misspelt, inner.misspelt = true, true
	}
	return inner
}

// tables returns an array of at most limit tables.
func (t *table) tables(key string, limit int) []*table {
	n := t.get(key)
	if n == nil {
		return nil
	}
	items, ok := n.value.([]*node)
	if !ok || len(items) == 0 && key == "group" {
		t.fault(key, "write each %s as a table headed [[%s]], with double brackets", key, key)
		t.misspelt = true
	}
	if len(items) > limit {
		t.faultAt(items[limit].place, "a plan may have at most %d of [[%s]]", limit, key)
		items = items[:limit]
	}
	var tables []*table
	for _, item := range items {
		if inner := t.l.table("[["+key+"]]", item); inner.present() {
			tables = append(tables, inner)
		} else {
			t.wrongType("each "+key, item, "a table")
		}
	}
	return tables
}

// free returns a table whose keys are the user's own, as JSON can hold it.
func (t *table) free() map[string]any {
	values := make(map[string]any, len(t.fields))
	for key, field := range t.fields {
		values[key] = t.freeValue(key, field)
	}
	return values
}

func (t *table) freeValue(key string, n *node) any {
	switch value := n.value.(type) {
	case map[string]*node:
		return t.l.table(t.title, n).free()
	case []*node:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = t.freeValue(key, item)
		}
		return items
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			t.wrongType(key, n, "a finite number")
		}
		return value
	case string, int64, bool:
		return value
	}
	return fmt.Sprint(n.value)
}

// orderedValue is like freeValue, but a table becomes JSON with its keys in the
// order written: a model fills in a schema's properties in that order.
func (t *table) orderedValue(key string, n *node) any {
	switch value := n.value.(type) {
	case map[string]*node:
		inner := t.l.table(t.title, n)
		var members []string
		for _, name := range inner.keysAsWritten() {
			// A value that JSON cannot hold has been reported.
			quoted, _ := json.Marshal(name)
			member, _ := json.Marshal(inner.orderedValue(name, value[name]))
			members = append(members, string(quoted)+":"+string(member))
		}
		return json.RawMessage("{" + strings.Join(members, ",") + "}")
	case []*node:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = t.orderedValue(key, item)
		}
		return items
	}
	return t.freeValue(key, n)
}

// keysAsWritten is like keys, but also keeps the order within a line.
func (t *table) keysAsWritten() []string {
	keys := t.keys()
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(t.fields[a].offset, t.fields[b].offset) })
	return keys
}
