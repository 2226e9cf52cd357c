package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

type piece struct {
	data []byte
	atMS float64
}

// script is a body that arrives in pieces, and then ends with end.
type script struct {
	pieces []piece
	end    error
}

func (s *script) Next() ([]byte, float64, error) {
	if len(s.pieces) == 0 {
		return nil, 0, s.end
	}
	next := s.pieces[0]
	s.pieces = s.pieces[1:]
	return next.data, next.atMS, nil
}

// paced makes the nth part arrive at 10n ms, in pieces of at most size bytes, the first of them of skew.
func paced(parts []string, skew, size int) (pieces []piece) {
	for i, part := range parts {
		for step := skew; part != ""; step = size {
			step = min(step, len(part))
			pieces, part = append(pieces, piece{[]byte(part[:step]), float64(10 * (i + 1))}), part[step:]
		}
	}
	return pieces
}

func read(pieces []piece, end error) (row trace.Request) {
	var fault *wire.Fault
	if err := Read(&script{pieces, end}, &row); errors.As(err, &fault) {
		row.ErrorCode, row.Error = fault.Code, fault.Message
	} else if err != nil {
		row.Error = err.Error()
	}
	return row
}

func event(body string) string { return "data: " + body + "\n\n" }

func delta(fields string, more ...string) string {
	return event(`{"choices":[{"finish_reason":null,"index":0,"delta":{` + fields + `}}]` + strings.Join(more, "") + "}")
}

func says(text string, more ...string) string { return delta(`"content":"`+text+`"`, more...) }

func finish(reason string, more ...string) string {
	return event(`{"choices":[{"finish_reason":"` + reason + `","delta":{}}]` + strings.Join(more, "") + "}")
}

func timings(total int) string {
	return fmt.Sprintf(`,"timings":{"cache_n":2,"prompt_n":20,"prompt_ms":3.5,"prompt_per_second":5.7e3,"predicted_n":%d,"predicted_ms":%d.5}`,
		total, total)
}

func usage(output int) string {
	return fmt.Sprintf(`,"usage":{"prompt_tokens":22,"completion_tokens":%d}`, output)
}

func served(total int) *trace.ServerTimings {
	return &trace.ServerTimings{PromptTokens: 20, PromptMS: 3.5, PredictedTokens: total, PredictedMS: float64(total) + 0.5}
}

var (
	role = delta(`"role":"assistant","content":null`)
	done = event("[DONE]")
)

// text completes row with the first token, first content and last content.
func text(first, content, last float64, row trace.Request) trace.Request {
	row.FirstTokenMS, row.LastContentMS = &first, &last
	if content > 0 {
		row.FirstContentMS = &content
	}
	return row
}

