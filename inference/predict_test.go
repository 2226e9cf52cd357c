package inference_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"

	"edgesoak/inference"
	"edgesoak/trace"
)

// predictor attaches to a server that answers each question by a function. The replies here are those of real servers, shortened.
func predictor(t *testing.T, kind string, answer func(route string, question map[string]any) (status int, body string)) *inference.Server {
	t.Helper()
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question map[string]any
		_ = json.NewDecoder(r.Body).Decode(&question)
		status, body := answer(r.URL.Path, question)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(fake.Close)
	server, err := inference.New(inference.Spec{Kind: kind, URL: fake.URL, Model: "m"}, trace.NewClock())
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestLlamaServerIsNotMadeToWritePartOfACharacter(t *testing.T) {
	server := predictor(t, "llamacpp", func(route string, question map[string]any) (int, string) {
		switch bias := fmt.Sprint(question["logit_bias"]); {
		case route == "/detokenize":
			return http.StatusOK, `{"content": "<|im_end|>"}`
		case bias != "[[a 1000]]":
			return http.StatusInternalServerError, `{"error": {"message": "Failed to parse input"}}`
		}
		return http.StatusOK,
			`{"tokens_evaluated": 9, "completion_probabilities": [{"id": 81, "token": "a", "bytes": [97], "logprob": -10.7, "top_logprobs": [
			{"id": 10813, "token": "", "bytes": [240, 159], "logprob": -1}, {"id": 2, "token": "", "bytes": [], "logprob": -3.4e38}]}]}`
	})
	for _, force := range []*inference.Token{nil, {ID: 10813, Text: "\xf0\x9f"}} {
		p, err := server.Predict(t.Context(), inference.Prefix{IDs: []int32{1}, Top: 2, Force: force})
		if err != nil || p.Top[0].Text != "\xf0\x9f" || p.Top[1].Text != "<|im_end|>" || p.Top[1].LogProb < -200 ||
			!math.IsNaN(p.Forced) || p.PrefixTokens != 9 {
			t.Errorf("forcing %v: %+v, %v", force, p, err)
		}
	}
}

func TestOllamaIsAskedAgainWhereItsAnswerEnds(t *testing.T) {
	server := predictor(t, "ollama", func(_ string, question map[string]any) (int, string) {
		options, _ := question["options"].(map[string]any)
		if question["raw"] != true || options["repeat_penalty"] != 1.0 {
			return http.StatusBadRequest, `{"error": "a template or a penalty would change the result"}`
		}
		if options["temperature"] == 0.0 {
			return http.StatusOK, `{"response": "", "done_reason": "stop", "prompt_eval_count": 19}`
		}
		return http.StatusOK,
			`{"done_reason": "length", "prompt_eval_count": 19, "logprobs": [{"token": " Please", "logprob": -7.6, "top_logprobs": [
			{"token": "<|im_end|>", "logprob": -0.2}, {"token": " Do", "logprob": -3.2, "bytes": [32, 68, 111]}]}]}`
	})
	p, err := server.Predict(t.Context(), inference.Prefix{Text: "Hi", Top: 2})
	if err != nil || !p.Ends || p.Top[0] != (inference.Token{ID: -1, Text: "<|im_end|>", LogProb: -0.2}) || p.PrefixTokens != 19 {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestABrokenModelIsToldFromAServerWithoutProbabilities(t *testing.T) {
	for _, c := range []struct {
		kind   string
		status int
		body   string
		want   error
	}{
		{"llamacpp", 200, `{"completion_probabilities": [{"id": 1, "logprob": null, "top_logprobs": [{"id": 1, "logprob": null}]}]}`,
			inference.ErrNotNumbers},
		{"llamacpp", 200, `{"completion_probabilities": [{"id": 1, "logprob": 0, "top_logprobs": []}]}`, inference.ErrNoProbabilities},
		{"llamacpp", 404, `{}`, inference.ErrNoProbabilities},
		{"ollama", 500, `{"error": "failed to encode response: json: unsupported value: NaN"}`, inference.ErrNotNumbers},
		{"ollama", 200, `{"response": "a", "done_reason": "length"}`, inference.ErrNoProbabilities},
		{"openai", 200, `{}`, inference.ErrNoProbabilities},
	} {
		server := predictor(t, c.kind, func(string, map[string]any) (int, string) { return c.status, c.body })
		if _, err := server.Predict(t.Context(), inference.Prefix{Text: "Hi", Top: 20}); !errors.Is(err, c.want) {
			t.Errorf("%s %s: got %v, want %v", c.kind, c.body, err, c.want)
		}
	}
}
