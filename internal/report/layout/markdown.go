package layout

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"edgesoak/internal/format/usertext"
)

// Markdown writes the document in GitHub's dialect.
func (d *Document) Markdown(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## %s: %s", markdownText(d.Title), markdownText(d.Headline))
	if d.Simulated {
		out.WriteString(" (SIMULATED)")
	}
	out.WriteString("\n")
	markdownParagraph(&out, "", d.Subtitle)
	if len(d.Findings) > 0 {
		markdownBlock(&out, d.Findings)
	}
	for _, line := range d.Summary {
		markdownParagraph(&out, "", line)
	}
	for _, section := range d.written() {
		if level := "###"; section.Title != "" {
			if section.Nested {
				level += "#"
			}
			fmt.Fprintf(&out, "\n%s %s\n", level, markdownText(section.Title))
		}
		for _, block := range section.Blocks {
			markdownBlock(&out, block)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func markdownBlock(out *strings.Builder, block Block) {
	switch b := block.(type) {
	case Paragraph:
		markdownParagraph(out, "", string(b))
	case Note:
		markdownParagraph(out, "> ", string(b))
	case List:
		out.WriteString("\n")
		for _, item := range b {
			out.WriteString("- ")
			if item.Label != "" {
				out.WriteString("**" + markdownText(item.Label) + "**: ")
			}
			out.WriteString(markdownStart(item.running()) + "\n")
		}
	case Command:
		out.WriteString(b.fenced())
	case Exchanges:
		markdownParagraph(out, "", b.Caption)
		markdownBlock(out, b.asList())
		markdownParagraph(out, "> ", b.Note)
	case Table:
		markdownParagraph(out, "", b.Caption)
		markdownTable(out, b.trimmed(false))
		markdownParagraph(out, "> ", b.Note)
	}
}

func markdownParagraph(out *strings.Builder, prefix, text string) {
	if text != "" {
		out.WriteString("\n" + prefix + markdownStart(text) + "\n")
	}
}

func markdownTable(out *strings.Builder, t Table) {
	head, rule := "|", "|"
	for _, column := range t.Columns {
		head += " " + markdownText(column.Title) + " |"
		if column.Kind == Number {
			rule += " --: |"
		} else {
			rule += " --- |"
		}
	}
	out.WriteString("\n" + head + "\n" + rule + "\n")
	for _, row := range t.Rows {
		out.WriteString("|")
		for _, cell := range row {
			text := markdownText(cell.Text)
			if cell.Tone == Bad && text != "" {
				text = "**" + text + "**"
			}
			out.WriteString(" " + text + " |")
		}
		out.WriteString("\n")
	}
}

// markdownText escapes text inside a line. GitHub makes links of addresses,
// @names and #numbers even when they are escaped, so a word joiner breaks those.
func markdownText(text string) string {
	const joiner = "&#8288;"
	runes := []rune(strings.TrimSpace(usertext.SafeLine(text)))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var out strings.Builder
	for i, r := range runes {
		switch {
		case r == '<':
			out.WriteString("&lt;")
		case r == '>':
			out.WriteString("&gt;")
		case r == '&':
			out.WriteString("&amp;")
		case r == '@':
			out.WriteString("@" + joiner)
		case r == '#':
			out.WriteString(`\#` + joiner)
		case r == ':' && i+1 < len(runes) && runes[i+1] == '/', r == '.' && i >= 3 && strings.EqualFold(string(runes[i-3:i]), "www"):
			out.WriteString(joiner + string(r))
		case r == '_' && inWord(i-1) && inWord(i+1):
			out.WriteRune(r)
		case strings.ContainsRune("\\`*_[]|~$", r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// markdownStart also escapes what would begin a list or a rule at the start of a line.
func markdownStart(text string) string {
	text = markdownText(text)
	rest := strings.TrimLeft(text, "0123456789")
	marks := "-+="
	if rest != text {
		marks = ".)"
	}
	if rest != "" && strings.ContainsRune(marks, rune(rest[0])) {
		return text[:len(text)-len(rest)] + `\` + rest
	}
	return text
}
