package powerlog

import (
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/usertext"
)

// layout is how a file's lines become rows of cells.
type layout struct {
	*usertext.Table
	spaces   bool // spaces stand between the cells
	unnamed  bool // there is no header, and the columns go by their numbers
	decimals bool // each number is split in two at an unquoted decimal comma
}

// findLayout looks at the top of a file.
func (l *Log) findLayout(top string, isHeader func(cells []string) bool) (layout, error) {
	plain, spaced := &usertext.File{Path: l.Path, Text: top}, &usertext.File{Path: l.Path, Text: spacesToTabs(top)}
	// A header that names a time and a power comes first, then any row of words.
	for _, accept := range []func([]string) bool{isHeader, nil} {
		if table := plain.FindHeader(accept); table != nil {
			return layout{Table: table}, nil
		}
		// Where commas make a table, spaces are only a part of its cells.
		if table := l.unnamedTable(top); accept == nil && table != nil {
			return layout{Table: table, unnamed: true}, nil
		}
		if table := spaced.FindHeader(accept); table != nil && table.Separator == '\t' && (accept == nil || l.unnamedTable(top) == nil) {
			return layout{Table: table, spaces: true}, nil
		}
	}
	if table := l.unnamedTable(spaced.Text); table != nil {
		return layout{Table: table, spaces: true, unnamed: true}, nil
	}
	if strings.TrimSpace(top) == "" {
		return layout{}, l.errorf(0, "is empty")
	}
	return layout{}, l.errorf(0, "holds no table; a log needs a time and a power on each line, with commas, semicolons, tabs or spaces between them")
}

// unnamedTable returns a table of numbered columns if most lines have as many cells, with a digit in two of them.
func (l *Log) unnamedTable(top string) *usertext.Table {
	for _, separator := range ";\t|," {
		var rows []usertext.Row
		// A fault is reported when the rows are read.
		_ = usertext.EachRow(top, separator, func(row usertext.Row) bool {
			rows = append(rows, row)
			return len(rows) < 400
		})
		if len(rows) == 0 {
			return nil
		}
		width, count := len(rows[len(rows)/2].Cells), len(rows)
		rows = slices.DeleteFunc(rows, func(row usertext.Row) bool {
			return len(row.Cells) != width || len(slices.DeleteFunc(row.Cells, func(cell string) bool { return !hasDigit(cell) })) < 2
		})
		if 2*len(rows) > count {
			table := &usertext.Table{Path: l.Path, Separator: separator, HeaderLine: rows[0].Line - 1}
			for i := range width {
				table.Header = append(table.Header, "column "+strconv.Itoa(i+1))
			}
			return table
		}
	}
	return nil
}

// spacesToTabs keeps a unit with its name or number, and a date with its time.
func spacesToTabs(text string) string {
	var tabbed strings.Builder
	for line := range strings.Lines(text) {
		before := ""
		for word := range strings.FieldsSeq(line) {
			switch lower := strings.ToLower(word); {
			case before == "":
			case strings.ContainsAny(word[:1], "(["), before == "#",
				hasDigit(before) && (powerUnit(lower) != 0 || lower == "am" || lower == "pm") && before[0] <= '9',
				strings.Contains(word, ":") && new(stamp).parseDate(before):
				tabbed.WriteByte(' ')
			default:
				tabbed.WriteByte('\t')
			}
			tabbed.WriteString(word)
			before = word
		}
		if strings.HasSuffix(line, "\n") {
			tabbed.WriteByte('\n')
		}
	}
	return tabbed.String()
}

// readRows puts a piece's rows below the header into Rows, in place of those before.
func (t *layout) readRows(l *Log, text string, linesAbove int) error {
	if t.spaces {
		text = spacesToTabs(text)
	}
	clear(t.Rows)
	t.Rows = t.Rows[:0]
	var fault error
	err := usertext.EachRow(text, t.Separator, func(row usertext.Row) bool {
		if row.Line += linesAbove; row.Line > t.HeaderLine {
			fault = t.addRow(l, row, linesAbove == 0 && len(t.Rows) == 0)
		}
		return fault == nil
	})
	if err != nil {
		return l.errorf(0, "%w", err)
	}
	return fault
}

func (t *layout) addRow(l *Log, row usertext.Row, isFirst bool) error {
	width := len(t.Header)
	if t.spaces && strings.HasPrefix(row.Cells[0], "#") {
		return nil
	}
	// A header may name the date and the time apart.
	if date, clock, joined := strings.Cut(row.Cells[0], " "); t.spaces && len(row.Cells) == width-1 && joined && hasWord(t.Header[0], "date") && isTime(t.Header[1]) {
		row.Cells = append([]string{date, clock}, row.Cells[1:]...)
	}
	if t.Separator != ',' || !t.decimals && (len(row.Cells) <= width || row.Cells[width] == "") {
		return t.Add(row)
	}
	joined, ok := joinDecimals(row.Cells, width)
	switch {
	case ok && isFirst:
		t.decimals = true
		l.note("each number has a decimal comma and no quotes, so the cells were joined in pairs")
		fallthrough
	case ok && t.decimals:
		row.Cells = joined
	case t.decimals && len(joined) <= width:
		row.Cells = joined[:min(len(joined), width-1)] // a footer, or a line that was cut off
		if !slices.ContainsFunc(row.Cells, hasDigit) {
			return nil
		}
	case isDigits(row.Cells[len(row.Cells)-1]):
		return l.errorf(row.Line, "the row has %d cells and the header %d, as when numbers have decimal commas and no quotes; "+
			"export the log with decimal points, or with semicolons between the cells", len(row.Cells), width)
	}
	return t.Add(row)
}

// joinDecimals joins each whole number with the digits in the next cell, and
// reports whether that gives width cells. With fewer pairs it cannot be told which belong together.
func joinDecimals(cells []string, width int) (joined []string, ok bool) {
	ok = true
	for i := 0; i < len(cells); i++ {
		switch whole := strings.TrimPrefix(cells[i], "-"); {
		case !isDigits(whole):
			joined = append(joined, cells[i])
		case i+1 < len(cells) && isDigits(cells[i+1]):
			joined = append(joined, cells[i]+"."+cells[i+1])
			i++
		default:
			ok = false
		}
	}
	for len(joined) > width && joined[len(joined)-1] == "" {
		joined = joined[:len(joined)-1]
	}
	return joined, ok && len(joined) == width
}

func isDigits(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789") == "" }

func hasDigit(cell string) bool { return strings.ContainsAny(cell, "0123456789") }
