package workload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/plan/stepping"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// A fidelity request leads the server through the reference's answer to one prompt.
var fidelityKind = Kind{
	Name:     manifest.KindFidelity,
	Keys:     slices.Concat(selectionKeys, []string{"max_tokens"}),
	Input:    promptsKey,
	Example:  promptsExample,
	Needs:    `"prompt", "messages" or "turns", with no image`,
	fromLine: readFidelity,
	warmup:   func(*Source) script { return &fidelity{chat: plainChat(warmupText)} },
}

// fidelity takes only the first turn of a conversation: the later ones depend on the server's own answers.
type fidelity struct {
	chat *chat
	// promptID is empty for the warm-up, which is an ordinary short chat.
	promptID string
}

func readFidelity(l *line) (script, error) {
	isChat := l.keys["prompt"] != nil || l.keys["messages"] != nil || l.keys["turns"] != nil
	// Inside a text these quotes would be escaped, so only a key matches.
	hasImage := len(l.keys["images"]) > len("[]") ||
		bytes.Contains(l.keys["turns"], []byte(`"images"`)) || bytes.Contains(l.keys["messages"], []byte(`"image_url"`))
	switch {
	case !isChat || hasImage:
		return nil, nil
	case l.firstReading:
		return &fidelity{}, nil // the chat kind checks the line
	}
	read, err := readChat(l)
	if err != nil {
		return nil, err
	}
	return &fidelity{chat: read.(*chat), promptID: l.id}, nil
}

// describe adds nothing: the same line is a chat too.
func (f *fidelity) describe(*Prompt) {}

func (f *fidelity) request(s *Source, call *inference.Call) (int, error) {
	const warmupTokens = 4
	most := call.MaxTokens
	size, err := f.chat.request(s, call)
	if call.MaxTokens = min(call.MaxTokens, most); f.promptID == "" {
		call.MaxTokens = min(most, warmupTokens)
	} else if file := s.traffic.inputs.Reference; file != nil { // without one, the reference is being made
		positions := call.MaxTokens
		call.Steps = func(ctx context.Context, row *trace.Request) error { return f.step(ctx, s, positions, row) }
	}
	return size, err
}

func (f *fidelity) step(ctx context.Context, s *Source, positions int, row *trace.Request) error {
	answer := s.traffic.inputs.Reference.Answer(f.promptID) // the plan has checked that there is one
	tally, err := stepping.Compare(ctx, s.Engine(), answer, stepping.Options{Positions: positions})
	row.InputTokens = &answer.PromptTokens
	row.SetText("reference_answer", answer.Text(positions))
	if err != nil {
		row.AnswerBroken = errors.Is(err, inference.ErrNotNumbers)
		return err
	}
	row.SetNumber("positions", float64(tally.Positions))
	row.SetNumber("same_top", float64(tally.SameTop))
	row.SetNumber("kl_sum", tally.KLSum)
	if worst := tally.Worst; worst != nil {
		const shownBefore = 60
		before := []rune(answer.Text(worst.Position))
		row.SetText("worst_after", string(before[max(len(before)-shownBefore, 0):]))
		row.SetText("worst_reference", worst.Reference)
		row.SetText("worst_server", worst.Server)
	}
	return nil
}

func (f *fidelity) reply(*Source, *trace.Request) []Note { return nil }

// Question is the first turn of one prompt, as a group sends it.
type Question struct {
	PromptID string
	Line     int
	Call     inference.Call
}

// Questions yields each prompt of a fidelity group once, in the file's order.
func (in *Inputs) Questions(group manifest.Group) iter.Seq[Question] {
	return func(yield func(Question) bool) {
		s := NewTraffic(in, 0, false).Source(group)
		for _, index := range s.selection.indexes {
			request := s.unmeasured(index) // with no image there is no file that could be missing
			request.Call.Steps = nil
			if !yield(Question{request.PromptID, int(s.selection.set.prompts[index].Line), request.Call}) {
				return
			}
		}
	}
}

// CheckReference says how a group's prompts differ from those that the reference answered.
func (in *Inputs) CheckReference(group manifest.Group) *Fault {
	for question := range in.Questions(group) {
		switch answer := in.Reference.Answer(question.PromptID); {
		case answer == nil:
			return &Fault{question.Line,
				fmt.Sprintf("the reference has no answer to the prompt %q, which group %s sends", question.PromptID, group.Name)}
		case answer.Asked != stepping.Asked(question.Call):
			return &Fault{question.Line,
				fmt.Sprintf("the prompt %q, or its system message, has changed since the reference answered it", question.PromptID)}
		}
	}
	return nil
}

// leastCheckTime covers loading a model on demand, and one short prompt on a slow board.
const leastCheckTime = 10 * time.Minute

// CheckServer makes sure that a running server can be compared with the reference on a group's prompts.
// contextTokens is what one of its slots holds, or nil if that is not known.
func (in *Inputs) CheckServer(ctx context.Context, server *inference.Server, group manifest.Group, contextTokens *int) error {
	ctx, cancel := context.WithTimeout(ctx, max(trace.Duration(group.TimeoutMS), leastCheckTime))
	defer cancel()
	shortestID, shortest := "", 0
	for question := range in.Questions(group) {
		answer := in.Reference.Answer(question.PromptID)
		if err := stepping.CheckPrompt(ctx, server, question.Call, answer); err != nil {
			return err
		}
		if need := answer.PromptTokens + min(question.Call.MaxTokens, len(answer.Positions)); contextTokens != nil && need >= *contextTokens {
			return fmt.Errorf("the prompt %q and its answer take %d tokens, and a slot holds %d; give the server a larger context, "+
				"or leave the prompt out with classes", question.PromptID, need, *contextTokens)
		}
		if answer.PromptTokens <= cmp.Or(shortest, answer.PromptTokens) {
			shortestID, shortest = question.PromptID, answer.PromptTokens
		}
	}
	return stepping.CheckFirstStep(ctx, server, in.Reference.Answer(shortestID))
}
