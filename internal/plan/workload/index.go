package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/usertext"
)

var errTooMany = fmt.Errorf("a file may hold at most %d prompts", maxPrompts)

// indexer checks each prompt once, and notes what the plan needs of it.
type indexer struct {
	file     *PromptFile
	lineOfID map[string]int
	classes  map[string]int32 // by name in lower case
	unread   map[string]bool  // the file's names that mean nothing here
	borrowed map[string]bool  // our keys that some prompt has under another name
	// promptName is the first other name from which a prompt was taken.
	promptName string
}

func (x *indexer) add(read promptfile.Prompt) error {
	f := x.file
	x.noteNames(read)
	// A sheet has all sorts of columns beside the prompts, so there a near miss gets only a note.
	if f.Extension == ".jsonl" {
		if err := refuseNearMiss(read); err != nil {
			return err
		}
	}
	l, err := readLine(read, f)
	if err != nil {
		return err
	}
	l.firstReading = true
	p := Prompt{Line: int32(read.Line), start: int32(read.Start), end: int32(read.End)}
	if err := l.describe(&p); err != nil {
		return err
	}
	class, known := x.classes[strings.ToLower(l.class)]
	switch first, taken := x.lineOfID[l.id]; {
	case taken:
		return fmt.Errorf("the id %q is already used on line %d", l.id, first)
	case known && f.classes[class] != l.class && read.Borrowed["class"] == "":
		return fmt.Errorf("the class %q is written %q above, and a group would take only one of the two", l.class, f.classes[class])
	case len(f.prompts) == maxPrompts:
		return errTooMany
	case !known:
		class = int32(len(f.classes))
		f.classes, x.classes[strings.ToLower(l.class)] = append(f.classes, l.class), class
	}
	p.class, x.lineOfID[l.id] = class, read.Line
	f.prompts = append(f.prompts, p)
	return nil
}

func (x *indexer) noteNames(read promptfile.Prompt) {
	for _, name := range read.Unread {
		x.unread[name] = true
	}
	for key, name := range read.Borrowed {
		switch x.borrowed[key] = true; {
		case key == "class":
			x.file.ClassName = name
		case key == "prompt":
			x.notePromptName(name, read.Line)
		case key == "id", key == "reference" && name != promptfile.LastMessage: // these change no request
		default:
			x.file.Reading[key] = name
		}
	}
}

// notePromptName tells once of a line whose prompt comes from another name than those above, as when its own is missing.
func (x *indexer) notePromptName(name string, line int) {
	if x.promptName = cmp.Or(x.promptName, name); name != x.promptName && x.file.Doubts == nil {
		x.file.Doubts = []Fault{{line, fmt.Sprintf("this prompt is taken from %q, and those above from %q; check that the line lacks nothing",
			name, x.promptName)}}
	}
}

func (x *indexer) missingColumn(columns map[string]string) *Fault {
	for _, key := range slices.Sorted(maps.Keys(columns)) {
		if !x.borrowed[key] && len(x.file.prompts)+len(x.unread) > 0 {
			return &Fault{0, fmt.Sprintf("columns takes the %s from %q, which no line has; of the names that are not read, %s",
				key, columns[key], usertext.Suggest(columns[key], slices.Sorted(maps.Keys(x.unread))))}
		}
	}
	return nil
}

// unreadNote is the file's one note on the names that are not read.
func (x *indexer) unreadNote() []Fault {
	const listed = 12
	var names []string
	for _, name := range slices.Sorted(maps.Keys(x.unread)) {
		shown := fmt.Sprintf("%.40q", name)
		if len(names) < listed {
			if meant := usertext.Misspelt(name, lineKeys()); meant != "" && meant != name {
				shown += fmt.Sprintf(" (did you mean %q?)", meant)
			}
		}
		names = append(names, shown)
	}
	if len(names) == 0 {
		return nil
	}
	return []Fault{{0, "these names are not read: " + human.Some(names, listed) + "; to use one, name it in columns under [workload]"}}
}
