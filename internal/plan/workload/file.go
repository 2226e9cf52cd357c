package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

const (
	// MaxPromptFileBytes is the size limit of a prompt file.
	MaxPromptFileBytes = 16 << 20
	maxPrompts         = 100_000
	maxPromptFaults    = 20
)

// PromptFile is a checked prompt file. It keeps the file's text and where each
// prompt stands in it, and reads a prompt again when it is to be sent.
type PromptFile struct {
	Path string
	// Extension suits the file's format: ".jsonl", ".csv" or ".txt".
	Extension string
	// Doubts are things that may be mistakes, but do not stop a run.
	Doubts []Fault

	promptSet
	text   string
	format format
	images imageStore
}

// format is one way of writing prompts down.
type format interface {
	// split visits each prompt's text in turn, or a fault in its place, until visit returns false.
	split(text string, visit func(r record, fault error) bool)
	// decode turns one prompt's text into the keys of a prompt line.
	decode(text string) (map[string]json.RawMessage, error)
}

// record is where a prompt stands in its file.
type record struct{ start, end, line int }

// ReadPrompts checks every prompt of a file, whose format it tells by content.
// With any fault it returns no file.
func ReadPrompts(file *usertext.File) (*PromptFile, []Fault) {
	limitGarbage(len(file.Raw))
	f := &PromptFile{Path: file.Path, text: file.Text, images: newImageStore(filepath.Dir(file.Path))}
	f.open = f.openPrompt
	if fault := f.chooseFormat(); fault != nil {
		return nil, []Fault{*fault}
	}
	f.prompts = make([]Prompt, 0, min(strings.Count(f.text, "\n")+1, maxPrompts))
	index := indexer{file: f, seed: maphash.MakeSeed(), lineOfID: map[uint64]int32{}, classes: map[string]int32{}}
	var faults []Fault
	f.format.split(f.text, func(r record, err error) bool {
		if err == nil {
			err = index.add(r)
		}
		if err != nil {
			faults = append(faults, Fault{r.line, err.Error()})
		}
		return len(faults) < maxPromptFaults && !errors.Is(err, errTooMany)
	})
	if len(faults) == 0 && len(f.prompts) == 0 {
		faults = []Fault{{0, "the file holds no prompt; write one a line, as in " + promptExample}}
	}
	if len(faults) > 0 {
		return nil, faults
	}
	return f, nil
}

// limitGarbage keeps a large file from doubling in memory. The collector lets
// garbage grow as large as the live heap, which is then mostly this file.
func limitGarbage(fileBytes int) {
	const garbage = 2 << 20
	if fileBytes > garbage {
		debug.SetGCPercent(100 * garbage / fileBytes)
	}
}

func (f *PromptFile) chooseFormat() *Fault {
	extension := strings.ToLower(filepath.Ext(f.Path))
	if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) || looksLikeJSON(f.text) {
		f.format, f.Extension = jsonLines{}, ".jsonl"
		return nil
	}
	table, fault := findTable(f.text, extension == ".csv" || extension == ".tsv")
	if table == nil {
		f.format, f.Extension = plainText{}, ".txt"
		return fault
	}
	f.format, f.Extension, f.Doubts = table, ".csv", table.doubts
	return fault
}

var errTooMany = fmt.Errorf("a file may hold at most %d prompts", maxPrompts)

// indexer checks each prompt once, and notes what the plan needs of it.
type indexer struct {
	file *PromptFile
	// lineOfID goes by each id's hash, which takes less memory than the ids.
	seed     maphash.Seed
	lineOfID map[uint64]int32
	classes  map[string]int32 // by name in lower case
}

func (x *indexer) add(r record) error {
	f := x.file
	p := Prompt{Line: int32(r.line), start: int32(r.start), end: int32(r.end)}
	l, err := f.line(p, len(f.prompts))
	if err != nil {
		return err
	}
	l.firstReading = true
	if err := l.describe(&p); err != nil {
		return err
	}
	id := maphash.String(x.seed, l.id)
	class, known := x.classes[strings.ToLower(l.class)]
	switch first, taken := x.lineOfID[id]; {
	case taken:
		return fmt.Errorf("the id %q is already used on line %d", l.id, first)
	case known && f.classes[class] != l.class:
		return fmt.Errorf("the class %q is written %q above, and a group would take only one of the two", l.class, f.classes[class])
	case len(f.prompts) == maxPrompts:
		return errTooMany
	case !known:
		class = int32(len(f.classes))
		f.classes, x.classes[strings.ToLower(l.class)] = append(f.classes, l.class), class
	}
	p.class, x.lineOfID[id] = class, p.Line
	f.prompts = append(f.prompts, p)
	return nil
}

func (f *PromptFile) line(p Prompt, index int) (*line, error) {
	keys, err := f.format.decode(f.text[p.start:p.end])
	if err != nil {
		return nil, err
	}
	return readLine(keys, index+1, &f.images)
}

func (f *PromptFile) openPrompt(kind *Kind, index int, _ int64) (string, script, error) {
	l, err := f.line(f.prompts[index], index)
	if err != nil {
		return "", nil, err
	}
	s, err := kind.fromLine(l)
	return l.id, s, err
}

// Classes lists the classes of the file, sorted.
func (f *PromptFile) Classes() []string { return slices.Sorted(slices.Values(f.classes)) }

// FirstLine returns the line of a class's first prompt. An empty class stands for any.
func (f *PromptFile) FirstLine(class string) int {
	at := slices.IndexFunc(f.prompts, func(p Prompt) bool { return f.classes[p.class] == cmp.Or(class, f.classes[p.class]) })
	return int(f.prompts[max(at, 0)].Line)
}

// HasText reports whether a prompt whose id starts with a prefix asks one of the given texts.
func (s Selection) HasText(file *PromptFile, idPrefix string, texts func() []string) bool {
	if !s.FromFile || file == nil {
		return false
	}
	var known []string
	for _, index := range s.indexes {
		if p := file.prompts[index]; !strings.Contains(file.text[p.start:p.end], idPrefix) {
			continue
		}
		id, script, err := s.set.open(s.kind, int(index), 0)
		if c, isChat := script.(*chat); err == nil && isChat && strings.HasPrefix(id, idPrefix) {
			if known == nil {
				known = texts()
			}
			if slices.Contains(known, c.turns[len(c.turns)-1].text) {
				return true
			}
		}
	}
	return false
}

// Doubts returns what may be wrong with the prompts, but does not stop a run.
func (s Selection) Doubts() []Fault {
	var doubts []Fault
	for _, index := range s.indexes {
		if p := s.set.prompts[index]; p.flags&endsWithAssistant != 0 && len(doubts) < maxPromptFaults {
			id, _, _ := s.set.open(s.kind, int(index), 0) // it was read without a fault before
			doubts = append(doubts, Fault{int(p.Line), fmt.Sprintf("the prompt %q ends with an assistant message. A server goes on with that text "+
				"and may add nothing, which counts as a failed request; remove the message if it is the expected answer", id)})
		}
	}
	return doubts
}
