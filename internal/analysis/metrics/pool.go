package metrics

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// Pool is a set of requests that share a window.
type Pool struct {
	Requests List
	// Dropped counts the arrivals that found no free slot.
	Dropped int
	// With a window that is NaN there are no rates.
	WindowS float64
	// Cache is the declared state of the prompt cache; it is empty where there is none.
	Cache string
	// Turn is set when all are that turn of conversations.
	Turn int
}

// Figures works out every figure of the requests.
func (p Pool) Figures() summary.Requests {
	return p.figuresOf(p.Requests.Values())
}

// StreamFigures is [Pool.Figures] for requests that are in no [List], such as those of another
// tool's file. They may have no error code, span, server timing or cache count.
// It goes through all several times, and keeps no pointer.
func StreamFigures(all iter.Seq[*Request], windowS float64) summary.Requests {
	return Pool{WindowS: windowS}.figuresOf(all)
}

func (p Pool) figuresOf(all iter.Seq[*Request]) summary.Requests {
	f, examples := p.compute(all, func(*Figure) bool { return true })
	f.GapUnit = gapUnit(examples)
	return f
}

// Counts gives the figures that still mean something when unlike requests are
// pooled: those that a repeat has.
func (p Pool) Counts() summary.Requests {
	f, _ := p.compute(p.Requests.Values(), func(row *Figure) bool {
		return row.Sample == nil && !slices.ContainsFunc(row.Applies, func(c Condition) bool {
			return c(Metric{}, GroupTraits{Kind: kindRepeat, kind: noRequests}) == unlikeParts
		})
	})
	return f
}

// compute also returns one request of each [requestShape].
func (p Pool) compute(all iter.Seq[*Request], wanted func(*Figure) bool) (f summary.Requests, examples []*Request) {
	work := tally{wanted: wanted}
	for i := range requestFigures {
		work.include(&requestFigures[i], false)
	}
	// Each pass unpacks every request, so the first does all that it can.
	var shapes []requestShape
	for r := range all {
		if v := shapeOf(r); !slices.Contains(shapes, v) {
			shapes, examples = append(shapes, v), append(examples, r.Clone())
			for _, row := range r.Traits.Figures {
				work.include(row, true)
			}
		}
		work.add(r)
	}
	given := func(row *Figure) bool { return row.Given == nil || row.Given(examples) }
	for _, s := range work.sums {
		if given(s.row) {
			s.row.Store(&f, s.value(p.WindowS))
		}
	}
	for _, q := range work.ratios {
		q.store(&f)
	}
	distribute(&f, all, slices.DeleteFunc(work.sampled, func(s sampler) bool { return !given(s.row) }))
	for _, row := range work.rows {
		if row.Fill != nil {
			row.Fill(p, &f)
		}
	}
	return f, examples
}

// tally holds the figures that are being worked out.
type tally struct {
	wanted  func(*Figure) bool
	rows    []*Figure
	sums    []sum
	ratios  []ratio
	sampled []sampler
}

// include adds a row. One that is a kind's own counts only the requests of such kinds, since a repeat pools several.
func (t *tally) include(row *Figure, own bool) {
	if !t.wanted(row) || own && slices.Contains(t.rows, row) {
		return
	}
	switch t.rows = append(t.rows, row); {
	case row.Sample != nil:
		t.sampled = append(t.sampled, sampler{row: row})
	case row.Ratio != nil:
		t.ratios = append(t.ratios, ratio{row: row, own: own, index: map[string]int{}})
	case row.Total != nil || row.Rate != nil || row.Share != nil:
		t.sums = append(t.sums, sum{row: row, own: own})
	}
}

func (t *tally) add(r *Request) {
	for i := range t.sums {
		if s := &t.sums[i]; !s.own || r.Traits.Has(s.row) {
			s.add(r)
		}
	}
	for i := range t.ratios {
		if q := &t.ratios[i]; !q.own || r.Traits.Has(q.row) {
			q.add(r)
		}
	}
	for i := range t.sampled {
		if s := &t.sampled[i]; known(s.row.sample(r)) {
			s.n++
		}
	}
}

