package inference_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"edgesoak/inference"
	"edgesoak/trace"
)

// This attaches to a running server. To launch one, give Command and the
// model's file in place of URL.
func ExampleServer_Do() {
	running := httptest.NewServer(twoWordModel())
	defer running.Close()

	ctx := context.Background()
	server, err := inference.New(inference.Spec{Kind: "openai", URL: running.URL, Model: "small", ReadyTimeout: time.Minute}, trace.NewClock())
	if err == nil {
		defer server.Stop()
		_, err = server.Start(ctx, nil)
	}
	if err != nil {
		fmt.Println(err)
		return
	}
	request := server.Do(ctx, inference.Call{ID: "r1", Timeout: time.Minute, Chat: inference.Chat{Text: "Where is the exit?", MaxTokens: 16}})
	fmt.Printf("%s: %q in %d tokens\n", request.Status, request.Answer, *request.OutputTokens)
	// Output: success: "Turn left." in 2 tokens
}

func twoWordModel() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"small"}]}`)
	})
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range []string{
			`{"choices":[{"delta":{"content":"Turn"}}]}`,
			`{"choices":[{"delta":{"content":" left."},"finish_reason":"stop"}]}`,
			`{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":2}}`,
			`[DONE]`,
		} {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	})
	return routes
}
