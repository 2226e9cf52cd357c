package usertext

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode"
)

// OneColumn is the separator of a table whose rows are one cell each, commas and all.
const OneColumn = '\x1f'

// Row is one record, with its cells trimmed.
type Row struct {
	Line       int
	Start, End int // in the text
	Cells      []string
	// Short is set when the line had fewer cells than the header, as a footer or
	// a line that was cut off has. The missing cells are empty.
	Short bool
}

// ErrOpenQuote ends the reading of a table, since it is not known where the next row starts.
var ErrOpenQuote = errors.New(`a quote opens here and is never closed, or swallows the rows below; ` +
	`close it, and write a quote inside it as ""`)

// Records yields the rows of a text as they are written, without blank rows and comments.
func Records(text string, separator rune) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		reader := csvReader(text, separator)
		for {
			row := Row{Start: int(reader.InputOffset())}
			cells, err := reader.Read()
			row.End = int(reader.InputOffset())
			written := strings.Trim(text[row.Start:row.End], "\r\n")
			if errors.Is(err, io.EOF) {
				return
			}
			if misquoted, ok := errors.AsType[*csv.ParseError](err); ok {
				row.Line = misquoted.StartLine
				// A quote that closes badly on a later line was not meant to reach that far.
				swallows := errors.Is(err, csv.ErrQuote) && misquoted.Line > misquoted.StartLine
				if cells = typedCells(written, separator); cells == nil || swallows {
					yield(row, ErrOpenQuote)
					return
				}
			} else {
				row.Line, _ = reader.FieldPos(0)
			}
			for _, cell := range cells {
				row.Cells = append(row.Cells, TrimCell(cell))
			}
			if !isEmpty(row.Cells, TrimCell(written), separator) && !yield(row, nil) {
				return
			}
		}
	}
}

func csvReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.ReuseRecord = separator, -1, separator != '\t', true
	return reader
}

// typedCells reads a line whose quotes are a part of its text, as in `a 5" disk` or `"Hot" or not`.
// The csv package's LazyQuotes would drop such a quote, or let it swallow the rows below. It returns nil if a quote stays open.
func typedCells(line string, separator rune) (cells []string) {
	cell := ""
	for piece := range strings.SplitSeq(line, string(separator)) {
		cell += piece
		trimmed := TrimCell(cell)
		if strings.HasPrefix(trimmed, `"`) && strings.Count(trimmed, `"`)%2 == 1 {
			cell += string(separator)
			continue
		}
		if unquoted, err := csvReader(trimmed, separator).Read(); err == nil {
			trimmed = unquoted[0]
		}
		cells, cell = append(cells, trimmed), ""
	}
	if cell != "" {
		return nil
	}
	return cells
}

// isEmpty reports whether a row holds no data. A row of several cells is never a comment, since "# time" may open a header.
func isEmpty(cells []string, written string, separator rune) bool {
	switch filled := len(trimEmptyTail(cells)); {
	case filled != 1:
		return filled == 0
	case IsComment(written) || strings.HasPrefix(cells[0], "sep="):
		return true
	case separator == OneColumn:
		return strings.Trim(cells[0], separators) == ""
	}
	return len(cells) == 1 && strings.HasPrefix(written, "#")
}

// IsComment tells a comment from a text such as "#1 on the menu is what?".
func IsComment(line string) bool { return line == "#" || strings.HasPrefix(line, "# ") }

// TrimCell removes spaces from both ends, also those that cannot be seen.
func TrimCell(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

func trimEmptyTail(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
