package usertext

import (
	"strings"
	"unicode"
)

// SafeLine returns text as one line that cannot move the cursor, change colours or
// reorder what is printed around it.
func SafeLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\r' || r == '\t' || r == '\u2028' || r == '\u2029':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// SafeLines is like [SafeLine] but keeps line breaks.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = SafeLine(line)
	}
	return strings.Join(lines, "\n")
}
