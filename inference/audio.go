package inference

import (
	"maps"

	"edgesoak/inference/internal/driver"
)

// OpenAI's two audio routes. The driver of a server that has its own names for them translates a call.
const (
	TranscriptionRoute = driver.TranscriptionRoute
	SpeechRoute        = driver.SpeechRoute
)

// withOptions returns a call's fields, with the server's options on top if it is an audio request.
func (s *Server) withOptions(call Call) map[string]any {
	if len(s.spec.Options) == 0 || call.Route != TranscriptionRoute && call.Route != SpeechRoute {
		return call.Fields
	}
	fields := map[string]any{}
	maps.Copy(fields, call.Fields)
	maps.Copy(fields, s.spec.Options)
	return fields
}
