package metrics

import (
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/thinking"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Request is an attempt with its figures worked out, and without its text and
// single gaps. A number that is not known, or does not apply, is NaN.
type Request struct {
	ID, PromptID string
	Turn         int
	common

	// Points on the run's clock.
	LaunchMS, ScheduledMS, SentMS, FirstTokenMS, DoneMS float64
	// Durations. A failed request keeps those that it got as far as.
	TTFTMS, TPOTMS, MaxGapMS, LatencyMS, FirstVisibleMS, StartupMS float64
	BusyAfterAbandonMS                                             float64
	Spans                                                          []Span

	InputTokens, CachedTokens, OutputTokens float64
	// PacedTokens came after the first delivery; TPOT divides by them.
	PacedTokens float64
	Server      *trace.ServerTimings
	// numbers are those that its kind names, in that order.
	numbers [MaxNumbers]float64
}

// common is the part of a request that many others have too, so that a [List] keeps it once.
type common struct {
	Group, Class string
	Status       trace.Status
	ErrorCode    trace.ErrorCode
	HTTPStatus   int
	// Traits are those of its kind of request.
	Traits *Kind
	// ViaProduct is set for a request through the product's own path.
	ViaProduct bool
	// Chunked is set unless each delivery is known to be one token.
	Chunked                      bool
	CutByMaxTokens, CutByContext bool
	AnswerChecked, AnswerPassed  bool
	// OnlyForbids is set if the checks expect nothing, so that garbage passes them too.
	OnlyForbids bool
	// Broken marks a reply that no working model gives, and Looping any other answer that holds a loop.
	Broken, Looping bool
	// BrokeDown marks an answer that passed its checks, and then ended as a broken one does.
	BrokeDown bool
	// Abandoned has the status cancelled, but was planned.
	Abandoned bool
	// Reasoned is set if the reply held reasoning, and OnlyClosingTag if the chat template had opened that.
	Reasoned, OnlyClosingTag bool
	// DraftedRepeat is set if the server drafted tokens for a prompt that it had answered before.
	DraftedRepeat bool
	// FullLength is set when the reply is shown to have reached max_tokens.
	FullLength bool
	// What is wrong with the record of it: a token count that cannot be true,
	// deliveries that leave the time per token open, times that are out of order.
	FalseCount, PaceOpen, Disordered bool
	// InOneBurst is set if the reply was ready before it was sent, so that its deliveries show nothing of the pace.
	InOneBurst bool
	// These are 0 outside a conversation.
	ConversationTurn, UnsentTurns uint16
	// SLO is that of the request's group; nil is no bounds.
	SLO *manifest.SLO
}

// Clone returns a request that shares nothing with one that a [List] has lent.
func (r *Request) Clone() *Request {
	clone := *r
	if r.Server != nil {
		clone.Server = new(*r.Server)
	}
	return &clone
}

// Span is a named part of a request, as the product or the workload timed it.
type Span struct {
	Name string
	MS   float64
}

// streamed is what a request is taken for where no group says its kind.
var streamed = KindOf(manifest.KindChat)

// NewRequest returns a streamed request of which nothing is known yet.
func NewRequest(id string) *Request {
	nan := math.NaN()
	r := &Request{
		ID: id, common: common{Traits: streamed, Chunked: true}, LaunchMS: nan, ScheduledMS: nan, SentMS: nan, FirstTokenMS: nan, DoneMS: nan,
		TTFTMS: nan, TPOTMS: nan, MaxGapMS: nan, LatencyMS: nan, FirstVisibleMS: nan, StartupMS: nan, BusyAfterAbandonMS: nan,
		InputTokens: nan, CachedTokens: nan, OutputTokens: nan, PacedTokens: nan,
	}
	for i := range r.Traits.Numbers {
		r.numbers[i] = nan
	}
	return r
}

// FromRow works out a row's figures. Warm-up rows have no group.
func FromRow(row *trace.Request, group *manifest.Group) *Request {
	r := NewRequest(row.ID)
	r.Group, r.PromptID, r.Class = row.Group, row.PromptID, row.Class
	r.Status, r.ErrorCode = row.Status, row.ErrorCode
	r.Turn, r.HTTPStatus, r.Server = row.Turn, row.HTTPStatus, row.Server
	switch r.Status {
	case trace.StatusSuccess, trace.StatusTimeout, trace.StatusCancelled:
	default:
		r.Status = trace.StatusError
	}
	if group != nil {
		r.SLO, r.ViaProduct = &group.SLO, group.Via == manifest.ViaProduct
		if t := KindOf(group.Kind); t.Requests {
			r.Traits = t
		}
	}
	r.LaunchMS, r.ScheduledMS, r.SentMS, r.DoneMS = orNaN(row.LaunchMS), orNaN(row.ScheduledMS), row.SentMS, max(row.DoneMS, row.SentMS)
	r.LatencyMS = Between(r.SentMS, orNaN(row.LastContentMS))
	r.Abandoned, r.BusyAfterAbandonMS = row.Abandoned && r.Status == trace.StatusCancelled, Between(r.DoneMS, orNaN(row.ServerIdleMS))
	r.StartupMS = Between(r.LaunchMS, orNaN(row.ReadyMS))
	r.InputTokens, r.CachedTokens = orNaN(row.InputTokens), orNaN(row.CachedTokens)
	if !(r.InputTokens > 0) {
		r.InputTokens = math.NaN()
	}
	if r.CachedTokens < 0 || r.CachedTokens > r.InputTokens {
		r.CachedTokens = math.NaN()
	}
	r.Disordered = !inOrder(r.LaunchMS, orNaN(row.ReadyMS)) || !inOrder(r.LaunchMS, row.SentMS, row.DoneMS) ||
		!inOrder(row.SentMS, orNaN(row.FirstTokenMS), orNaN(row.FirstContentMS), orNaN(row.LastContentMS)) ||
		slices.ContainsFunc(row.GapsMS, func(gap float64) bool { return gap < 0 })
	r.readAnswer(row, group)
	small := func(n int) uint16 { return uint16(min(max(n, 0), math.MaxUint16)) }
	r.ConversationTurn, r.UnsentTurns = small(row.ConversationTurn), small(row.UnsentTurns)
	r.readNumbers(row)
	if r.Traits.Streams {
		r.readStream(row)
	}
	return r
}

func (r *Request) readNumbers(row *trace.Request) {
	for i, name := range r.Traits.Numbers {
		r.numbers[i] = row.Number(name)
	}
	for _, name := range r.Traits.Spans {
		if ms := row.Number("spans." + name); known(ms) {
			r.Spans = append(r.Spans, Span{name, ms})
		}
	}
}

func (r *Request) readStream(row *trace.Request) {
	r.FirstTokenMS = orNaN(row.FirstTokenMS)
	if row.FirstTokenMS == nil {
		r.FirstTokenMS = orNaN(row.FirstContentMS)
	}
	r.TTFTMS = Between(r.SentMS, orNaN(row.FirstContentMS))
	r.FirstVisibleMS = Between(r.SentMS, orNaN(row.FirstVisibleMS))
	r.Chunked = row.GapUnit != trace.GapToken
	r.Reasoned, r.OnlyClosingTag = row.Reasoning != "", row.Reasoning == string(thinking.ClosingTag)
	r.DraftedRepeat = row.PromptRepeated
	r.readCounts(row)
	r.readPace(row)
	r.readLength(row)
}

// inOrder passes over the moments that are not known.
func inOrder(moments ...float64) bool {
	latestMS := math.Inf(-1)
	for _, ms := range moments {
		if ms < latestMS {
			return false
		} else if known(ms) {
			latestMS = ms
		}
	}
	return true
}

// Succeeded reports whether the attempt is a success.
func (r *Request) Succeeded() bool { return r.Status == trace.StatusSuccess }

// Unfinished is true of a request that the user or the record's end cut off,
// which says nothing about the device.
func (r *Request) Unfinished() bool {
	return r.Status == trace.StatusCancelled && !r.Abandoned || r.ErrorCode == trace.ErrorInterrupted
}

// LatenessMS is how long after its schedule an open loop's request was sent.
func (r *Request) LatenessMS() float64 { return summary.Round(r.SentMS - r.ScheduledMS) }

// FromSchedule adds an open loop's lateness to a time since dispatch.
func (r *Request) FromSchedule(ms float64) float64 {
	if known(r.LatenessMS()) {
		return summary.Round(ms + r.LatenessMS())
	}
	return ms
}

// MissesTTFT reports whether the first output came later than the SLO allows, or never.
func (r *Request) MissesTTFT() bool {
	first := r.Traits.FirstOutput
	return r.SLO != nil && r.SLO.TTFTMS != nil && first != nil && !(r.FromSchedule(first.Sample(r)) <= *r.SLO.TTFTMS)
}

// MissesGap reports whether the reply paused for longer than the SLO allows.
func (r *Request) MissesGap() bool {
	pause := r.Traits.LongestPause
	return r.SLO != nil && r.SLO.MaxGapMS != nil && pause != nil && pause.Sample(r) > *r.SLO.MaxGapMS
}

func (r *Request) hasDeadline() bool { return r.SLO != nil && r.SLO.DeadlineMS != nil }

// finishedAfter is the time that the deadline bounds. A product's user waits
// for what follows the last text too, such as speech. So does the user of a server that falls silent before it ends its reply.
func (r *Request) finishedAfter() (what string, ms float64) {
	const leastSilenceMS = 100
	if r.ViaProduct || r.Traits.Streams && r.DoneMS-r.SentMS-r.LatencyMS > leastSilenceMS {
		return "completion", r.FromSchedule(Between(r.SentMS, r.DoneMS))
	}
	return "latency", r.FromSchedule(r.LatencyMS)
}

func (r *Request) missesDeadline() bool {
	if !r.hasDeadline() {
		return false
	}
	_, ms := r.finishedAfter()
	return !(ms <= *r.SLO.DeadlineMS)
}

// Qualifies reports whether the request counts as goodput: it succeeded and met
// every bound of its SLO that applies to its kind.
func (r *Request) Qualifies() bool {
	return r.Succeeded() && !r.MissesTTFT() && !r.MissesGap() && !r.missesDeadline()
}

// Misses says why the request does not qualify; it is empty for one that does.
func (r *Request) Misses() []string {
	switch {
	case r.ErrorCode != "" && r.Status == trace.StatusError:
		return []string{fmt.Sprintf("failed (%s)", r.ErrorCode)}
	case r.Status == trace.StatusError:
		return []string{"failed"}
	case r.Status == trace.StatusTimeout:
		return []string{"timed out"}
	case r.Abandoned:
		return []string{"abandoned"}
	case !r.Succeeded():
		return []string{string(r.Status)}
	}
	var misses []string
	over := func(what string, ms, bound float64) {
		if !known(ms) {
			misses = append(misses, what+" is not known")
			return
		}
		misses = append(misses, fmt.Sprintf("%s %s ms is over %s ms", what, exact(ms), exact(bound)))
	}
	since := ""
	if known(r.ScheduledMS) {
		since = " from schedule"
	}
	if first := r.Traits.FirstOutput; r.MissesTTFT() {
		over(first.Label+since, r.FromSchedule(first.Sample(r)), *r.SLO.TTFTMS)
	}
	if pause := r.Traits.LongestPause; r.MissesGap() {
		over(pause.Label, pause.Sample(r), *r.SLO.MaxGapMS)
	}
	if r.missesDeadline() {
		what, ms := r.finishedAfter()
		over(what+since, ms, *r.SLO.DeadlineMS)
	}
	return misses
}
