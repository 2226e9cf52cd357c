package analysis

import (
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// serverDetectors find a server that did other work, or less, than its replies suggest.
var serverDetectors = []detector{
	voids("setup_changed",
		"a later launch or load of the engine differs from the manifest: its backend, layers, context, build or model files",
		"Read the server's log of that launch. Free the GPU's memory, leave the model's files alone, and run again."),
	voids("wrong_model",
		"a reply names a model that is not the plan's. Or the server lists only other models, and its replies name no model",
		"Load the plan's model, or set model to a name that the server lists."),
	{
		code: "drafts_remembered", effect: summary.BlocksPass, weakens: boardState, looks: atGroup | atHeld, find: draftsRemembered,
		when: "the server used speculative decoding on a prompt that it had answered before, which is faster than on a new one. It is " +
			"only a note if that touches at most 5 % of the replies, or if the limit is on the wait for the first token",
		remedy: "Give the plan as many different prompts as it sends requests, or turn speculative decoding off.",
	}, {
		code: "reasoning_unclosed", effect: summary.BlocksPass, weakens: evidence{metrics.Timing, metrics.Work, metrics.Answers},
		looks: atGroup | atHeld, find: reasoningUnclosed,
		when: "the chat template opens the reasoning, and `max_tokens` cut some replies before the closing tag. Their text may be all " +
			"reasoning",
		remedy: "Raise max_tokens, turn reasoning off, or have the server send it apart from the answer.",
	},
}

// draftsRemembered finds replies that a drafter may have copied from its own earlier answer.
func draftsRemembered(_ *analyser, t target) findings {
	successes := t.successes()
	repeats := successes.Filter(func(r *Request) bool { return r.DraftedRepeat })
	few := float64(repeats.Len()) <= (1-summary.MinCoverage)*float64(successes.Len())
	// Drafting begins after the first token, so it shortens the wait for an answer only by way of its reasoning.
	beforeDrafts := t.metric.Row != nil && slices.Contains([]string{"ttft_ms", "startup_ms"}, t.metric.Figure()) &&
		repeats.Count(func(r *Request) bool { return r.Reasoned }) == 0
	return sawIf(repeats.Len() > 0, "%d of %d replies were to a prompt that the server had answered before, and it drafted their tokens, "+
		"which is much faster for an answer that it remembers", repeats.Len(), successes.Len()).noteIf(few || beforeDrafts)
}

// reasoningUnclosed finds replies that look like answers only because they ended before their closing tag.
func reasoningUnclosed(a *analyser, t target) findings {
	if t.group == nil || !a.templateOpensReasoning(t.group.plan) {
		return nil
	}
	return anyOf(t.successes(), func(r *Request) bool { return (r.CutByMaxTokens || r.CutByContext) && !r.Reasoned },
		"were cut short with no closing tag, although this server's template opens the reasoning, so they may hold no answer")
}

func (a *analyser) templateOpensReasoning(plan *manifest.Group) bool {
	for _, g := range a.groups {
		if g.plan.Engine == plan.Engine && g.plan.Via == plan.Via &&
			g.whole.requests.Count(func(r *Request) bool { return r.OnlyClosingTag }) > 0 {
			return true
		}
	}
	return false
}
