package trace

import (
	"maps"
	"slices"
)

// hideInRequest leaves the caller's slices as they are.
func (w *Writer) hideInRequest(r Request) Request {
	if w.hide == nil {
		return r
	}
	r.Error, r.Answer, r.FinishReason = w.hide(r.Error), w.hide(r.Answer), w.hide(r.FinishReason)
	r.ToolCalls, r.AnswerFaults = slices.Clone(r.ToolCalls), slices.Clone(r.AnswerFaults)
	for i, call := range r.ToolCalls {
		r.ToolCalls[i] = ToolCall{Name: w.hide(call.Name), Arguments: w.hide(call.Arguments)}
	}
	for i, fault := range r.AnswerFaults {
		r.AnswerFaults[i] = w.hide(fault)
	}
	return r
}

// hideInEvent leaves the caller's map as it is.
func (w *Writer) hideInEvent(e Event) Event {
	if w.hide == nil {
		return e
	}
	e.Message, e.Labels = w.hide(e.Message), maps.Clone(e.Labels)
	for name, text := range e.Labels {
		e.Labels[name] = w.hide(text)
	}
	return e
}
