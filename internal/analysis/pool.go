package analysis

import (
	"math"
	"slices"
	"strconv"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Pool works out the figures of requests that share a window. With a window
// that is NaN there are no rates.
func Pool(requests []*Request, windowS float64) summary.Requests {
	figures := count(requests, windowS)
	addDistributions(&figures, requests)
	return figures
}

// count gives the figures that still mean something when unlike requests are pooled.
func count(requests []*Request, windowS float64) summary.Requests {
	f := summary.Requests{
		Attempts: len(requests), Scheduled: len(requests), Started: len(requests),
		Errors: map[string]int{}, HTTPErrors: map[string]int{},
	}
	var withDeadline, inTime, passed float64
	for _, r := range requests {
		countOutcome(&f, r)
		if r.hasDeadline() {
			withDeadline++
			inTime += one(r.Succeeded() && !r.missesDeadline())
		}
		if r.Succeeded() && r.AnswerChecked {
			f.AnswersChecked++
			passed += one(r.AnswerPassed)
		}
	}
	attempts := float64(f.Attempts)
	f.ErrorShares, f.HTTPErrorShares = shares(f.Errors, attempts), shares(f.HTTPErrors, attempts)
	f.TimeoutShare = ratio(float64(f.Timeout), attempts)
	f.FailureRate = ratio(float64(f.Timeout+f.Error), attempts)
	f.DeadlineAttainment = ratio(inTime, withDeadline)
	f.AnswerPassRate = ratio(passed, float64(f.AnswersChecked))
	f.RequestsPerS = rate(float64(f.Success), windowS)
	f.GoodputRequestsPerS = rate(float64(f.Qualifying), windowS)

	tokens := receivedTokens(requests)
	f.Tokens, f.TokensPerS = whole[int](tokens), rate(tokens, windowS)
	if known(tokens) {
		f.GoodputTokensPerS = rate(total(requests, func(r *Request) bool { return !r.Decision && r.Qualifies() }, outputTokens), windowS)
	}
	if slices.ContainsFunc(requests, func(r *Request) bool { return r.Decision }) {
		decided := func(r *Request) bool { return r.Decision && r.Succeeded() }
		questions := total(requests, decided, func(r *Request) float64 { return r.Questions })
		rows := total(requests, decided, func(r *Request) float64 { return r.Rows })
		f.Questions, f.QuestionsPerS = whole[int](questions), rate(questions, windowS)
		f.Rows, f.RowsPerS = whole[int](rows), rate(rows, windowS)
	}
	return f
}

func countOutcome(f *summary.Requests, r *Request) {
	switch r.Status {
	case trace.StatusSuccess:
		f.Success++
		f.Qualifying += int(one(r.Qualifies()))
		f.CutByMaxTokens += int(one(r.CutByMaxTokens))
		f.CutByContext += int(one(r.CutByContext))
	case trace.StatusTimeout:
		f.Timeout++
	case trace.StatusCancelled:
		f.Cancelled++
	default:
		f.Error++
		if r.ErrorCode != "" {
			f.Errors[string(r.ErrorCode)]++
		}
		if r.ErrorCode == trace.ErrorHTTP && r.HTTPStatus != 0 {
			f.HTTPErrors[strconv.Itoa(r.HTTPStatus)]++
		}
	}
}

func shares(counts map[string]int, attempts float64) map[string]float64 {
	result := make(map[string]float64, len(counts))
	for key, n := range counts {
		result[key] = float64(n) / attempts
	}
	return result
}

// rate keeps twelve digits, so that 18.5 a second is not a hair below 18.5.
func rate(amount, windowS float64) *float64 {
	q := ratio(amount, windowS)
	if q != nil {
		*q, _ = strconv.ParseFloat(strconv.FormatFloat(*q, 'g', 12, 64), 64)
	}
	return q
}

// receivedTokens is NaN unless every reply that succeeded was counted: a sum
// of some of them would pass for the whole.
func receivedTokens(requests []*Request) float64 {
	var sum float64
	var streams, counted, uncountedText bool
	for _, r := range requests {
		switch {
		case r.Decision:
			continue
		case known(r.OutputTokens):
			sum, counted = sum+r.OutputTokens, true
		case r.Succeeded():
			return math.NaN()
		case known(r.FirstTokenMS):
			uncountedText = true
		}
		streams = true
	}
	if !streams || uncountedText && !counted {
		return math.NaN()
	}
	return sum
}

func addDistributions(f *summary.Requests, requests []*Request) {
	of := func(figure func(*Request) float64) *summary.Distribution { return distribute(requests, figure) }
	f.TTFTMS, f.TPOTMS, f.LatencyMS = of(ttft), of(tpot), of(latency)
	f.MaxGapMS = of(func(r *Request) float64 { return r.MaxGapMS })
	f.FirstVisibleMS = of(func(r *Request) float64 { return r.FirstVisibleMS })
	f.LatencyFromScheduleMS = of(func(r *Request) float64 { return summary.Round(r.LatencyMS + r.LatenessMS()) })
	f.StartupMS = of(func(r *Request) float64 { return r.StartupMS })
	f.ColdWaitMS = of((*Request).ColdWaitMS)
	f.InputTokens = of(func(r *Request) float64 { return r.InputTokens })
	f.OutputTokens = of(outputTokens)
	f.Server, f.GapUnit = serverTimings(requests), gapUnit(requests)

	// Lateness is edgesoak's own, whatever became of the request.
	var lateness []float64
	spans := map[string][]float64{}
	for _, r := range requests {
		if known(r.ScheduledMS) {
			lateness = append(lateness, r.LatenessMS())
		}
		if !r.Succeeded() {
			continue
		}
		for _, span := range r.Spans {
			spans[span.Name] = append(spans[span.Name], span.MS)
		}
	}
	f.LatenessMS = distributionOf(lateness)
	f.Spans = make(map[string]*summary.Distribution, len(spans))
	for name, samples := range spans {
		f.Spans[name] = distributionOf(samples)
	}
}

// gapUnit is "token" only if every gap is known to lie between single tokens.
func gapUnit(requests []*Request) *string {
	var unit *string
	for _, r := range requests {
		switch {
		case !r.Succeeded() || r.Decision:
		case r.Chunked && known(r.MaxGapMS):
			return new(trace.GapChunk)
		case !r.Chunked:
			unit = new(trace.GapToken)
		case unit == nil:
			unit = new(trace.GapChunk)
		}
	}
	return unit
}

// serverTimings paces the tokens after the first, as the server's decode time
// starts at the first. The rates that llama.cpp prints count that one too.
func serverTimings(requests []*Request) *summary.ServerTimings {
	var timed []*Request
	var promptTokens, promptMS, pacedTokens, decodeMS float64
	for _, r := range requests {
		if !r.Succeeded() || r.Server == nil {
			continue
		}
		timed = append(timed, r)
		promptTokens, promptMS = promptTokens+float64(r.Server.PromptTokens), promptMS+r.Server.PromptMS
		if r.Server.PredictedTokens > 1 {
			pacedTokens, decodeMS = pacedTokens+float64(r.Server.PredictedTokens-1), decodeMS+r.Server.PredictedMS
		}
	}
	if timed == nil {
		return nil
	}
	return &summary.ServerTimings{
		PromptMS: distribute(timed, func(r *Request) float64 { return r.Server.PromptMS }),
		DecodeMS: distribute(timed, func(r *Request) float64 { return r.Server.PredictedMS }),
		TPOTMS: distribute(timed, func(r *Request) float64 {
			return summary.Round(orNaN(ratio(r.Server.PredictedMS, float64(r.Server.PredictedTokens-1))))
		}),
		PromptTokensPerS: rate(promptTokens, promptMS/1000),
		DecodeTokensPerS: rate(pacedTokens, decodeMS/1000),
	}
}

// A server reuses any prefix, even a lone BOS or the chat template's opening,
// so only a large part of the prompt makes a hit.
const (
	wholeHitShare   = 0.75
	partHitShare    = 0.25
	templateTokens  = 64
	wantedHitShare  = 0.5 // some servers cache in whole blocks only
	observedUnknown = "unknown"
)

func (r *Request) cacheHit(declared string) bool {
	share := r.CachedTokens / r.InputTokens
	switch {
	case r.CachedTokens <= 1:
		return false
	case declared == manifest.CacheHit:
		return share >= wantedHitShare
	}
	return share >= wholeHitShare || r.CachedTokens > templateTokens && share >= partHitShare
}

func cacheState(requests []*Request, declared string) *summary.Cache {
	cache := &summary.Cache{Declared: declared, Observed: observedUnknown}
	var cached, input float64
	for _, r := range requests {
		if !r.Succeeded() || !known(r.CachedTokens) || !(r.InputTokens > 0) {
			continue
		}
		cached, input = cached+r.CachedTokens, input+r.InputTokens
		if r.cacheHit(declared) {
			cache.Hits++
		} else {
			cache.Misses++
		}
	}
	cache.CachedShare = ratio(cached, input)
	switch {
	case cache.Hits > 0 && cache.Misses > 0:
		cache.Observed = "mixed"
	case cache.Hits > 0:
		cache.Observed = manifest.CacheHit
	case cache.Misses > 0:
		cache.Observed = manifest.CacheMiss
	}
	return cache
}

func ttft(r *Request) float64         { return r.TTFTMS }
func tpot(r *Request) float64         { return r.TPOTMS }
func latency(r *Request) float64      { return r.LatencyMS }
func outputTokens(r *Request) float64 { return r.OutputTokens }

func one(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// total is NaN if the figure of any chosen request is.
func total(requests []*Request, chosen func(*Request) bool, figure func(*Request) float64) float64 {
	var sum float64
	for _, r := range requests {
		if chosen(r) {
			sum += figure(r)
		}
	}
	return sum
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
