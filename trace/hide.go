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
	r.AnswerExcerpt, r.AnsweredAs, r.Texts = w.hide(r.AnswerExcerpt), w.hide(r.AnsweredAs), w.hideInValues(r.Texts)
	r.AnswerEnd = w.hide(r.AnswerEnd)
	r.ToolCalls, r.AnswerFaults = slices.Clone(r.ToolCalls), slices.Clone(r.AnswerFaults)
	for i, call := range r.ToolCalls {
		r.ToolCalls[i] = ToolCall{Name: w.hide(call.Name), Arguments: w.hide(call.Arguments)}
	}
	for i, fault := range r.AnswerFaults {
		r.AnswerFaults[i] = w.hide(fault)
	}
	return r
}

func (w *Writer) hideInEvent(e Event) Event {
	if w.hide != nil {
		e.Message, e.Labels = w.hide(e.Message), w.hideInValues(e.Labels)
	}
	return e
}

func (w *Writer) hideInValues(texts map[string]string) map[string]string {
	texts = maps.Clone(texts)
	for name, text := range texts {
		texts[name] = w.hide(text)
	}
	return texts
}
