package answertext

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// BreaksDown reports whether a text ends as it does once a model computes NaN, however well it began.
// A healthy model's late loop is made of words, digits or a ruler, so only these known forms count.
func BreaksDown(text string, c Circumstances) bool {
	const longRun = 30 // Ollama breaks a reply off at 31 repeats
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	end := func(belongs func(rune) bool) string { return text[len(strings.TrimRightFunc(text, belongs)):] }
	run := func(of rune) int { return len(end(func(r rune) bool { return r == of })) }
	switch {
	case run('G') >= longRun, isSoup(end(isFirstToken)), endsInReservedTokens(text, c.Forced):
		return true
	case c.Forced: // a model that may not stop writes all sorts of filling
		return false
	case run('&') >= longRun, run('@') >= longRun, utf8.RuneCountInString(end(isUnreadable)) >= longRun:
		return true
	}
	// A model that cheers has tokens of several marks each, and so writes more marks than it has tokens.
	return c.Cut && run('!') >= longRun && run('!') <= c.MaxTokens
}

// isFirstToken reports whether r is one of the first 40 tokens of most vocabularies.
// When every score is NaN, the usual top_k of 40 leaves just those to choose from.
func isFirstToken(r rune) bool { return r >= '!' && r <= 'H' }

// isSoup reports whether a stretch of those tokens was drawn at random. A formula has fewer kinds of sign.
func isSoup(stretch string) bool {
	const signs, fewestKinds = `!"#$%&'()*+,-./:;<=>?@`, 12
	if len(stretch) < shortestLoop || !hasLetter(stretch) {
		return false
	}
	kinds := 0
	for _, sign := range signs {
		if strings.ContainsRune(stretch, sign) {
			kinds++
		}
	}
	return kinds >= fewestKinds
}

// reservedTokens matches sixteen tokens that fill up a vocabulary. The record may have cut one more in two.
var reservedTokens = regexp.MustCompile(
	`((?:<unused\d+>|\[PAD\d*\]|<\|reserved_special_token_\d+\|>|<pad>|<unk>|\[UNK\]) ?){16}(?:[<\[][\w|]*)?$`)

func endsInReservedTokens(text string, forced bool) bool {
	const longestToken = 32
	end := text[max(len(text)-17*longestToken, 0):]
	if strings.Count(end, "<")+strings.Count(end, "[") < 16 { // far quicker than the pattern
		return false
	}
	match := reservedTokens.FindStringSubmatch(end)
	// A model that may not stop can pad its answer. But none was ever taught a numbered token.
	return match != nil && (!forced || strings.ContainsFunc(match[1], unicode.IsDigit))
}

// isUnreadable reports whether r is a control character, or stands for bytes that were no text.
func isUnreadable(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r)
}
