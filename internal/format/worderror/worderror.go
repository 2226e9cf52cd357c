// Package worderror counts the words that a recogniser got wrong. Both texts are
// first brought to one form, so that "Twenty-five." against "25" is no error.
package worderror

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Edits is the fewest substitutions, deletions and insertions that turn the words said into those heard.
func Edits(said, heard []string) int {
	// costs[j] turns the words said so far into the first j heard.
	costs := make([]int, len(heard)+1)
	for j := range costs {
		costs[j] = j
	}
	for i, word := range said {
		diagonal := costs[0]
		costs[0] = i + 1
		for j := range heard {
			if word != heard[j] {
				diagonal++
			}
			diagonal, costs[j+1] = costs[j+1], min(diagonal, costs[j]+1, costs[j+1]+1)
		}
	}
	return costs[len(heard)]
}

const amount = `(\d+(?:\.\d+)?(?: (?:thousand|million|billion)\b)?)`

// rewrites are made in order, on text in lower case.
var rewrites = [][2]string{
	{`\[[^\]]*\]|\([^)]*\)|<[^>]*>`, " "}, // remarks, such as [BLANK_AUDIO]
	{`[’‘ʼ]`, "'"}, {`\bwi[- ]fi\b`, "wifi"}, {`\be-mail`, "email"},
	{`\bwon't\b`, "will not"}, {`\bcan't\b|\bcannot\b`, "can not"}, {`\bshan't\b`, "shall not"}, {`\blet's\b`, "let us"},
	{`n't\b`, " not"}, {`\b're\b`, " are"}, {`\b'll\b`, " will"}, {`\b've\b`, " have"}, {`\b'm\b`, " am"},
	{`\b's (been|got)\b`, " has $1"}, {`\b'd been\b`, " had been"}, {`\b's\b`, " is"}, {`\b'd\b`, " would"},
	{`([a-z])(\d)`, "$1 $2"}, {`(\d)([a-z])`, "$1 $2"}, {`(\d) (st|nd|rd|th|s)\b`, "$1$2"}, // "F2" is said as "F two"
	{`\b([ap])\.m\b`, "${1}m"}, {`(\d):00\b|\bo'clock\b`, "$1"},
	{`,(\d{3})\b`, "$1"},
	{`\$(\d+)\.00\b`, "$1 dollars"}, {`\$0\.0?(\d\d?)\b`, "$1 cents"}, {`\$(\d+)\.0(\d)\b|\$(\d+)\.(\d\d)\b`, "$1$3 dollars $2$4 cents"},
	{`\$` + amount, "$1 dollars"}, {`€` + amount, "$1 euros"}, {`£` + amount, "$1 pounds"},
	{`\b(dollars?) and ([\w -]{1,13} cents?)\b`, "$1 $2"},
	{`(^|\s)[-−](\d)`, " minus $2"}, {`%|\bper cent\b`, " percent "}, {`&`, " and "},
	{`°\s?c\b`, " degrees celsius"}, {`°\s?f\b`, " degrees fahrenheit"}, {`°`, " degrees "},
}

// Words returns the words of a text as they are compared. In a script that has no spaces, each character is one.
func Words(text string) []string {
	text = strings.ToLower(norm.NFKC.String(text))
	for i, pattern := range patterns() {
		text = pattern.ReplaceAllString(text, rewrites[i][1])
	}
	var words []string
	for _, word := range split(text) {
		words = append(words, strings.Fields(usualForm(word))...)
	}
	return numbersAsDigits(words)
}

// patterns are compiled when they are first needed, since most runs have no speech.
var patterns = sync.OnceValue(func() (compiled []*regexp.Regexp) {
	for _, rewrite := range rewrites {
		compiled = append(compiled, regexp.MustCompile(rewrite[0]))
	}
	return compiled
})

var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

// split drops all but letters, digits and decimal points.
func split(text string) []string {
	var spaced strings.Builder
	runes := []rune(text)
	for i, r := range runes {
		decimalPoint := r == '.' && i > 0 && i+1 < len(runes) && unicode.IsDigit(runes[i-1]) && unicode.IsDigit(runes[i+1])
		switch {
		case !decimalPoint && !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number):
			spaced.WriteRune(' ')
		case unicode.In(r, unspaced...):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.Fields(spaced.String())
}

// otherForms holds fillers, which count for nothing, and words that are written in two ways.
var otherForms = map[string]string{
	"uh": "", "um": "", "hmm": "", "mm": "", "mhm": "", "mmm": "",
	"gonna": "going to", "wanna": "want to", "gotta": "got to", "ok": "okay", "alright": "all right",
	"mr": "mister", "mrs": "missus", "dr": "doctor", "dollar": "dollars", "euro": "euros", "pound": "pounds",
	"cent": "cents",
	"grey": "gray", "tyre": "tire", "tyres": "tires", "aluminium": "aluminum", "litre": "liter", "litres": "liters",
	"metre": "meter", "metres": "meters", "fibre": "fiber", "mould": "mold",
	"defence": "defense", "licence": "license", "programme": "program", "catalogue": "catalog", "dialogue": "dialog",
	"cancelled": "canceled", "travelled": "traveled", "travelling": "traveling", "labelled": "labeled",
}

// britishEndings are changed only in longer words, so that "four", "wise" and "acre" stay.
var britishEndings = [][2]string{
	{"our", "or"}, {"ours", "ors"}, {"oured", "ored"}, {"ourite", "orite"}, {"ourites", "orites"},
	{"tre", "ter"}, {"tres", "ters"}, {"bre", "ber"}, {"bres", "bers"},
	{"ise", "ize"}, {"ised", "ized"}, {"ises", "izes"}, {"ising", "izing"}, {"isation", "ization"}, {"yse", "yze"},
}

func usualForm(word string) string {
	const shortestStem = 3
	if form, listed := otherForms[word]; listed {
		return form
	}
	for _, ending := range britishEndings {
		if stem, has := strings.CutSuffix(word, ending[0]); has && len(stem) >= shortestStem {
			return stem + ending[1]
		}
	}
	return word
}
