// Package chat reads a streamed chat completion in OpenAI's protocol, with the
// dialects of llama.cpp, Ollama, vLLM and rkllama, or in Ollama's own protocol,
// into a request's record.
package chat

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"edgesoak/inference/internal/wire"
	"edgesoak/internal/format/thinking"
	"edgesoak/trace"
)

const (
	// MaxAnswer is how much of an answer's text is kept.
	MaxAnswer = 1 << 20
	// So much is kept of the start and of the end of reasoning that comes in a field of its own.
	reasoningStart, reasoningEnd = 2 << 10, 1 << 10
	// maxDeliveries bounds the gaps that a reply with no end could pile up.
	maxDeliveries = 1 << 18
)

// Source gives a body piece by piece, as [wire.Reply] does.
type Source interface {
	Next() (data []byte, arrivedMS float64, err error)
}

// Followed is a source whose answer someone wants as it arrives.
type Followed struct {
	Source
	// OnAnswer gets the whole text so far, and where the answer begins in it.
	OnAnswer func(text []byte, start int, arrivedMS float64)
}

// errDone stops the parser at the end marker.
var errDone = errors.New("end of stream")

var errNotANumber = wire.Faultf(trace.ErrorInvalidBody, "a token's probability is null, so the model computed NaN")

// Read follows a stream to its end and fills in row's stamps, gaps, counts and
// answer, after a failure too. It returns nil for a success. It sets AnsweredAs to
// whatever model the reply names, for the caller to clear if that is the right one.
func Read(source Source, row *trace.Request) error {
	r := reading{tally: newTally(row.MaxTokens)}
	return r.read(source, row)
}

func (r *reading) read(source Source, row *trace.Request) error {
	r.events.emit = r.event
	if followed, is := source.(Followed); is {
		r.onAnswer = followed.OnAnswer
	}
	err := r.follow(source)
	r.fill(row)
	row.AnswerBroken = errors.Is(err, errNotANumber)
	if !errors.Is(err, errDone) {
		return err
	}
	row.DoneMS = r.arrivedMS
	switch silence := r.tally.silenceBefore(row.DoneMS); {
	case row.FirstContentMS == nil && row.Reasoning != "":
		return OnlyReasoning(r.finish)
	case row.FirstContentMS == nil && r.tally.deliveries > 0:
		return wire.Faultf(trace.ErrorEmpty, "the reply held only white space or invisible characters (finish reason %q)", r.finish)
	case row.FirstContentMS == nil:
		return wire.Faultf(trace.ErrorEmpty, "the reply ended without any text (finish reason %q)", r.finish)
	case silence > 0 && r.tally.countedNothing:
		// This is how rkllama ends a reply whose worker has stopped answering.
		return wire.Faultf(trace.ErrorTruncated, "the server was silent for %.0f ms, and then ended the reply with a count of 0 tokens; "+
			"its worker may have hung or died, so read its log", silence)
	}
	return nil
}

// OnlyReasoning is the failure of a reply that ended before its answer began.
func OnlyReasoning(finish string) error {
	return wire.Faultf(trace.ErrorEmpty,
		"the reply held only reasoning and no answer (finish reason %q); raise max_tokens or turn reasoning off", finish)
}

func (r *reading) fill(row *trace.Request) {
	answer := r.follower.Answer(r.text)
	row.Answer, row.AnswerCut, row.FinishReason, row.AnsweredAs = answer.Text, r.textCut, r.finish, r.model
	if row.Reasoning = string(answer.Reasoning); row.Reasoning == "" && r.tally.reasoned {
		row.Reasoning = trace.ReasoningApart
	}
	if toolCallMS := r.tally.toolCallMS; toolCallMS != absent && (!answer.Begun || toolCallMS < answer.BeganMS) {
		row.FirstContentMS = &toolCallMS
	} else if answer.Begun {
		row.FirstContentMS = new(answer.BeganMS)
	} else if row.Reasoning != "" {
		row.SetText(trace.ReasoningText, cmp.Or(string(r.reasoning), thinking.Inside(r.text)))
	}
	r.tally.fill(row)
	r.toolCalls.fill(row)
}

type reading struct {
	events    eventParser
	chunk     chunk
	tally     tally
	toolCalls toolCalls
	arrivedMS float64
	ollama    bool // the stream is in Ollama's own form
	sawEvent  bool
	finish    string
	model     string
	// text is the answer, after any reasoning that stands in tags.
	text    []byte
	textCut bool
	// reasoning is the start and the end of what came in a field of its own. It tells garbage from a model that needed more tokens.
	reasoning []byte
	follower  thinking.Follower
	onAnswer  func(text []byte, start int, arrivedMS float64)
}

