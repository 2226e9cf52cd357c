package plan

import (
	"strings"
	"unicode/utf8"
)

const (
	maxSiteName    = 60
	maxDescription = 300
)

// caption reads text for people, as one line of at most so many characters.
func (t *table) caption(key string, most int) string {
	text := strings.Join(strings.Fields(t.text(key, "")), " ")
	if n := utf8.RuneCountInString(text); n > most {
		t.fault(key, "%s has %d characters; shorten it to %d", key, n, most)
	}
	return text
}

func (l *loader) readDescription(t *table, group string) {
	if text := t.caption("description", maxDescription); text != "" {
		if l.plan.Descriptions == nil {
			l.plan.Descriptions = map[string]string{}
		}
		l.plan.Descriptions[group] = text
	}
}
