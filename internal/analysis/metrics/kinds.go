package metrics

import "edgesoak/internal/record/manifest"

// Kinds says what each kind of request gives. Whatever reads a run asks here, and never names a kind.
// Reports show the kinds in this order.
var Kinds = []*Kind{
	{
		Name: manifest.KindChat, Noun: "chat", Requests: true, Streams: true,
		Numbers: []string{ScoredTokens, SurpriseSum}, Figures: []*Figure{Surprise},
		FirstOutput: commonFigure("ttft_ms"), LongestPause: commonFigure("max_gap_ms"),
		Headline: []string{
			"ttft_ms.p50", "ttft_ms.p95", "tpot_ms.p50", "max_gap_ms.p95", "latency_ms.p50", "tokens_per_s", "goodput_tokens_per_s",
		},
	}, {
		Name: manifest.KindDecision, Noun: "decision", Requests: true,
		Numbers:  []string{"questions", "rows"},
		Figures:  append(totalAndRate("questions", "questions decided"), totalAndRate("rows", "rows that the model scored")...),
		Headline: latencyAnd("questions_per_s", "rows_per_s"),
	}, {
		Name: "embedding", Noun: "embedding", Requests: true,
		Numbers: []string{"inputs"}, Figures: inputFigures, Headline: latencyAnd("inputs_per_s"),
	}, {
		Name: "rerank", Noun: "rerank", Requests: true,
		Numbers: []string{"inputs"}, Figures: inputFigures, Headline: latencyAnd("inputs_per_s"),
	},
	fidelityKind, voiceKind, transcriptionKind, speechKind,
}

var inputFigures = totalAndRate("inputs", "texts embedded, or documents ranked")

// totalAndRate gives the figures NUMBER and NUMBER_per_s, of a number that counts a request's work.
func totalAndRate(number, meaning string) []*Figure {
	return []*Figure{{
		Name: number, Label: number, Meaning: meaning, Advice: adviceLonger,
		Evidence: on(Work), Grows: true, Total: OfSuccesses(number),
	}, {
		Name: number + "_per_s", Unit: PerSecond, Better: Higher, Label: number + "/s", Meaning: meaning + " in a second", Advice: advicePace,
		Evidence: on(Work, Timing), Rate: OfSuccesses(number),
	}}
}

// latencyAnd is the headline of a kind whose users wait for the whole reply.
func latencyAnd(own ...string) []string {
	return append([]string{"latency_ms.p50", "latency_ms.p95", "latency_ms.p99", "requests_per_s", "goodput_requests_per_s"}, own...)
}
