package report

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// An empty string stands for a figure that is missing, here and in a table's cell.

func figure(value *float64) string { return human.Optional(value, human.Figure) }

func count[T int | int64](n *T) string { return human.Optional(n, human.Exact) }

func share(value *float64) string { return human.Optional(value, human.Percent) }

func size(bytes *int64) string { return human.Optional(bytes, human.Bytes) }

func celsius(value float64) string { return strconv.FormatFloat(value, 'f', 1, 64) }

func seconds(s float64) string {
	if s == 0 {
		return "0 s"
	}
	return human.Duration(s * 1000)
}

// some writes a count only when there is something to count.
func some(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// labelled puts words around text, unless it is missing.
func labelled(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}

func joinKnown(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// words spells out a code such as dc_input.
func words(code string) string { return strings.ReplaceAll(code, "_", " ") }

// sentence ends text with a full stop. It leaves the letter case, since text may begin with a name.
func sentence(text string) string {
	if text == "" || strings.ContainsAny(text[len(text)-1:], ".?!") {
		return text
	}
	return text + "."
}

// capital begins a phrase of edgesoak's own with a capital, unless its first word is a key such as max_tokens.
func capital(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	if word, _, _ := strings.Cut(phrase, " "); size == 0 || strings.Contains(word, "_") {
		return phrase
	}
	return string(unicode.ToUpper(first)) + phrase[size:]
}

// explain puts a metric into words for someone who has not read the plan.
func explain(path string) string {
	metric, err := metrics.Parse(path)
	if err != nil {
		return ""
	}
	return metric.Meaning()
}

// column is a column of a table with a row for each T.
type column[T any] struct {
	title string
	kind  layout.ColumnKind
	cell  func(T) string
}

func label[T any](title string, cell func(T) string) column[T] {
	return column[T]{title, layout.Label, cell}
}

func number[T any](title string, cell func(T) string) column[T] {
	return column[T]{title, layout.Number, cell}
}

func prose[T any](title string, cell func(T) string) column[T] {
	return column[T]{title, layout.Prose, cell}
}

func tabulate[T any](rows []T, columns ...column[T]) layout.Table {
	var table layout.Table
	for _, c := range columns {
		table.Columns = append(table.Columns, layout.Column{Title: c.title, Kind: c.kind})
	}
	for _, row := range rows {
		cells := make([]layout.Cell, len(columns))
		for i, c := range columns {
			cells[i].Text = c.cell(row)
		}
		table.Rows = append(table.Rows, cells)
	}
	return table
}

// named is an entry of a map.
type named[T any] struct {
	name  string
	value T
}

func entries[T any](m map[string]T) []named[T] {
	var all []named[T]
	for _, name := range sortedKeys(m) {
		all = append(all, named[T]{name, m[name]})
	}
	return all
}

func nameOf[T any](entry named[T]) string { return entry.name }
