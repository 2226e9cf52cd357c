package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

var garbage = strings.Repeat("G", 40)

// answered returns a run of 200 good answers in B, with a limit that they meet.
func answered(t *testing.T) *fixture {
	f := newFixture(t)
	f.plan("B")
	f.atMost("B", "ttft_ms.p50", 100)
	for i, row := range f.replies("B", 0, 200) {
		row.PromptID, row.Answer = fmt.Sprint("p", i%20), "Close the valve."
	}
	return f
}

func (r result) hasFinding(code string) bool {
	return slices.ContainsFunc(r.Findings, func(f summary.Finding) bool { return f.Code == code })
}

func TestWrongAnswersAreNotAccepted(t *testing.T) {
	type change func(*fixture)
	last := func(edit func(*trace.Request)) change {
		return func(f *fixture) { edit(f.requests[len(f.requests)-1]) }
	}
	each := func(edit func(*trace.Request)) change {
		return func(f *fixture) {
			for _, row := range f.requests {
				edit(row)
			}
		}
	}
	starter := func(prefix string) change {
		return func(f *fixture) {
			f.m.Test.StarterPrompts = true
			each(func(r *trace.Request) { r.PromptID = prefix + r.PromptID })(f)
		}
	}
	inGroup := func(name string, edit func(*manifest.Group)) change {
		return func(f *fixture) {
			f.plan(name, edit)
			for _, row := range f.replies(name, 300_000, 5) {
				row.Answer, row.AnswerPass = "Close", new(true)
			}
		}
	}
	var (
		noCriteria = func(f *fixture) { f.m.Test.Criteria = nil }
		fixed      = func(f *fixture) { f.m.Test.Groups[0].FixedLength = true }
		broken     = last(func(r *trace.Request) { r.Answer = garbage })
		passes     = last(func(r *trace.Request) { r.AnswerPass = new(true) })
		breaksDown = last(func(r *trace.Request) { r.AnswerEnd, r.FinishReason = garbage, "length" })
		allFail    = each(func(r *trace.Request) { r.AnswerPass = new(false) })
		cutEarly   = each(func(r *trace.Request) { r.FinishReason, r.MaxTokens = "length", 10 })
	)
	const brokenInB, failedInB = "B broken_answer_rate fail", "B answer_pass_rate fail"
	const doubtInB = "B broken_answer_rate inconclusive"
	for name, c := range map[string]struct {
		changes  []change
		verdict  summary.Verdict
		unpassed string
	}{
		"one broken answer, late": {[]change{broken}, summary.Rejected, brokenInB},
		"with no criteria":        {[]change{broken, noCriteria}, summary.Rejected, brokenInB},
		"broken off by Ollama": {[]change{noCriteria, last(func(r *trace.Request) {
			r.Answer, r.Status, r.ErrorCode = garbage[:31], trace.StatusError, trace.ErrorTruncated
		})}, summary.Rejected, brokenInB},
		"in the reasoning": {[]change{noCriteria, last(func(r *trace.Request) {
			r.Answer, r.Status, r.ErrorCode = "", trace.StatusError, trace.ErrorEmpty
			r.SetText(trace.ReasoningText, garbage)
		})}, summary.Rejected, brokenInB},
		"in a tool call": {[]change{last(func(r *trace.Request) {
			r.ToolCalls = []trace.ToolCall{{Name: "find", Arguments: `{"city":"` + garbage}}
		})}, summary.Rejected, brokenInB},
		"a vector of zeros": {[]change{noCriteria, last(func(r *trace.Request) {
			r.AnswerBroken, r.Status, r.ErrorCode = true, trace.StatusError, trace.ErrorInvalidBody
		})}, summary.Rejected, brokenInB},
		"in a step that no limit names": {[]change{inGroup("D/2", sweepStep(2, 0)), last(func(r *trace.Request) {
			r.Answer, r.AnswerPass = garbage, nil
		})}, summary.Rejected, "D/2 broken_answer_rate fail"},
		"the plan's own max":         {[]change{broken, func(f *fixture) { f.atMost("B", brokenRate, 0.02) }}, summary.Accepted, ""},
		"it passes its checks":       {[]change{broken, passes}, summary.Accepted, ""},
		"it passes, and breaks down": {[]change{passes, breaksDown}, summary.Inconclusive, doubtInB},
		"and the plan has room for that": {
			[]change{passes, breaksDown, func(f *fixture) { f.atMost("B", brokenRate, 0.02) }}, summary.Accepted, "",
		},
		"and the plan has none": {
			[]change{passes, breaksDown, func(f *fixture) { f.atMost("B", "broken_answers", 0) }}, summary.Inconclusive, doubtInB,
		},
		"it has the word that a starter prompt asks for": {
			[]change{broken, passes, starter(manifest.EasyStarterID)}, summary.Rejected, brokenInB,
		},
		"its checks only forbid": {
			[]change{broken, passes, last(func(r *trace.Request) { r.OnlyForbids = true })}, summary.Rejected, brokenInB,
		},
		"late loops": {[]change{each(func(r *trace.Request) { r.Answer += strings.Repeat(" and then", 30) })}, summary.Accepted, ""},

		"all fail their checks":       {[]change{allFail}, summary.Rejected, failedInB},
		"the plan's own min":          {[]change{allFail, func(f *fixture) { f.atLeast("B", passRate, 0) }}, summary.Accepted, ""},
		"hard questions, no criteria": {[]change{allFail, noCriteria}, summary.Measured, ""},
		"easy questions, no criteria": {[]change{allFail, noCriteria, starter(manifest.EasyStarterID)}, summary.Rejected, failedInB},
		"easy questions, cut early":   {[]change{allFail, cutEarly, starter(manifest.EasyStarterID)}, summary.Accepted, ""},
		"the first starter prompts":   {[]change{allFail, starter("starter-")}, summary.Accepted, ""},
		"all fail at a fixed length":  {[]change{allFail, fixed}, summary.Inconclusive, "B answer_pass_rate inconclusive"},
		"but pass at a natural one":   {[]change{allFail, fixed, inGroup("N", func(*manifest.Group) {})}, summary.Accepted, ""},
		"only one group fails":        {[]change{allFail, inGroup("N", func(*manifest.Group) {})}, summary.Rejected, failedInB},
	} {
		t.Run(name, func(t *testing.T) {
			f := answered(t)
			for _, change := range c.changes {
				change(f)
			}
			f.analyse().expectVerdict(c.verdict, strings.FieldsFunc(c.unpassed, func(r rune) bool { return r == ',' })...)
		})
	}
}

