package layout

import (
	"strings"
	"unicode/utf8"
)

// Paper cannot scroll, so a table that is wider than the page needs another form there.
// These are the sizes in web/page.css under "@media print", in pixels.
const (
	paperWidth     = 690
	characterWidth = 5.9 // a wide guess, since the font is the reader's
	cellPadding    = 8
	proseWidth     = 76
	gaugeWidth     = 70
	// tightScale is how much smaller a tight table is set.
	tightScale = 7.5 / 9.5
)

// paperClass is "" for a table that fits, "tight" for one that fits in smaller type, and
// "stacked" for one whose rows have to wrap.
func paperClass(t Table) string {
	width := 0.0
	for c, column := range t.Columns {
		longest, least := 0, 0.0
		for word := range strings.FieldsSeq(column.Title) {
			longest = max(longest, utf8.RuneCountInString(word))
		}
		for _, row := range t.Rows {
			switch {
			case column.Kind == Prose:
				least = proseWidth
			case row[c].Gauge != nil:
				least = gaugeWidth + characterWidth*float64(utf8.RuneCountInString(row[c].Text))
			default:
				longest = max(longest, utf8.RuneCountInString(row[c].Text))
			}
		}
		width += max(least, characterWidth*float64(longest)) + cellPadding
	}
	switch {
	case width <= paperWidth:
		return ""
	case width*tightScale <= paperWidth:
		return "tight"
	}
	return "stacked"
}