func (r *reading) follow(source Source) error {
	for {
		data, arrivedMS, err := source.Next()
		if err != nil {
			return r.end(err)
		}
		r.arrivedMS = arrivedMS
		if err := r.events.feed(data); err != nil {
			return err
		}
	}
}

// end judges a body that stopped without [DONE].
func (r *reading) end(cause error) error {
	cut := errors.Is(cause, io.ErrUnexpectedEOF)
	if !cut && !errors.Is(cause, io.EOF) {
		return cause
	}
	// A last event that does not parse was cut short, which is the larger news.
	var fault *wire.Fault
	if err := r.events.flush(); err != nil && (!errors.As(err, &fault) || fault.Code != trace.ErrorInvalidBody) {
		return err
	}
	switch {
	case r.finish != "":
		return errDone
	case cut:
		return wire.Faultf(trace.ErrorTruncated, "the connection ended in mid-stream, after %d deliveries of text", r.tally.deliveries)
	case !r.sawEvent && r.chunk.parse([]byte(r.events.stray)) && r.chunk.failed:
		return streamError([]byte(r.events.stray))
	case !r.sawEvent && r.events.stray != "":
		return wire.Faultf(trace.ErrorInvalidBody, "the reply is not an event stream; it begins: %s", r.events.stray)
	}
	return wire.Faultf(trace.ErrorTruncated, "the stream ended with no finish reason and no end marker, after %d deliveries of text",
		r.tally.deliveries)
}

func streamError(data []byte) error {
	return wire.Faultf(trace.ErrorStream, "%s", cmp.Or(wire.Complaint(data), "the server sent an error with no words"))
}

func (r *reading) event(data []byte, isError bool) error {
	r.sawEvent = true
	data = bytes.TrimSpace(data)
	switch {
	case isError:
		return streamError(data)
	case len(data) == 0:
		return nil
	case string(data) == "[DONE]":
		return errDone
	case !r.parse(data):
		return wire.Faultf(trace.ErrorInvalidBody, "an event is not a JSON object: %s", data)
	case r.chunk.failed:
		return streamError(data)
	case r.chunk.notANumber:
		return errNotANumber
	case r.tally.deliveries == maxDeliveries:
		return wire.Faultf(trace.ErrorInvalidBody, "the reply went on for over %d deliveries", maxDeliveries)
	}
	r.tally.add(&r.chunk, r.arrivedMS)
	if r.chunk.toolCall {
		r.toolCalls.add(r.chunk.toolCalls)
	}
	if r.chunk.reasoning != nil {
		r.addReasoning()
	}
	if !r.textCut && len(r.chunk.content) > 0 {
		r.text = appendUnescaped(r.text, r.chunk.content)
		if len(r.text) > MaxAnswer {
			r.text, r.textCut = r.text[:MaxAnswer], true
		}
		r.follower.Add(r.text, r.arrivedMS)
		r.tellAnswer()
	}
	if r.model == "" && len(r.chunk.model) > 0 {
		r.model = wire.Brief(string(appendUnescaped(nil, r.chunk.model)))
	}
	if len(r.chunk.finish) > 0 {
		r.finish = wire.Brief(string(r.chunk.finish))
	}
	if r.finish == "error" || r.finish == "abort" || r.finish == "content_filter" {
		return wire.Faultf(trace.ErrorStream, "the server gave up on the reply (finish reason %q)", r.finish)
	}
	if r.chunk.last {
		return errDone
	}
	return nil
}

// addReasoning drops the middle whenever its buffer is nearly full.
func (r *reading) addReasoning() {
	const room = reasoningStart + 2*reasoningEnd
	if r.reasoning == nil {
		r.reasoning = make([]byte, 0, room)
	}
	if len(r.reasoning)+len(r.chunk.reasoning) > room && len(r.reasoning) > reasoningStart+reasoningEnd {
		r.reasoning = slices.Delete(r.reasoning, reasoningStart, len(r.reasoning)-reasoningEnd)
	}
	r.reasoning = appendUnescaped(r.reasoning, r.chunk.reasoning)
}

func (r *reading) tellAnswer() {
	if r.onAnswer == nil {
		return
	}
	if start, answering := r.follower.Start(r.text); answering {
		r.onAnswer(r.text, start, r.arrivedMS)
	}
}

func (r *reading) parse(data []byte) bool {
	if r.ollama {
		return r.chunk.parseOllama(data)
	}
	return r.chunk.parse(data)
}
