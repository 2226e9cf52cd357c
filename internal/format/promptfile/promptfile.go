// Package promptfile reads prompt files in the shapes that people publish, and gives each
// prompt under edgesoak's own keys. What those keys hold is checked by the workloads.
package promptfile

import (
	"encoding/json"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/usertext"
)

// Example is a line to show in messages.
const Example = `{"id": "hours", "class": "short", "prompt": "When do you open?"}`

const maxIDBytes = 200

// Keys are the values of one prompt, by name.
type Keys = map[string]json.RawMessage

// Options say how a file's names are read.
type Options struct {
	// Columns gives, for a key, the name that it has in the file.
	Columns map[string]string
	// Keys are those that the workloads read. One that is not in the table of names holds text.
	Keys []string
}

// Fault is one thing wrong with a file.
type Fault struct {
	Line    int // 0 for the file as a whole
	Message string
}

// File is a prompt file whose format is known.
type File struct {
	// Extension suits the format: ".jsonl", ".csv" or ".txt".
	Extension string
	// Doubts are things that may be mistakes, but do not stop a run.
	Doubts []Fault

	text   string
	names  names
	format format
	// repeatedIDs holds the numbers of the prompts whose borrowed id an earlier prompt has too.
	repeatedIDs map[int]bool
}

// format is one way of writing prompts down.
type format interface {
	// split yields where each prompt stands, or a fault in its place.
	split(text string) iter.Seq2[Place, error]
	// decode turns one prompt's text into its values, under the file's own names in lower case.
	decode(text string) (Keys, error)
}

// Place is where a prompt stands in its file.
type Place struct {
	Start, End, Line int
	Number           int // counted from 1
}

// Prompt is one prompt under edgesoak's own keys.
type Prompt struct {
	Place
	ID   string
	Keys Keys
	// Borrowed gives, for a key that was not written as such, the name that it was taken from.
	Borrowed map[string]string
	// Unread lists the other names, but for those that start with _.
	Unread []string
}

// Open tells a file's format by its content.
func Open(file *usertext.File, o Options) (*File, *Fault) {
	f := &File{text: file.Text, names: newNames(o), repeatedIDs: map[int]bool{}}
	extension := strings.ToLower(filepath.Ext(file.Path))
	if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) || looksLikeJSON(f.text) {
		f.format, f.Extension = jsonLines{}, ".jsonl"
		return f, nil
	}
	isSheet := extension == ".csv" || extension == ".tsv"
	if fault := refuseMarkup(f.text, extension); fault != nil && !isSheet {
		return nil, fault
	}
	switch table, fault := findTable(f.text, f.names, isSheet); {
	case fault != nil:
		return nil, fault
	case table != nil:
		f.format, f.Extension, f.Doubts = table, ".csv", table.doubts
	default:
		f.format, f.Extension, f.Doubts = plainText{}, ".txt", doubtParagraphs(f.text)
	}
	return f, nil
}

// Prompts yields each prompt in turn. With an error, only its Line is set.
func (f *File) Prompts() iter.Seq2[Prompt, error] {
	return func(yield func(Prompt, error) bool) {
		number, ids := 0, map[string]bool{}
		for place, err := range f.format.split(f.text) {
			p := Prompt{Place: place}
			if err == nil {
				number++
				place.Number = number
				p, err = f.Read(place)
			}
			// Our own "id" has to be unique, but a data set's need not be.
			if err == nil && ids[p.ID] && p.Borrowed["id"] != "" {
				f.repeatedIDs[number] = true
				p, err = f.Read(place)
			}
			if ids[p.ID] = true; !yield(p, err) {
				return
			}
		}
	}
}

// Read reads a prompt again that [File.Prompts] has given.
func (f *File) Read(place Place) (Prompt, error) {
	p := Prompt{Place: place, Borrowed: map[string]string{}}
	var err error
	if p.Keys, err = f.format.decode(f.text[place.Start:place.End]); err != nil {
		return p, err
	}
	if err := f.names.translate(&p); err != nil {
		return p, err
	}
	p.ID = strconv.Itoa(place.Number)
	switch id := strings.TrimSpace(scalar(p.Keys["id"])); {
	case id != "" && len(id) <= maxIDBytes && f.repeatedIDs[place.Number]:
		p.ID = id + "#" + p.ID
	case id != "" && len(id) <= maxIDBytes:
		p.ID = id
	case p.Keys["id"] != nil && p.Borrowed["id"] == "":
		return p, fmt.Errorf("id must be text of 1 to %d bytes", maxIDBytes)
	}
	return p, nil
}

// scalar returns a text or a number as text, and "" for anything else.
func scalar(value json.RawMessage) (text string) {
	var number json.Number
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &number) == nil {
		return number.String()
	}
	return text
}

// encode writes a value that holds only text, lists, maps and checked JSON, and so cannot fail.
func encode(value any) json.RawMessage {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return json.RawMessage(strings.TrimSpace(out.String()))
}
