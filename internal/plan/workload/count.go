package workload

import (
	"slices"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
)

// Tokenizer returns the length of a call's prompt, if the server can tell it without running the prompt.
type Tokenizer func(inference.Call) (tokens int, ok bool)

// countKey names one prompt of the file, as one engine counts it.
type countKey struct {
	engine string
	index  int32
}

func (s *Source) countKey(index int32) countKey {
	if s.group.Via != manifest.ViaServer {
		return countKey{} // a product makes a prompt of its own
	}
	return countKey{s.group.Engine, index}
}

// Length is the size of one prompt by a server's count.
type Length struct {
	PromptID string
	Tokens   int
}

// CountTokens learns the length of a group's prompts, so that a request which
// fails keeps it. It returns those that no earlier group has had counted.
func (t *Traffic) CountTokens(group manifest.Group, count Tokenizer) []Length {
	if !metrics.KindOf(group.Kind).Streams || group.Via != manifest.ViaServer {
		return nil
	}
	s := t.Source(group)
	if !s.selection.FromFile || s.selection.kind.sendsFiles { // what a file will say is not known yet
		return nil
	}
	var lengths []Length
	for _, index := range s.selection.worthCounting() {
		// A tokenizer does not know what an image costs.
		if _, done := t.tokens[s.countKey(index)]; done || s.selection.set.prompts[index].flags&hasImages != 0 {
			continue
		}
		request := s.unmeasured(index)
		if tokens, ok := count(request.Call); ok {
			t.tokens[s.countKey(index)] = tokens
			lengths = append(lengths, Length{request.PromptID, tokens})
		}
	}
	return lengths
}

// worthCounting keeps a large file from delaying the run by minutes: it picks
// the prompts that are sent first, and those most likely to be too long.
func (s Selection) worthCounting() []int32 {
	const first, longest = 2000, 100
	if s.Len() <= first+longest {
		return s.indexes
	}
	rest := slices.Clone(s.indexes[first:])
	slices.SortStableFunc(rest, func(a, b int32) int { return int(s.set.prompts[b].Bytes - s.set.prompts[a].Bytes) })
	return slices.Concat(s.indexes[:first], rest[:longest])
}
