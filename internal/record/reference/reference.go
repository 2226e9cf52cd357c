// Package reference defines the file in which a trusted model's answers are kept, and how far a server is from them.
//
// The file is JSON lines. The first is the [Header], and each further one is an [Answer].
package reference

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"edgesoak/trace"
)

const (
	// Format is the version of the file that this release writes and reads.
	Format = 1
	// Mark is the key with which every file begins.
	Mark = "edgesoak_reference"
	// TopTokens is how many of the likeliest tokens are kept at each position. Ollama gives no more.
	TopTokens = 20
	// MaxFileBytes is the size limit of a file.
	MaxFileBytes = 32 << 20
	// MaxPositions of an ordinary model fit in that size.
	MaxPositions = 50_000
)

// Header says what made the answers.
type Header struct {
	Format int `json:"edgesoak_reference"`
	// Engine is the trusted server and its model.
	Engine    trace.Engine `json:"engine"`
	Prompts   trace.File   `json:"prompts"`
	Tokenizer Tokenizer    `json:"tokenizer"`
	// Answers lets a file that was cut at the end of a line be told from a whole one.
	Answers int   `json:"answers"`
	Floor   Floor `json:"floor"`
}

// Tokenizer holds checksums of what a model's file and its server's flags show before the server starts. An empty one is not known.
type Tokenizer struct {
	Vocabulary string `json:"vocabulary,omitempty"`
	Template   string `json:"template,omitempty"`
}

// Floor is how far the trusted model is from its own answers after changes that do no harm.
type Floor struct {
	Changes      string  `json:"changes"`
	SameTopToken float64 `json:"same_top_token"`
	KL           float64 `json:"kl"`
	Tokens       int     `json:"tokens"`
}

// Answer is what the trusted model said to one prompt, token by token.
type Answer struct {
	PromptID string `json:"id"`
	// Asked is a checksum of the prompt's messages.
	Asked string `json:"asked"`
	// Prompt is the text that the model read, with its chat template, and PromptTokens is its length.
	Prompt       string `json:"prompt"`
	PromptTokens int    `json:"prompt_tokens"`
	// Tokenized is a checksum of the prompt's token ids. It is empty if the server gives no ids.
	Tokenized string `json:"tokenized,omitempty"`
	// Ended is set if the last position is the model's end token. Otherwise a limit cut the answer.
	Ended     bool       `json:"ended"`
	Positions []Position `json:"positions"`
}

// Text returns the first positions of the answer as people read them.
func (a *Answer) Text(positions int) string {
	if a.Ended {
		positions = min(positions, len(a.Positions)-1)
	}
	var text strings.Builder
	for _, position := range a.Positions[:min(positions, len(a.Positions))] {
		text.WriteString(position[0].Text)
	}
	return strings.ToValidUTF8(text.String(), "")
}

// Encode returns the text of a file.
func Encode(header Header, answers []*Answer) ([]byte, error) {
	header.Format, header.Answers = Format, len(answers)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(header)
	for _, answer := range answers {
		err = errors.Join(err, encoder.Encode(answer))
	}
	if err == nil && text.Len() > MaxFileBytes {
		err = fmt.Errorf("the reference would be over its limit of %d MiB; use fewer prompts, or a lower max_tokens", MaxFileBytes>>20)
	}
	return text.Bytes(), err
}

// File is a checked reference. It keeps the file's text and reads an answer again when it is needed,
// so that it takes little of the memory that the model under test needs.
type File struct {
	Header
	// IDs are those of the prompts that it answers, in the file's order.
	IDs   []string
	lines map[string]string
}

// Fault is what is wrong with a file, and on which line.
type Fault struct {
	Line    int
	Message string
}

// Read checks the whole text of a file.
func Read(text string) (*File, *Fault) {
	f := &File{lines: map[string]string{}}
	number := 0
	for line := range strings.Lines(text) {
		number++
		var err error
		switch {
		case strings.TrimSpace(line) == "":
		case f.Format == 0:
			err = f.readHeader(line)
		default:
			err = f.addAnswer(line)
		}
		if err != nil {
			return nil, &Fault{number, err.Error()}
		}
	}
	switch {
	case f.Format == 0:
		return nil, &Fault{0, "the file is empty"}
	case len(f.IDs) != f.Answers || len(f.IDs) == 0:
		return nil, &Fault{number, fmt.Sprintf("the file holds %d of its %d answers, so it was cut short or edited", len(f.IDs), f.Answers)}
	}
	return f, nil
}

func (f *File) readHeader(line string) error {
	f.Floor = Floor{SameTopToken: -1, KL: -1} // so that a missing figure is not read as 0
	err := json.Unmarshal([]byte(line), &f.Header)
	switch floor := f.Floor; {
	case f.Format > Format:
		return fmt.Errorf("the file has format %d, and this edgesoak reads format %d", f.Format, Format)
	case err != nil || f.Format != Format:
		return errors.New("this is not a file that 'edgesoak reference' wrote")
	case floor.SameTopToken < 0 || floor.SameTopToken > 1 || floor.KL < 0 || floor.Tokens < 0:
		return errors.New("the floor is missing or out of range")
	}
	return nil
}

func (f *File) addAnswer(line string) error {
	var answer Answer
	if err := json.Unmarshal([]byte(line), &answer); err != nil {
		return fmt.Errorf("this answer is damaged or cut short (%w)", err)
	}
	if answer.PromptID == "" || answer.Prompt == "" || answer.PromptTokens < 1 || len(answer.Positions) == 0 {
		return errors.New("this answer lacks its id, its prompt or its positions")
	}
	if f.lines[answer.PromptID] != "" {
		return fmt.Errorf("the prompt %q is answered twice", answer.PromptID)
	}
	for i, position := range answer.Positions {
		if err := position.Check(); err != nil {
			return fmt.Errorf("at position %d of this answer, %w", i+1, err)
		}
	}
	f.IDs, f.lines[answer.PromptID] = append(f.IDs, answer.PromptID), line
	return nil
}

// Answer returns the answer to a prompt, or nil if there is none.
func (f *File) Answer(promptID string) *Answer {
	var answer Answer
	if json.Unmarshal([]byte(f.lines[promptID]), &answer) != nil {
		return nil
	}
	return &answer
}
