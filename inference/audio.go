package inference

import "edgesoak/inference/internal/driver"

// OpenAI's two audio routes. The driver of a server that has its own names for them translates a call.
const (
	TranscriptionRoute = driver.TranscriptionRoute
	SpeechRoute        = driver.SpeechRoute
)
