// Package layout sets one document as terminal text, Markdown or a single HTML
// file. Every string in a document is plain text, and each format escapes it.
package layout

import (
	"fmt"
	"io"
	"slices"
)

// Tone says how a piece of text bears on the result.
type Tone string

// The tones. Colour only ever repeats what the words say.
const (
	Good  Tone = "good"
	Bad   Tone = "bad"
	Doubt Tone = "doubt"
	Quiet Tone = "quiet"
)

// Document is a headline followed by sections.
type Document struct {
	Title     string
	Subtitle  string
	Headline  string
	Tone      Tone
	Simulated bool
	// Summary qualifies the headline.
	Summary []string
	// Findings stand in the verdict box, above the summary: why, and what to do next.
	Findings List
	Sections []Section
}

// Section is a titled part of a document.
type Section struct {
	Title string
	// Nested puts it under the section before it.
	Nested bool
	Blocks []Block
}

// Add appends a section of those blocks that hold something, if any does.
func (d *Document) Add(title string, blocks ...Block) { d.add(Section{Title: title}, blocks) }

// AddNested is like [Document.Add], one level down.
func (d *Document) AddNested(title string, blocks ...Block) {
	d.add(Section{Title: title, Nested: true}, blocks)
}

func (d *Document) add(section Section, blocks []Block) {
	for _, block := range blocks {
		if block != nil && !block.empty() {
			section.Blocks = append(section.Blocks, block)
		}
	}
	if len(section.Blocks) > 0 {
		d.Sections = append(d.Sections, section)
	}
}

// written returns the sections that hold more than charts, which only HTML shows.
func (d *Document) written() []Section {
	return slices.DeleteFunc(slices.Clone(d.Sections), func(s Section) bool {
		return !slices.ContainsFunc(s.Blocks, func(b Block) bool {
			switch b.(type) {
			case Paragraph, Note, List, Table, Command, Exchanges:
				return true
			}
			return false
		})
	})
}

// Block is a [Paragraph], [Note], [List], [Table], [Command], [Exchanges], [Timeline], [Plots], [Scatter] or [Intervals].
type Block interface{ empty() bool }

// Paragraph is running text.
type Paragraph string

// Note is small print about the block before it.
type Note string

// List is a list of findings.
type List []Item

// Item is one finding.
type Item struct {
	Label string
	Tone  Tone
	Text  string
	// Quote holds lines that another program printed.
	Quote []string
	// Then is what to do about it.
	Then string
	// Moment adds a link to that time in the page's timeline.
	Moment *Span
}

// running gives the item, without its label, as running text.
func (item Item) running() string {
	text := item.Text
	for _, line := range item.Quote {
		text += " “" + line + "”"
	}
	return text + " " + item.Then
}

// Table is a table. A column with nothing in any row is left out.
type Table struct {
	Caption string
	Columns []Column
	Rows    [][]Cell
	// Note is small print, shown only when there are rows.
	Note string
	// Keys is how many columns name a row, if more than the first. They lead
	// each part of a table that is too wide for a terminal.
	Keys int
	// Cards makes the rows wrap on a phone, as those with prose always do.
	Cards bool
}

// Column heads a column.
type Column struct {
	Title string
	Kind  ColumnKind
}

// ColumnKind decides alignment and wrapping.
type ColumnKind int

// The kinds of column.
const (
	Label  ColumnKind = iota // short, never wrapped
	Number                   // aligned right
	Prose                    // wrapped to fit
)

// Cell is a table's cell. An empty one is shown as [Missing] among numbers.
type Cell struct {
	Text string
	Tone Tone
	// Gauge is drawn in HTML alone, so it only repeats what other cells say.
	Gauge *Gauge
	// In HTML, the text links to a Moment of the timeline, or to a File. Its path is absolute, or relative to the page.
	Moment *Span
	File   string
}

// Missing stands for a figure that was not measured or does not apply.
const Missing = "-"

// Gauge shows a value and its interval against a mark, all as shares of its width.
// A Mark of 0 is not drawn.
type Gauge struct{ Low, Value, High, Mark float64 }

// Cells makes plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Columns makes columns of one kind.
func Columns(kind ColumnKind, titles ...string) []Column {
	columns := make([]Column, len(titles))
	for i, title := range titles {
		columns[i] = Column{title, kind}
	}
	return columns
}

func (p Paragraph) empty() bool { return p == "" }
func (n Note) empty() bool      { return n == "" }
func (l List) empty() bool      { return len(l) == 0 }
func (t Table) empty() bool     { return len(t.Rows) == 0 }

// trimmed drops the columns that would show nothing, and marks missing numbers.
func (t Table) trimmed(gauges bool) Table {
	out := Table{Caption: t.Caption, Note: t.Note, Cards: t.Cards, Rows: make([][]Cell, len(t.Rows))}
	for c, column := range t.Columns {
		used := false
		for _, row := range t.Rows {
			used = used || row[c].Text != "" || gauges && row[c].Gauge != nil
		}
		if !used {
			continue
		}
		if c < t.Keys {
			out.Keys++
		}
		out.Columns = append(out.Columns, column)
		for r, row := range t.Rows {
			cell := row[c]
			if cell.Text == "" && column.Kind == Number {
				cell = Cell{Text: Missing, Tone: Quiet}
			}
			out.Rows[r] = append(out.Rows[r], cell)
		}
	}
	return out
}

// Write writes the document in the format "text", "md" or "html".
func (d *Document) Write(w io.Writer, format string, screen Screen) error {
	switch format {
	case "text":
		return d.Text(w, screen)
	case "md":
		return d.Markdown(w)
	case "html":
		return d.html(w, screen.Dir)
	}
	return fmt.Errorf("there is no format %q", format)
}
