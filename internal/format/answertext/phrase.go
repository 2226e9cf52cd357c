// Package answertext reads a model's answer: it finds the phrases that a prompt
// checks for, and the loops that a broken device writes.
package answertext

import (
	"regexp"
	"strings"
	"unicode"
)

// Pattern compiles a check that is written as a /pattern/. It returns nil for a plain phrase.
func Pattern(check string) (*regexp.Regexp, error) {
	// A final i is how other tools ask for any letter case, which is the rule here.
	body := strings.TrimSuffix(check, "i")
	if len(body) <= 2 || body[0] != '/' || body[len(body)-1] != '/' {
		return nil, nil
	}
	return regexp.Compile("(?i)" + body[1:len(body)-1])
}

var plainMarks = strings.NewReplacer("**", "", "’", "'", "\u2011", "-")

// Normalise hides what a model varies without changing its words: letter case,
// line breaks, bold marks, typographic apostrophes and characters of no width.
func Normalise(text string) string {
	text = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
	return strings.ToLower(strings.Join(strings.Fields(plainMarks.Replace(text)), " "))
}

// Span is a part of a text, in bytes.
type Span struct{ Start, End int }

// Locate returns the first place in text that a phrase or /pattern/ matches.
func Locate(check, text string) (_ Span, found bool) {
	pattern, err := Pattern(check)
	if err == nil && pattern == nil {
		pattern, err = regexp.Compile(phrasePattern(check))
	}
	if err != nil {
		return Span{}, false
	}
	at := pattern.FindStringIndex(text)
	if at == nil {
		return Span{}, false
	}
	return Span{at[0], at[1]}, true
}

// phrasePattern matches every spelling that [Normalise] turns into the phrase.
func phrasePattern(phrase string) string {
	spellings := map[rune]string{' ': `[\s\pZ](?:[\s\pZ\p{Cf}]|\*\*)*`, '\'': `['’]`, '-': "[-\u2011]"}
	var parts []string
	for _, r := range Normalise(phrase) {
		part, varies := spellings[r]
		if !varies {
			part = regexp.QuoteMeta(string(r))
		}
		parts = append(parts, part)
	}
	return "(?i)" + strings.Join(parts, `(?:\*\*|\p{Cf})*`)
}

// ForbiddenPrefix opens the fault of an answer that holds a forbidden phrase. The phrase follows it.
const ForbiddenPrefix = "forbidden: "
