package metrics

import "edgesoak/internal/record/manifest"

const adviceFidelity = "Read the worst prompts under Answers. Try a finer quantization of the weights or of the KV cache. " +
	"If another unit passes with the same files, this device or its server's build is at fault."

var fidelityKind = &Kind{
	Name: manifest.KindFidelity, Noun: "fidelity check", Requests: true,
	Numbers:  []string{"positions", "same_top", "kl_sum"},
	Texts:    []string{"reference_answer", "worst_after", "worst_reference", "worst_server"},
	Headline: []string{"fidelity.same_top_token", "fidelity.kl", "fidelity.tokens"},
	Figures: []*Figure{{
		Name: "fidelity.same_top_token", Unit: Share, Better: Higher, Label: "same top token",
		Meaning: "share of positions at which the likeliest token is the reference's", Advice: adviceFidelity,
		Evidence: on(Work, Probabilities), Ratio: SumOver("same_top", "positions"),
	}, {
		Name: "fidelity.kl", Better: Lower, Label: "KL divergence",
		Meaning: "mean distance of the probabilities from the reference's", Advice: adviceFidelity,
		Evidence: on(Work, Probabilities), Ratio: SumOver("kl_sum", "positions"),
	}, {
		Name: "fidelity.tokens", Label: "positions", Meaning: "positions compared with the reference", Advice: advicePrompts,
		Evidence: on(Work), Grows: true, Total: OfSuccesses("positions"),
	}},
}

// The numbers that 'edgesoak score' adds to the row of a chat.
const (
	ScoredTokens = "scored_tokens"
	SurpriseSum  = "surprise_sum"
)

// Surprise is the figure of a chat group that 'edgesoak score' gives.
var Surprise = &Figure{
	Name: "fidelity.surprise", Better: Lower, Label: "surprise",
	Meaning: "how much less likely a trusted model finds the tokens written than its own first choices", Advice: adviceFidelity,
	Applies: when(canBeScored), Evidence: on(Work, Probabilities), Ratio: SumOver(SurpriseSum, ScoredTokens),
	// A sample of the answers is scored.
	Expected: func(r *Request) bool { return known(r.Number(ScoredTokens)) },
}

func canBeScored(_ Metric, g GroupTraits) string {
	return unless(!g.Unscorable, `only the answers of a server to the prompt file can be scored, and only with length = "natural"`)
}
