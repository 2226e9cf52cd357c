package metrics

// KindTranscription is the request that turns a clip of speech into its words.
const KindTranscription = "transcription"

// What a row holds of recognised speech: the text, and its errors against the clip's transcript.
const (
	Heard     = "heard"
	Words     = "words"
	WordEdits = "word_edits"
	// Clip is the first line of the prompt file that names the same recording.
	Clip = "clip"
)

// AdviceHearing is what to try when words are misheard.
const AdviceHearing = "Read what was heard under Answers. Try a larger recognition model or audio_ctx (-ac), " +
	"and check the recogniser's language."

var transcriptionKind = &Kind{
	Name: KindTranscription, Noun: "transcription", Requests: true,
	Numbers: []string{"audio_s", "working_ms", Words, WordEdits, Clip}, Texts: []string{Heard},
	Figures: []*Figure{WordErrorRate, realTimeFactor},
	Headline: []string{
		"latency_ms.p50", "latency_ms.p95", "word_error_rate", "real_time_factor.p50", "requests_per_s", "goodput_requests_per_s",
	},
}

// WordErrorRate counts every clip that the recogniser answered. One in which it heard nothing is a failure, and all errors too.
var WordErrorRate = &Figure{
	Name: "word_error_rate", Unit: Share, Better: Lower, Label: "word errors",
	Meaning: "words that were heard wrongly, left out or added, over all words said", Advice: AdviceHearing,
	Evidence: on(Work), Ratio: SumOver(WordEdits, Words), OfAttempts: true,
	Expected: func(r *Request) bool { return r.Succeeded() && known(r.Number(Words)) },
}

var realTimeFactor = &Figure{
	Name: "real_time_factor", Unit: Times, Better: Lower, Label: "real-time factor", Short: "RTF",
	Meaning: "working time over the audio's length", Advice: "Use a smaller speech model, more threads or a higher power mode.",
	Evidence: on(Work, Timing), Timed: "working time ÷ the audio's length",
	Sample: func(r *Request) float64 { return orNaN(Rate(r.Number("working_ms")/1000, r.Number("audio_s"))) },
}