var streams = []struct {
	name  string
	parts []string // the nth arrives at 10n ms
	end   error
	want  trace.Request
}{
	{"llama.cpp, with a counted end of text", []string{
		role, says("a", timings(1)), says(" b", timings(2)), finish("stop"), event(`{"choices":[]` + usage(3) + timings(3) + "}"), done,
	}, io.EOF,
		text(20, 20, 30, trace.Request{Answer: "a b", FinishReason: "stop", GapsMS: []float64{10}, GapUnit: "token", DoneMS: 60,
			InputTokens: new(22), CachedTokens: new(2), OutputTokens: new(3), LastDeliveryTokens: 2, Server: served(3)})},
	{"reasoning comes first, and its tags are swallowed", []string{
		delta(`"role":"assistant"`, timings(1)), delta(`"reasoning_content":"hm"`,
			timings(8)), says("o", timings(18)), says("k", timings(19)), finish("stop", timings(20)), done,
	}, io.EOF,
		text(20, 30, 40, trace.Request{Reasoning: "apart", Answer: "ok", FinishReason: "stop",
			GapsMS: []float64{10, 10}, GapUnit: "chunk", DoneMS: 60,
			InputTokens: new(22), CachedTokens: new(2), OutputTokens: new(20), FirstDeliveryTokens: 8, LastDeliveryTokens: 19, Server: served(20)})},
	{"a tool call is an answer", []string{
		role, delta(`"tool_calls":[]`), delta(`"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{"}}]`),
		delta(`"tool_calls":[{"function":{"arguments":"}"}}]`), finish("tool_calls"), done,
	}, io.EOF,
		text(30, 30, 40, trace.Request{
			FinishReason: "tool_calls", ToolCalls: []trace.ToolCall{{Name: "f", Arguments: "{}"}},
			GapsMS: []float64{10}, GapUnit: "chunk", DoneMS: 60,
		})},
	{"progress and pings are not text", []string{
		delta(`"role":"assistant","content":null`, `,"prompt_progress":{"total":9,"processed":3}`),
		":\n\n", ": keep-alive\n\n", "data:\n\n", says("a"), finish("length"), done,
	}, io.EOF,
		text(50, 50, 50, trace.Request{Answer: "a", FinishReason: "length", GapUnit: "chunk", DoneMS: 70})},
	{"Ollama: the role rides on the text, and the count comes last", []string{
		delta(`"role":"assistant","content":"","reasoning":"hm"`), delta(`"role":"assistant","content":"a"`),
		finish("length"), event(`{"choices":[]` + usage(2) + "}"), done,
	}, io.EOF,
		text(10, 20, 20, trace.Request{
			Reasoning: "apart", Answer: "a", FinishReason: "length", GapsMS: []float64{10}, GapUnit: "token",
			DoneMS: 50, InputTokens: new(22), OutputTokens: new(2),
		})},
	{"vLLM: several tokens an event, and text with the finish reason",
		[]string{delta(`"role":"assistant","content":""`, usage(0)), says("a b", usage(2)),
			event(`{"choices":[{"delta":{"content":" c d e"},"logprobs":-Infinity,"finish_reason":"length"}],"error":null` + usage(5) + "}"),
			done}, io.EOF,
		text(20, 20, 30, trace.Request{Answer: "a b c d e", FinishReason: "length", GapsMS: []float64{10}, GapUnit: "chunk", DoneMS: 40,
			InputTokens: new(22), OutputTokens: new(5), FirstDeliveryTokens: 2, LastDeliveryTokens: 5})},
	{"events are not counted as tokens", []string{
		says("a", `,"usage":null`), says("b", `,"usage":{"prompt_tokens":0,"completion_tokens":0}`), done,
	}, io.EOF,
		text(10, 10, 20, trace.Request{Answer: "ab", GapsMS: []float64{10}, GapUnit: "chunk", DoneMS: 30})},
	{"the completions route", []string{
		event(`{"choices":[{"text":"a","finish_reason":null}]}`),
		event(`{"choices":[{"text":"","finish_reason":"length"}]` + usage(1) + "}"), done,
	}, io.EOF,
		text(10, 10, 10, trace.Request{
			Answer: "a", FinishReason: "length", GapUnit: "token", DoneMS: 30, InputTokens: new(22), OutputTokens: new(1),
		})},
	{"llama.cpp's own route, which has no [DONE]", []string{event(`{"content":"","stop":false,"tokens_predicted":99,"prompt_progress":{}}`),
		event(`{"content":"a","stop":false,"tokens_predicted":1,"tokens_evaluated":22}`),
		event(`{"content":"€","stop":false,"tokens_predicted":4,"tokens_evaluated":22}`),
		event(`{"content":"","stop":true,"stop_type":"limit","tokens_predicted":5,"tokens_evaluated":22,"prompt":"` +
			strings.Repeat("p", 400) + `"}`)}, io.EOF,
		text(20, 20, 30, trace.Request{
			Answer: "a€", FinishReason: "length", GapsMS: []float64{10}, GapUnit: "chunk", DoneMS: 40,
			InputTokens: new(22), OutputTokens: new(5), LastDeliveryTokens: 4,
		})},
	{"any legal framing", []string{
		byteOrderMark + "data:{\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\r\n\r\n",
		"id: 7\revent: message\rretry: 5\rdata: {\"choices\":\rdata\rdata:  [{\"delta\":{\"content\":\"b\"}}]}\r\r", "data:[DONE]",
	}, io.EOF,
		text(10, 10, 20, trace.Request{Answer: "ab", GapsMS: []float64{10}, GapUnit: "chunk", DoneMS: 30})},
	{"escapes, and text that looks like protocol", []string{
		says(`\"error\":\n\u20ac\ud83d\ude00\\u0041\/ data: [DONE] é`), finish("stop"),
	}, io.ErrUnexpectedEOF,
		text(10, 10, 10, trace.Request{Answer: "\"error\":\n€😀\\u0041/ data: [DONE] é", FinishReason: "stop", GapUnit: "chunk", DoneMS: 20})},
	{"the first read holds two events", []string{says("a") + says("b"), says("c"), finish("length", usage(3)), done}, io.EOF,
		text(10, 10, 20, trace.Request{
			Answer: "abc", FinishReason: "length", GapsMS: []float64{0, 10}, GapUnit: "token", DoneMS: 40,
			InputTokens: new(22), OutputTokens: new(3), FirstDeliveryTokens: 2,
		})},
	{"a proxy that buffers gives one delivery", []string{says("a") + says("b") + finish("length", usage(2)) + done + says("late")}, io.EOF,
		text(10, 10, 10, trace.Request{
			Answer: "ab", FinishReason: "length", GapUnit: "chunk", DoneMS: 10, InputTokens: new(22), OutputTokens: new(2), FirstDeliveryTokens: 2,
		})},

	{"an error inside a 200 keeps the running total", []string{
		says("a", timings(1)), event(`{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`),
	}, io.EOF,
		text(10, 10, 10, trace.Request{ErrorCode: "stream_error", Error: "Context size has been exceeded.", Answer: "a", GapUnit: "token",
			InputTokens: new(22), CachedTokens: new(2), OutputTokens: new(1), LastDeliveryTokens: 1, Server: served(1)})},
	{"[DONE] does not undo an error", []string{event(`{"object":"error","message":"engine dead"}`), done},
		io.EOF, trace.Request{ErrorCode: "stream_error", Error: "engine dead"}},
	{"an error as an event's type", []string{"event: error\ndata: overloaded\n\n"}, io.EOF,
		trace.Request{ErrorCode: "stream_error", Error: "overloaded"}},
	{"an error as a field", []string{"error: {\"message\":\"no slot\"}\n\n", done}, io.EOF,
		trace.Request{ErrorCode: "stream_error", Error: "no slot"}},
	{"an error as the whole body", []string{`{"error":"no such model"}`}, io.EOF,
		trace.Request{ErrorCode: "stream_error", Error: "no such model"}},
	{"a filter that ends the reply", []string{finish("content_filter"), done}, io.EOF, trace.Request{
		ErrorCode: "stream_error", Error: `the server gave up on the reply (finish reason "content_filter")`, FinishReason: "content_filter",
	}},
	{"an error as the finish reason", []string{finish("abort"), done}, io.EOF, trace.Request{
		ErrorCode: "stream_error", Error: `the server gave up on the reply (finish reason "abort")`, FinishReason: "abort",
	}},
	{"a body that just ends", []string{says("a")}, io.EOF,
		text(10, 10, 10, trace.Request{
			ErrorCode: "truncated", Error: "the stream ended with no finish reason and no end marker, after 1 deliveries of text",
			Answer: "a", GapUnit: "chunk",
		})},
	{"a connection cut inside an event", []string{role, `data: {"choices":[{"del`}, io.ErrUnexpectedEOF,
		trace.Request{ErrorCode: "truncated", Error: "the connection ended in mid-stream, after 0 deliveries of text"}},
	{"a socket's error is not the reply's", []string{role}, errors.New("reset"), trace.Request{Error: "reset"}},
	{"no text", []string{role, finish("stop", usage(1)), done}, io.EOF,
		trace.Request{
			ErrorCode: "empty", Error: `the reply ended without any text (finish reason "stop")`,
			FinishReason: "stop", DoneMS: 30, InputTokens: new(22), OutputTokens: new(1),
		}},
	{"only reasoning", []string{delta(`"reasoning":"hm"`), finish("length"), done}, io.EOF,
		text(10, 0, 10, trace.Request{Reasoning: "apart", ErrorCode: "empty", FinishReason: "length", GapUnit: "chunk", DoneMS: 30,
			Texts: map[string]string{"reasoning": "hm"},
			Error: `the reply held only reasoning and no answer (finish reason "length"); raise max_tokens or turn reasoning off`})},
	{"an event that is not JSON", []string{event(`{"choices":[}`), done}, io.EOF, trace.Request{
		ErrorCode: "invalid_body", Error: `an event is not a JSON object: {"choices":[}`,
	}},
	{"a web page", []string{"<!doctype html>\n<p>hello"}, io.EOF, trace.Request{
		ErrorCode: "invalid_body", Error: "the reply is not an event stream; it begins: <!doctype html>",
	}},
}

