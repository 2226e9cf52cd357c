package driver

// OpenAI's two audio routes.
const (
	TranscriptionRoute = "/v1/audio/transcriptions"
	SpeechRoute        = "/v1/audio/speech"
)
