package metrics

import (
	"slices"
	"strconv"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// Pool is a set of requests that share a window.
type Pool struct {
	Requests []*Request
	// Dropped counts the arrivals that found no free slot.
	Dropped int
	// With a window that is NaN there are no rates.
	WindowS float64
	// Cache is the declared state of the prompt cache; it is empty where there is none.
	Cache string
	// LaterTurn is set when all are one turn of conversations, and not the first.
	LaterTurn bool
}

// Figures works out every figure of the requests.
func (p Pool) Figures() summary.Requests {
	f := p.compute(func(*Figure) bool { return true })
	f.GapUnit = gapUnit(p.Requests)
	return f
}

// Counts gives the figures that still mean something when unlike requests are
// pooled: those that a repeat has.
func (p Pool) Counts() summary.Requests {
	return p.compute(func(row *Figure) bool {
		return row.Sample == nil && !slices.ContainsFunc(row.Applies, func(c Condition) bool {
			return c(Metric{}, GroupTraits{Kind: kindRepeat}) == unlikeParts
		})
	})
}

func (p Pool) compute(wanted func(*Figure) bool) summary.Requests {
	var f summary.Requests
	var sums []*sum
	for i := range requestFigures {
		row := &requestFigures[i]
		switch {
		case !wanted(row) || row.Given != nil && !row.Given(p.Requests):
		case row.Sample != nil:
			row.Store(&f, DistributionOf(row.samples(p.Requests)))
		case row.Total != nil || row.Rate != nil || row.Share != nil:
			sums = append(sums, &sum{row: row})
		}
	}
	// One pass serves all sums, since a long run's requests do not fit in the processor's cache.
	for _, r := range p.Requests {
		for _, s := range sums {
			s.add(r)
		}
	}
	for _, s := range sums {
		s.row.Store(&f, s.value(p.WindowS))
	}
	for i := range requestFigures {
		if row := &requestFigures[i]; row.Fill != nil && wanted(row) {
			row.Fill(p, &f)
		}
	}
	return f
}

// sum is a Total, Rate or Share on its way.
type sum struct {
	row             *Figure
	amount, counted float64
}

func (s *sum) add(r *Request) {
	switch {
	case s.row.Total != nil:
		s.amount += s.row.Total(r)
	case s.row.Rate != nil:
		s.amount += s.row.Rate(r)
	case !r.Abandoned:
		counted, within := s.row.Share(r)
		s.amount, s.counted = s.amount+one(counted && within), s.counted+one(counted)
	}
}

func (s *sum) value(windowS float64) *float64 {
	switch {
	case s.row.Rate != nil:
		return Rate(s.amount, windowS)
	case s.row.Share != nil:
		return Ratio(s.amount, s.counted)
	case Whole[int](s.amount) == nil:
		return nil
	}
	return &s.amount
}

// samples are in the order of the requests.
func (f *Figure) samples(requests []*Request) (samples []float64) {
	for _, r := range requests {
		if v := f.Sample(r); known(v) && (f.OfAttempts || r.Succeeded()) {
			if samples == nil {
				samples = make([]float64, 0, len(requests))
			}
			samples = append(samples, v)
		}
	}
	return samples
}

// Selects reports whether a request of the metric's group and window enters the figure.
func (m Metric) Selects(r *Request) bool {
	return (m.class == "" || r.Class == m.class) && (m.turn == 0 || int(r.ConversationTurn) == m.turn)
}

// Samples returns those behind a distribution, in the order of the requests, and nil for any other figure.
func (m Metric) Samples(requests []*Request) []float64 {
	if m.Row.Sample == nil {
		return nil
	}
	return m.Row.samples(slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return !m.Selects(r) }))
}

// tokensCounted is false unless every reply that succeeded was counted: a sum
// of some of them would pass for the whole.
func tokensCounted(requests []*Request) bool {
	var streams, counted, uncountedText bool
	for _, r := range requests {
		switch {
		case !r.Traits.Streams:
			continue
		case known(r.OutputTokens):
			counted = true
		case r.Succeeded():
			return false
		case known(r.FirstTokenMS):
			uncountedText = true
		}
		streams = true
	}
	return streams && (counted || !uncountedText)
}

func anyQuestions(requests []*Request) bool {
	return slices.ContainsFunc(requests, func(r *Request) bool { return r.Traits.Questions })
}

func anyInputs(requests []*Request) bool {
	return slices.ContainsFunc(requests, func(r *Request) bool { return r.Traits.Inputs })
}

func fillErrors(p Pool, f *summary.Requests) {
	f.Errors = map[string]int{}
	for _, r := range p.Requests {
		if r.Status == trace.StatusError && r.ErrorCode != "" {
			f.Errors[string(r.ErrorCode)]++
		}
	}
}

func fillHTTPErrors(p Pool, f *summary.Requests) {
	f.HTTPErrors = map[string]int{}
	for _, r := range p.Requests {
		if r.Status == trace.StatusError && r.ErrorCode == trace.ErrorHTTP && r.HTTPStatus != 0 {
			f.HTTPErrors[strconv.Itoa(r.HTTPStatus)]++
		}
	}
}

func shares(counts map[string]int, attempts int) map[string]float64 {
	result := make(map[string]float64, len(counts))
	for key, n := range counts {
		result[key] = float64(n) / float64(attempts)
	}
	return result
}

func fillSpans(p Pool, f *summary.Requests) {
	spans := map[string][]float64{}
	for _, r := range p.Requests {
		for _, span := range r.Spans {
			if r.Succeeded() {
				spans[span.Name] = append(spans[span.Name], span.MS)
			}
		}
	}
	f.Spans = make(map[string]*summary.Distribution, len(spans))
	for name, samples := range spans {
		f.Spans[name] = DistributionOf(samples)
	}
}

func fillPromptSpeed(p Pool, f *summary.Requests) {
	var tokens, ms float64
	for _, r := range p.Requests {
		if r.Succeeded() && r.Server != nil && r.Server.PromptTokens > 0 { // 0 is not known
			tokens, ms = tokens+float64(r.Server.PromptTokens), ms+r.Server.PromptMS
		}
	}
	if f.Server != nil {
		f.Server.PromptTokensPerS = Rate(tokens, ms/1000)
	}
}

// fillDecodeSpeed leaves out each reply's first token, as [serverTPOT] does.
func fillDecodeSpeed(p Pool, f *summary.Requests) {
	var tokens, ms float64
	for _, r := range p.Requests {
		if r.Succeeded() && r.Server != nil && r.Server.PredictedTokens > 1 {
			tokens, ms = tokens+float64(r.Server.PredictedTokens-1), ms+r.Server.PredictedMS
		}
	}
	if f.Server != nil {
		f.Server.DecodeTokensPerS = Rate(tokens, ms/1000)
	}
}

// gapUnit is "token" only if every gap is known to lie between single tokens.
func gapUnit(requests []*Request) *string {
	var unit *string
	for _, r := range requests {
		switch {
		case !r.Succeeded() || !r.Traits.Streams:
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
