package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestDraftedRepeatsOfAPromptAreNoEvidenceOfSpeed(t *testing.T) {
	for repeats, codes := range map[int][]string{0: nil, 1: nil, 18: {"drafts_remembered"}} {
		f := newFixture(t)
		f.plan("B")
		f.atMost("B", "ttft_ms.p50", 500)
		f.atMost("B", "tpot_ms.p50", 500)
		for i, row := range f.replies("B", 1000, 30) {
			row.DraftTokens, row.PromptRepeated = 8, i < repeats
		}
		f.analyse().expectBlocked(codes, "B tpot_ms.p50")
	}
}

func TestACutReplyUnderATemplateThatOpensTheReasoning(t *testing.T) {
	for form, codes := range map[string][]string{"tags": nil, "closing_tag": {"reasoning_unclosed"}} {
		f := newFixture(t)
		f.plan("B")
		f.atMost("B", "ttft_ms.p50", 500)
		rows := f.replies("B", 1000, 10)
		rows[0].FinishReason, rows[0].MaxTokens, rows[9].Reasoning = "length", 10, form
		f.analyse().expectBlocked(codes, "B ttft_ms.p50", "B failure_rate", "B dropped")
	}
}

func TestReasoningThatWasNotSentIsNoPartOfThePace(t *testing.T) {
	// Each reply has 20 deliveries, 10 ms apart.
	for name, c := range map[string]struct {
		edit func(*trace.Request)
		tpot any
	}{
		"counted apart":        {func(r *trace.Request) { r.ReasoningTokens = 40 }, 10},
		"and in the last one":  {func(r *trace.Request) { r.ReasoningTokens, r.LastDeliveryTokens = 40, 60 }, 10},
		"in a running count":   {func(r *trace.Request) { r.ReasoningTokens, r.FirstDeliveryTokens, r.LastDeliveryTokens = 40, 41, 60 }, 10},
		"outside the count":    {func(r *trace.Request) { r.ReasoningTokens, r.OutputTokens = 40, new(20) }, 10},
		"sent as a summary":    {func(r *trace.Request) { r.ReasoningTokens, r.Reasoning = 43, trace.ReasoningApart }, nil},
		"not told of":          {func(r *trace.Request) { r.FirstDeliveryBytes, r.TextBytes = 5, 100 }, nil},
		"three tokens at once": {func(r *trace.Request) { r.FirstDeliveryBytes, r.TextBytes = 12, 240 }, 3.333333},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.plan("B")
			row := f.reply("B", 1000, 400, 10, 20)
			row.OutputTokens, row.GapUnit = new(60), trace.GapChunk
			c.edit(row)
			f.analyse().expect("B", figures{"tpot_ms.p50": c.tpot})
		})
	}
}

func TestAnAnswerThatWasReadyBeforeItWasSentHasNoPace(t *testing.T) {
	for name, c := range map[string]struct {
		ttftMS, paceMS float64
		server         *trace.ServerTimings
		tpot           any
	}{
		"sent in a burst":               {3000, 0.2, nil, nil},
		"and the server was slower":     {3000, 0.2, &trace.ServerTimings{PredictedTokens: 60, PredictedMS: 2900}, nil},
		"a tiny model after a queue":    {3000, 0.2, &trace.ServerTimings{PredictedTokens: 60, PredictedMS: 12}, 0.2},
		"a tiny model with no timer":    {5, 0.2, nil, 0.2},
		"a usual pace after a long one": {60000, 20, nil, 20},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.plan("B")
			f.reply("B", 1000, c.ttftMS, c.paceMS, 60).Server = c.server
			f.analyse().expect("B", figures{"tpot_ms.p50": c.tpot})
		})
	}
}

func TestASilenceBeforeTheEndCountsAgainstTheDeadline(t *testing.T) {
	for silenceMS, want := range map[float64]summary.Verdict{20: summary.Accepted, 300: summary.Rejected} {
		f := newFixture(t)
		f.plan("B", slo(manifest.SLO{DeadlineMS: new(200.0)}))
		f.atLeast("B", "slo_attainment", 0.5)
		for i := range 30 {
			f.reply("B", 1000*float64(i+1), 20, 10, 5).DoneMS += silenceMS
		}
		if got := f.analyse().Verdict; got != want {
			t.Errorf("after %g ms of silence: %s", silenceMS, got)
		}
	}
}