// requestShape is all that [Figure.Given] and [gapUnit] may ask of a request.
type requestShape struct {
	kind                                         *Kind
	succeeded, counted, hasText, hasGap, chunked bool
}

func shapeOf(r *Request) requestShape {
	return requestShape{r.Traits, r.Succeeded(), known(r.OutputTokens), known(r.FirstTokenMS), known(r.MaxGapMS), r.Chunked}
}

// sampler is a distribution on its way, of n samples.
type sampler struct {
	row     *Figure
	n       int
	samples []float64
}

// distribute gathers as many distributions in one pass as fit in a buffer, and at least one.
func distribute(f *summary.Requests, all iter.Seq[*Request], sampled []sampler) {
	const bufferSamples = 1 << 19
	var total, most int
	for _, s := range sampled {
		total, most = total+s.n, max(most, s.n)
	}
	buffer := make([]float64, max(most, min(total, bufferSamples)))
	for len(sampled) > 0 {
		var batch []sampler
		for free := buffer; len(sampled) > 0 && sampled[0].n <= len(free); sampled = sampled[1:] {
			if s := sampled[0]; s.n > 0 {
				s.samples, free = free[:0:s.n], free[s.n:]
				batch = append(batch, s)
			} else {
				s.row.Store(f, DistributionOf(nil))
			}
		}
		if batch == nil {
			return
		}
		for r := range all {
			for i := range batch {
				if v := batch[i].row.sample(r); known(v) {
					batch[i].samples = append(batch[i].samples, v)
				}
			}
		}
		for _, s := range batch {
			s.row.Store(f, DistributionOf(s.samples))
		}
	}
}

// sum is a Total, Rate or Share on its way.
type sum struct {
	row             *Figure
	own             bool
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
	return summary.Number(s.amount)
}

// sample is NaN for a request that does not enter the distribution.
func (f *Figure) sample(r *Request) float64 {
	if f.OfAttempts || r.Succeeded() {
		return f.Sample(r)
	}
	return math.NaN()
}

// Selects reports whether a request of the metric's group and window enters the figure.
func (m Metric) Selects(r *Request) bool {
	return (m.class == "" || r.Class == m.class) && (m.turn == 0 || int(r.ConversationTurn) == m.turn)
}

// Samples returns those behind a distribution, in the order of the requests, and nil for any other figure.
func (m Metric) Samples(requests List) (samples []float64) {
	if m.Row.Sample == nil {
		return nil
	}
	for _, r := range requests.All() {
		if v := m.Row.sample(r); known(v) && m.Selects(r) {
			samples = append(samples, v)
		}
	}
	return samples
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

// fillAttainment counts the turns that conversations lost, since each that was served counts with all of its own.
func fillAttainment(p Pool, f *summary.Requests) {
	asked := offered(f)
	if p.Turn == 0 && (p.Dropped > 0 || f.UnsentTurns > 0) && p.Requests.Any(func(r *Request) bool { return r.ConversationTurn > 0 }) {
		demand := Demand{Dropped: p.Dropped}
		for r := range p.Requests.Values() {
			demand.Add(r)
		}
		asked = demand.Offered()
	}
	f.SLOAttainment = Ratio(float64(f.Qualifying), float64(asked))
}

func fillErrors(p Pool, f *summary.Requests) {
	if f.Errors = map[string]int{}; f.Error == 0 {
		return
	}
	for _, r := range p.Requests.All() {
		if r.Status == trace.StatusError && r.ErrorCode != "" {
			f.Errors[string(r.ErrorCode)]++
		}
	}
}

func fillHTTPErrors(p Pool, f *summary.Requests) {
	if f.HTTPErrors = map[string]int{}; f.Error == 0 {
		return
	}
	for _, r := range p.Requests.All() {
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
	for _, r := range p.Requests.All() {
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
	for _, r := range p.Requests.All() {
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
	for _, r := range p.Requests.All() {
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

// Gives reports whether a request has what a distribution or a ratio of sums needs of it.
func (f *Figure) Gives(r *Request) bool {
	if f.Ratio != nil {
		amount, base := f.Ratio(r)
		return known(amount) && known(base)
	}
	return f.Sample != nil && known(f.Sample(r))
}
