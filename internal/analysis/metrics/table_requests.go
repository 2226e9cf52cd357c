package metrics

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// Advice that several figures share.
const (
	adviceFirstText = "Shorten the prompt, keep its fixed opening in the server's cache, or use a smaller model."
	advicePace      = "Use a smaller model or quantization, a higher power mode, or fewer clients at once."
	adviceWhole     = "Ask for shorter replies, lower the load, or use a smaller model."
	adviceFailures  = "Read the first message of the failures, and the server's log at that time."
	adviceLoad      = "Lower the load, or give the server more slots."
	adviceLaunch    = "Use a smaller model file or faster storage, or keep the server running."
	adviceLonger    = "Let the group run for longer, or look at why requests fail."
	advicePrompts   = "Change the prompts, or max_tokens."
	adviceProduct   = "Mark the product's steps as spans, and shorten the longest."
	adviceCache     = "Check the group's cache setting, and whether its prompts share an opening."
)

// requestFigures are the fields of [summary.Requests].
var requestFigures = slices.Concat(timeAndCountFigures, answerFigures)

var timeAndCountFigures = []Figure{
	{
		Name: "ttft_ms", Unit: Millis, Better: Lower, Label: "TTFT", Meaning: "wait for the first answer text", Advice: adviceFirstText,
		Applies: when(streams), Evidence: on(Work, Timing),
		Sample: func(r *Request) float64 { return r.TTFTMS }, Timed: "sent to first answer text",
	}, {
		Name: "first_visible_ms", Unit: Millis, Better: Lower, Label: "first visible",
		Meaning: "wait for the first character on the display", Advice: adviceProduct,
		Applies: when(streams, viaProduct), Evidence: on(Work, Timing, Marks),
		Sample: func(r *Request) float64 { return r.FirstVisibleMS }, Timed: "sent to first character drawn",
	}, {
		Name: "tpot_ms", Unit: Millis, Better: Lower, Label: "TPOT", Title: "Token pace (TPOT)", Meaning: "time per token", Advice: advicePace,
		Applies: when(streams), Evidence: on(Work, Timing, TokenCounts),
		Sample: func(r *Request) float64 { return r.TPOTMS }, Expected: streamedOverTime, Timed: "first to last text, per token",
	}, {
		Name: "max_gap_ms", Unit: Millis, Better: Lower, Label: "max gap", Meaning: "longest pause in a reply",
		Advice:  "Another request's prompt stops the stream: lower the server's batch size, or the load.",
		Applies: when(streams), Evidence: on(Work, Timing),
		Sample: func(r *Request) float64 { return r.MaxGapMS }, Expected: streamedOverTime, Timed: "longest wait between deliveries",
	}, {
		Name: "latency_ms", Unit: Millis, Better: Lower, Label: "latency", Meaning: "wait for the whole reply", Advice: adviceWhole,
		Evidence: on(Work, Timing, Length), WholeReply: true,
		Sample: func(r *Request) float64 { return r.LatencyMS }, Timed: "sent to the last text or byte",
	}, {
		Name: "complete_ms", Unit: Millis, Better: Lower, Label: "complete",
		Meaning: "wait until the request has ended, with any work after its last text", Advice: adviceWhole,
		Evidence: on(Work, Timing, Length), WholeReply: true,
		Sample: func(r *Request) float64 { return Between(r.SentMS, r.DoneMS) }, Timed: "sent to the request's very end",
	}, {
		Name: "latency_from_schedule_ms", Unit: Millis, Better: Lower, Label: "latency from schedule",
		Meaning: "wait from the scheduled arrival", Advice: adviceWhole,
		Applies: when(openLoop), Evidence: on(Work, Timing, Schedule, Length), WholeReply: true,
		Sample:   func(r *Request) float64 { return summary.Round(r.LatencyMS + r.LatenessMS()) },
		Expected: hasSchedule, Timed: "scheduled arrival to the last text or byte",
	}, {
		// Lateness is edgesoak's own, whatever became of the request.
		Name: "lateness_ms", Unit: Millis, Better: Lower, Label: "lateness", Meaning: "how late edgesoak sent a request",
		Advice: "Leave a core free for edgesoak, or lower the rate.", Applies: when(openLoop), Evidence: on(Work),
		Sample: (*Request).LatenessMS, OfAttempts: true, Expected: hasSchedule, Timed: "scheduled arrival to dispatch",
	}, {
		Name: "startup_ms", Unit: Millis, Better: Lower, Label: "startup", Meaning: "launch to ready", Advice: adviceLaunch,
		Applies: when(cold), Evidence: on(Work, Timing),
		Sample: func(r *Request) float64 { return r.StartupMS }, Timed: "launch to ready",
	}, {
		Name: "cold_wait_ms", Unit: Millis, Better: Lower, Label: "cold wait", Meaning: "launch to first answer", Advice: adviceLaunch,
		Applies: when(cold), Evidence: on(Work, Timing),
		Sample: coldWait, Timed: "launch to first answer text or whole reply",
	}, {
		Name: "input_tokens", Label: "input tokens", Meaning: "tokens in a prompt", Advice: advicePrompts,
		Evidence: on(Work, PromptCounts), Sample: func(r *Request) float64 { return r.InputTokens }, Timed: "the server's count",
	}, {
		Name: "cached_tokens", Label: "cached tokens", Meaning: "tokens of a prompt that came from the cache", Advice: adviceCache,
		Applies: when(streams), Evidence: on(Work, CacheCounts),
		Sample: func(r *Request) float64 { return r.CachedTokens }, Timed: "the server's count",
	}, {
		Name: "output_tokens", Label: "output tokens", Meaning: "tokens in a reply", Advice: advicePrompts,
		Applies: when(streams), Evidence: on(Work, TokenCounts, Length),
		Sample: func(r *Request) float64 { return r.OutputTokens }, Timed: "the server's count",
	}, {
		Name: "server_timings.prompt_ms", Unit: Millis, Better: Lower, Label: "server's own prompt time",
		Meaning: "the server's own time for a prompt", Advice: adviceFirstText,
		Applies: when(streams), Evidence: on(Work, ServerTimers),
		Sample: serverTime(func(s *trace.ServerTimings) float64 { return s.PromptMS }), Timed: "its timer; no queue or transport",
	}, {
		Name: "server_timings.decode_ms", Unit: Millis, Better: Lower, Label: "server's own decode time",
		Meaning: "the server's own time for a reply", Advice: advicePace,
		Applies: when(streams), Evidence: on(Work, ServerTimers, Length),
		Sample: serverTime(func(s *trace.ServerTimings) float64 { return s.PredictedMS }), Timed: "its timer, from the first token",
	}, {
		Name: "server_timings.tpot_ms", Unit: Millis, Better: Lower, Label: "server's own TPOT",
		Meaning: "the server's own time per token", Advice: advicePace,
		Applies: when(streams), Evidence: on(Work, ServerTimers),
		Sample: serverTime(serverTPOT), Expected: streamedOverTime, Timed: "its decode time, per token",
	}, {
		Name: "server_timings.prompt_tokens_per_s", Unit: PerSecond, Better: Higher, Label: "prompt tokens/s",
		Meaning: "the server's own speed on prompts", Advice: advicePace,
		Applies: when(notRepeat, streams), Evidence: on(Work, ServerTimers), Fill: fillPromptSpeed,
	}, {
		Name: "server_timings.decode_tokens_per_s", Unit: PerSecond, Better: Higher, Label: "decode tokens/s",
		Meaning: "the server's own speed on replies", Advice: advicePace,
		Applies: when(notRepeat, streams), Evidence: on(Work, ServerTimers), Fill: fillDecodeSpeed,
	}, {
		Name: "spans.NAME", Unit: Millis, Better: Lower, Label: "span", Meaning: "time in one step of the product",
		Advice:  "Shorten that step of the product.",
		Applies: when(notRepeat, hasSpan), Evidence: on(Work, Marks), Fill: fillSpans, Timed: "as the product marked it",
	},

	// How the requests ended.
	{
		Name: "attempts", Label: "attempts", Meaning: "requests sent", Advice: adviceLonger,
		Evidence: on(Work), Grows: true, Total: each,
	}, {
		Name: "success", Better: Higher, Label: "successes", Meaning: "requests that succeeded", Advice: adviceLonger,
		Evidence: on(Work), Grows: true, Total: eachSuccess,
	}, {
		Name: "timeout", Better: Lower, Label: "timeouts", Meaning: "requests that timed out", Advice: adviceWhole,
		Evidence: on(Work, Timing), Total: withStatus(trace.StatusTimeout),
	}, {
		Name: "error", Better: Lower, Label: "errors", Meaning: "requests that ended in an error", Advice: adviceFailures,
		Evidence: on(Work), Total: withStatus(trace.StatusError),
	}, {
		Name: "cancelled", Better: Lower, Label: "cancelled", Meaning: "requests that the run's end cut off", Advice: "Let the run finish.",
		Evidence: on(Work), Total: func(r *Request) float64 { return one(r.Status == trace.StatusCancelled && !r.Abandoned) },
	}, {
		Name: "abandoned", Better: Lower, Label: "abandoned", Meaning: "requests whose user gave up", Advice: adviceWhole,
		Applies: when(cancels), Evidence: on(Work, Timing), Total: func(r *Request) float64 { return one(r.Abandoned) },
	}, {
		Name: "busy_after_abandon_ms", Unit: Millis, Better: Lower, Label: "busy after giving up",
		Meaning: "time that the server went on working for a user who had left",
		Advice:  "A prompt that has begun is worked through: lower the server's batch size, or shorten the prompts.",
		Applies: when(cancels, loneClient), Evidence: on(Work, Timing),
		Sample: func(r *Request) float64 { return r.BusyAfterAbandonMS }, OfAttempts: true,
		Expected: func(r *Request) bool { return r.Abandoned },
		Timed:    "user gone to server seen idle",
	}, {
		Name: "errors.NAME", Better: Lower, Label: "errors", Meaning: "requests that ended in this error", Advice: adviceFailures,
		Evidence: on(Work), Fill: fillErrors,
	}, {
		Name: "error_shares.NAME", Unit: Share, Better: Lower, Label: "error share",
		Meaning: "share of requests that ended in this error", Advice: adviceFailures,
		Evidence: on(Work), Fill: func(_ Pool, f *summary.Requests) { f.ErrorShares = shares(f.Errors, f.Attempts-f.Abandoned) },
	}, {
		Name: "http_errors.NAME", Better: Lower, Label: "HTTP errors", Meaning: "requests that got this HTTP status", Advice: adviceFailures,
		Evidence: on(Work), Fill: fillHTTPErrors,
	}, {
		Name: "http_error_shares.NAME", Unit: Share, Better: Lower, Label: "HTTP error share",
		Meaning: "share of requests that got this HTTP status", Advice: adviceFailures,
		Evidence: on(Work), Fill: func(_ Pool, f *summary.Requests) { f.HTTPErrorShares = shares(f.HTTPErrors, f.Attempts-f.Abandoned) },
	}, {
		Name: "timeout_share", Unit: Share, Better: Lower, Label: "timeout share",
		Meaning: "share of requests that timed out", Advice: adviceWhole,
		Evidence: on(Work, Timing), Share: func(r *Request) (bool, bool) { return true, r.Status == trace.StatusTimeout },
	}, {
		Name: "failure_rate", Unit: Share, Better: Lower, Label: "failure rate", Meaning: "share of requests that failed", Advice: adviceFailures,
		Evidence: on(Work), Share: func(r *Request) (bool, bool) {
			return true, r.Status == trace.StatusTimeout || r.Status == trace.StatusError
		},
	}, {
		Name: "cut_by_max_tokens", Label: "cut by max_tokens", Meaning: "replies that stopped at max_tokens", Advice: advicePrompts,
		Applies: when(streams), Evidence: on(Work), Grows: true, Total: func(r *Request) float64 {
			return one(r.Succeeded() && r.CutByMaxTokens)
		},
	}, {
		Name: "cut_by_context", Better: Lower, Label: "cut by context", Meaning: "replies that stopped because the context was full",
		Advice:  "Give the server a larger context, or shorten the prompts.",
		Applies: when(streams), Evidence: on(Work, TokenCounts), Total: func(r *Request) float64 { return one(r.Succeeded() && r.CutByContext) },
	}, {
		Name: "unsent_turns", Better: Lower, Label: "unsent turns", Meaning: "turns never sent, because an earlier one failed",
		Advice:  adviceFailures,
		Applies: when(converses), Evidence: on(Work), Total: func(r *Request) float64 { return float64(r.UnsentTurns) },
	}, {
		Name: "started", Label: "started", Meaning: "arrivals that found a free slot", Advice: adviceLoad,
		Evidence: on(Work), Grows: true, Total: each,
	}, {
		Name: "dropped", Better: Lower, Label: "dropped", Meaning: "arrivals with no free slot", Advice: adviceLoad,
		Applies: when(noClass), Evidence: on(Work, Schedule), Among: scheduled, Fill: func(p Pool, f *summary.Requests) { f.Dropped = p.Dropped },
	}, {
		Name: "scheduled", Label: "scheduled", Meaning: "arrivals, started or dropped", Advice: adviceLonger,
		Applies: when(noClass), Evidence: on(Work), Grows: true, Among: scheduled, Fill: func(_ Pool, f *summary.Requests) {
			f.Scheduled = f.Started + f.Dropped
		},
	},

	// How good the replies were.
	{
		Name: "qualifying", Better: Higher, Label: "within the SLO", Meaning: "requests that met every bound of the SLO", Advice: adviceLoad,
		Evidence: on(Work, Timing, Schedule, Deadline), Grows: true, Total: eachQualifying,
	}, {
		Name: "slo_attainment", Unit: Share, Better: Higher, Label: "SLO met",
		Meaning: "share of all arrivals that met the SLO", Advice: adviceLoad,
		Evidence: on(Work, Timing, Schedule, Deadline), Among: offered,
		Fill: fillAttainment,
	}, {
		Name: "deadline_attainment", Unit: Share, Better: Higher, Label: "within the deadline",
		Meaning: "share answered within the deadline", Advice: adviceWhole,
		Applies: when(hasDeadline), Evidence: on(Work, Timing, Schedule, Length),
		Share: func(r *Request) (bool, bool) { return r.hasDeadline(), r.Succeeded() && !r.missesDeadline() },
	},

	// How much work was done.
	{
		Name: "requests_per_s", Unit: PerSecond, Better: Higher, Label: "requests/s",
		Meaning: "successful requests a second", Advice: adviceWhole,
		Evidence: on(Work, Timing, Length), WholeReply: true, Rate: eachSuccess,
	}, {
		Name: "goodput_requests_per_s", Unit: PerSecond, Better: Higher, Label: "good requests/s",
		Short: "good", Meaning: "requests a second within the SLO", Advice: adviceLoad,
		Evidence: on(Work, Timing, Schedule, Length), WholeReply: true, Rate: eachQualifying,
	}, {
		Name: "tokens", Label: "tokens", Meaning: "tokens received", Advice: adviceLonger,
		Applies: when(streams), Evidence: on(Work, TokenCounts, Length), Grows: true, Given: tokensCounted, Total: receivedTokens,
	}, {
		Name: "tokens_per_s", Unit: PerSecond, Better: Higher, Label: "tokens/s", Short: "tok/s",
		Meaning: "tokens a second, of all clients", Advice: advicePace,
		Applies: when(streams), Evidence: on(Work, Timing, TokenCounts, Length), Given: tokensCounted, Rate: receivedTokens,
	}, {
		Name: "goodput_tokens_per_s", Unit: PerSecond, Better: Higher, Label: "good tokens/s",
		Short: "good", Meaning: "tokens a second, of requests within the SLO", Advice: adviceLoad,
		Applies: when(streams), Evidence: on(Work, Timing, Schedule, TokenCounts, Length), Given: tokensCounted,
		Rate: func(r *Request) float64 { return only(r.Qualifies(), receivedTokens(r)) },
	},

	// The prompt cache. The first row fills all three.
	{
		Name: "cache.hits", Label: "cache hits", Meaning: "prompts that came from the cache", Advice: adviceCache,
		Applies: when(notRepeat, streams), Evidence: on(Work, CacheCounts), Grows: true, Fill: fillCache,
	}, {
		Name: "cache.misses", Label: "cache misses", Meaning: "prompts that were not in the cache", Advice: adviceCache,
		Applies: when(notRepeat, streams), Evidence: on(Work, CacheCounts), Grows: true,
	}, {
		Name: "cache.cached_share", Unit: Share, Label: "cached share",
		Meaning: "share of prompt tokens that came from the cache", Advice: adviceCache,
		Applies: when(notRepeat, streams), Evidence: on(Work, CacheCounts),
	},
}