func TestStreamsSplitAtAnyByte(t *testing.T) {
	for _, stream := range streams {
		t.Run(stream.name, func(t *testing.T) {
			check := func(skew, size int) {
				if diff := cmp.Diff(stream.want, read(paced(stream.parts, skew, size), stream.end), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("split after %d bytes, then every %d:\n%s", skew, size, diff)
				}
			}
			check(1, 1)
			for skew := 1; skew < 300; skew++ {
				check(skew, 1000)
			}
		})
	}
}

// endless repeats one piece for ever, a millisecond apart.
type endless struct{ piece }

func (e *endless) Next() ([]byte, float64, error) {
	e.atMS++
	return e.data, e.atMS, nil
}

func TestEndlessRepliesAreBounded(t *testing.T) {
	for data, want := range map[string]string{
		strings.Repeat("x", 4096):                   "an event is over 4 MiB",
		"data: " + strings.Repeat("x", 4096) + "\n": "an event is over 4 MiB",
		says("0123456789"):                          "over 262144 deliveries",
	} {
		var row trace.Request
		if err := Read(&endless{piece{data: []byte(data)}}, &row); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if len(row.Answer) > MaxAnswer || row.AnswerCut != (row.Answer != "") {
			t.Errorf("the answer has %d bytes, and AnswerCut is %v", len(row.Answer), row.AnswerCut)
		}
	}
}

