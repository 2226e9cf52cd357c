package plan

import (
	"errors"
	"sort"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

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
	at := place{file: file.Path, dir: dir}
	values := map[string]any{}
	if err := toml.Unmarshal([]byte(file.Text), &values); err != nil {
		var decodeError *toml.DecodeError
		if errors.As(err, &decodeError) {
			at.line, _ = decodeError.Position()
		}
		message, hint := strings.TrimPrefix(err.Error(), "toml: "), syntaxHint(file.Text, at.line)
		if strings.HasPrefix(message, "table ") && strings.HasSuffix(message, " already exists") {
			hint = "; move these keys into the first table of that name"
		}
		l.fault(at, "this is not valid TOML: %s%s", message, hint)
		return nil
	}
	return l.table("", l.locate(values, "", at, indexLines(file.Text), 0))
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

func childPath(parent, key string) string { return parent + "\x00" + key }

func (l *loader) locate(value any, path string, at place, lines map[string]place, depth int) *node {
	if found, ok := lines[path]; ok {
		at.line, at.offset = found.line, found.offset
	}
	if depth > maxNesting {
		l.fault(at, "values are nested more than %d deep", maxNesting)
		return &node{at, ""}
	}
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]*node, len(value))
		for key, field := range value {
			fields[key] = l.locate(field, childPath(path, key), at, lines, depth+1)
		}
		return &node{at, fields}
	case []any:
		items := make([]*node, len(value))
		for i, item := range value {
			items[i] = l.locate(item, childPath(path, strconv.Itoa(i)), at, lines, depth+1)
		}
		return &node{at, items}
	}
	return &node{at, value}
}

// lineIndex finds the line of each key, which the decoder does not keep.
type lineIndex struct {
	starts  []int            // the offset of each line
	lines   map[string]place // by path
	lengths map[string]int   // of each array of tables so far
}

func indexLines(text string) map[string]place {
	index := lineIndex{lines: map[string]place{}, lengths: map[string]int{}}
	offset := 0
	for line := range strings.Lines(text) {
		index.starts = append(index.starts, offset)
		offset += len(line)
	}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	current := ""
	for parser.NextExpression() {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table, unstable.ArrayTable:
			current = index.key("", expression)
		case unstable.KeyValue:
			index.value(index.key(current, expression), expression.Value(), 0)
		}
	}
	return index.lines
}

// key notes a dotted key and returns its path.
func (x *lineIndex) key(path string, expression *unstable.Node) string {
	depth := 0
	for keys := expression.Key(); keys.Next() && depth <= maxNesting; depth++ {
		path = childPath(path, string(keys.Node().Data))
		x.note(path, keys.Node())
		if expression.Kind == unstable.ArrayTable && keys.IsLast() {
			x.lengths[path]++
		}
		if length := x.lengths[path]; length > 0 {
			path = childPath(path, strconv.Itoa(length-1))
			x.note(path, keys.Node())
		}
	}
	return path
}

func (x *lineIndex) value(path string, value *unstable.Node, depth int) {
	x.note(path, value)
	for i, children := 0, value.Children(); children.Next() && depth <= maxNesting; i++ {
		switch child := children.Node(); value.Kind {
		case unstable.Array:
			x.value(childPath(path, strconv.Itoa(i)), child, depth+1)
		case unstable.InlineTable:
			x.value(x.key(path, child), child.Value(), depth+1)
		}
	}
}

func (x *lineIndex) note(path string, at *unstable.Node) {
	if _, noted := x.lines[path]; !noted && at.Raw.Length > 0 {
		x.lines[path] = place{line: sort.SearchInts(x.starts, int(at.Raw.Offset)+1), offset: int(at.Raw.Offset)}
	}
}
