package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/format/promptfile"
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

	// Reading says what else than the file's bytes and the plan's columns decides the work:
	// for each such key, the name that it was taken from.
	Reading map[string]string
	// ClassName is the name from which the classes were taken, if that is not "class".
	ClassName string

	promptSet
	text     string
	source   *promptfile.File
	images   imageStore
	attached attachedFiles
	// passedOver holds, by kind, the lines that a user would expect it to send.
	passedOver map[string][]int
}

// LineKeys lists the keys that a prompt line may have.
func LineKeys() []string { return promptfile.Options{Keys: lineKeys()}.KeyNames() }

// ReadPrompts checks every prompt of a file. columns gives, for a key, the name that it has in the file.
// With any fault it returns no file.
func ReadPrompts(file *usertext.File, columns map[string]string) (*PromptFile, []Fault) {
	source, fault := promptfile.Open(file, promptfile.Options{Columns: columns, Keys: lineKeys()})
	if fault != nil {
		return nil, []Fault{Fault(*fault)}
	}
	f := &PromptFile{
		Path: file.Path, Extension: source.Extension, Reading: map[string]string{}, passedOver: map[string][]int{},
		text: file.Text, source: source, images: newImageStore(filepath.Dir(file.Path)), attached: newAttachedFiles(filepath.Dir(file.Path)),
	}
	f.open = f.openPrompt
	index := indexer{file: f, lineOfID: map[string]int{}, classes: map[string]int32{}, unread: map[string]bool{}, borrowed: map[string]bool{}}
	var list faultList
	for prompt, err := range source.Prompts() {
		if err == nil {
			err = index.add(prompt)
		}
		if err != nil {
			list.add(prompt.Line, err)
		}
		if list.full() || errors.Is(err, errTooMany) {
			break
		}
	}
	if fault := index.missingColumn(columns); fault != nil {
		return nil, []Fault{*fault}
	}
	switch {
	case list.total > 0:
		return nil, list.faults()
	case len(f.prompts) == 0:
		return nil, []Fault{{0, "the file holds no prompt; write one a line, as in " + promptfile.Example}}
	}
	maps.DeleteFunc(f.Reading, func(key, _ string) bool { return columns[key] != "" })
	for _, doubt := range source.Doubts {
		f.Doubts = append(f.Doubts, Fault(doubt))
	}
	f.Doubts = slices.Concat(f.Doubts, f.attached.doubts, index.unreadNote())
	return f, nil
}

func (f *PromptFile) line(p Prompt, index int) (*line, error) {
	read, err := f.source.Read(promptfile.Place{Start: int(p.start), End: int(p.end), Line: int(p.Line), Number: index + 1})
	if err != nil {
		return nil, err
	}
	return readLine(read, f)
}

func (f *PromptFile) openPrompt(kind *Kind, index int, _ int64) (string, script, error) {
	l, err := f.line(f.prompts[index], index)
	if err != nil {
		return "", nil, err
	}
	s, err := kind.fromLine(l)
	return l.id, s, err
}

// PassedOver tells of the lines that seem to be for a kind, and that it cannot send.
func (f *PromptFile) PassedOver(kind *Kind) (doubt Fault, found bool) {
	lines := f.passedOver[kind.Name]
	if len(lines) == 0 {
		return Fault{}, false
	}
	which := "this line"
	if len(lines) > 1 {
		which += fmt.Sprintf(" and %d more", len(lines)-1)
	}
	return Fault{lines[0], fmt.Sprintf("request = %q leaves out %s; a line needs %s", kind.Name, which, kind.Needs)}, true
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
		if asker, asks := script.(interface{ asked() string }); err == nil && asks && strings.HasPrefix(id, idPrefix) {
			if known == nil {
				known = texts()
			}
			if slices.Contains(known, asker.asked()) {
				return true
			}
		}
	}
	return false
}
