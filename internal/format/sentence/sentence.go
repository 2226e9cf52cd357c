// Package sentence cuts an answer into sentences while it is still being written.
package sentence

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// longest is the length from which text with no end in sight is cut. Speech servers limit their input.
const longest = 1000

// Next returns the length of the first whole sentence of text, or 0 if there is none yet.
// A sentence has a letter, so the number of a list's item stays with the item.
func Next(text []byte) int {
	hasLetter := false
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		before, after := text[:at], text[at+size:]
		at, hasLetter = at+size, hasLetter || unicode.IsLetter(r)
		if hasLetter && ends(before, r, after) || at >= longest && unicode.IsSpace(r) || at >= 2*longest {
			return at
		}
	}
	return 0
}

// ends reports whether r ends a sentence. It waits for the text after r only where that is in doubt, as in "3.5".
func ends(before []byte, r rune, after []byte) bool {
	last, _ := utf8.DecodeLastRune(before)
	if !strings.ContainsRune(".!?…", r) {
		return r == '\n' || unicode.Is(unicode.Sentence_Terminal, r) && (r != '．' || !unicode.IsDigit(last))
	}
	next, _ := utf8.DecodeRune(bytes.TrimLeft(after, `"'”’)*_`))
	switch {
	case len(after) == 0 && r == '.' && unicode.IsDigit(last):
		return false
	case next != utf8.RuneError && !unicode.IsSpace(next):
		return false
	}
	return r != '.' || !isAbbreviation(before)
}

var abbreviations = []string{"mr", "mrs", "ms", "dr", "prof", "st", "vs", "approx"}

// isAbbreviation reports whether text ends in one, or in a single letter as "e.g" and "J" do.
// A capital after a number is a unit, as in "12 V".
func isAbbreviation(text []byte) bool {
	word := text[len(bytes.TrimRightFunc(text, unicode.IsLetter)):]
	before := text[:len(text)-len(word)]
	last, _ := utf8.DecodeLastRune(before)
	lastShown, _ := utf8.DecodeLastRune(bytes.TrimRightFunc(before, unicode.IsSpace))
	if len(word) == 1 && unicode.IsUpper(rune(word[0])) && unicode.IsDigit(lastShown) {
		return false
	}
	alone := last == utf8.RuneError || last == '.' || unicode.IsSpace(last)
	return alone && len(word) == 1 || slices.Contains(abbreviations, strings.ToLower(string(word)))
}

// Spoken returns text as a voice should get it, without Markdown's marks, which some voices read out.
// It is empty if there is nothing to say.
func Spoken(text []byte) string {
	if !bytes.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number) }) {
		return ""
	}
	plain := strings.NewReplacer("*", "", "`", "", "#", "").Replace(strings.ToValidUTF8(string(text), ""))
	return strings.TrimLeft(strings.Join(strings.Fields(plain), " "), `.!?…”’) `)
}
