package plan

import (
	"strings"

	"edgesoak/internal/format/usertext"
)

// node is a TOML value that knows where it was written. Its value is a scalar,
// a []*node or a map[string]*node.
type node struct {
	place
	value any
}

// maxNesting bounds the depth of arrays and tables, in TOML and in JSON.
const maxNesting = 32

// parse returns a file's top table, or nil after a fault in its syntax.
func (l *loader) parse(file *usertext.File, dir string) *table {
	root, at, err := buildTree(file.Text, place{file: file.Path, dir: dir})
	if err != nil {
		l.fault(at, "this is not valid TOML: %s%s", strings.TrimPrefix(err.Error(), "toml: "), syntaxHint(file.Text, at.line))
		return nil
	}
	return l.table("", root)
}

// syntaxHint names the usual causes that the parser's own message hides.
func syntaxHint(text string, number int) string {
	lines := strings.Split(text, "\n")
	if number < 1 || number > len(lines) {
		return ""
	}
	line := lines[number-1]
	code, _, _ := strings.Cut(line, "#")
	_, value, assigns := strings.Cut(line, "=")
	value, _, _ = strings.Cut(value, "#")
	switch value = strings.TrimSpace(value); {
	case strings.ContainsAny(line, "“”‘’„"):
		return `; use straight quotes (") in place of typographic ones`
	case strings.ContainsAny(line, "\u00a0\u202f\u200b"):
		return "; the line holds a non-breaking or invisible space"
	case strings.Contains(value, `\`):
		return `; write a backslash as \\, or put the text in 'single quotes'`
	case !assigns && strings.Contains(code, ":"):
		return "; write key = value"
	case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
		if value != strings.ToLower(value) {
			return "; write true and false in lower case"
		}
	case strings.Contains(value, ",") && strings.Trim(value, "0123456789,-") == "":
		return "; write a number with a decimal point (0.5), and a list in brackets ([1, 2])"
	case value != "" && !strings.ContainsAny(value, `"'[{`) && strings.Trim(value, "0123456789.-") != "":
		return `; text and durations need quotes, as in "30s"`
	}
	return ""
}
