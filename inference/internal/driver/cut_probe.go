package driver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"edgesoak/trace"
)

// CutProber is the driver of a server whose replies do not show that a prompt was cut.
type CutProber interface {
	// ProbeCut reports whether the server would answer a chat after leaving out part of it.
	ProbeCut(ctx context.Context, call Call) (bool, error)
}

const (
	// No context is smaller than this many tokens, and a token is at least a byte.
	smallestContext = 128
	// paddingWords are added to a prompt to see its count grow. Each is at least a token.
	paddingWords = 16
	// probePatience is the least that a probe gets, since a long prompt may take a board minutes.
	probePatience = 5 * time.Minute
)

var errNoCounts = errors.New("its replies do not count a prompt's tokens")

// ProbeCut sends the prompt at two lengths. If the server's count does not grow with the text, or is
// far below the number of words, the server has dropped some. The added words go first, where most servers cut.
func (o *openAI) ProbeCut(ctx context.Context, call Call) (bool, error) {
	watched := o.ollama.Load() != nil || o.cutter.knowsContext()
	if watched || call.Route != "" || call.Steps != nil || len(call.messages()) < smallestContext {
		return false, nil
	}
	short, long, err := o.countTwice(ctx, call)
	// A server that refuses a prompt does not cut it, and the group's own figures will show that.
	if err != nil || short == notCounted {
		return false, err
	}
	grew := long == notCounted || long-short >= paddingWords/2
	if grew && short >= countWords(call.messages())*3/4 {
		return false, nil
	}
	// Some servers give the same count for any prompt.
	call.Messages, call.Text = nil, "Say hello."
	if short, long, err = o.countTwice(ctx, call); err != nil || long-short < paddingWords/2 {
		return false, errNoCounts
	}
	return true, nil
}

// notCounted stands for the count of a prompt that the server refused.
const notCounted = -1

func (o *openAI) countTwice(ctx context.Context, call Call) (short, long int, err error) {
	if short, err = o.countByAsking(ctx, call); err != nil || short == notCounted {
		return short, notCounted, err
	}
	if call.Messages, err = withPadding(call.messages()); err != nil {
		return 0, 0, err
	}
	long, err = o.countByAsking(ctx, call)
	return short, long, err
}

// countByAsking leaves nothing in the server's cache that a measured request could use.
func (o *openAI) countByAsking(ctx context.Context, call Call) (int, error) {
	call.ID, call.Ready, call.Timeout = "cut-probe", nil, max(call.Timeout, probePatience)
	call.MaxTokens, call.Cache, call.Nonce = 1, cacheMiss, 0
	switch row := o.Do(ctx, call); {
	case row.InputTokens != nil && *row.InputTokens > 0:
		return *row.InputTokens, nil
	case row.ErrorCode == trace.ErrorHTTP || row.ErrorCode == trace.ErrorStream:
		return notCounted, nil
	case row.Status == trace.StatusSuccess || row.ErrorCode == trace.ErrorEmpty:
		return 0, errNoCounts
	default:
		return 0, errors.New("the probe failed: " + row.Error)
	}
}

// withPadding lengthens the first turn that is not the system's, since a server keeps that one.
func withPadding(messages json.RawMessage) (json.RawMessage, error) {
	var turns []json.RawMessage
	if err := json.Unmarshal(messages, &turns); err != nil {
		return nil, err
	}
	first := max(0, slices.IndexFunc(turns, func(text json.RawMessage) bool {
		var turn struct{ Role string }
		return json.Unmarshal(text, &turn) == nil && turn.Role != "system" && turn.Role != "developer"
	}))
	rest, _ := json.Marshal(turns[first:]) // it came from JSON
	rest, err := withPrefix(rest, strings.Repeat("please ", paddingWords))
	if err != nil {
		return nil, err
	}
	var padded []json.RawMessage
	_ = json.Unmarshal(rest, &padded) // it has just been written
	return json.Marshal(append(turns[:first], padded...))
}

// countWords leaves out the assistant's turns, from which a template may rightly drop the reasoning.
func countWords(messages json.RawMessage) (words int) {
	turns, _ := ollamaMessages(messages) // a chat with other parts than text and images counts as empty
	for _, turn := range turns {
		if turn.Role != "assistant" {
			words += len(strings.Fields(turn.Content))
		}
	}
	return words
}
