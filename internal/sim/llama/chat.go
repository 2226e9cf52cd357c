package llama

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

type chatRequest struct {
	structure
	Messages            []message
	Stream              bool
	MaxTokens           int   `json:"max_tokens"`
	MaxCompletionTokens int   `json:"max_completion_tokens"`
	IgnoreEOS           bool  `json:"ignore_eos"`
	CachePrompt         *bool `json:"cache_prompt"`
	TimingsPerToken     bool  `json:"timings_per_token"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// exchange is one chat request being answered.
type exchange struct {
	*server
	writer  http.ResponseWriter
	request chatRequest
	id      int
	task    *task
	faults  []fault
	finish  string // "stop" if the last token is the end of the text, which is counted but not sent
	// pieces are the tokens of an answer in JSON, and tool is the function that it calls, if any.
	pieces []string
	tool   string
	begun  bool
	memory [][]byte
}

func (s *server) chat(w http.ResponseWriter, r *http.Request) {
	x := &exchange{server: s, writer: w}
	if !decode(w, r, &x.request) {
		return
	}
	if len(x.request.Messages) == 0 {
		refuse(w, http.StatusBadRequest, "invalid_request_error", "'messages' is required")
		return
	}
	x.id = int(s.requests.Add(1))
	prompt := applyTemplate(x.request.Messages)
	var err error
	if x.faults, err = faultsFor(s.options.faults, prompt, x.id); err != nil {
		refuse(w, http.StatusBadRequest, "invalid_request_error", err.Error())
		return
	}
	tokens := tokenize(prompt, true)
	if len(tokens) >= s.slotContext {
		refuse(w, http.StatusBadRequest, "exceed_context_size_error", fmt.Sprintf(
			"request (%d tokens) exceeds the available context size (%d tokens), try increasing it", len(tokens), s.slotContext))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x.prepare(ctx, tokens)
	defer x.freeMemory()
	x.answer()
}

func (x *exchange) prepare(ctx context.Context, prompt []int32) {
	length := x.slotContext - len(prompt)
	if limit := cmp.Or(x.request.MaxTokens, x.request.MaxCompletionTokens); limit > 0 {
		length = min(length, limit)
	}
	x.finish = "length"
	x.tool, x.pieces = x.request.pieces()
	if natural := x.options.reasoning + cmp.Or(len(x.pieces), x.options.answer) + 1; natural <= length && !x.request.IgnoreEOS {
		length, x.finish = natural, "stop"
	}
	holdAt := -1
	for _, f := range x.faults {
		switch f.kind {
		case "empty":
			length, x.finish = 1, "stop"
		case "hang", "die", "cut", "error":
			holdAt = f.after
		}
	}
	x.task = &task{
		ctx: ctx, prompt: prompt, length: length, holdAt: holdAt, steps: make(chan progress, length),
		readCache: x.request.CachePrompt == nil || *x.request.CachePrompt,
	}
}

func (x *exchange) answer() {
	if !x.strike(0) {
		return
	}
	x.engine.submit(x.task)
	words := answerWords(x.request.Messages[len(x.request.Messages)-1].text())
	var step progress
	var whole strings.Builder
	for step.PredictedN < x.task.length {
		select {
		case step = <-x.task.steps:
		case <-x.task.ctx.Done():
			return
		}
		if step.PredictedN == x.task.length && x.finish == "stop" {
			break
		}
		delta := object{"reasoning_content": answerPiece(words, step.PredictedN-1)}
		if nth := step.PredictedN - 1 - x.options.reasoning; nth >= 0 {
			piece := answerPiece(words, nth)
			if x.pieces != nil {
				piece = x.pieces[nth%len(x.pieces)]
			}
			piece = x.spoil(piece, nth)
			whole.WriteString(piece)
			delta = x.answerDelta(piece, nth)
		}
		x.sendDelta(delta, nil, step, x.request.TimingsPerToken)
		if !x.strike(step.PredictedN) {
			return
		}
	}
	if x.tool != "" && x.finish == "stop" {
		x.finish = "tool_calls"
	}
	x.end(step, whole.String())
}

// spoil returns the nth token of the answer as a damaged model writes it, if a fault says so.
func (x *exchange) spoil(piece string, nth int) string {
	for _, f := range x.faults {
		switch {
		case nth < f.after:
		case f.kind == "garbage":
			return "G"
		case f.kind == "salad":
			return saladPiece(x.id, nth)
		}
	}
	return piece
}

// answerDelta delivers a token as text, or as the next piece of a tool call.
func (x *exchange) answerDelta(piece string, nth int) object {
	if x.tool == "" {
		return object{"content": piece}
	}
	call := object{"index": 0, "function": object{"arguments": piece}}
	if nth == 0 {
		call = object{"index": 0, "id": fmt.Sprint("call-", x.id), "type": "function", "function": object{"name": x.tool, "arguments": piece}}
	}
	return object{"tool_calls": []object{call}}
}

// strike plays the faults that are due after so many tokens, and reports whether the reply goes on.
func (x *exchange) strike(tokens int) bool {
	for _, f := range x.faults {
		if f.after != tokens {
			continue
		}
		switch f.kind {
		case "die":
			x.engine.board.Close()
			f.die()
		case "cut":
			panic(http.ErrAbortHandler)
		case "slow":
			x.task.slowdown.Store(int64(f.by))
		case "alloc":
			x.memory = slices.Concat(x.memory, fillMemory(f.mib))
		case "keep":
			x.promptCache.keep(f.mib, x.options.cacheMiB)
		case "evict":
			if err := rereadWeights(x.options.model); err != nil {
				logf("srv  evict: %v", err)
			}
		case "refuse":
			refuse(x.writer, f.status, "unavailable_error", "Simulated refusal")
			return false
		case "error":
			const complaint = "Context size has been exceeded."
			if x.begun {
				x.send(errorBody(http.StatusInternalServerError, "server_error", complaint))
			} else {
				refuse(x.writer, http.StatusInternalServerError, "server_error", complaint)
			}
			return false
		}
	}
	return true
}

func (x *exchange) freeMemory() {
	if x.memory != nil {
		x.memory = nil
		debug.FreeOSMemory()
	}
}

func (x *exchange) end(last progress, text string) {
	revisit(x.memory)
	logf("slot      release: task %d | stop processing: n_tokens = %d", x.id, len(x.task.prompt)+last.PredictedN-1)
	usage := object{
		"prompt_tokens": len(x.task.prompt), "completion_tokens": last.PredictedN, "total_tokens": len(x.task.prompt) + last.PredictedN,
		"prompt_tokens_details": object{"cached_tokens": last.CacheN},
	}
	closing := x.envelope("chat.completion.chunk")
	if !x.request.Stream {
		closing = x.envelope("chat.completion", object{
			"index": 0, "finish_reason": x.finish, "message": object{"role": "assistant", "content": text},
		})
	}
	closing["usage"], closing["timings"] = usage, last
	if !x.request.Stream {
		reply(x.writer, http.StatusOK, closing)
		return
	}
	x.sendDelta(object{}, x.finish, last, !x.request.StreamOptions.IncludeUsage)
	if x.request.StreamOptions.IncludeUsage {
		x.send(closing)
	}
	fmt.Fprint(x.writer, "data: [DONE]\n\n")
}

func (x *exchange) envelope(kind string, choices ...object) object {
	return object{
		"choices": append([]object{}, choices...), "created": time.Now().Unix(), "id": fmt.Sprintf("chatcmpl-%d", x.id),
		"model": x.name(), "system_fingerprint": build, "object": kind,
	}
}

// sendDelta sends one event. Like the real server it sends nothing, not even
// the status line, before the first token.
func (x *exchange) sendDelta(delta object, finish any, step progress, withTimings bool) {
	if !x.request.Stream {
		return
	}
	if !x.begun {
		x.begun = true
		x.writer.Header().Set("Content-Type", "text/event-stream")
		x.write(x.envelope("chat.completion.chunk", object{
			"index": 0, "finish_reason": nil, "delta": object{"role": "assistant", "content": nil},
		}))
	}
	event := x.envelope("chat.completion.chunk", object{"index": 0, "finish_reason": finish, "delta": delta})
	if withTimings {
		event["timings"] = step
	}
	x.send(event)
}

func (x *exchange) write(event object) {
	data, _ := json.Marshal(event) // it holds only strings and finite numbers
	fmt.Fprintf(x.writer, "data: %s\n\n", data)
}

func (x *exchange) send(event object) {
	x.write(event)
	_ = http.NewResponseController(x.writer).Flush() // a client that left ends the context
}
