package product

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxMarkBytes = 1024 // of one datagram
	maxSpanName  = 64
	maxTokens    = 1 << 24
)

// The kinds of mark.
const (
	markFirstVisible = "first_visible"
	markFirstAudio   = "first_audio"
	markSpeechEnd    = "speech_end"
	markHeard        = "heard"
	markBegin        = "begin"
	markEnd          = "end"
	markSpan         = "span"
	markTokens       = "tokens"
	markFrame        = "frame" // of a background task, whose name stands in place of a request
)

// mark is one line from the product: REQUEST KIND [NAME] NUMBER...
type mark struct {
	request, kind, name string
	// numbers are CLOCK_MONOTONIC nanoseconds, or counts of tokens.
	numbers []int64
	text    string // that was heard
}

var markForms = map[string]struct {
	named       bool
	least, most int // numbers
	usage       string
}{
	markFirstVisible: {false, 1, 1, "NS"},
	markFirstAudio:   {false, 1, 1, "NS"},
	markSpeechEnd:    {false, 1, 1, "NS"},
	markBegin:        {true, 1, 1, "NAME NS"},
	markEnd:          {true, 1, 1, "NAME NS"},
	markSpan:         {true, 2, 2, "NAME START_NS END_NS"},
	markFrame:        {false, 1, 1, "NS"},
	markTokens:       {false, 1, 2, "OUTPUT [INPUT]"},
}

func parseMark(line string) (mark, error) {
	words := strings.Fields(line)
	if len(words) < 2 {
		return mark{}, errors.New("a mark is a request id, a kind and its values")
	}
	m := mark{request: words[0], kind: strings.ReplaceAll(words[1], "-", "_")}
	if m.kind == markHeard {
		m.text = strings.ToValidUTF8(strings.Join(words[2:], " "), "")
		return m, nil
	}
	form, ok := markForms[m.kind]
	if !ok {
		return mark{}, errors.New("the kinds of mark are first_visible, first_audio, speech_end, heard, span, begin, end, tokens and frame")
	}
	if words = words[2:]; form.named && len(words) > 0 {
		m.name, words = words[0], words[1:]
	}
	if len(words) < form.least || len(words) > form.most {
		sender := "REQUEST"
		if m.kind == markFrame {
			sender = "TASK"
		}
		return mark{}, fmt.Errorf("the form is: %s %s %s", sender, m.kind, form.usage)
	}
	if form.named && !isSpanName(m.name) {
		return mark{}, fmt.Errorf("a span's name is up to %d letters, digits, _ and -", maxSpanName)
	}
	for _, word := range words {
		number, err := strconv.ParseInt(word, 10, 64)
		switch {
		case m.kind == markTokens && (err != nil || number < 0 || number > maxTokens):
			return mark{}, fmt.Errorf("a count of tokens is a whole number up to %d", maxTokens)
		case err != nil || number < 0:
			return mark{}, errors.New("a time is a whole number of nanoseconds on CLOCK_MONOTONIC")
		}
		m.numbers = append(m.numbers, number)
	}
	return m, nil
}

// isSpanName allows what can stand in a criterion's path, spans.NAME.p95.
func isSpanName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return len(name) <= maxSpanName && strings.Trim(name, allowed) == ""
}

// CheckMark says what is wrong with the form of a mark, if anything is.
func CheckMark(line string) error {
	_, err := parseMark(line)
	return err
}
