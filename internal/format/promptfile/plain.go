package promptfile

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// plainText is a prompt on each line.
type plainText struct{}

func (plainText) split(text string) iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		at := Place{Line: 1}
		for line := range strings.Lines(text) {
			at.End = at.Start + len(line)
			if prompt := usertext.TrimCell(line); prompt != "" && !usertext.IsComment(prompt) && !yield(at, refuseDivider(prompt)) {
				return
			}
			at.Start, at.Line = at.End, at.Line+1
		}
	}
}

func (plainText) decode(text string) (Keys, error) {
	return Keys{"prompt": encode(usertext.TrimCell(text))}, nil
}

const severalLines = `write prompts of several lines as JSON Lines, as in {"prompt": "First line.\nSecond line."}`

var errDivider = errors.New("this line is a divider or a Markdown fence, and each line of a text file is sent as one prompt; " +
	"remove it, or " + severalLines)

func refuseDivider(line string) error {
	if len(line) >= 3 && strings.Trim(line, "-=*_~#") == "" || strings.HasPrefix(line, "```") && !strings.Contains(line, " ") {
		return errDivider
	}
	return nil
}

// markups are formats that would otherwise be sent line by line. Each has its endings, and a pattern that prose does not match.
var markups = []struct{ name, endings, sign string }{
	{"YAML", ".yaml .yml", `(?m)^ *[a-z_]+: *\n( *- | +[a-z_]+:)|^ *- [a-z_]+: .*\n( +| *- )[a-z_]+:`},
	{"TOML", ".toml", `(?m)^\[\[?[\w.]+\]\]?\n+\w+ *= `},
	{"XML or HTML", ".xml .html .htm", `(?i)^\s*<(\?xml|!doctype|html)`},
	{"rich text", ".rtf", `^\{\\rtf`},
}

func refuseMarkup(text, extension string) *Fault {
	top := text[:min(len(text), 4096)]
	for _, markup := range markups {
		sign := regexp.MustCompile(markup.sign).FindStringIndex(top)
		if sign != nil || slices.Contains(strings.Fields(markup.endings), extension) {
			return &Fault{0, fmt.Sprintf("this is %s, which is not read; write a prompt on each line, as plain text or as in %s",
				markup.name, Example)}
		}
	}
	return nil
}

// doubtParagraphs notices a file in which blank lines part blocks of several lines.
func doubtParagraphs(text string) []Fault {
	blocks, ofSeveralLines := 0, 0
	for block := range strings.SplitSeq(text, "\n\n") {
		lines := 0
		for range (plainText{}).split(block) { //nolint:errcheck // the lines are only counted here
			lines++
		}
		blocks, ofSeveralLines = blocks+min(lines, 1), ofSeveralLines+min(lines/2, 1)
	}
	if ofSeveralLines < 2 || 2*ofSeveralLines <= blocks {
		return nil
	}
	return []Fault{{0, "each line is sent as one prompt; if each paragraph is meant to be one, " + severalLines}}
}
