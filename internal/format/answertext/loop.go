package answertext

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A loop is a unit of up to 40 characters that comes six times in a row and covers at least 32 bytes.
const (
	longestUnit      = 40
	longestUnitBytes = 3 * longestUnit // Chinese takes three bytes a character
	fewestRepeats    = 6
	shortestLoop     = 32
)

// Loop is a stretch of an answer in which one unit comes again and again.
type Loop struct {
	Span
	Unit string
}

func (l Loop) length() int { return l.End - l.Start }

// FirstLoop returns the loop that starts first. A row of dashes or spaces is
// usual in tables and code, so a loop with no letter must fill half the text.
func FirstLoop(text string) (first Loop, found bool) {
	for size := 1; size <= longestUnitBytes && size*fewestRepeats <= len(text); size++ {
		// In a loop, at least this many bytes in a row equal the byte one unit later.
		// So one look at every step-th byte finds it, which keeps a long record quick to read.
		step := max(size*fewestRepeats, shortestLoop) - size
		for at := step - 1; at+size < len(text); at += step {
			if text[at] != text[at+size] {
				continue
			}
			loop := loopAround(text, at, size)
			if found && loop.Start >= first.Start {
				break
			}
			if loop.length() >= step+size && utf8.RuneCountInString(loop.Unit) <= longestUnit &&
				(hasLetter(loop.Unit) || 2*loop.length() >= len(text)) {
				first, found = loop, true
				break
			}
			at = max(at, loop.End-size)
		}
	}
	return first, found
}

// loopAround follows a unit of size bytes from a place in text, as far as it repeats in both directions.
func loopAround(text string, at, size int) Loop {
	start, end := at, at+size
	for start > 0 && text[start-1] == text[start-1+size] {
		start--
	}
	for end < len(text) && text[end] == text[end-size] {
		end++
	}
	for start+size < end && !utf8.RuneStart(text[start]) {
		start++
	}
	return Loop{Span{start, end}, text[start : start+size]}
}

// Circumstances are what a request did to its answer.
type Circumstances struct {
	// Cut is set if a limit or a failure ended the answer, and not the model.
	Cut bool
	// Forced is set if the model was not allowed to stop, or its prompt was made up and has no real answer.
	Forced bool
	// MaxTokens is the limit on its length, or 0 if that is not known.
	MaxTokens int
}

// Broken reports whether no working model gives this answer: a loop from its
// start, only punctuation and spaces, or one that [BreaksDown]. One such answer rejects
// a device, so every doubtful case is left to [FirstLoop], which only counts it.
func Broken(text string, c Circumstances) bool {
	if isJSON(text) {
		return false // a list may repeat a value, and a schema may leave a small model little choice
	}
	if BreaksDown(text, c) {
		return true
	}
	// Eight tokens are enough to see it, but an answer that short may also be "..." or "11111111".
	fewest := 16
	if c.Cut {
		fewest = 8
	}
	// One token can be a whole ruler or indent, so fewer tokens than that show nothing by their signs.
	tooFewTokens := c.Cut && c.MaxTokens > 0 && c.MaxTokens < fewest
	if c.Cut && !strings.ContainsFunc(text, isContent) && len(strings.Map(asSpace, text)) >= fewest {
		return !tooFewTokens
	}
	if trimmed := strings.TrimLeftFunc(text, isSpacing); trimmed != "" {
		text = trimmed
	}
	loop, found := FirstLoop(text)
	if !found {
		loop, found = shortLoop(text, fewest)
	}
	if !found { // a program ends its output with a line break
		loop, found = shortLoop(strings.TrimRight(text, "\r\n"), fewest)
	}
	switch {
	case !found || 4*inLoops(text, loop) < 3*len(text):
		return false
	case c.Forced && endsSentence(loop.Unit):
		return false // "Yes. Yes. Yes." is an answer that was over, and had to go on
	case tooFewTokens && !strings.ContainsFunc(loop.Unit, isAlphanumeric), !c.Cut && isShortList(loop):
		return false
	case strings.EqualFold(text[:loop.Start], text[len(loop.Unit):][:loop.Start]):
		return true // it starts at once, or after a capital as in "The the the"
	}
	// The first token is computed with the prompt, so it can be right when all later ones are wrong.
	const longestOpening = 16
	token := strings.TrimSpace(loop.Unit)
	opening := text[:loop.Start]
	isStuck := token != "" && !strings.ContainsFunc(token, unicode.IsSpace)
	if strings.ContainsFunc(token, unicode.IsDigit) { // "0.333" and "1000" are numbers, and "Sure333" is not
		isStuck = len(loop.Unit) == 1 && !strings.ContainsFunc(opening, func(r rune) bool { return !unicode.IsLetter(r) })
	}
	if c.Forced {
		isStuck = len(loop.Unit) == 1 && hasLetter(loop.Unit)
	}
	isData := text[0] == '{' || text[0] == '[' || strings.HasPrefix(text, "```") && strings.Contains(opening, "\n")
	return c.Cut && isStuck && len(opening) <= longestOpening && !isData
}

// asSpace lets a character of no width count as one space.
func asSpace(r rune) rune {
	if isSpacing(r) {
		return ' '
	}
	return r
}

func isSpacing(r rune) bool { return IsBlank(r) && !isUnreadable(r) }

// isShortList reports whether a loop can be a whole, right answer: the same label for each of some items, or a row of stars.
func isShortList(loop Loop) bool {
	const mostItems = 15
	const asEmoji = "\ufe0f"
	isSign := len(loop.Unit) > 1 && utf8.RuneCountInString(strings.TrimSuffix(loop.Unit, asEmoji)) == 1
	isItem := strings.ContainsFunc(loop.Unit, isContent) && strings.ContainsAny(loop.Unit, "\n,;，、")
	return (isSign || isItem) && loop.length()/len(loop.Unit) <= mostItems
}

// shortLoop finds a text that is nothing but one unit, so many times, and too short for [FirstLoop].
func shortLoop(text string, repeats int) (Loop, bool) {
	for size := 1; size*repeats <= len(text) && len(text) < shortestLoop; size++ {
		if text[size:] == text[:len(text)-size] {
			return Loop{Span{0, len(text)}, text[:size]}, true
		}
	}
	return Loop{}, false
}

// inLoops counts the bytes of the first loop and of all those after it.
func inLoops(text string, first Loop) (bytes int) {
	for loop, found := first, true; found; loop, found = FirstLoop(text) {
		bytes, text = bytes+loop.length(), text[loop.End:]
	}
	return bytes
}

func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isContent(r rune) bool { return !IsBlank(r) && !unicode.IsPunct(r) && !isUnreadable(r) }

// endsSentence reports whether a unit has a word or number, and the end of a sentence or line.
func endsSentence(unit string) bool {
	return strings.ContainsFunc(unit, isContent) && strings.ContainsAny(unit, ".!?\n。")
}