func TestATokenAllocatesNothing(t *testing.T) {
	r := reading{tally: newTally(1000), text: make([]byte, 0, 1<<16)}
	r.events.emit = r.event
	token := []byte(says(`caf\u00e9\n`, timings(1)))
	if allocations := testing.AllocsPerRun(500, func() { _ = r.events.feed(token) }); allocations != 0 || r.tally.deliveries != 501 {
		t.Errorf("%v allocations a token, over %d deliveries", allocations, r.tally.deliveries)
	}
}

func BenchmarkToken(b *testing.B) {
	r := reading{}
	r.events.emit = r.event
	token := []byte(says(" word",
		`,"created":1798172239,"id":"chatcmpl-0123456789abcdef0123456789abcdef","model":"model.gguf","object":"chat.completion.chunk"`,
		timings(1)))
	for b.Loop() {
		r.tally.deliveries, r.text = 0, r.text[:0]
		if err := r.events.feed(token); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, stream := range streams {
		f.Add(strings.Join(stream.parts, ""), uint8(7))
	}
	f.Fuzz(func(t *testing.T, body string, size uint8) {
		whole := read(paced([]string{body}, len(body), 1), io.EOF)
		if diff := cmp.Diff(whole, read(paced([]string{body}, 1, int(size)+1), io.EOF)); diff != "" {
			t.Errorf("splitting changed the result:\n%s", diff)
		}
		if _, err := json.Marshal(whole); err != nil || !utf8.ValidString(whole.Answer+whole.Error) ||
			whole.Error == "" && whole.FirstContentMS == nil {
			t.Errorf("%+v: %v", whole, err)
		}
	})
}

// FuzzScanner holds the scanner to encoding/json, on all that is valid.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`"a\u00e9\ud83d\ude00\ud83d\b\f\r\t"`, `{"a":[1,-2.5e3,{"b":null}],"c":{}} `, `[[`, `"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := scanner{text: data}
		escaped := s.string()
		if !json.Valid(data) || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxDepth {
			return
		}
		if !s.whole() {
			t.Errorf("%q was refused", data)
		}
		var want string
		if got := appendUnescaped(nil, escaped); json.Unmarshal(data, &want) == nil && utf8.Valid(data) && string(got) != want {
			t.Errorf("%s gave %q, want %q", data, got, want)
		}
	})
}

func TestANullProbabilityIsABrokenAnswer(t *testing.T) {
	for logprobs, broken := range map[string]bool{
		`{"content":[{"token":"6","logprob": null,"top_logprobs":[]}]}`:                         true,
		`{"content":[{"token":"6","logprob":0,"top_logprobs":[{"token":"7","logprob":null}]}]}`: false,
		`null`: false,
	} {
		parts := []string{event(`{"choices":[{"delta":{"content":"6"},"logprobs":` + logprobs + `}]}`), finish("stop"), event("[DONE]")}
		if row := read(paced(parts, 1000, 1000), io.EOF); row.AnswerBroken != broken || (row.ErrorCode == trace.ErrorInvalidBody) != broken {
			t.Errorf("%s: broken %v, error %q", logprobs, row.AnswerBroken, row.Error)
		}
	}
}
