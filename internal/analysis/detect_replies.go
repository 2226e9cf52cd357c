package analysis

import (
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

const (
	remedyRepeat = "The record cannot be trusted, so repeat the run."
	remedyUsage  = "Have the server or product report its usage, or judge latency_ms."
	remedyCounts = "Check the server or the proxy that counts them, or judge latency_ms."
	remedyPieces = "Ask for longer replies, or judge max_gap_ms or latency_ms."
)

var replyLength = evidence{metrics.Length, metrics.Deadline}

// replyDetectors find replies whose times, counts or lengths cannot carry a figure.
var replyDetectors = []detector{{
	code: "length_not_kept", effect: summary.BlocksPass, weakens: replyLength, looks: atGroup | atHeld, find: lengthNotKept,
	when:   "the plan asks for a fixed length, and replies stopped before it. It is only a note for up to 1 % of the replies",
	remedy: `Use a server that can ignore the end of text, or set length = "natural".`,
}, {
	code: "context_full", effect: summary.BlocksPass, weakens: replyLength, looks: atGroup | atHeld, find: contextFull,
	when: "replies stopped early because the context was full. It is only a note for up to 1 % of the replies, and for a product, " +
		"which may have a limit of its own",
	remedy: remedyContext,
}, {
	code: "false_token_count", effect: summary.BlocksPass, weakens: evidence{metrics.TokenCounts}, looks: atGroup | atHeld,
	find: func(_ *analyser, t target) findings { return falseCounts(t.successes()) },
	when: "a reply's token count is above `max_tokens`, or far too low for its text", remedy: remedyCounts,
}, {
	code: "tokens_uncounted", effect: summary.BlocksPass, weakens: evidence{metrics.TokenCounts},
	looks: atGroup | atHeld, find: tokensUncounted,
	when: "replies came with no token count. It is only a note, unless the limit is on a total and over 5 % of the successes have " +
		"no count",
	remedy: remedyUsage,
}, {
	code: "tpot_open", effect: summary.Note, looks: atGroup, find: func(_ *analyser, t target) findings { return openPaces(t.successes()) },
	when: "a reply came in pieces of unknown size, which leaves its TPOT over 10 % uncertain. So it gives none; see " +
		"`samples_missing`",
	remedy: remedyPieces,
}, {
	code: "times_out_of_order", effect: summary.BlocksPass, weakens: evidence{metrics.Timing},
	looks: atHeld, find: timesOutOfOrder, view: asReason,
	when:   "a reply's times are out of order, or over 5 % of the replies have no time of arrival",
	remedy: remedyRepeat,
}, {
	code: "schedule_missing", effect: summary.BlocksPass, weakens: evidence{metrics.Schedule},
	looks: atHeld, find: scheduleMissing, view: asReason,
	when:   "a request of an open loop has no scheduled time, or was sent over 10 ms before that time",
	remedy: remedyRepeat,
}, {
	code: "marks_stopped", effect: summary.BlocksPass, weakens: evidence{metrics.Marks}, looks: atHeld, find: marksStopped, view: asReason,
	when: "the product stopped sending marks: the last 5 % or more of the replies have none. Judging by the earlier replies, that " +
		"would happen by chance less than once in 100 times",
	remedy: "Read the product's log from then on.",
}, {
	code: "answers_unchecked", effect: summary.BlocksPass, weakens: evidence{metrics.Answers},
	looks: atHeld, find: answersUnchecked, view: asReason,
	when: "over 5 % of the answers to prompts with checks were not checked", remedy: remedyRepeat,
}, {
	code: "server_timings_false", effect: summary.BlocksPass, weakens: evidence{metrics.ServerTimers},
	looks: atHeld, find: falseTimers, view: asReason,
	when:   "over 5 % of replies lack the server's timings, or one has impossible ones",
	remedy: "Judge ttft_ms or tpot_ms, which edgesoak times itself.",
}, {
	code: "server_counters_still", effect: summary.BlocksPass, weakens: evidence{metrics.ServerTotals},
	looks: atHeld, find: stillCounters, view: asReason,
	when: "the server's counters did not move while it answered", remedy: "Judge the figures of the replies.",
}, {
	code: "cache_uncounted", effect: summary.BlocksPass, weakens: evidence{metrics.CacheCounts},
	looks: atHeld, find: cacheUncounted, view: asReason,
	when: "over 5 % of replies do not say how much was cached", remedy: "Use a server that reports cached tokens.",
}, {
	code: "tool_incomplete", effect: summary.BlocksPass, weakens: evidence{metrics.ToolOutput},
	looks: atHeld, find: toolIncomplete, view: asReason,
	when: "the tool gave too few repeats, a figure below 0, or a rate of 0", remedy: "Read the tool's output in the record's events.",
}, {
	code: "samples_missing", effect: summary.BlocksPass, weakens: everything, looks: atHeld, find: samplesMissing, view: asReason,
	when: "over 5 % of the replies that should give a figure did not", remedy: "See in the CSV report which replies lack it.",
}}

const remedyContext = "Give the server a larger context, or lower max_tokens."

// onlyOf finds that over 5 % of the requests lack something.
func onlyOf(requests metrics.List, has func(*Request) bool, what string) findings {
	n := requests.Count(has)
	return sawIf(float64(n) < summary.MinCoverage*float64(requests.Len()), "only %d of %d replies %s", n, requests.Len(), what)
}

// anyOf finds that any of the requests has a fault.
func anyOf(requests metrics.List, faulty func(*Request) bool, what string) findings {
	n := requests.Count(faulty)
	return sawIf(n > 0, "%d of %d replies %s", n, requests.Len(), what)
}

// toleratedShort is the share of replies that may stop early without moving a figure.
const toleratedShort = 0.01

func lengthNotKept(a *analyser, t target) findings {
	successes := t.successes()
	short := successes.Filter(func(r *Request) bool { return !r.FullLength && r.Traits.Streams && a.test.Find(r.Group).FixedLength })
	if short.Len() == 0 {
		return nil
	}
	first, how := short.At(0), "cannot be shown to have reached the fixed length"
	if lengths := metrics.Distribute(short, func(r *Request) float64 { return r.OutputTokens }); lengths != nil {
		how = fmt.Sprintf("stopped short of the fixed length, typically at %g of %d tokens", lengths.P50, a.test.Find(first.Group).MaxTokens)
	}
	found := saw("%d of %d replies %s", short.Len(), successes.Len(), how).
		noteIf(float64(short.Len()) <= toleratedShort*float64(successes.Len()))
	if first.CutByContext {
		return found.remedy(remedyContext)
	}
	return found
}

func contextFull(_ *analyser, t target) findings {
	if t.figures.CutByContext == 0 {
		return nil
	}
	successes := t.successes()
	n := successes.Count(func(r *Request) bool { return r.CutByContext })
	return sawIf(n > 0, "%d of %d replies stopped short of max_tokens because the context was full", n, successes.Len()).
		noteIf(float64(n) <= toleratedShort*float64(successes.Len()) || t.figures.Via == manifest.ViaProduct)
}

func falseCounts(requests metrics.List) findings {
	return anyOf(requests, func(r *Request) bool { return r.FalseCount },
		"came with a token count that cannot be true (above max_tokens, or too few for the text)").remedy(remedyCounts)
}

func openPaces(requests metrics.List) findings {
	return anyOf(requests, func(r *Request) bool { return r.PaceOpen },
		"came in uneven pieces with no running token count, which leaves the time per token open").remedy(remedyPieces)
}

// whyNoPace explains a figure of tokens that replies did not give.
func whyNoPace(row *metrics.Figure, successes metrics.List) findings {
	if !slices.Contains(row.Evidence, metrics.TokenCounts) {
		return nil
	}
	uncounted := anyOf(successes, func(r *Request) bool { return !known(r.OutputTokens) }, "came with no token count").remedy(remedyUsage)
	inOneBurst := func(r *Request) bool { return r.InOneBurst }
	bursts := anyOf(successes, inOneBurst, "were ready before they were sent, which shows nothing of the pace").
		remedy("Turn off the buffering in the server or its proxy, or judge latency_ms.")
	return firstOf(falseCounts(successes), uncounted, openPaces(successes), bursts)
}

func tokensUncounted(_ *analyser, t target) findings {
	if t.metric.Row == nil {
		n := t.window.requests.Count(func(r *Request) bool {
			return known(r.FirstTokenMS) && !known(r.OutputTokens) && !r.FalseCount && !r.Unfinished()
		})
		return sawIf(t.figures.OutputTokens != nil && n > 0, "%s came with no token count, so the token totals are too low or not given",
			human.Count(n, "response")).noteIf(true)
	}
	// The server's own counters stand in for a product's missing counts, so a total may be known without them.
	if t.figures.Tokens != nil || t.metric.Row.Sample != nil {
		return nil
	}
	return onlyOf(t.successes(), func(r *Request) bool { return !r.Traits.Streams || known(r.OutputTokens) }, "came with a token count")
}

// samplesMissing keeps a distribution or a ratio from resting on the few replies that happened to give it.
func samplesMissing(_ *analyser, t target) findings {
	row := t.metric.Row
	if figure, isMedian := strings.CutSuffix(t.metric.Statistic(), "_p50"); isMedian && t.metric.ComparesTimes() {
		if median, err := metrics.Parse(figure + "_ms.p50"); err == nil {
			row = median.Row
		}
	}
	if row.Sample == nil && row.Ratio == nil || t.metric.Statistic() == "n" {
		return nil
	}
	expected := t.window.requests.Filter(func(r *Request) bool {
		return (r.Succeeded() || row.OfAttempts) && t.metric.Selects(r) && (row.Expected == nil || row.Expected(r))
	})
	return onlyOf(expected, row.Gives, "gave this figure").with(func(f *summary.Finding) {
		cause := firstOf(whyNoPace(row, expected), saw("the others may be worse"))[0]
		f.Message, f.Remedy = f.Message+": "+cause.Message, cause.Remedy
	})
}

func timesOutOfOrder(_ *analyser, t target) findings {
	successes := t.successes()
	return firstOf(anyOf(successes, func(r *Request) bool { return r.Disordered }, "have times that are out of order"),
		onlyOf(successes, func(r *Request) bool { return known(r.LatencyMS) || known(r.FirstTokenMS) }, "have a time of arrival"))
}

func scheduleMissing(_ *analyser, t target) findings {
	const earlyMS = -10
	if t.group == nil || t.group.plan.Rate == 0 {
		return nil
	}
	// The later turns of a conversation follow an answer, and no schedule.
	unscheduled := func(r *Request) bool { return r.ConversationTurn <= 1 && !(r.LatenessMS() > earlyMS) }
	return anyOf(t.successes(), unscheduled, "have no scheduled time, or one after they were sent")
}

// marksStopped lets a span be in some requests only, but not stop for good.
func marksStopped(_ *analyser, t target) findings {
	const unlikely = 0.01
	successes := t.successes()
	marked := func(r *Request) bool {
		return len(r.Spans) > 0 || known(r.FirstVisibleMS) || known(r.Number(metrics.FirstAudio.Name))
	}
	until, at := successes.Len(), successes.Cursor()
	for until > 0 && !marked(at(until-1)) {
		until--
	}
	chance, skipped := 1.0, 1-float64(successes.Count(marked))/float64(until+1)
	for range successes.Len() - until {
		chance *= skipped
	}
	return sawIf(float64(until) < summary.MinCoverage*float64(successes.Len()) && chance < unlikely,
		"the product's marks stopped after %d of %d replies", until, successes.Len())
}

// answersUnchecked needs a prompt whose answer was checked once to have been checked every time.
func answersUnchecked(_ *analyser, t target) findings {
	type question struct {
		promptID string
		turn     uint16
	}
	successes, hasChecks := t.successes(), map[question]bool{}
	for r := range successes.Values() {
		if r.AnswerChecked {
			hasChecks[question{r.PromptID, r.ConversationTurn}] = true
		}
	}
	toCheck := successes.Filter(func(r *Request) bool { return hasChecks[question{r.PromptID, r.ConversationTurn}] })
	return onlyOf(toCheck, func(r *Request) bool { return r.AnswerChecked }, "to prompts with checks were checked")
}

func falseTimers(_ *analyser, t target) findings {
	successes := t.successes()
	impossible := func(r *Request) bool {
		s := r.Server
		return s != nil && (s.PromptMS < 0 || s.PredictedMS < 0 || s.PredictedMS == 0 && s.PredictedTokens > 1 ||
			(s.PromptMS+s.PredictedMS)/2 > r.DoneMS-r.SentMS)
	}
	return firstOf(onlyOf(successes, func(r *Request) bool { return r.Server != nil }, "came with the server's own timings"),
		anyOf(successes, impossible, "came with timings that cannot be true"))
}

func stillCounters(_ *analyser, t target) findings {
	return sawIf(t.figures.Via == manifest.ViaServer && t.figures.Success > 0 && !(orNaN(t.figures.Counters.PredictedTokens) > 0),
		"the server's counters stood still while it answered")
}

func cacheUncounted(_ *analyser, t target) findings {
	counted := func(r *Request) bool { return known(r.CachedTokens) && known(r.InputTokens) }
	return onlyOf(t.successes(), counted, "say how much of their prompt was cached")
}

func toolIncomplete(_ *analyser, t target) findings {
	repeats, planned := t.figures.Tool[t.metric.Name()], t.group.plan.Requests
	return firstOf(sawIf(repeats.N < planned, "the tool gave %d of %s", repeats.N, human.Count(planned, "repeat")),
		sawIf(repeats.Min < 0 || repeats.Min == 0 && strings.HasSuffix(t.metric.Name(), "_per_s"),
			"the tool gave %g, which cannot be true", repeats.Min))
}