func TestLoopsAndBrokenAnswersAreCountedApart(t *testing.T) {
	f := answered(t)
	f.requests[0].Answer += strings.Repeat(" and then", 30)
	f.requests[150].Answer, f.requests[151].Answer = garbage, garbage
	r := f.analyse()
	r.expect("B", figures{"broken_answers": 2, "broken_answer_rate": 0.01, "looping_answer_rate": 0.005})
	r.expectText(r.Criteria[len(r.Criteria)-1].Reason, "after 150 other answers")
}

func TestARunSaysWhatItCouldNotSeeOfTheAnswers(t *testing.T) {
	f := answered(t)
	for _, row := range f.requests[:101] {
		row.FinishReason, row.MaxTokens = "length", 10
	}
	r := f.analyse()
	if r.expectVerdict(summary.Accepted); !r.hasFinding(summary.CodeAnswersNotChecked) || !r.hasFinding(summary.CodeAnswersCut) {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestChecksThatOnlyForbidCannotSeeWordSalad(t *testing.T) {
	for _, onlyForbids := range []bool{true, false} {
		f := answered(t)
		for _, row := range f.requests {
			row.AnswerPass, row.OnlyForbids = new(true), onlyForbids
		}
		if r := f.analyse(); r.hasFinding(summary.CodeAnswersNotChecked) != onlyForbids {
			t.Errorf("with onlyForbids = %v, got %+v", onlyForbids, r.Findings)
		}
	}
}

func TestADeviceThatEndsWithWrongAnswersIsRejectedWhateverItsMean(t *testing.T) {
	for name, c := range map[string]struct {
		fails    func(i int) bool
		rejected bool
	}{
		"the last ten":                 {func(i int) bool { return i >= 190 }, true},
		"the last nine":                {func(i int) bool { return i >= 191 }, false},
		"hard prompts that come last":  {func(i int) bool { return i%20 >= 10 }, false},
		"a model that often misses":    {func(i int) bool { return i >= 190 || i >= 20 && i%3 == 0 }, false},
		"the last twenty, with a miss": {func(i int) bool { return i >= 180 || i%20 == 3 }, true},
	} {
		f := answered(t)
		f.atLeast("B", passRate, 0.5)
		for i, row := range f.requests {
			row.AnswerPass = new(!c.fails(i))
		}
		if r := f.analyse(); r.hasFinding("checks_failed_at_end") != c.rejected || (r.Verdict == summary.Rejected) != c.rejected {
			t.Errorf("%s: %s, with %+v", name, r.Verdict, r.Findings)
		}
	}
}

func TestFailedChecksAreAWarningInAPlanWithNoCriteria(t *testing.T) {
	for _, passed := range []bool{true, false} {
		f := answered(t)
		f.m.Test.Criteria = nil
		for _, row := range f.requests {
			row.AnswerPass = new(passed)
		}
		if r := f.analyse(); r.hasFinding("checks_failed_unjudged") == passed {
			t.Errorf("with passed = %v, got %+v", passed, r.Findings)
		}
	}
}

func TestTheEvidenceForAnswersIsTheDistinctPrompts(t *testing.T) {
	f := answered(t)
	for i, row := range f.requests {
		row.PromptID, row.AnswerPass = fmt.Sprint("p", i%3), new(true)
	}
	f.atLeast("B", passRate, 0.9)
	r := f.analyse()
	r.expectVerdict(summary.Accepted)
	if n := *r.Criteria[1].N; n != 3 || !r.hasFinding("few_prompts") || r.hasFinding(summary.CodeAnswersNotChecked) {
		t.Errorf("n is %d, with the findings %+v", n, r.Findings)
	}

	more := answered(t)
	more.requests, more.m.Test = f.requests, f.m.Test
	more.m.Test.Criteria[1].MinSamples = new(10)
	more.analyse().expectVerdict(summary.Inconclusive, "B answer_pass_rate inconclusive")
}
