package product

import (
	"errors"
	"fmt"
	"strings"

	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

const (
	// rememberedRequests is how many later requests may be sent before a mark comes too late.
	rememberedRequests = 2048
	maxRequestMarks    = 64
	maxSpanNames       = 32 // in a run, since each becomes a distribution
	// clockSlackMS allows for rounding, and for the doubt in the clock's origin.
	clockSlackMS = 0.1
)

// markBook checks marks against the requests that were sent, and turns them into events.
type markBook struct {
	clock trace.Clock
	emit  func(trace.Event)

	requests map[string]*marked
	order    []string
	names    map[string]bool
	frames   frameBook

	refused    int
	firstFault string
}

// marked is what the product has said of one request.
type marked struct {
	sentMS                          float64
	marks                           int
	visibleMS, audioMS, speechEndMS *float64
	heard                           *string
	output, input                   *int
	begun                           map[string]float64
}

func newMarkBook(clock trace.Clock, emit func(trace.Event)) *markBook {
	frames := frameBook{clock: clock, emit: emit, tasks: map[string]*frameLog{}}
	return &markBook{clock: clock, emit: emit, requests: map[string]*marked{}, names: map[string]bool{}, frames: frames}
}

func (b *markBook) expect(id string) {
	if b.requests[id] != nil {
		return
	}
	if len(b.order) == rememberedRequests {
		delete(b.requests, b.order[0])
		b.order = b.order[1:]
	}
	b.requests[id], b.order = &marked{sentMS: b.clock.Now()}, append(b.order, id)
}

// take reads one datagram, which may hold several lines.
func (b *markBook) take(datagram string) {
	if len(datagram) > maxMarkBytes {
		b.refuse(datagram, fmt.Errorf("a datagram holds at most %d bytes", maxMarkBytes))
		return
	}
	// C programs are apt to send the terminator too.
	for line := range strings.Lines(strings.TrimRight(datagram, "\x00")) {
		if line = strings.TrimSpace(line); line != "" {
			b.takeLine(line)
		}
	}
}

// takeLine counts a bad frame apart from other bad marks, since it puts no request's time in doubt.
func (b *markBook) takeLine(line string) {
	m, err := parseMark(line)
	if words := strings.Fields(line); len(words) > 1 && words[1] == markFrame {
		if err == nil {
			err = b.frames.enter(m.request, m.numbers[0])
		}
		if err != nil {
			b.frames.refuse(line, err)
		}
		return
	}
	if err == nil {
		err = b.enter(m)
	}
	if err != nil {
		b.refuse(line, err)
	}
}

func (b *markBook) refuse(text string, fault error) {
	if b.refused++; b.refused == 1 {
		b.firstFault = fmt.Sprintf("%.80q: %v", strings.TrimSpace(text), fault)
	}
}

func (b *markBook) enter(m mark) error {
	request := b.requests[m.request]
	if request == nil {
		return errors.New("no recent request through the product has that id")
	}
	if request.marks++; request.marks > maxRequestMarks {
		return fmt.Errorf("a request may have at most %d marks", maxRequestMarks)
	}
	if m.kind == markHeard {
		request.heard = &m.text
		return nil
	}
	if m.kind == markTokens {
		request.output = new(int(m.numbers[0]))
		if len(m.numbers) > 1 {
			request.input = new(int(m.numbers[1]))
		}
		return nil
	}

	nowMS := b.clock.Now()
	var times []float64
	for _, stamp := range m.numbers {
		at := b.clock.At(stamp)
		if at < request.sentMS-clockSlackMS || at > nowMS+clockSlackMS {
			return errors.New("that time is not between the request's start and now; use CLOCK_MONOTONIC, in nanoseconds")
		}
		times = append(times, at)
	}
	switch m.kind {
	case markFirstVisible, markFirstAudio:
		// A display may say so at every redraw, and a player at every piece.
		first := &request.visibleMS
		if m.kind == markFirstAudio {
			first = &request.audioMS
		}
		if *first == nil {
			*first = &times[0]
			b.moment(m, times[0], nowMS)
		}
		request.marks--
	case markSpeechEnd:
		// A second one could only make the wait look shorter.
		if request.speechEndMS != nil {
			return errors.New("the end of speech has been marked already")
		}
		request.speechEndMS = &times[0]
		b.moment(m, times[0], nowMS)
	case markBegin:
		if request.begun == nil {
			request.begun = map[string]float64{}
		}
		request.begun[m.name] = times[0]
	case markEnd:
		start, ok := request.begun[m.name]
		if !ok {
			return errors.New("that span was not begun")
		}
		delete(request.begun, m.name)
		return b.span(m, start, times[0], nowMS)
	case markSpan:
		return b.span(m, times[0], times[1], nowMS)
	}
	return nil
}

func (b *markBook) moment(m mark, atMS, nowMS float64) {
	b.emit(event.With(trace.Event{ElapsedMS: nowMS, RequestID: m.request, Reason: m.kind}, event.Moment{AtMS: atMS}))
}

func (b *markBook) span(m mark, startMS, endMS, nowMS float64) error {
	if endMS < startMS {
		return errors.New("the span ends before it begins")
	}
	if !b.names[m.name] && len(b.names) == maxSpanNames {
		return fmt.Errorf("a run may have at most %d names of spans", maxSpanNames)
	}
	b.names[m.name] = true
	b.emit(event.With(trace.Event{ElapsedMS: nowMS, RequestID: m.request, Reason: markSpan},
		event.Span{Name: m.name, StartMS: startMS, EndMS: endMS}))
	return nil
}

// warn emits the one warning about all the marks that were refused.
func (b *markBook) warn() {
	if b.refused > 0 {
		b.emit(event.With(trace.Event{
			ElapsedMS: b.clock.Now(), Reason: "malformed_marks", Source: "product",
			Message: fmt.Sprintf("%d of the product's marks were left out; the first was %s", b.refused, b.firstFault),
		}, event.Warning{Marks: float64(b.refused)}))
	}
}
