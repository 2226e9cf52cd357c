package inference_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"edgesoak/inference"
	"edgesoak/trace"
)

// Another maker's decision server has no /health, rounds to two places and counts output tokens.
func TestAnotherDecisionServer(t *testing.T) {
	const body = "{\"state\": 1,\r\n \"questions\": {\"z\": {\"instructions\": \"?\", " +
		"\"criteria\": {\"c\": 1, \"b\": 2, \"a\": 3}}}, \"model\": \"jev-latest\"}"
	for _, newConnections := range []bool{false, true} {
		var mu sync.Mutex
		clients, posts := map[string]bool{}, 0
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v1/systemone" {
				http.NotFound(w, r)
				return
			}
			if got, _ := io.ReadAll(r.Body); string(got) != body {
				t.Errorf("the body arrived as %q", got)
			}
			mu.Lock()
			defer mu.Unlock()
			clients[r.RemoteAddr], posts = true, posts+1
			fmt.Fprintf(w, `{"model": "jev-1.%d", "usage": {"input_tokens": 7, "output_tokens": 2}, "answers": {"z":
				{"type": "choice", "choice": "b", "confidence": 0, "probabilities": {"a": 0.33, "b": 0.33, "c": 0.33}}}}`, posts/3)
		}))
		defer other.Close()
		server, err := inference.New(inference.Spec{Kind: "ardana", URL: other.URL, NewConnections: newConnections}, trace.NewClock())
		if err != nil {
			t.Fatal(err)
		}
		defer server.Stop()
		if _, err := server.Start(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			row := server.Do(t.Context(), inference.Call{Post: inference.Post{Body: []byte(body)}})
			if row.Status != trace.StatusSuccess || *row.Questions != 1 || row.Rows != nil || *row.InputTokens != 7 ||
				*row.LastContentMS != row.DoneMS {
				t.Errorf("%+v", row)
			}
		}
		if row := server.Do(t.Context(), inference.Call{Post: inference.Post{Body: []byte(body)}}); row.ErrorCode != trace.ErrorInvalidBody ||
			!strings.Contains(row.Error, "jev-1.1") {
			t.Errorf("a change of model gave %+v", row)
		}
		if _, known := server.Resident(t.Context()); known || server.WaitIdle(t.Context()) != nil {
			t.Error("it claims to know what is loaded, or to be busy")
		}
		mu.Lock()
		if want := map[bool]int{false: 1, true: 3}[newConnections]; len(clients) != want || posts != 3 {
			t.Errorf("%d requests on %d connections, want 3 on %d", posts, len(clients), want)
		}
		mu.Unlock()
	}
}
