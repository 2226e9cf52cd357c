package analysis

import (
	"fmt"
	"slices"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// talk returns ten voice turns, each to a clip of six words. Most of their wait of 500 ms is spent listening.
func talk(t *testing.T, change func(*trace.Request)) *fixture {
	f := newFixture(t)
	f.plan("B", func(g *manifest.Group) { g.Kind = metrics.KindVoice })
	for i, row := range f.replies("B", 0, 10) {
		row.PromptID, row.Answer, row.AnswerPass = fmt.Sprint("p", i), "Close the valve.", new(true)
		row.Numbers = map[string]float64{
			"first_audio_ms": 500, "spans.listen": 300, "spans.answer": 120, "spans.speak": 80, "words": 6, "word_edits": 0,
			"silence_ms": 200, "max_silence_ms": 200, "working_ms": 400, "audio_s": 2, "clip": float64(i + 1),
		}
		change(row)
	}
	return f
}

func TestTheAdviceNamesTheStageAtFault(t *testing.T) {
	same := func(*trace.Request) {}
	misheard := func(edits float64) func(*trace.Request) {
		return func(r *trace.Request) { r.Numbers["word_edits"], r.AnswerPass = edits, new(false) }
	}
	other := func(f *fixture) { f.atMost("B", "first_audio_ms.p50", 1000) }
	slowVoice := func(r *trace.Request) { r.Numbers["working_ms"] = 2500 }
	shortGaps := func(f *fixture) {
		f.m.Test.Groups[0].SLO = manifest.SLO{MaxGapMS: new(100.0)}
		f.atLeast("B", "slo_attainment", 0.9)
	}
	onlySpoken := func(f *fixture) {
		f.m.Test.Groups[0].Kind = metrics.KindSpeech
		shortGaps(f)
	}
	oneSlowAnswer := func(r *trace.Request) {
		if r.PromptID == "p3" {
			r.Numbers["spans.answer"], r.Numbers["first_audio_ms"] = 620, 1000
		}
	}
	for name, c := range map[string]struct {
		change       func(*trace.Request)
		limit        func(*fixture)
		code, advice string
	}{
		"a slow turn":      {same, func(f *fixture) { f.atMost("B", "first_audio_ms.p50", 400) }, "slowest_stage", "the listen stage"},
		"one slow turn":    {oneSlowAnswer, func(f *fixture) { f.atMost("B", "first_audio_ms.max", 900) }, "slowest_stage", "the answer stage"},
		"late sentences":   {same, func(f *fixture) { f.atMost("B", "silence_ms.p50", 100) }, "pause_in_speech", "the answer stage"},
		"gaps in an SLO":   {same, shortGaps, "pause_in_speech", "the answer stage"},
		"gaps in a text":   {same, onlySpoken, "pause_in_speech", "a smaller voice"},
		"a slow voice":     {slowVoice, func(f *fixture) { f.atMost("B", "silence_ms.p50", 100) }, "pause_in_speech", "the speak stage"},
		"fumes for fuse":   {misheard(1), func(f *fixture) { f.atLeast("B", "answer_pass_rate", 0.9) }, "answers_misheard", "The listen stage"},
		"with no limit":    {misheard(1), other, "checks_failed", "The listen stage"},
		"heard well":       {misheard(0), other, "checks_failed", "mend the checks"},
		"fast and garbled": {func(r *trace.Request) { r.Numbers["word_edits"] = 4 }, other, "words_misheard", "audio_ctx"},
	} {
		t.Run(name, func(t *testing.T) {
			f := talk(t, c.change)
			c.limit(f)
			r := f.analyse()
			found := slices.Clone(r.Findings)
			for _, criterion := range r.Criteria {
				found = append(found, criterion.Findings...)
			}
			at := slices.IndexFunc(found, func(f summary.Finding) bool { return f.Code == c.code })
			if r.Verdict != summary.Rejected || at < 0 {
				t.Fatalf("%s, with %+v", r.Verdict, found)
			}
			r.expectText(found[at].Remedy, c.advice)
		})
	}
}

func TestAWordErrorRateNeedsEnoughWordsAndCountsWhatWasNotHeard(t *testing.T) {
	for limit, verdict := range map[float64]summary.Verdict{0.05: summary.Accepted, 0.04: summary.Inconclusive} { // there are 60 words
		f := talk(t, func(*trace.Request) {})
		f.atMost("B", "word_error_rate", limit)
		if got := f.analyse().Verdict; got != verdict {
			t.Errorf("a limit of %v: %s, want %s", limit, got, verdict)
		}
	}
	f := talk(t, func(r *trace.Request) {
		if r.PromptID == "p0" {
			r.Status, r.ErrorCode, r.Numbers["word_edits"] = trace.StatusError, trace.ErrorEmpty, 6
		}
	})
	f.analyse().expect("B", figures{"word_error_rate": 0.1})
}

func TestOneRecordingOnManyLinesIsOneClip(t *testing.T) {
	for _, c := range []struct {
		clips int
		limit float64
		want  summary.Verdict
	}{{5, 0.1, summary.Accepted}, {5, 0.05, summary.Inconclusive}, {5, 0, summary.Accepted}, {4, 0, summary.Inconclusive}} {
		f := talk(t, func(r *trace.Request) { r.Numbers["clip"] = float64(int(r.Numbers["clip"]) % c.clips) })
		f.atMost("B", "word_error_rate", c.limit)
		if got := f.analyse().Verdict; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAProductsLateMarksGiveItsWait(t *testing.T) {
	f := talk(t, func(r *trace.Request) { r.Numbers = nil })
	f.m.Test.Groups[0].Via = manifest.ViaProduct
	for i, row := range f.requests {
		mark := func(reason string, afterMS float64) {
			f.event(event.With(trace.Event{ElapsedMS: row.DoneMS, RequestID: row.ID, Reason: reason}, event.Moment{AtMS: row.SentMS + afterMS}))
		}
		mark("first_audio", 700)
		// The last product spoke before its user had finished, which is no short wait.
		mark("speech_end", map[bool]float64{false: 450, true: 800}[i == 9])
	}
	f.analyse().expect("B", figures{"first_audio_ms.min": 250, "first_audio_ms.max": 250, "first_audio_ms.n": 9})
}
