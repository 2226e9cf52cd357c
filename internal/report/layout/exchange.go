package layout

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// Exchanges shows what was asked and what was answered.
type Exchanges struct {
	Caption string
	Items   []Exchange
	// Note is small print, shown only when there are items.
	Note string
}

// Exchange is one prompt with its answer, or with several answers to set side by side.
type Exchange struct {
	Title string
	// Remark says why it is shown.
	Remark string
	Tone   Tone
	// Moment adds a link to that time in the page's timeline.
	Moment  *Span
	Asked   Passage
	Answers []Passage
}

// Passage is text from outside, which keeps its line breaks in HTML.
type Passage struct {
	Label  string
	Pieces []Piece
}

// Piece is a part of a passage. A marked one is what the reader should look at.
type Piece struct {
	Text   string
	Marked bool
	// Aside is set for the report's own words, such as "[500 characters left out]".
	Aside bool
}

func (e Exchanges) empty() bool { return len(e.Items) == 0 }

// passages returns those that hold text.
func (e Exchange) passages() []Passage {
	return slices.DeleteFunc(append([]Passage{e.Asked}, e.Answers...), func(p Passage) bool { return len(p.Pieces) == 0 })
}

// line gives a passage for formats with no highlight. Line breaks stay visible, since a broken answer may be nothing else.
func (p Passage) line() string {
	var text strings.Builder
	for _, piece := range p.Pieces {
		if piece.Marked {
			piece.Text = "»" + piece.Text + "«"
		}
		text.WriteString(strings.ReplaceAll(piece.Text, "\n", "↵"))
	}
	return p.Label + ": " + text.String()
}

// asList is the form of exchanges in text and Markdown.
func (e Exchanges) asList() (list List) {
	for _, exchange := range e.Items {
		item := Item{Label: exchange.Title, Text: exchange.Remark, Tone: exchange.Tone}
		if item.Text == "" {
			item.Label, item.Text = "", item.Label
		}
		for _, passage := range exchange.passages() {
			item.Quote = append(item.Quote, passage.line())
		}
		list = append(list, item)
	}
	return list
}

func (w *htmlWriter) exchanges(e Exchanges) {
	if e.Caption != "" {
		w.put("<p class=\"caption\">%s</p>\n", e.Caption)
	}
	for _, exchange := range e.Items {
		w.put(`<article class="exchange %s"><p><strong>%s</strong> %s `, cmp.Or(exchange.Tone, Quiet), exchange.Title, exchange.Remark)
		if exchange.Moment != nil && w.timeline {
			w.text(Cell{Text: "Show in the timeline", Moment: exchange.Moment})
		}
		w.put("</p>\n<div>\n")
		for _, passage := range exchange.passages() {
			w.passage(passage)
		}
		w.put("</div></article>\n")
	}
	if e.Note != "" {
		w.block(Note(e.Note))
	}
}

func (w *htmlWriter) passage(p Passage) {
	w.put(`<dl><dt>%s</dt><dd dir="auto">`, p.Label)
	for _, piece := range p.Pieces {
		format := markup("%s")
		if piece.Marked {
			format = "<mark>%s</mark>"
		} else if piece.Aside {
			format = "<i>%s</i>"
		}
		for i, line := range strings.Split(usertext.SafeLines(piece.Text), "\n") {
			if i > 0 {
				w.put("\n")
			}
			w.put(format, line)
		}
	}
	w.put("</dd></dl>\n")
}
