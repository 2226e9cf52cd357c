package workload

import (
	"iter"
	"slices"
	"time"

	"edgesoak/internal/record/manifest"
)

// Prompt is what is kept of a prompt until it is sent. It is small and holds no
// pointer, since a file may have 100,000 of them.
type Prompt struct {
	// AtS is its time in a replay, if HasTime is set.
	AtS   float64
	Line  int32
	Bytes int32 // of the text that it brings, over all its turns

	start, end int32 // in the file's text
	class      int32
	kinds      uint16 // a bit for each of Kinds that can send it

	Turns uint8 // 0 unless it is a conversation
	flags promptFlags
}

type promptFlags uint8

const (
	hasTime promptFlags = 1 << iota
	hasChecks
	hasImages
	hasTranscript
)

// HasTime reports whether the prompt has an at_s.
func (p Prompt) HasTime() bool { return p.flags&hasTime != 0 }

// HasChecks reports whether any of its answers is checked.
func (p Prompt) HasChecks() bool { return p.flags&hasChecks != 0 }

// HasTranscript reports whether it says what its clip says.
func (p Prompt) HasTranscript() bool { return p.flags&hasTranscript != 0 }

// promptSet is a list of prompts, each put together only when it is needed.
type promptSet struct {
	prompts []Prompt
	classes []string
	// open returns the prompt at an index. n counts the prompts dealt before it.
	open func(kind *Kind, index int, n int64) (id string, s script, err error)
}

// Selection is the prompts of one group, in file order.
type Selection struct {
	kind    *Kind
	set     *promptSet
	indexes []int32
	// FromFile is set when they come from the prompt file.
	FromFile bool
}

// Select returns what a group of requests sends: the prompts that suit its kind,
// within its classes or mix.
func (in *Inputs) Select(group manifest.Group) Selection {
	s := Selection{kind: Find(group.Kind)}
	if s.kind == nil {
		return s
	}
	if s.kind.own != nil {
		s.set = s.kind.own(in, group)
	}
	if s.FromFile = s.set == nil; s.FromFile {
		if in.Prompts == nil {
			return s
		}
		s.set = &in.Prompts.promptSet
	}
	bit := uint16(1) << slices.Index(Kinds, s.kind)
	for i, p := range s.set.prompts {
		class := s.Class(p)
		_, mixed := group.Mix[class]
		chosen := mixed || slices.Contains(group.Classes, class) || len(group.Classes)+len(group.Mix) == 0
		if !s.FromFile || chosen && p.kinds&bit != 0 {
			s.indexes = append(s.indexes, int32(i))
		}
	}
	return s
}

// Len returns the number of prompts.
func (s Selection) Len() int { return len(s.indexes) }

// All yields the prompts.
func (s Selection) All() iter.Seq[Prompt] {
	return func(yield func(Prompt) bool) {
		for _, index := range s.indexes {
			if !yield(s.set.prompts[index]) {
				return
			}
		}
	}
}

// Count returns how many prompts meet a condition.
func (s Selection) Count(meets func(Prompt) bool) (n int) {
	for p := range s.All() {
		if meets(p) {
			n++
		}
	}
	return n
}

// Class returns a prompt's class, which is empty outside the prompt file.
func (s Selection) Class(p Prompt) string {
	if s.set.classes == nil {
		return ""
	}
	return s.set.classes[p.class]
}

// Classes lists the classes of the prompts, sorted.
func (s Selection) Classes() []string {
	var classes []string
	seen := map[int32]bool{}
	for p := range s.All() {
		if s.FromFile && !seen[p.class] {
			classes, seen[p.class] = append(classes, s.Class(p)), true
		}
	}
	slices.Sort(classes)
	return classes
}

// MostTurns returns the length of the longest conversation, or 0 if there is none.
func (s Selection) MostTurns() (turns int) {
	for p := range s.All() {
		turns = max(turns, int(p.Turns))
	}
	return turns
}

// at returns a prompt's time in a replay.
func (p Prompt) at() time.Duration { return time.Duration(p.AtS * float64(time.Second)) }

// longest returns the index of the first prompt with the most text.
func (s Selection) longest() int32 {
	return slices.MaxFunc(s.indexes, func(a, b int32) int { return int(s.set.prompts[a].Bytes - s.set.prompts[b].Bytes) })
}
