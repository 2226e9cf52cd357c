// Package thinking finds where the answer begins in a reply that holds the model's
// reasoning as well, as in "<think>Let me see.</think>Blue".
package thinking

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"edgesoak/internal/format/answertext"
)

var tags = [...]struct{ opening, closing []byte }{
	{[]byte("<think>"), []byte("</think>")},
	{[]byte("[THINK]"), []byte("[/THINK]")}, // Mistral's
	{[]byte("<reasoning>"), []byte("</reasoning>")},
	{[]byte("<|START_THINKING|>"), []byte("<|END_THINKING|>")},     // Cohere's
	{[]byte("<|begin_of_thought|>"), []byte("<|end_of_thought|>")}, // OpenThinker's
	{[]byte("<thinking>"), []byte("</thinking>")},
	{[]byte("<thought>"), []byte("</thought>")}, // EXAONE Deep's
	{[]byte("<seed:think>"), []byte("</seed:think>")},
	{[]byte("◁think▷"), []byte("◁/think▷")},               // Kimi's
	{[]byte("<|channel>thought"), []byte("<channel|>")},   // Gemma's
	{[]byte("<|channel|>analysis"), []byte(finalChannel)}, // gpt-oss's
}

const finalChannel = "<|channel|>final<|message|>"

// longestTag bounds how far back a tag can begin that was split between deliveries.
const longestTag = len(finalChannel)

// Form says how a reply's reasoning was marked.
type Form string

// The forms, as the record names them.
const (
	None Form = ""
	Tags Form = "tags"
	// ClosingTag has no opening tag, because the chat template has put that at the end of the prompt.
	ClosingTag Form = "closing_tag"
)

// Follower follows a reply's text as it grows. It looks at each byte about once, and does not allocate.
// Blank text is no answer, since it shows the user nothing.
type Follower struct {
	seen  int // bytes of the text
	start int // of what follows the reasoning
	blank int // bytes after start that are known to be blank
	form  Form
	// begun is set by the first text after start, which came at beganMS.
	begun   bool
	beganMS float64
}

// Add takes the whole text so far, whose new end arrived at a time.
func (f *Follower) Add(text []byte, arrivedMS float64) {
	from := f.seen
	f.seen = len(text)
	if f.form == None {
		f.findClosing(text, max(0, from-longestTag+1))
	}
	if !f.begun {
		length, visible := answertext.SkipBlank(text[f.start+f.blank:])
		if f.blank += length; visible {
			f.begun, f.beganMS = true, arrivedMS
		}
	}
}

func (f *Follower) findClosing(text []byte, from int) {
	for _, tag := range tags {
		at := bytes.Index(text[from:], tag.closing)
		if at < 0 {
			continue
		}
		switch before := trimBlank(text[:from+at]); {
		case bytes.HasPrefix(before, tag.opening):
			f.form = Tags
		case !bytes.Contains(before, tag.opening):
			f.form = ClosingTag
		default:
			continue // the answer speaks of the tags
		}
		f.start, f.blank, f.begun = from+at+len(tag.closing), 0, false
		return
	}
}

// Start returns where the answer begins in the text so far. It is false while the model is seen to be reasoning.
// A closing tag that had no opening one moves the start.
func (f *Follower) Start(text []byte) (start int, answering bool) {
	return f.start, f.form != None || !isOpen(trimBlank(text))
}

// Answer is what a reply says to its user.
type Answer struct {
	Text      string
	Begun     bool // false if there is nothing but reasoning and blank text
	BeganMS   float64
	Reasoning Form
}

// Answer takes the whole text, once the reply has ended.
func (f *Follower) Answer(text []byte) Answer {
	if f.form != None {
		text = bytes.TrimLeft(text[min(f.start, len(text)):], " \t\r\n")
	} else if isOpen(trimBlank(text)) {
		return Answer{Reasoning: Tags}
	}
	return Answer{Text: readable(text), Begun: f.begun, BeganMS: f.beganMS, Reasoning: f.form}
}

// Inside returns the text of a reply that is all reasoning, without its tags.
func Inside(text []byte) string {
	text = bytes.TrimSpace(bytes.TrimLeftFunc(text, answertext.IsBlank))
	for _, tag := range tags {
		text = bytes.TrimSuffix(bytes.TrimPrefix(text, tag.opening), tag.closing)
	}
	return readable(bytes.TrimSpace(text))
}

func trimBlank(text []byte) []byte { return bytes.TrimFunc(text, answertext.IsBlank) }

// readable puts a mark in place of each byte that is no text. One mark for a whole stretch would hide a flood of them.
func readable(text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}
	return string(bytes.Runes(text))
}

// isOpen reports whether a text begins with an opening tag, or was cut short inside one.
func isOpen(text []byte) bool {
	const shortestStart = len("<th")
	for _, tag := range tags {
		if bytes.HasPrefix(text, tag.opening) || len(text) >= shortestStart && bytes.HasPrefix(tag.opening, text) {
			return true
		}
	}
	return false
}

// OpensReasoning reports whether a prompt, as its template wrote it, ends in an opening tag.
func OpensReasoning(prompt string) bool {
	for _, tag := range tags {
		if strings.HasSuffix(strings.TrimSpace(prompt), string(tag.opening)) {
			return true
		}
	}
	return false
}
