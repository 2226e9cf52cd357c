package chat

import (
	"math"
	"slices"

	"edgesoak/trace"
)

// tally keeps the times of a reply's deliveries and the server's counts. A
// delivery is an event that holds generated text.
type tally struct {
	deliveries      int
	firstMS, lastMS float64
	toolCallMS      float64 // of the first
	reasoned        bool    // reasoning came in a field of its own
	gaps            []float64

	// The server's latest word on each.
	input, cached, output float64
	reasoning, drafts     float64 // 0 if not given
	// countedNothing is set if the latest count of the output was 0.
	countedNothing bool
	timings        trace.ServerTimings
	hasTimings     bool

	// opening counts the deliveries that arrived together with the first.
	opening int
	// The running totals at the first delivery, at the last of the opening
	// ones, and at the last of all.
	atFirst, atOpening, atLast float64
	// The answer text in the opening deliveries, and in all. hidden is set by a delivery whose size is not known.
	openingBytes, textBytes int
	hidden                  bool
	// uneven is set once the total has moved by other than one between deliveries.
	uneven bool
}

func newTally(maxTokens int) tally {
	return tally{
		gaps:       make([]float64, 0, min(max(maxTokens, 16), 1024)),
		toolCallMS: absent, input: absent, cached: absent, output: absent,
		atFirst: absent, atOpening: absent, atLast: absent,
	}
}

func (t *tally) add(c *chunk, arrivedMS float64) {
	total := t.count(c)
	if len(c.content) == 0 && !c.toolCall && c.reasoning == nil {
		return
	}
	if c.toolCall && t.toolCallMS == absent {
		t.toolCallMS = arrivedMS
	}
	t.reasoned = t.reasoned || c.reasoning != nil
	if t.deliveries == 0 {
		t.firstMS, t.atFirst = arrivedMS, total
	} else {
		t.gaps = append(t.gaps, math.Round((arrivedMS-t.lastMS)*1000)/1000)
		t.uneven = t.uneven || total != t.atLast+1
	}
	t.deliveries++
	t.lastMS, t.atLast = arrivedMS, total
	t.textBytes, t.hidden = t.textBytes+len(c.content), t.hidden || c.reasoning != nil || c.toolCall
	if arrivedMS == t.firstMS {
		t.opening, t.atOpening, t.openingBytes = t.deliveries, total, t.textBytes
	}
}

// count takes an event's figures, and returns its running total of output
// tokens if it has one. Some servers fill "usage" with zeros until the end.
func (t *tally) count(c *chunk) (total float64) {
	if c.promptN != absent && c.promptMS != absent && c.predictedN != absent && c.predictedMS != absent {
		t.timings = trace.ServerTimings{
			PromptTokens: int(c.promptN), PromptMS: c.promptMS,
			PredictedTokens: int(c.predictedN), PredictedMS: c.predictedMS,
		}
		t.hasTimings = true
	}
	if c.cacheN != absent && c.promptN != absent {
		t.input, t.cached = c.cacheN+c.promptN, c.cacheN
	}
	if c.promptTokens > 0 {
		t.input = c.promptTokens
	}
	if c.cachedTokens != absent {
		t.cached = c.cachedTokens
	}
	t.reasoning, t.drafts = max(t.reasoning, c.reasoningTokens), max(t.drafts, c.draftN)
	if c.outputTokens != absent {
		t.countedNothing = c.outputTokens == 0
	}
	switch {
	case c.outputTokens > 0:
		t.output = c.outputTokens
	case c.predictedN > 0:
		t.output = c.predictedN
	default:
		return absent
	}
	return t.output
}

// fill needs row.Reasoning to be set.
func (t *tally) fill(row *trace.Request) {
	row.InputTokens, row.CachedTokens, row.OutputTokens = known(t.input), known(t.cached), known(t.output)
	row.ReasoningTokens, row.DraftTokens = int(t.reasoning), int(t.drafts)
	if t.hasTimings {
		row.Server = new(t.timings)
	}
	if t.deliveries == 0 {
		return
	}
	row.FirstTokenMS, row.LastContentMS = new(t.firstMS), new(t.lastMS)

	// Without running totals, as many tokens as deliveries still means one in each.
	oneEach := t.output == float64(t.deliveries) || t.atFirst == absent && row.Reasoning == "" && t.output-t.reasoning == float64(t.deliveries)
	row.GapsMS, row.GapUnit = t.gaps, trace.GapChunk
	if oneEach || t.atFirst != absent && !t.uneven {
		row.GapUnit = trace.GapToken
	}
	if oneEach {
		t.atOpening = float64(t.opening)
	}
	if t.atFirst == absent && t.output != absent && !oneEach && !t.hidden {
		row.FirstDeliveryBytes, row.TextBytes = t.openingBytes, t.textBytes
	}
	if t.atOpening > 1 {
		row.FirstDeliveryTokens = int(t.atOpening)
	}
	if t.atLast != absent {
		row.LastDeliveryTokens = int(t.atLast)
	}
	if t.deliveries > 1 && t.opening == t.deliveries {
		// Everything came at once, as through a proxy that buffers: that is one
		// delivery, and shows nothing of the pace.
		row.GapsMS, row.GapUnit = t.gaps[:0], trace.GapChunk
	}
}

// silenceBefore returns the wait from the last delivery to the reply's end, or 0 if that is no longer than a pause may be.
func (t *tally) silenceBefore(endMS float64) float64 {
	const leastMS, timesLongestGap = 100, 3
	silence := endMS - t.lastMS
	if t.deliveries == 0 || silence < leastMS || len(t.gaps) > 0 && silence < timesLongestGap*slices.Max(t.gaps) {
		return 0
	}
	return silence
}

func known(count float64) *int {
	if count == absent {
		return nil
	}
	return new(int(count))
}
