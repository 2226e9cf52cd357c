package metrics

import (
	"math"
	"slices"
	"strings"
)

// Kind is what one kind of request adds to the record and to the table of figures.
type Kind struct {
	// Name is the value of a group's "request" key, and Noun names one request in a message or a heading.
	Name, Noun string
	// Requests is false for a group that sends none of its own: a tool, a repeat or the idle baseline.
	Requests bool
	// Streams is set when the reply is generated text, with TTFT, TPOT, output tokens and a prompt cache.
	Streams bool

	// Numbers and Texts name what the workload puts on each row. Each is a column of the CSV.
	// Figures can read the numbers, of which there may be [MaxNumbers]. The name of a duration ends in "_ms".
	Numbers, Texts []string
	// Spans name the parts of a request's time. The row has each as the number "spans.NAME".
	Spans []string
	// Figures are its own rows of the table. They need no field in package summary. Kinds may share one.
	Figures []*Figure
	// Timed says where its times start and stop, if that is not as for a chat or a whole reply.
	Timed string
	// Headline lists the metrics that reports show first.
	Headline []string
	// FirstOutput and LongestPause are the distributions that an SLO's ttft and max_gap bound.
	// One of the kind's own has the name of its number. They are nil where a reply is of use only once it is whole.
	FirstOutput, LongestPause *Figure
}

// MaxNumbers bounds the Numbers of one kind, so that a request keeps a fixed size.
const MaxNumbers = 12

// KindOf returns the row of a group's kind. It is empty for a kind that sends no requests.
func KindOf(name string) *Kind {
	for _, kind := range Kinds {
		if kind.Name == name {
			return kind
		}
	}
	return noRequests
}

var noRequests = &Kind{}

// Whole reports whether there are requests, and their replies are not generated text.
func (k *Kind) Whole() bool { return k.Requests && !k.Streams }

// FirstWait names the figure of the time until a reply is of use: its first output, or else all of it.
func (k *Kind) FirstWait() string {
	if k.FirstOutput != nil {
		return k.FirstOutput.Name
	}
	return "latency_ms"
}

// Has reports whether a figure is one of the kind's own.
func (k *Kind) Has(figure *Figure) bool { return slices.Contains(k.Figures, figure) }

// OwnFigures lists the figures of all kinds, each once.
func OwnFigures() (figures []*Figure) {
	for _, kind := range Kinds {
		for _, figure := range kind.Figures {
			if !slices.Contains(figures, figure) {
				figures = append(figures, figure)
			}
		}
	}
	return figures
}

// commonFigure returns a row that any request may have.
func commonFigure(name string) *Figure {
	return &requestFigures[slices.IndexFunc(requestFigures, func(f Figure) bool { return f.Name == name })]
}

// Number returns one of the numbers of the request's kind, or NaN.
func (r *Request) Number(name string) float64 {
	if i := slices.Index(r.Traits.Numbers, name); i >= 0 {
		return r.numbers[i]
	}
	return math.NaN()
}

// SetNumber changes one of the numbers of the request's kind. It does nothing if the kind has no such number.
func (r *Request) SetNumber(name string, value float64) {
	if i := slices.Index(r.Traits.Numbers, name); i >= 0 {
		r.numbers[i] = value
	}
}

// ShortenOwnTimes takes ms from each duration among the request's own numbers and spans, down to 0.
func (r *Request) ShortenOwnTimes(ms float64) {
	for i, name := range r.Traits.Numbers {
		if strings.HasSuffix(name, "_ms") {
			r.numbers[i] = max(0, r.numbers[i]-ms)
		}
	}
	if r.Traits.Spans != nil {
		r.Spans = slices.Clone(r.Spans) // the list that lent the request still needs them
		for i := range r.Spans {
			r.Spans[i].MS = max(0, r.Spans[i].MS-ms)
		}
	}
}

// AssumeFirstOutput gives a request that had no output a wait for its first.
func (r *Request) AssumeFirstOutput(ms float64) {
	first := r.Traits.FirstOutput
	if first == nil || known(first.Sample(r)) {
		return
	}
	if i := slices.Index(r.Traits.Numbers, first.Name); i >= 0 {
		r.numbers[i] = ms
	} else {
		r.TTFTMS = ms
	}
}

// Number is the Sample of a figure that describes one of a row's numbers.
func Number(name string) func(*Request) float64 {
	return func(r *Request) float64 { return r.Number(name) }
}

// OfSuccesses is the Total or Rate of one of a row's numbers. If a success lacks the number, the figure is null.
func OfSuccesses(name string) func(*Request) float64 {
	return func(r *Request) float64 { return only(r.Succeeded(), r.Number(name)) }
}

// SumOver is the Ratio of two of a row's numbers, such as word edits over words.
func SumOver(amount, base string) func(*Request) (float64, float64) {
	return func(r *Request) (float64, float64) { return r.Number(amount), r.Number(base) }
}