func each(*Request) float64             { return 1 }
func eachSuccess(r *Request) float64    { return one(r.Succeeded()) }
func eachQualifying(r *Request) float64 { return one(r.Qualifies()) }
func successTokens(r *Request) float64  { return only(r.Succeeded(), r.OutputTokens) }
func scheduled(f *summary.Requests) int { return f.Scheduled }
func offered(f *summary.Requests) int   { return f.Scheduled - f.Abandoned }

// hasSchedule is false for the later turns of a conversation, which follow an answer.
func hasSchedule(r *Request) bool { return r.ConversationTurn <= 1 }

func withStatus(status trace.Status) func(*Request) float64 {
	return func(r *Request) float64 { return one(r.Status == status) }
}

func receivedTokens(r *Request) float64 {
	return only(r.Traits.Streams && known(r.OutputTokens), r.OutputTokens)
}

// coldWait ends at the first output that is of use, or else with the whole reply.
func coldWait(r *Request) float64 {
	if first := r.Traits.FirstOutput; first != nil {
		return summary.Round(r.SentMS - r.LaunchMS + first.Sample(r))
	}
	return summary.Round(r.SentMS - r.LaunchMS + r.LatencyMS)
}

func serverTime(of func(*trace.ServerTimings) float64) func(*Request) float64 {
	return func(r *Request) float64 {
		if r.Server == nil {
			return math.NaN()
		}
		return of(r.Server)
	}
}

// serverTPOT paces the tokens after the first, as the server's decode time
// starts at the first. The rates that llama.cpp prints count that one too.
func serverTPOT(s *trace.ServerTimings) float64 {
	return summary.Round(orNaN(Ratio(s.PredictedMS, float64(s.PredictedTokens-1))))
}
