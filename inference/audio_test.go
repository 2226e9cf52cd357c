package inference_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"edgesoak/inference"
	"edgesoak/trace"
)

func TestAnAttachedSpeechServerIsAskedAtItsOwnRoute(t *testing.T) {
	upload := inference.Post{Route: inference.TranscriptionRoute, Files: []inference.File{{Field: "file", Name: "a.wav"}}}
	say := inference.Post{Route: inference.SpeechRoute, Fields: map[string]any{"input": "Hi", "voice": "alloy", "response_format": "wav"}}
	for _, c := range []struct {
		kind   string
		routes []string // the last one takes the request
		post   inference.Post
		body   string
	}{
		{"whispercpp", []string{"/health", "/inference"}, upload, "name=\"speed\"\r\n\r\n2"},
		{"whispercpp", []string{"/health", "/v1/audio/transcriptions"}, upload, `filename="a.wav"`},
		{"piper", []string{"/info", "/synthesize"}, say, `{"speed":2,"text":"Hi"}`},
		{"piper", []string{"/voices", "/"}, say, `{"speed":2,"text":"Hi"}`},
		{"openai", []string{"/v1/audio/speech"}, say, `{"input":"Hi","model":"m","response_format":"wav","speed":2,"voice":"alloy"}`},
	} {
		fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case !slices.Contains(c.routes, r.URL.Path):
				http.NotFound(w, r)
			case r.Method == http.MethodPost && !strings.Contains(string(body), c.body):
				http.Error(w, string(body), http.StatusBadRequest)
			default:
				fmt.Fprint(w, "{}")
			}
		}))
		t.Cleanup(fake.Close)
		server, err := inference.New(inference.Spec{
			Kind: c.kind, URL: fake.URL, Model: "m", Options: map[string]any{"speed": 2},
		}, trace.NewClock())
		if err == nil {
			_, err = server.Start(t.Context(), nil)
		}
		if err == nil {
			err = inference.Failure(server.Do(t.Context(), inference.Call{Post: c.post}))
		}
		if err != nil {
			t.Errorf("%s with %q: %v", c.kind, c.routes, err)
		}
	}
}
