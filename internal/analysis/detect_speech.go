package analysis

import (
	"cmp"
	"fmt"
	"math"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// mostWordErrors is the implicit limit on the word error rate.
const mostWordErrors = 0.5

// speechDetectors keep a recogniser that is fast and wrong from passing, and keep the blame for it from the model.
var speechDetectors = []detector{{
	code: "words_misheard", effect: summary.Rejects, looks: atVerdict, view: asReason,
	find:   func(a *analyser, _ target) findings { return mostlyMisheard(a, true) },
	when:   "over half of the words of at least 5 clips were misheard, in a group that has no `max` of its own on `word_error_rate`",
	remedy: metrics.AdviceHearing,
}, {
	code: "words_misheard_unjudged", effect: summary.Note, looks: atRun,
	find: func(a *analyser, _ target) findings { return mostlyMisheard(a, false) },
	when: "the same, in a plan with no criteria", remedy: metrics.AdviceHearing,
}, {
	code: "too_few_words", effect: summary.BlocksPass, weakens: evidence{metrics.Work}, looks: atHeld, find: tooFewWords, view: asReason,
	when: "a `max` on `word_error_rate` rests on too few distinct clips, " +
		"or has no `min_samples` and rests on fewer than 3 ÷ `max` words of them",
	remedy: "Add more clips with a transcript: sending the same ones again adds no evidence.",
}, {
	code: "answers_misheard", effect: summary.Rejects, weakens: evidence{metrics.Answers}, looks: atFailure, view: asReason,
	find: func(_ *analyser, t target) findings { return misheardFailures(t.successes()) },
	when: "most answers that failed their checks were to a clip that was misheard", remedy: remedyHearFirst,
}}

const remedyHearFirst = "The listen stage is at fault, not the model that answers. " + metrics.AdviceHearing

var stageRemedies = map[string]string{
	metrics.StageListen: "Speed up the listen stage: give Whisper a smaller audio_ctx (-ac) or model, " +
		"and hold it to a limit on word_error_rate.",
	metrics.StageAnswer: "Speed up the answer stage: shorten the system message, ask for a short first sentence, or use a smaller model.",
	metrics.StageSpeak: "Speed up the speak stage: use a smaller voice or a server that streams, " +
		"and leave it a core while the answer goes on.",
}

func mostlyMisheard(a *analyser, withCriteria bool) findings {
	metric, _ := metrics.Parse(metrics.WordErrorRate.Name) // it is in the table
	groups := filter(a.sendingGroups(), func(g *group) bool {
		reading := metric.Lookup(a.Summary.Group(g.plan.Name))
		ownLimit := a.named(g.plan, func(c manifest.Criterion) bool { return c.Metric == metric.String() && c.Max != nil })
		return ownLimit == nil && orNaN(reading.Value) > mostWordErrors && orNaN(reading.N) >= fewestAnswers
	})
	if len(groups) == 0 || withCriteria != (len(a.test.Criteria) > 0) {
		return nil
	}
	rate := metric.Lookup(a.Summary.Group(groups[0].plan.Name)).Value
	return saw("the word error rate is %s%s", human.Percent(*rate), andMore(groups)).in(groups[0].plan.Name).counting(metric.String(), rate)
}

// tooFewWords goes by the rule that n words without an error show only that under 3 in n go wrong.
func tooFewWords(_ *analyser, t target) findings {
	if t.metric.Row != metrics.WordErrorRate || t.bound.Max == nil {
		return nil
	}
	words, prompts, clips := 0.0, map[string]bool{}, map[float64]bool{}
	for r := range t.successes().Values() {
		if !known(r.Number(metrics.WordEdits)) || prompts[r.PromptID] {
			continue
		}
		prompts[r.PromptID] = true
		if clip := r.Number(metrics.Clip); !clips[clip] { // an unknown clip is NaN, and so equals no other
			words, clips[clip] = words+r.Number(metrics.Words), true
		}
	}
	// Too few lines are told of elsewhere.
	if need := *cmp.Or(t.bound.MinSamples, new(fewestAnswers)); len(clips) < need && need <= len(prompts) {
		return saw("its %d lines name only %s, and it needs %d", len(prompts), human.Count(len(clips), "distinct clip"), need)
	}
	if *t.bound.Max <= 0 || t.bound.MinSamples != nil {
		return nil
	}
	need := math.Ceil(summary.Round(3 / *t.bound.Max))
	return sawIf(words < need, "it holds on %g words, and needs %g", words, need)
}

func misheardFailures(requests metrics.List) findings {
	failed := requests.Filter(func(r *Request) bool { return r.Checked() && !r.AnswerPassed })
	misheard := failed.Count(func(r *Request) bool { return r.Number(metrics.WordEdits) > 0 })
	return sawIf(2*misheard > failed.Len(), "%d of the %d answers that failed were to words that had been misheard", misheard, failed.Len())
}

// blameHearing gives a finding about a group's failed checks the right remedy, if its clips were misheard.
func (all findings) blameHearing(g *group) findings {
	for _, cause := range misheardFailures(g.whole.requests) {
		all.with(func(f *summary.Finding) { f.Message, f.Remedy = f.Message+"; "+cause.Message, remedyHearFirst })
	}
	return all
}

func slowestStageOfBreach(_ *analyser, t target) findings {
	isWait := t.metric.Row == metrics.FirstAudio || t.metric.Figure() == "slo_attainment" && t.successes().Any((*Request).MissesTTFT)
	if stage, isStage := stageRemedies[t.metric.Name()]; isStage && t.metric.Figure() == "spans" {
		return saw("the %s stage takes too long", t.metric.Name()).remedy(stage)
	} else if !isWait || t.bound.Max == nil && t.metric.Row == metrics.FirstAudio {
		return nil
	}
	// The turns that broke the limit may have been held up elsewhere than the others.
	slow := t.successes().Filter(func(r *Request) bool {
		return r.Number(metrics.FirstAudio.Name) > orNaN(t.bound.Max) || t.metric.Row != metrics.FirstAudio && r.MissesTTFT()
	})
	return slowestStage(slow)
}

func slowStageLead(_ *analyser, t target) findings {
	if missedSLO(t.successes(), "", (*Request).MissesTTFT) == "" {
		return nil
	}
	return slowestStage(t.successes().Filter((*Request).MissesTTFT))
}

// slowestStage names the span with the most of some voice turns' wait.
func slowestStage(turns metrics.List) findings {
	totalMS, longest, waitMS := map[string]float64{}, "", 0.0
	for r := range turns.Values() {
		if r.Traits.FirstOutput != metrics.FirstAudio || !known(r.Number(metrics.FirstAudio.Name)) {
			continue
		}
		waitMS += r.Number(metrics.FirstAudio.Name)
		for _, span := range r.Spans {
			if totalMS[span.Name] += span.MS; totalMS[span.Name] > totalMS[longest] {
				longest = span.Name
			}
		}
	}
	if longest == "" {
		return nil
	}
	n := float64(turns.Len())
	found := saw("in the turns that were too slow, %s takes longest: %s of a mean wait of %s",
		longest, human.Duration(totalMS[longest]/n), human.Duration(waitMS/n))
	if turns.At(0).ViaProduct {
		return found.remedy(fmt.Sprintf("Shorten the product's longest span, %s.", longest))
	}
	return found.remedy(stageRemedies[longest])
}

// causeOfPauses tells a voice that is slower than its own audio from one that waits for words.
func causeOfPauses(_ *analyser, t target) findings {
	isPause := t.metric.Figure() == "silence_ms" || t.metric.Figure() == "max_silence_ms"
	isSLO := t.metric.Figure() == "slo_attainment"
	var silenceMS, speakingMS, audioMS float64
	answered := false
	for r := range t.successes().Values() {
		if (isPause || isSLO && r.MissesGap()) && r.Number("silence_ms") > 0 {
			answered = r.Traits.Spans != nil
			silenceMS += r.Number("silence_ms")
			speakingMS += r.Number("working_ms")
			audioMS += float64(1000 * r.Number("audio_s"))
		}
	}
	if silenceMS == 0 {
		return nil
	}
	if !answered {
		return saw("the audio has pauses, and the voice needs %s for a second of it", human.Duration(1000*speakingMS/audioMS)).
			remedy(metrics.AdviceSilence)
	}
	found := saw("in the turns that paused, the voice needs %s for a second of audio", human.Duration(1000*speakingMS/audioMS))
	if speakingMS >= audioMS {
		return found.remedy(stageRemedies[metrics.StageSpeak])
	}
	return found.remedy("The voice keeps up, so the next sentence comes late from the answer stage. " +
		"Use a smaller model, or ask for sentences of like length.")
}

// blameStage adds to a finding about failed requests the stage in which most of them failed.
func (all findings) blameStage(failed metrics.List) findings {
	counts, worst := map[string]int{}, ""
	for r := range failed.Values() {
		if stage := r.Number(metrics.FailedStage); stage >= 1 && stage <= float64(len(r.Traits.Spans)) {
			name := r.Traits.Spans[int(stage)-1]
			if counts[name]++; counts[name] > counts[worst] {
				worst = name
			}
		}
	}
	if worst == "" {
		return all
	}
	return all.with(func(f *summary.Finding) {
		f.Message += fmt.Sprintf("; %d of them in the %s stage", counts[worst], worst)
		f.Remedy = fmt.Sprintf("The %s stage failed. %s", worst, f.Remedy)
	})
}
