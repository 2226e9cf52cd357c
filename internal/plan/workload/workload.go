// Package workload holds what a group sends, apart from the kind of server that
// answers. Each [Kind] owns its input, its plan keys, a client's state between
// requests, its warm-up and the check of a reply.
//
// A new kind is one file here, a row of [Kinds], and a row of metrics.Kinds
// that says which numbers and figures it has.
package workload

import (
	"slices"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/reference"
	"edgesoak/trace"
)

// Kinds is the table of workloads. The first is the default. The first that can send a line describes it.
var Kinds = []*Kind{&chatKind, &decisionKind, &embeddingKind, &rerankKind, &fidelityKind, &voiceKind, &transcriptionKind, &speechKind}

// Kind is one sort of request.
type Kind struct {
	// Name is the value of a group's "request" key.
	Name string
	// Keys are the keys of a group that apply to it, among those that only some kinds take.
	Keys []string
	// Input is the key of [workload] that names its files, and Example shows how.
	Input, Example string
	// Needs words the keys that a line of the prompt file must have for it.
	Needs string
	// ByCommand is set if a product command can take it although it is no chat.
	ByCommand bool
	// CheckModel, if set, says which files ask for another model than the server's, and what to do.
	CheckModel func(in *Inputs, model, server string) (problemByPath map[string]string)

	// lineKeys are the keys of a prompt line that it reads.
	lineKeys []string
	// sendsFiles is set if its lines name an [attachment].
	sendsFiles bool
	// fromLine reads a line of the prompt file. It returns nil if the line is not for this kind.
	fromLine func(l *line) (script, error)
	// own returns prompts that do not come from the prompt file, or nil if the group uses that file.
	own func(in *Inputs, group manifest.Group) *promptSet
	// warmup returns a request that is in no prompt set, and so leaves no
	// measured prompt in a cache. Without it, the group's own prompts are sent.
	warmup func(*Source) script
}

// script is one prompt on its way through a client: a single request, or a
// conversation with its history so far.
type script interface {
	// describe fills in what the plan needs to know of the prompt.
	describe(p *Prompt)
	// request completes the next call, and returns the bytes of text in it.
	request(s *Source, call *inference.Call) (bytes int, err error)
	// reply checks the outcome of that call, and keeps what the next one needs.
	reply(s *Source, row *trace.Request) []Note
}

// Note is something that the user should hear, once for each group and reason.
type Note struct {
	Reason, Message string
}

// Find returns the kind of that name, or nil.
func Find(name string) *Kind {
	if i := slices.Index(Names(), name); i >= 0 {
		return Kinds[i]
	}
	return nil
}

// Names lists the kinds.
func Names() []string {
	var names []string
	for _, kind := range Kinds {
		names = append(names, kind.Name)
	}
	return names
}

// Takes reports whether a key of a group applies to the kind.
func (k *Kind) Takes(key string) bool { return slices.Contains(k.Keys, key) }

// ForeignKeys lists the keys of a group that only other kinds take.
func (k *Kind) ForeignKeys() []string {
	var keys []string
	for _, other := range Kinds {
		for _, key := range other.Keys {
			if !k.Takes(key) && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// How a kind names the prompt file.
const (
	promptsKey     = "prompts"
	promptsExample = `name a file under [workload], as in prompts = "prompts.jsonl" (edgesoak init writes one)`
)

// selectionKeys are the keys by which a group picks from the prompt file.
var selectionKeys = []string{"classes", "mix", "order"}

// Fault is one thing wrong with an input file.
type Fault struct {
	Line    int // 0 for the file as a whole
	Message string
}

// Inputs holds all that a plan gives its groups to send.
type Inputs struct {
	// Prompts is nil without a prompt file.
	Prompts *PromptFile
	// System is the system message of each chat that has none of its own.
	System    string
	Decisions []Decision
	// Reference is nil if the plan names none, or if it is about to be made.
	Reference *reference.File
}
