package answertext

import (
	"unicode"
	"unicode/utf8"
)

// IsBlank reports whether r shows a reader nothing: white space, a control character, or one of no width such as U+200B.
func IsBlank(r rune) bool {
	if r < utf8.RuneSelf {
		return r <= ' ' || r == unicode.MaxASCII
	}
	return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// SkipBlank returns the length of the blank start of a growing text, and whether something visible follows.
// A character whose last bytes are still to come is neither.
func SkipBlank(text []byte) (length int, visible bool) {
	for utf8.FullRune(text[length:]) {
		r, size := utf8.DecodeRune(text[length:])
		if !IsBlank(r) {
			return length, true
		}
		length += size
	}
	return length, false
}
