package analysis

import (
	"iter"
	"slices"

	"edgesoak/trace"
)

// Options say how a run is read.
type Options struct {
	// NoText leaves out prompts and answers, and all that a server or product
	// printed, since that may quote them. The figures and the verdict stay the same.
	NoText bool
}

// Read is like the function [Read], with these options.
func (o Options) Read(dir string, others ...Visitor) (*Run, error) {
	return read(dir, false, newBudget(smallBytes, freeMemory), o, others)
}

// Record is a run's files as the analysis and the reports see them. Text is
// left out here, at its source, so that no report can show it by mistake.
type Record struct {
	*trace.Record
	Options
	Dir string
}

// LeftOut stands in place of a message that may quote a prompt or an answer.
const LeftOut = "(text left out)"

// Requests returns the rows, in the order in which they ended.
func (r Record) Requests() iter.Seq[trace.Request] {
	return scrubbed(r.NoText, r.Record.Requests(), func(row *trace.Request) {
		row.Answer, row.AnswerExcerpt, row.AnswerEnd, row.ToolCalls, row.AnswerFaults, row.Texts = "", "", "", nil, nil, nil
		if row.Error != "" && row.Status == trace.StatusError {
			row.Error = LeftOut
		}
	})
}

// Events returns the events.
func (r Record) Events() iter.Seq[trace.Event] {
	return scrubbed(r.NoText, r.Record.Events(), func(e *trace.Event) {
		if e.Message != "" && mayQuote(e) {
			e.Message = LeftOut
		}
	})
}

// Log returns the servers' output.
func (r Record) Log() iter.Seq[string] {
	if r.NoText {
		return slices.Values([]string(nil))
	}
	return r.Record.Log()
}

// mayQuote reports whether an event's message may hold a request, a reply, or the output of a program that saw them.
func mayQuote(e *trace.Event) bool {
	switch e.Kind {
	case trace.EventFailure:
		return e.Reason != "max_temperature"
	case trace.EventRunEnd:
		return e.Reason == "setup_failed" || e.Reason == "error"
	case trace.EventWarning, trace.EventVoid:
		return slices.Contains([]string{"product_output", "malformed_marks", "background_died", "prompt_file"}, e.Reason)
	}
	return e.Kind == trace.EventServerExit
}

func scrubbed[T any](on bool, all iter.Seq[T], scrub func(*T)) iter.Seq[T] {
	if !on {
		return all
	}
	return func(yield func(T) bool) {
		for item := range all {
			if scrub(&item); !yield(item) {
				return
			}
		}
	}
}
