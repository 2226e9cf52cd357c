package layout

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"edgesoak/internal/format/usertext"
)

const (
	minColumns    = 60
	maxColumns    = 100
	indent        = "  "
	gutter        = "  "
	minProseWidth = 16
)

// Screen is what text is written for. Its zero value suits a file.
type Screen struct {
	Color bool
	// Columns narrows the text from its usual 100, down to 60.
	Columns int
	// Dir is the folder in which a page is saved, if that is known. Its links start there.
	Dir string
}

type textWriter struct {
	strings.Builder
	color   bool
	columns int
}

func (s Screen) writer() *textWriter {
	return &textWriter{color: s.Color, columns: min(max(cmp.Or(s.Columns, maxColumns), minColumns), maxColumns)}
}

// Text writes the document for a terminal.
func (d *Document) Text(w io.Writer, screen Screen) error {
	out := screen.writer()
	mark := ""
	if d.Simulated {
		mark = gutter + "SIMULATED"
	}
	headline := wrap(d.Headline, out.columns-len(mark))
	for i, line := range headline {
		headline[i] = out.paint(out.paint(line, d.Tone), bold)
	}
	out.line(strings.Join(headline, "\n") + out.paint(mark, Doubt))
	out.wrapped("", "", strings.Trim(d.Title+", "+d.Subtitle, ", "), Quiet)
	out.block(d.Findings)
	for _, line := range d.Summary {
		out.wrapped("", indent, line, "")
	}
	for _, section := range d.written() {
		out.section(section)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// Text writes one more section after a document that is too long to hold.
func (s Section) Text(w io.Writer, screen Screen) error {
	out := screen.writer()
	out.section(s)
	_, err := io.WriteString(w, out.String())
	return err
}

func (w *textWriter) section(s Section) {
	w.line("")
	w.wrapped("", "", s.Title, bold)
	for _, block := range s.Blocks {
		w.block(block)
	}
}

func (w *textWriter) block(block Block) {
	switch b := block.(type) {
	case Paragraph:
		w.wrapped(indent, indent, string(b), "")
	case Note:
		w.wrapped(indent, indent, string(b), Quiet)
	case List:
		for _, item := range b {
			text := item.Text
			if item.Label != "" {
				text = item.Label + ": " + text
			}
			w.wrapped(indent+w.paint("-", item.Tone)+" ", indent+indent, text, "")
			for _, line := range item.Quote {
				w.wrapped(indent+indent+"> ", indent+indent+"> ", line, Quiet)
			}
			w.wrapped(indent+indent, indent+indent, item.Then, "")
		}
	case Command:
		w.line(strings.Join(b.lines(w.columns), "\n"))
	case Exchanges:
		w.block(Paragraph(b.Caption))
		w.block(b.asList())
		w.block(Note(b.Note))
	case Table:
		w.wrapped(indent, indent, b.Caption, "")
		for i, part := range b.trimmed(false).fitted(w.columns) {
			if i > 0 {
				w.line("")
			}
			w.table(part)
		}
		w.wrapped(indent, indent, b.Note, Quiet)
	}
}

func (w *textWriter) table(t Table) {
	widths := t.widths(w.columns)
	head := make([]Cell, len(t.Columns))
	for c, column := range t.Columns {
		head[c] = Cell{Text: column.Title, Tone: Quiet}
	}
	rows := t.Rows
	if slices.ContainsFunc(head, func(cell Cell) bool { return cell.Text != "" }) {
		rows = append([][]Cell{head}, rows...)
	}
	for _, row := range rows {
		lines, height := make([][]string, len(row)), 1
		for c, cell := range row {
			lines[c] = wrap(cell.Text, widths[c])
			height = max(height, len(lines[c]))
		}
		for l := range height {
			parts := make([]string, len(row))
			for c, cell := range row {
				text := ""
				if l < len(lines[c]) {
					text = lines[c][l]
				}
				pad := strings.Repeat(" ", widths[c]-width(text))
				if parts[c] = w.paint(text, cell.Tone) + pad; t.Columns[c].Kind == Number {
					parts[c] = pad + w.paint(text, cell.Tone)
				}
			}
			w.line(indent + strings.Join(parts, gutter))
		}
	}
}

// widths gives each column its longest text, then narrows the widest prose until the table fits.
func (t Table) widths(columns int) []int {
	widths := make([]int, len(t.Columns))
	for c, column := range t.Columns {
		widths[c] = width(column.Title)
		for _, row := range t.Rows {
			widths[c] = max(widths[c], min(width(row[c].Text), columns))
		}
	}
	for span(widths) > columns {
		widest := -1
		for c, column := range t.Columns {
			if column.Kind == Prose && widths[c] > minProseWidth && (widest < 0 || widths[c] > widths[widest]) {
				widest = c
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

// fitted splits a table that is too wide into several, each led by the columns that name a row.
func (t Table) fitted(columns int) []Table {
	widths := t.widths(columns)
	cut, keys := len(widths), max(t.Keys, 1)
	for cut > keys+1 && span(widths[:cut]) > columns {
		cut--
	}
	if cut == len(widths) {
		return []Table{t}
	}
	left := Table{Columns: t.Columns[:cut]}
	right := Table{Keys: keys, Columns: slices.Concat(t.Columns[:keys], t.Columns[cut:])}
	for _, row := range t.Rows {
		left.Rows = append(left.Rows, row[:cut])
		right.Rows = append(right.Rows, slices.Concat(row[:keys], row[cut:]))
	}
	return append([]Table{left}, right.fitted(columns)...)
}

func span(widths []int) int {
	total := len(indent) - len(gutter)
	for _, w := range widths {
		total += w + len(gutter)
	}
	return total
}

// wrapped writes text after first, and its further lines after rest.
func (w *textWriter) wrapped(first, rest, text string, tone Tone) {
	for _, line := range wrap(text, w.columns-len(rest)) {
		w.line(first + w.paint(line, tone))
		first = rest
	}
}

func (w *textWriter) line(text string) { w.WriteString(strings.TrimRight(text, " ") + "\n") }

const bold Tone = "bold"

var colorCodes = map[Tone]string{Good: "32", Bad: "31", Doubt: "33", Quiet: "2", bold: "1"}

func (w *textWriter) paint(text string, tone Tone) string {
	code := colorCodes[tone]
	if !w.color || code == "" || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func width(text string) int { return utf8.RuneCountInString(text) }

// breaksAt keeps a sign such as % on the line of its number.
func breaksAt(text []rune, i int) bool {
	return text[i] == ' ' && (i+1 == len(text) || text[i+1] != '%' && text[i+1] != '°')
}

// cutWord breaks a key or path that fills a line after its last dot or slash, if that is in the second half.
func cutWord(line []rune) int {
	for cut := len(line); cut > len(line)/2; cut-- {
		if line[cut-1] == '.' || line[cut-1] == '/' {
			return cut
		}
	}
	return len(line)
}

// wrap makes text harmless and breaks it into lines, between words where it can.
func wrap(text string, columns int) []string {
	var lines []string
	for rest := []rune(strings.TrimSpace(usertext.SafeLine(text))); len(rest) > 0; {
		cut := len(rest)
		if cut > columns {
			for cut = columns; cut > 0 && !breaksAt(rest, cut); {
				cut--
			}
			if cut == 0 {
				cut = cutWord(rest[:max(columns, 1)])
			}
		}
		lines = append(lines, strings.TrimRight(string(rest[:cut]), " "))
		for rest = rest[cut:]; len(rest) > 0 && rest[0] == ' '; {
			rest = rest[1:]
		}
	}
	return lines
}
