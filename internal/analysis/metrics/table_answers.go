package metrics

import (
	"cmp"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/answertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	adviceChecks = "Give more prompts an expect or a forbid."
	// AdviceBroken is what to try when a device gives broken answers.
	AdviceBroken = "Read the broken answers in the report. Check the model file's hash, then try another build of the server, " +
		"or the CPU alone in place of the GPU or NPU."
)

// answerFigures say whether the replies were right.
var answerFigures = []Figure{
	{
		Name: "answers_checked", Label: "answers checked", Meaning: "answers that were checked", Advice: adviceChecks,
		Applies: when(checksAnswers), Evidence: on(Work), Grows: true, Total: func(r *Request) float64 { return one(r.Checked()) },
	}, {
		Name: "prompts_checked", Label: "prompts checked", Meaning: "distinct prompts whose answers were checked", Advice: adviceChecks,
		Applies: when(checksAnswers), Evidence: on(Work), Grows: true, Fill: fillPromptsChecked,
	}, {
		Name: "answer_pass_rate", Unit: Share, Better: Higher, Label: "answers passed", Meaning: "share of answers that passed their checks",
		Advice:  "Read the answers that failed, and try a larger model or a finer quantization.",
		Applies: when(checksAnswers), Evidence: on(Work, Answers), Among: func(f *summary.Requests) int { return f.PromptsChecked },
		Share: func(r *Request) (bool, bool) { return r.Checked(), r.AnswerPassed },
	}, {
		Name: "broken_answers", Better: Lower, Label: "broken answers", Meaning: "replies that no working model gives", Advice: AdviceBroken,
		Evidence: on(Work), Total: func(r *Request) float64 { return one(r.Broken) },
	}, {
		// A server may break off a broken answer, as Ollama does, so it need not be a success.
		Name: "broken_answer_rate", Unit: Share, Better: Lower, Label: "broken answers", Meaning: "share of answers that no working model gives",
		Advice: AdviceBroken, Evidence: on(Work), Among: func(f *summary.Requests) int { return max(f.Success, f.BrokenAnswers) },
		Share: func(r *Request) (bool, bool) { return r.Succeeded() || r.Broken, r.Broken },
	}, {
		Name: "looping_answer_rate", Unit: Share, Better: Lower, Label: "looping answers",
		Meaning: "share of answers that began well and fell into a loop",
		Advice:  "Set a repeat penalty or a temperature under sampling, or try a larger model or a finer quantization.",
		Applies: when(streams), Evidence: on(Work), Among: func(f *summary.Requests) int { return f.Success },
		Share: func(r *Request) (bool, bool) { return r.Succeeded() && r.Traits.Streams, r.Looping },
	},
}

// Checked reports whether the request got an answer, and its prompt has checks.
func (r *Request) Checked() bool { return r.Succeeded() && r.AnswerChecked }

// fillPromptsChecked counts the evidence for a share of right answers. A prompt
// that is sent again gets much the same answer, and so adds next to nothing.
func fillPromptsChecked(p Pool, f *summary.Requests) {
	if f.AnswersChecked == 0 {
		return
	}
	prompts := map[string]bool{}
	for r := range p.Requests.Values() {
		if r.Checked() {
			prompts[r.PromptID] = true
		}
	}
	f.PromptsChecked = len(prompts)
}

// readAnswer judges the recorded text. It is done here, and not as the tokens
// arrive, so that it costs the run nothing and works on stored runs too.
func (r *Request) readAnswer(row *trace.Request, group *manifest.Group) {
	if row.AnswerPass != nil {
		r.AnswerChecked, r.AnswerPassed, r.OnlyForbids = true, *row.AnswerPass, row.OnlyForbids
	}
	if r.Status == trace.StatusCancelled || group == nil && r.Succeeded() { // a warm-up matters only if it failed
		return
	}
	if r.Broken = row.AnswerBroken; r.Broken || !r.Traits.Streams {
		return
	}
	circumstances := answertext.Circumstances{Cut: !r.Succeeded() || stoppedAtLimit(row), MaxTokens: row.MaxTokens}
	circumstances.Forced = group != nil && (group.FixedLength || group.InputTokens > 0)
	// A prompt may ask for a repetition, and say so in its checks. But garbage holds no forbidden phrase either.
	wasAskedFor := r.AnswerPassed && !r.OnlyForbids
	r.Broken = !wasAskedFor && isBroken(row, circumstances)
	if wasAskedFor && strings.HasPrefix(row.PromptID, manifest.EasyStarterID) { // these ask for one word, and never for a repetition
		r.Broken = breaksDown(row, circumstances)
	}
	// A model that computes NaN never stops by itself, as one that was asked for a repetition does.
	r.BrokeDown = wasAskedFor && !r.Broken && circumstances.Cut && breaksDown(row, circumstances)
	if !r.Broken && r.Succeeded() {
		_, loops := answertext.FirstLoop(row.Answer)
		r.Looping = loops || row.AnswerLoops
	}
}

// isBroken reads whatever the model wrote: its answer, its tool call, or the reasoning that it never got past.
func isBroken(row *trace.Request, circumstances answertext.Circumstances) bool {
	if len(row.ToolCalls) > 0 { // arguments may well repeat a value
		return breaksDown(row, circumstances)
	}
	return answertext.Broken(lastWritten(row), circumstances)
}

// breaksDown also reads a call's name and the text before it, since a server may put a call together from garbage.
func breaksDown(row *trace.Request, circumstances answertext.Circumstances) bool {
	for _, call := range row.ToolCalls {
		if answertext.BreaksDown(call.Name, circumstances) {
			return true
		}
	}
	return len(row.ToolCalls) > 0 && !row.AnswerCut && answertext.BreaksDown(row.Answer, circumstances) ||
		answertext.BreaksDown(lastWritten(row), circumstances)
}

// lastWritten returns the last part of a reply. A long one lacks its middle.
func lastWritten(row *trace.Request) string {
	if calls := row.ToolCalls; len(calls) > 0 {
		return calls[len(calls)-1].Arguments + row.AnswerEnd
	}
	return cmp.Or(row.Texts[trace.ReasoningText], row.Answer) + row.AnswerEnd
}
