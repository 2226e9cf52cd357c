package metrics

// KindSpeech is the request that has a text spoken.
const KindSpeech = "speech"

var speechKind = &Kind{
	Name: KindSpeech, Noun: "spoken text", Requests: true, FirstOutput: FirstAudio, LongestPause: longestSilence,
	Numbers: audioNumbers, Figures: audioFigures,
	Headline: []string{
		"first_audio_ms.p50", "first_audio_ms.p95", "silence_ms.p95", "real_time_factor.p50", "latency_ms.p50", "goodput_requests_per_s",
	},
	Timed: "from dispatch to the arrival of the first audio samples (first audio), or of the last (latency)",
}

// The numbers and figures of a reply that is heard.
var (
	audioNumbers = []string{FirstAudio.Name, "silence_ms", "max_silence_ms", "audio_s", "working_ms"}
	audioFigures = []*Figure{FirstAudio, allSilence, longestSilence, realTimeFactor}
)

// FirstAudio is the wait of a user who has stopped speaking.
var FirstAudio = &Figure{
	Name: "first_audio_ms", Unit: Millis, Better: Lower, Label: "first audio", Meaning: "wait for the first sound",
	Advice:   "Use a smaller voice, or a speech server that streams, or begin with a shorter sentence.",
	Evidence: on(Work, Timing), Sample: Number("first_audio_ms"), Timed: "sent to the first audio samples",
}

// AdviceSilence is what to try when a voice pauses.
const AdviceSilence = "The audio is made more slowly than it is played. Use a smaller voice or a faster model, or lower the load."

var allSilence = &Figure{
	Name: "silence_ms", Unit: Millis, Better: Lower, Label: "silence",
	Meaning: "time for which a player had nothing to play", Advice: AdviceSilence,
	Applies: when(audioArrives), Evidence: on(Work, Timing), Sample: Number("silence_ms"), Timed: "all pauses after the first audio",
}

var longestSilence = &Figure{
	Name: "max_silence_ms", Unit: Millis, Better: Lower, Label: "longest silence",
	Meaning: "longest pause that a listener hears", Advice: AdviceSilence,
	Applies: when(audioArrives), Evidence: on(Work, Timing), Sample: Number("max_silence_ms"), Timed: "longest pause after the first audio",
}

func audioArrives(_ Metric, g GroupTraits) string {
	return unless(!g.Product, `a product plays its audio itself, so its pauses are not seen; use a group with via = "server"`)
}

// IsHeard reports whether a kind's reply is sound, so that an SLO bounds its audio and not its text.
func (k *Kind) IsHeard() bool { return k != nil && k.FirstOutput == FirstAudio }
