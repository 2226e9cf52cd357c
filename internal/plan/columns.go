package plan

import (
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
)

// readColumns reads which names of the prompt file stand for our keys.
func readColumns(t *table) map[string]string {
	columns, keyOf := map[string]string{}, map[string]string{}
	for _, key := range t.keys() {
		name := strings.TrimSpace(t.text(key, ""))
		switch keys := workload.LineKeys(); {
		case !slices.Contains(keys, key):
			t.fault(key, `unknown key %q; our key comes first and the file's name second, as in prompt = "body"; %s`,
				key, usertext.Suggest(key, keys))
		case usertext.Fold(name) == "":
			t.fault(key, "%s needs the name of a column or key in the prompt file", key)
		case keyOf[usertext.Fold(name)] != "":
			t.fault(key, "%q is taken for %s already", name, keyOf[usertext.Fold(name)])
		default:
			columns[key], keyOf[usertext.Fold(name)] = name, key
		}
	}
	return columns
}

// noteClassName puts the source of borrowed classes into the test, if they decide the order of a group's prompts.
func (l *loader) noteClassName(group manifest.Group) {
	if file := l.plan.Inputs.Prompts; file != nil && file.ClassName != "" && group.Order == manifest.OrderSpread {
		file.Reading["class"] = file.ClassName
		l.plan.Test.PromptReading = file.Reading
	}
}
