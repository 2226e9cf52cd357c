package usertext

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// Table is a CSV file without its title rows, comments and blank rows.
type Table struct {
	Path       string
	Separator  rune
	Header     []string // trimmed, as written
	HeaderLine int
	Rows       []Row
}

// Row is one record. Its cells are trimmed, and as many as the header's.
type Row struct {
	Line  int
	Cells []string
	// Short is set when the line had fewer cells than the header, as a footer or
	// a line that was cut off has. The missing cells are empty.
	Short bool
}

// headerSearch is how many records may stand above the header.
const headerSearch = 200

// Table reads the file as a table whose separator is a comma, a semicolon, a tab
// or a bar. The header is the first row that isHeader accepts; with nil, or when
// it accepts none, it is the last row of words above the data, so that the
// caller can say which columns there are.
func (f *File) Table(isHeader func(cells []string) bool) (*Table, error) {
	table := f.findHeader(isHeader)
	if table == nil && isHeader != nil {
		table = f.findHeader(nil)
	}
	if table == nil {
		if strings.TrimSpace(f.Text) == "" {
			return nil, fmt.Errorf("%s: is empty", f.Path)
		}
		return nil, fmt.Errorf("%s: found no header row; the columns need names, separated by commas, semicolons or tabs", f.Path)
	}
	var fault error
	err := eachRow(f.Text, table.Separator, func(row Row) bool {
		if row.Line > table.HeaderLine {
			fault = table.add(row)
		}
		return fault == nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	if fault != nil {
		return nil, fault
	}
	return table, nil
}

func (t *Table) add(row Row) error {
	width := len(t.Header)
	if filled := len(trimEmptyTail(row.Cells)); filled > width {
		return fmt.Errorf("%s:%d: the row has %d cells and the header %d; put quotes around a cell that holds %q",
			t.Path, row.Line, filled, width, t.Separator)
	}
	row.Short = len(row.Cells) < width
	row.Cells = append(row.Cells, make([]string, max(width-len(row.Cells), 0))...)[:width]
	if slices.ContainsFunc(row.Cells, func(cell string) bool {
		return strings.Contains(cell, "\n") && strings.Count(cell, string(t.Separator)) >= width
	}) {
		return fmt.Errorf("%s:%d: a quote opens here and swallows the rows below; close or remove it", t.Path, row.Line)
	}
	// Loggers repeat the header when they restart, and so does joining files.
	if !slices.EqualFunc(row.Cells, t.Header, strings.EqualFold) {
		t.Rows = append(t.Rows, row)
	}
	return nil
}

// findHeader tries each separator, and keeps the one under which the most rows
// are as wide as the header.
func (f *File) findHeader(isHeader func([]string) bool) *Table {
	var best *Table
	bestScore := -1
	for _, separator := range ";\t|," {
		var head []Row
		// A fault is reported by the full read, once the separator is known.
		_ = eachRow(f.Text, separator, func(row Row) bool {
			head = append(head, row)
			return len(head) < 2*headerSearch
		})
		at := headerIndex(head, isHeader)
		if at < 0 {
			continue
		}
		header := trimEmptyTail(head[at].Cells)
		score := len(header)
		for _, row := range head[at+1:] {
			if len(row.Cells) >= len(header) && len(trimEmptyTail(row.Cells)) <= len(header) {
				score += len(header)
			}
		}
		if score > bestScore {
			best, bestScore = &Table{Path: f.Path, Separator: separator, Header: header, HeaderLine: head[at].Line}, score
		}
	}
	if best != nil {
		best.Header[0] = strings.TrimLeft(best.Header[0], "# ")
	}
	return best
}

func headerIndex(rows []Row, isHeader func([]string) bool) int {
	found, widest := -1, 0
	for i, row := range rows[:min(len(rows), headerSearch)] {
		cells := trimEmptyTail(row.Cells)
		switch {
		case len(cells) < 2:
		case isHeader != nil:
			if isHeader(cells) {
				return i
			}
		case !slices.ContainsFunc(cells, startsAsNumber):
			if len(cells) >= widest {
				found, widest = i, len(cells)
			}
		case found >= 0 && len(row.Cells) >= widest && widest >= dataWidth(rows):
			return found
		}
	}
	return found
}

// dataWidth is the most cells filled in the later rows, which are data even
// under a long title block.
func dataWidth(rows []Row) (width int) {
	for _, row := range rows[len(rows)/2:] {
		width = max(width, len(trimEmptyTail(row.Cells)))
	}
	return width
}

func startsAsNumber(cell string) bool {
	cell = strings.TrimLeft(cell, "+-−.")
	return cell != "" && unicode.IsDigit(rune(cell[0]))
}

// eachRow calls visit for each row that holds something, until it returns false.
func eachRow(text string, separator rune, visit func(Row) bool) error {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
		}
		filled := len(trimEmptyTail(cells))
		// A first cell of "#" or "# time" may open a header; "# " and prose is a comment.
		if filled == 0 || filled == 1 && (strings.HasPrefix(cells[0], "#") || strings.HasPrefix(cells[0], "sep=")) {
			continue
		}
		line, _ := reader.FieldPos(0)
		if !visit(Row{Line: line, Cells: cells}) {
			return nil
		}
	}
}

func trimEmptyTail(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// Column returns the index of the first of names that the header has, whatever
// its letter case and punctuation, or -1.
func (t *Table) Column(names ...string) int { return FindColumn(t.Header, names...) }

// FindColumn is [Table.Column] for a row that may be the header.
func FindColumn(header []string, names ...string) int {
	for _, name := range names {
		if at := slices.Index(header, name); at >= 0 {
			return at
		}
		if at := slices.IndexFunc(header, func(cell string) bool { return Fold(cell) == Fold(name) }); at >= 0 {
			return at
		}
	}
	return -1
}
