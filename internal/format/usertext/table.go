package usertext

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Table is a text with a row on each line. Prompt files, power logs and worksheets are all read through it.
type Table struct {
	Text       string
	Separator  rune
	Header     []string // trimmed, as written
	HeaderLine int
	// Titles are the rows above the header.
	Titles []Row
	// Sample holds the rows from which [Table.Notation] tells how numbers are written. The caller chooses them.
	Sample []Row
}

const (
	separators = ";\t|,"
	// headerSearch is how many rows may stand above the header.
	headerSearch = 200
)

// FindTable finds the separator and the header, or returns nil. The header is a row that isHeader accepts.
// With a nil isHeader it is the last row of words above the data, so that the caller can say which columns there are.
// Of the separators, it takes the one under which the most cells stand below a title.
func FindTable(text string, isHeader func(cells []string) bool) *Table {
	var best *Table
	bestScore := 0
	for _, separator := range separators {
		top := topRows(text, separator)
		at := lastRowOfWords(top)
		if isHeader != nil {
			at = acceptedRow(top, isHeader)
		}
		if at < 0 {
			continue
		}
		t := &Table{Text: text, Separator: separator, Header: trimEmptyTail(top[at].Cells), HeaderLine: top[at].Line, Titles: top[:at]}
		score := len(t.Header)
		for _, row := range top[at+1:] {
			if fits(row, len(t.Header)) {
				score += len(t.Header)
			}
		}
		if len(top[at].Cells) == 1 {
			t.Separator, score = OneColumn, 1
		}
		if score > bestScore {
			best, bestScore = t, score
		}
	}
	if best != nil {
		best.Header[0] = strings.TrimLeft(best.Header[0], "# ")
	}
	return best
}

// UnnamedTable returns a table of numbered columns if most lines have as many cells, with a digit in two of them.
func UnnamedTable(text string) *Table {
	for _, separator := range separators {
		top := topRows(text, separator)
		if len(top) == 0 {
			continue
		}
		width, count := len(top[len(top)/2].Cells), len(top)
		data := slices.DeleteFunc(top, func(row Row) bool {
			return len(row.Cells) != width ||
				len(slices.DeleteFunc(row.Cells, func(cell string) bool { return !strings.ContainsFunc(cell, unicode.IsDigit) })) < 2
		})
		if 2*len(data) > count {
			t := &Table{Text: text, Separator: separator, HeaderLine: data[0].Line - 1}
			for i := range width {
				t.Header = append(t.Header, "column "+strconv.Itoa(i+1))
			}
			return t
		}
	}
	return nil
}

func topRows(text string, separator rune) (top []Row) {
	for row, err := range Records(text, separator) {
		// A fault is reported by the full read, once the separator is known.
		if err != nil || len(top) == 2*headerSearch {
			break
		}
		top = append(top, row)
	}
	return top
}

func fits(row Row, width int) bool {
	return len(row.Cells) >= width && len(trimEmptyTail(row.Cells)) <= width
}

// acceptedRow returns the first accepted row. A title can hold a header's words too, so a later
// row wins if the table has its width, and no row between the two has the width of the first.
func acceptedRow(rows []Row, isHeader func([]string) bool) int {
	first, width := -1, 0
	for i, row := range rows[:min(len(rows), headerSearch)] {
		cells := trimEmptyTail(row.Cells)
		switch accepted := isHeader(cells); {
		case first < 0 && accepted:
			first, width = i, len(cells)
		case first < 0:
		case fits(row, width):
			return first
		case accepted && len(cells) > 1 && i+1 < len(rows) && fits(rows[i+1], len(cells)):
			return i
		}
	}
	return first
}

func lastRowOfWords(rows []Row) int {
	found, widest := -1, 0
	for i, row := range rows[:min(len(rows), headerSearch)] {
		cells := trimEmptyTail(row.Cells)
		switch {
		case len(cells) < 2:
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

// Rows yields the rows below the header, each as wide as it. A row that is wider keeps
// its cells, and comes with an error. The errors do not name the row's line.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for row, err := range Records(t.Text, t.Separator) {
			// Loggers repeat the header when they restart, and so does joining files.
			if row.Line <= t.HeaderLine || slices.EqualFunc(trimEmptyTail(row.Cells), t.Header, strings.EqualFold) {
				continue
			}
			if err == nil {
				err = t.Fit(&row)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// Fit makes a row as wide as the header, or says why it cannot be.
func (t *Table) Fit(row *Row) error {
	width := len(t.Header)
	if filled := len(trimEmptyTail(row.Cells)); filled > width {
		return fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds %q", filled, width, t.Separator)
	}
	row.Short = len(row.Cells) < width
	row.Cells = append(row.Cells, make([]string, max(width-len(row.Cells), 0))...)[:width]
	return nil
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
