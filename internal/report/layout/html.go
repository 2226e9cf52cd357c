package layout

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
)

var (
	//go:embed web/page.css
	pageStyle string
	//go:embed web/page.js
	pageScript string
	//go:embed web/uplot/uPlot.min.css
	chartStyle string
	//go:embed web/uplot/uPlot.iife.min.js
	chartScript string
	//go:embed web/uplot/LICENSE
	chartLicence string
)

// markup is a format string. Only a constant converts to it unasked, which
// keeps outside text from ever being taken for HTML.
type markup string

// htmlWriter stands in for html/template, whose use of reflection would stop
// the linker from dropping unused methods anywhere in the binary.
type htmlWriter struct {
	strings.Builder
	charts bool
	// timeline is set when the page has one to link to.
	timeline bool
	dir      string // the page's own folder, if that is known
	err      error
}

// put writes format with every argument escaped.
func (w *htmlWriter) put(format markup, args ...any) {
	for i, arg := range args {
		args[i] = html.EscapeString(usertext.SafeLine(fmt.Sprint(arg)))
	}
	fmt.Fprintf(w, string(format), args...)
}

// HTML writes the document as one file that loads nothing.
func (d *Document) HTML(w io.Writer) error { return d.html(w, "") }

func (d *Document) html(w io.Writer, dir string) error {
	body := htmlWriter{dir: dir}
	for _, section := range d.Sections {
		body.timeline = body.timeline || slices.ContainsFunc(section.Blocks, func(b Block) bool { _, is := b.(Timeline); return is })
	}
	body.header(d)
	for i, section := range d.Sections {
		if section.Nested {
			body.put("<section class=\"nested\">\n<h3>%s</h3>\n", section.Title)
		} else {
			body.put("<section id=\"s%s\">\n<h2>%s</h2>\n", i, section.Title)
		}
		for _, block := range section.Blocks {
			body.block(block)
		}
		body.put("</section>\n")
	}
	if body.err != nil {
		return body.err
	}

	style, script := pageStyle, ""
	if body.charts {
		style = chartStyle + "\n" + pageStyle
		// A browser hashes the script with its line ends made LF, whatever a checkout did to them.
		script = strings.ReplaceAll("/* uPlot\n"+chartLicence+"*/\n"+chartScript+"\n"+pageScript, "\r\n", "\n")
	}
	hash := sha256.Sum256([]byte(script))
	title := d.Title + ": " + d.Headline
	if d.Simulated {
		title += " (SIMULATED)"
	}
	var page htmlWriter
	page.put(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-%s'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>%s</title>
`, base64.StdEncoding.EncodeToString(hash[:]), title)
	page.WriteString("<style>\n" + style + "</style>\n</head>\n<body>\n<main>\n" + body.String() + "</main>\n")
	if script != "" {
		page.WriteString("<script>" + script + "</script>\n")
	}
	page.WriteString("</body>\n</html>\n")
	_, err := io.WriteString(w, page.String())
	return err
}

func (w *htmlWriter) header(d *Document) {
	w.put("<header>\n<p class=\"title\"><strong>%s</strong> <span>%s</span></p>\n", d.Title, d.Subtitle)
	w.put("<div class=\"verdict %s\">\n<h1>%s", d.Tone, d.Headline)
	if d.Simulated {
		w.put(` <span class="simulated">SIMULATED</span>`)
	}
	w.put("</h1>\n")
	w.list(d.Findings)
	for _, line := range d.Summary {
		w.put("<p>%s</p>\n", line)
	}
	w.put("</div>\n<nav>")
	for i, section := range d.Sections {
		if !section.Nested {
			w.put(`<a href="#s%s">%s</a> `, i, section.Title)
		}
	}
	w.put("</nav>\n</header>\n")
}

func (w *htmlWriter) block(block Block) {
	switch b := block.(type) {
	case Paragraph:
		w.put("<p>%s</p>\n", b)
	case Note:
		w.put("<p class=\"note\">%s</p>\n", b)
	case List:
		w.list(b)
	case Table:
		w.table(b.trimmed(true))
	case Command:
		w.put("<pre class=\"command\">%s</pre>\n", b.line())
	case Exchanges:
		w.exchanges(b)
	case Timeline:
		w.put("<a id=\"timeline\"></a><noscript><p class=\"note\">The charts need JavaScript. Every table is here without it.</p></noscript>\n")
		w.chart("timeline", b)
	case Plots:
		w.put("<div class=\"plots\">\n")
		for _, plot := range b {
			w.chart("plot", plot)
		}
		w.put("</div>\n")
	case Scatter:
		w.chart("scatter", b)
	case Intervals:
		w.intervals(b)
	}
}

func (w *htmlWriter) list(items List) {
	if len(items) == 0 {
		return
	}
	w.put("<ul>\n")
	for _, item := range items {
		w.put(`<li class="%s">`, item.Tone)
		if item.Label != "" {
			w.put("<strong>%s:</strong> ", item.Label)
		}
		w.put("%s", item.Text)
		for _, line := range item.Quote {
			w.put("<samp>%s</samp>", line)
		}
		if item.Moment != nil && w.timeline {
			w.put(" ")
			w.text(Cell{Text: "Show in the timeline", Moment: item.Moment})
		}
		if item.Then != "" {
			w.put(` <span class="then">%s</span>`, item.Then)
		}
		w.put("</li>\n")
	}
	w.put("</ul>\n")
}

// text writes a cell's text, as a link if it is one.
func (w *htmlWriter) text(cell Cell) {
	switch m := cell.Moment; {
	case m != nil && w.timeline:
		w.put(`<a href="#timeline" data-name="%s" data-from="%s" data-to="%s">%s</a>`,
			m.Name, human.Exact(m.FromMS), human.Exact(m.ToMS), cell.Text)
	case cell.File != "":
		w.put(`<a href="%s">%s</a>`, link(w.dir, cell.File), cell.Text)
	default:
		w.put("%s", cell.Text)
	}
}

func (w *htmlWriter) chart(class string, data any) {
	// Marshal writes < as \u003c, so no text can close the element.
	text, err := json.Marshal(data)
	if err != nil {
		w.err = fmt.Errorf("encode a chart: %w", err)
	}
	w.charts = true
	w.put(`<div class="%s"><script type="application/json">`, class)
	w.Write(text)
	w.put("</script></div>\n")
}

func (w *htmlWriter) table(t Table) {
	classes := [...]string{Label: "label", Number: "number", Prose: "prose"}
	if t.Caption != "" {
		w.put("<p class=\"caption\">%s</p>\n", t.Caption)
	}
	shape := "wide"
	switch {
	case t.Cards || slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Kind == Prose }):
		shape = "cards" // on a phone its rows wrap, and each number has its title beside it
	case len(t.Columns) <= 5:
		shape = "narrow"
	}
	onPaper := paperClass(t)
	w.put("<div class=\"%s\"><table class=\"%s\">\n<thead><tr>", strings.TrimSpace("table "+onPaper), shape)
	for _, column := range t.Columns {
		w.put(`<th class="%s">%s</th>`, classes[column.Kind], column.Title)
	}
	w.put("</tr></thead>\n<tbody>\n")
	for _, row := range t.Rows {
		w.put("<tr>")
		for c, cell := range row {
			class := classes[t.Columns[c].Kind]
			if c < t.Keys {
				class += " key"
			} else if cell.Text == Missing && cell.Tone == Quiet {
				class += " missing"
			}
			w.put(`<td class="%s"`, strings.TrimSpace(class+" "+string(cell.Tone)))
			if (shape == "cards" || onPaper == "stacked") && titled(t, c) && t.Columns[c].Title != "" {
				w.put(` data-title="%s"`, t.Columns[c].Title)
			}
			w.put(">")
			if g := cell.Gauge; g != nil {
				w.put(`<span class="gauge%s" aria-hidden="true" style="--low:%s;--value:%s;--high:%s;--mark:%s"><i></i><b></b></span>`,
					map[bool]string{true: " marked"}[g.Mark > 0], cssShare(g.Low), cssShare(g.Value), cssShare(g.High), cssShare(g.Mark))
			}
			w.text(cell)
			w.put("</td>")
		}
		w.put("</tr>\n")
	}
	w.put("</tbody>\n</table></div>\n")
	if t.Note != "" {
		w.block(Note(t.Note))
	}
}

// titled reports whether a column's cells mean nothing without its title. The
// labels that open a row speak for themselves, and so does its only prose.
func titled(t Table, c int) bool {
	if c < t.Keys {
		return false
	}
	if t.Columns[c].Kind == Prose {
		return slices.ContainsFunc(slices.Delete(slices.Clone(t.Columns), c, c+1), func(other Column) bool { return other.Kind == Prose })
	}
	return slices.ContainsFunc(t.Columns[:c+1], func(earlier Column) bool { return earlier.Kind != Label })
}

func cssShare(share float64) string { return fmt.Sprintf("%.1f%%", 100*min(max(share, 0), 1)) }
