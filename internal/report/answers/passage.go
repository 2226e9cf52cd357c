package answers

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"edgesoak/internal/format/answertext"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// room says how many bytes are shown from the start and from the end of a text.
type room struct{ head, tail int }

// markMargin is how much is shown on each side of a marked part.
const markMargin = 80

// answerPassage shows a row's answer and tool calls, and marks forbidden phrases and the start of a loop.
func answerPassage(label string, row *trace.Request, room room) layout.Passage {
	if reasoning := row.Texts[trace.ReasoningText]; reasoning != "" {
		asAnswer := trace.Request{Answer: reasoning, AnswerEnd: row.AnswerEnd, FinishReason: row.FinishReason}
		return answerPassage("Reasoned, and gave no answer", &asAnswer, room)
	}
	lines := []string{row.Answer}
	for _, call := range row.ToolCalls {
		lines = append(lines, "Tool call: "+call.Name+" "+call.Arguments)
	}
	if row.Answer == "" {
		lines = lines[1:]
	}
	text := strings.Join(lines, "\n")
	for _, later := range []string{row.AnswerExcerpt, row.AnswerEnd} {
		if later != "" {
			text += " […] " + later
		}
	}
	var marks []answertext.Span
	for _, fault := range row.AnswerFaults {
		if phrase, forbidden := strings.CutPrefix(fault, answertext.ForbiddenPrefix); forbidden {
			if at, found := answertext.Locate(phrase, text); found {
				marks = append(marks, at)
			}
		}
	}
	if loop, found := answertext.FirstLoop(text); found && marks == nil {
		marks = append(marks, answertext.Span{Start: loop.Start, End: min(loop.End, loop.Start+markMargin)})
	}
	if answertext.BreaksDown(text, answertext.Circumstances{Cut: true, MaxTokens: row.MaxTokens}) && marks == nil {
		const shownEnd = 30
		marks = append(marks, answertext.Span{Start: len(text) - shownEnd, End: len(text)})
	}
	p := passage(label, text, marks, room)
	switch {
	case row.AnswerCut && row.AnswerEnd == "":
		p.Pieces = append(p.Pieces, layout.Piece{Text: " [the record keeps no more]", Aside: true})
	case text != "" && (row.FinishReason == "length" || row.FinishReason == "limit"):
		p.Pieces = append(p.Pieces, layout.Piece{Text: " [cut at the token limit]", Aside: true})
	}
	return p
}

// passage shows as much of text as there is room for, and always the marked parts with their surroundings.
func passage(label, text string, marks []answertext.Span, room room) layout.Passage {
	p := layout.Passage{Label: label}
	at := 0 // all before it is written
	write := func(until int, marked bool) {
		if until = runeStart(text, until); until > at {
			p.Pieces = append(p.Pieces, layout.Piece{Text: showBlankLines(text[at:until]), Marked: marked})
			at = until
		}
	}
	skip := func(until int) {
		const worthSkipping = 20
		if until = runeStart(text, until); until-at > worthSkipping {
			p.Pieces = append(p.Pieces, layout.Piece{Text: " […] ", Aside: true})
			at = until
		}
	}
	slices.SortFunc(marks, func(a, b answertext.Span) int { return cmp.Compare(a.Start, b.Start) })
	shownUntil := room.head
	for _, mark := range marks {
		write(min(shownUntil, mark.Start), false)
		skip(mark.Start - markMargin)
		write(mark.Start, false)
		write(mark.End, true)
		shownUntil = max(shownUntil, mark.End+markMargin)
	}
	write(shownUntil, false)
	skip(len(text) - room.tail)
	write(len(text), false)
	return p
}

// runeStart moves a place back to the start of its character, and into the text.
func runeStart(text string, at int) int {
	at = min(max(at, 0), len(text))
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

var blankLines = regexp.MustCompile(`\n{3,}`)

// showBlankLines keeps an answer made of line breaks from filling a page with nothing.
func showBlankLines(text string) string {
	return blankLines.ReplaceAllStringFunc(text, func(breaks string) string { return strings.Repeat("↵", len(breaks)) })
}
