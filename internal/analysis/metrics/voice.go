package metrics

import "slices"

// KindVoice is one turn with a voice assistant.
const KindVoice = "voice"

// The stages of a voice turn, as its spans name them.
const (
	StageListen = "listen"
	StageAnswer = "answer"
	StageSpeak  = "speak"
)

// FailedStage names the number on a row that says in which of its kind's Spans it failed, from 1.
const FailedStage = "failed_stage"

var voiceKind = &Kind{
	Name: KindVoice, Noun: "voice turn", Requests: true, Streams: true, FirstOutput: FirstAudio, LongestPause: longestSilence,
	Numbers: slices.Concat(audioNumbers, []string{Words, WordEdits, Clip, "sentences", FailedStage}), Texts: []string{Heard},
	Spans:    []string{StageListen, StageAnswer, StageSpeak},
	Figures:  append(slices.Clone(audioFigures), WordErrorRate),
	Headline: []string{"first_audio_ms.p50", "first_audio_ms.p95", "silence_ms.p95", "word_error_rate", "tpot_ms.p50", "complete_ms.p50"},
	Timed: "from the end of the user's speech, which is when the clip is sent, to the first audio samples (first audio), " +
		"or to the end of the turn (complete)",
}
