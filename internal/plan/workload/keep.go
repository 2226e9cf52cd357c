package workload

import (
	"strings"
	"sync/atomic"

	"edgesoak/internal/format/answertext"
	"edgesoak/trace"
)

// What the record keeps of a reply, so that a day's record stays small.
const (
	startBytes = 2 << 10
	// endBytes shows a device that broke down within a long reply.
	endBytes = 1 << 10
	// AlwaysKeptBytes is the length up to which no reply is cut.
	AlwaysKeptBytes = startBytes + endBytes
	// scoredBytes is the most that is kept whole for a trusted model to read.
	scoredBytes = 16 << 10
)

// keepTexts cuts a row's texts down. Checks have seen the whole answer by now.
func (s *Source) keepTexts(row *trace.Request) {
	for name, text := range row.Texts {
		row.Texts[name] = startOf(text, startBytes)
		if name == trace.ReasoningText {
			row.AnswerEnd = endOf(text, startBytes)
		}
	}
	parts, size := []*string{&row.Answer}, len(row.Answer)
	for i := range row.ToolCalls {
		call := &row.ToolCalls[i]
		parts, size = append(parts, &call.Name, &call.Arguments), size+len(call.Name)+len(call.Arguments)
	}
	if size <= AlwaysKeptBytes || size <= scoredBytes && s.keepsWhole(row) {
		return
	}
	loop, loops := answertext.FirstLoop(row.Answer)
	row.AnswerCut, row.AnswerLoops, row.AnswerExcerpt = true, loops, forbiddenBeyond(row, startBytes)
	if row.AnswerExcerpt == "" && loops && loop.End > startBytes && loop.End < len(row.Answer) {
		row.AnswerExcerpt = excerpt(row.Answer, loop.Span)
	}
	left := startBytes
	for i, part := range parts {
		if i == len(parts)-1 && *part != "" {
			row.AnswerEnd = endOf(*part, left)
		}
		*part = startOf(*part, left)
		left -= len(*part)
	}
}

// keepsWhole picks the long answers that 'edgesoak score' can read to their end: a group's first, and a few from all over the run.
func (s *Source) keepsWhole(row *trace.Request) bool {
	const first, every = 100, 17 // a prime, so that it does not keep to the same prompts
	if !s.group.CanBeScored() || row.Status != trace.StatusSuccess || row.Reasoning != "" || len(row.ToolCalls) > 0 {
		return false
	}
	count, _ := s.traffic.longAnswers.LoadOrStore(s.group.Name, new(atomic.Int64))
	n := count.(*atomic.Int64).Add(1)
	return n <= first || n%every == 0
}

// forbiddenBeyond returns the text around the first forbidden phrase that lies past the start of the answer.
func forbiddenBeyond(row *trace.Request, start int) string {
	for _, fault := range row.AnswerFaults {
		if phrase, forbidden := strings.CutPrefix(fault, answertext.ForbiddenPrefix); forbidden {
			if at, found := answertext.Locate(phrase, row.Answer); found && at.End > start {
				return excerpt(row.Answer, at)
			}
		}
	}
	return ""
}

func excerpt(text string, at answertext.Span) string {
	const margin, longest = 80, 200
	return wholeCharacters(text[max(at.Start-margin, 0):min(min(at.End, at.Start+longest)+margin, len(text))])
}

func startOf(text string, bytes int) string { return wholeCharacters(text[:min(len(text), bytes)]) }

// endOf returns the end of a text, apart from a start of so many bytes.
func endOf(text string, start int) string {
	return wholeCharacters(text[max(min(start, len(text)), len(text)-endBytes):])
}

// wholeCharacters makes a copy, so that the long text can be freed.
func wholeCharacters(part string) string { return strings.Clone(strings.ToValidUTF8(part, "")) }
