package chat

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/trace"
)

// The lines are as Ollama 0.24 sends them.
const (
	ollamaThought = `{"model":"m","message":{"role":"assistant","content":"","thinking":"hm"},"done":false}` + "\n"
	ollamaWord    = `{"model":"m","created_at":"2026-12-25T13:02:23.407926827Z",` +
		`"message":{"role":"assistant","content":" \u003cmp"},"done":false}` + "\n"
	ollamaCall = `{"message":{"role":"assistant","content":"","tool_calls":[{"id":"c",` +
		`"function":{"index":0,"name":"f","arguments":{"z":1,"a":2}}}]},"done":false}` + "\n"
	ollamaEnd = `{"model":"m","message":{"role":"assistant","content":""},"done":true,` +
		`"done_reason":"length","total_duration":73387021000,` +
		`"load_duration":5295341,"prompt_eval_count":22,"prompt_eval_duration":62615501000,"eval_count":3,"eval_duration":2071412}` + "\n"
)

// lineSource gives a line every 10 ms.
type lineSource struct {
	lines []string
	atMS  float64
}

func (s *lineSource) Next() ([]byte, float64, error) {
	if len(s.lines) == 0 {
		return nil, s.atMS, io.EOF
	}
	line := s.lines[0]
	s.lines, s.atMS = s.lines[1:], s.atMS+10
	return []byte(line), s.atMS, nil
}

func TestOllamasOwnStream(t *testing.T) {
	var row trace.Request
	if err := ReadOllama(&lineSource{lines: []string{ollamaThought, ollamaWord, ollamaCall, ollamaEnd}}, &row); err != nil {
		t.Fatal(err)
	}
	want := trace.Request{
		Answer: " <mp", Reasoning: "apart", FinishReason: "length", ToolCalls: []trace.ToolCall{{Name: "f", Arguments: `{"z":1,"a":2}`}},
		FirstTokenMS: new(10.0), FirstContentMS: new(20.0), LastContentMS: new(30.0), DoneMS: 40,
		GapsMS: []float64{10, 10}, GapUnit: trace.GapToken,
		InputTokens: new(22), OutputTokens: new(3),
		Server: &trace.ServerTimings{PromptTokens: 22, PromptMS: 62615.501, PredictedTokens: 3, PredictedMS: 2.071},
	}
	if diff := cmp.Diff(want, row); diff != "" {
		t.Error(diff)
	}

	for want, lines := range map[string][]string{
		"no finish reason":            {ollamaWord},
		"runner has unexpectedly":     {ollamaWord, `{"error":"model runner has unexpectedly stopped"}` + "\n"},
		"not a JSON object":           {"<html>\n"},
		"only reasoning":              {ollamaThought, ollamaEnd},
		"after 1 deliveries of text":  {ollamaWord, ollamaEnd[:40]},
		"ended without any text (fin": {strings.TrimSpace(ollamaEnd)},
	} {
		if err := ReadOllama(&lineSource{lines: lines}, new(trace.Request)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", lines, err, want)
		}
	}
}

func FuzzOllamasOwnStream(f *testing.F) {
	f.Add(ollamaThought + ollamaWord + ollamaCall + ollamaEnd)
	f.Fuzz(func(t *testing.T, text string) {
		var row trace.Request
		if err := ReadOllama(&lineSource{lines: []string{text}}, &row); err == nil && row.FirstContentMS == nil {
			t.Errorf("a success with no answer: %+v", row)
		}
		if s := row.Server; s != nil && (s.PromptMS < 0 || s.PredictedMS < 0 || s.PromptTokens < 0 || s.PredictedTokens < 0) {
			t.Errorf("%+v", s)
		}
	})
}
