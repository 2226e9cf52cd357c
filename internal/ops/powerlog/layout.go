package powerlog

import (
	"fmt"
	"slices"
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

// findLayout looks for a header that names a time and a power, and then for any row of words.
func (l *Log) findLayout(text string, isHeader func(cells []string) bool) (layout, error) {
	const topBytes = 256 << 10
	spacedTop := spacesToTabs(text[:min(len(text), topBytes)])
	withSpaces := func(table *usertext.Table, unnamed bool) (layout, error) {
		table.Text = spacesToTabs(text)
		return layout{Table: table, spaces: true, unnamed: unnamed}, nil
	}
	// Where commas make a table, spaces are only a part of its cells.
	unnamed := usertext.UnnamedTable(text)
	for _, accept := range []func([]string) bool{isHeader, nil} {
		if table := usertext.FindTable(text, accept); table != nil {
			return layout{Table: table}, nil
		}
		if table := usertext.FindTable(spacedTop, accept); table != nil && table.Separator == '\t' && unnamed == nil {
			return withSpaces(table, false)
		}
	}
	if unnamed != nil {
		return layout{Table: unnamed, unnamed: true}, nil
	}
	if table := usertext.UnnamedTable(spacedTop); table != nil {
		return withSpaces(table, true)
	}
	if strings.TrimSpace(text) == "" {
		return layout{}, l.errorf(0, "is empty")
	}
	return layout{}, l.errorf(0, "holds no table; a log needs a time and a power on each line, "+
		"with commas, semicolons, tabs or spaces between them")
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

// rows yields the rows below the header, each as wide as it, or with the reason why it cannot be.
func (t *layout) rows(yield func(usertext.Row, error) bool) {
	isFirst := true
	for row, err := range usertext.Records(t.Text, t.Separator) {
		if row.Line <= t.HeaderLine || err == nil && t.holdsNoReading(row) {
			continue
		}
		if err == nil {
			err = t.fit(&row, isFirst)
		}
		if isFirst = false; !yield(row, err) {
			return
		}
	}
}

// holdsNoReading knows comments and rules, and the header that a logger repeats when it restarts.
func (t *layout) holdsNoReading(row usertext.Row) bool {
	if t.spaces && (strings.HasPrefix(row.Cells[0], "#") || strings.Trim(strings.Join(row.Cells, ""), "-=") == "") {
		return true
	}
	return len(row.Cells) >= len(t.Header) && slices.EqualFunc(row.Cells[:len(t.Header)], t.Header, strings.EqualFold)
}

func (t *layout) fit(row *usertext.Row, isFirst bool) error {
	width := len(t.Header)
	if t.spaces {
		// A header may name the date and the time apart.
		date, clock, joined := strings.Cut(row.Cells[0], " ")
		if len(row.Cells) == width-1 && joined && hasWord(t.Header[0], "date") && isTime(t.Header[1]) {
			row.Cells = append([]string{date, clock}, row.Cells[1:]...)
		}
		// A sentence below the table may have more words than it has columns.
		if len(row.Cells) > width && !hasDigit(row.Cells[0]) {
			row.Cells = row.Cells[:1]
		}
	}
	if t.Separator != ',' || !t.decimals && (len(row.Cells) <= width || row.Cells[width] == "") {
		return t.Fit(row)
	}
	joined, ok := joinDecimals(row.Cells, width)
	switch {
	case ok && (isFirst || t.decimals):
		t.decimals, row.Cells = true, joined
	case t.decimals && len(joined) <= width:
		row.Cells = joined[:min(len(joined), width-1)] // a footer, or a line that was cut off
	case isDigits(row.Cells[len(row.Cells)-1]):
		return fmt.Errorf("the row has %d cells and the header %d, as when numbers have decimal commas and no quotes; "+
			"export the log with decimal points, or with semicolons between the cells", len(row.Cells), width)
	}
	return t.Fit(row)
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
