package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// Some servers cut a prompt to fit their context, and answer as if nothing had
// happened. The counts of a reply clear most prompts. The server is asked about
// the rest, after the reply and once for each prompt.
const (
	cutPatience = 10 * time.Second
	// maxPromptMemory bounds the memory of a run whose every prompt is new.
	maxPromptMemory = 4096
)

// promptMemory holds the server's answers, by prompt.
type promptMemory struct {
	mu  sync.Mutex
	cut map[[sha256.Size]byte]bool
}

// recall returns what is known of the call's prompt, and otherwise asks.
func (m *promptMemory) recall(ctx context.Context, call Call, ask func(context.Context) (bool, error)) (bool, error) {
	// it has been sent
	prompt, _ := json.Marshal([]any{call.Cache == cacheMiss, call.messages(), call.Sampling["tools"], call.Sampling["chat_template_kwargs"]})
	key := sha256.Sum256(prompt)
	m.mu.Lock()
	cut, known := m.cut[key]
	m.mu.Unlock()
	if known {
		return cut, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cutPatience)
	defer cancel()
	cut, err := ask(ctx)
	if err != nil {
		return false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cut == nil || len(m.cut) == maxPromptMemory {
		m.cut = map[[sha256.Size]byte]bool{}
	}
	m.cut[key] = cut
	return cut, nil
}

// outgrew reports whether a prompt and its reply together are longer than the context. The server
// then made room in mid-reply by dropping about half of the prompt. A limit of 0 is not known.
func outgrew(row *trace.Request, limit int) bool {
	const unstored = 1 // the last token is never read back
	return row.Status == trace.StatusSuccess && limit > 0 && row.InputTokens != nil && row.OutputTokens != nil &&
		*row.InputTokens+*row.OutputTokens > limit+unstored
}

// llamaCutter watches llama-server, whose older builds drop whole blocks of half
// a context from the middle of a long prompt.
type llamaCutter struct {
	promptMemory
	context int // of a slot; 0 if it is not known. Guarded by mu
}

func (c *llamaCutter) setContext(tokens int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.context = tokens
}

func (c *llamaCutter) knowsContext() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.context > 0
}

func (c *llamaCutter) wasCut(ctx context.Context, client *wire.Client, call Call, fields map[string]any, row *trace.Request) bool {
	c.mu.Lock()
	limit := c.context
	c.mu.Unlock()
	if outgrew(row, limit) {
		return true
	}
	if row.Status != trace.StatusSuccess || row.InputTokens == nil || limit == 0 || *row.InputTokens < limit/2-1 {
		return false
	}
	cut, _ := c.recall(ctx, call, func(ctx context.Context) (bool, error) {
		tokens, err := countLlamaTokens(ctx, client, fields)
		return tokens >= limit && tokens > *row.InputTokens, err
	})
	return cut
}

// The most tokens that a turn's template and an image may take.
const (
	turnTokens  = 64
	imageTokens = 16 << 10
)

// wasCut reports whether Ollama left out part of a call, which it was sent as fields.
// It drops a chat's oldest turns whole, and cuts the start from a last turn that is still too long.
func (h *ollamaHost) wasCut(ctx context.Context, call Call, fields map[string]any, row *trace.Request) bool {
	if row.Status != trace.StatusSuccess || row.InputTokens == nil {
		return false
	}
	model, limit := h.current()
	messages, _ := fields["messages"].([]ollamaMessage)
	if hasImages(messages) && model.lacks("vision") || outgrew(row, limit) {
		return true
	}
	input, longest, words, turns := *row.InputTokens, 0, 0, []ollamaMessage{}
	for _, message := range messages {
		words += len(strings.Fields(message.Content))
		if message.Role != "system" {
			turns = append(turns, message)
			longest = max(longest, mostTokens(message))
		}
	}
	// A word is at least a token. Old versions count only what was not cached.
	tooFew := input < words && (call.Cache == cacheMiss && !call.FollowUp || limit > 0 && words > limit)
	if tooFew || limit > 0 && input >= limit {
		return true
	}
	// Later versions are reported to cut to this length, which a whole prompt may also have.
	if input == limit/2+2 && longest > limit && h.refuses(ctx, call, fields) {
		return true
	}
	if len(turns) < 2 || input+longest < limit {
		return false // any turn would still have fitted
	}
	cut, _ := h.cuts.recall(ctx, call, func(ctx context.Context) (bool, error) { return h.lostTurn(ctx, fields, messages, turns[0]) })
	return cut
}

// mostTokens is an upper bound: a token is at least a byte.
func mostTokens(message ollamaMessage) int {
	tokens := len(message.Content) + len(message.Thinking) + turnTokens + imageTokens*len(message.Images)
	for _, call := range message.ToolCalls {
		tokens += len(call.Function.Name) + len(call.Function.Arguments) + turnTokens
	}
	return tokens
}

// question repeats a request so that it generates as little as it can.
func question(fields map[string]any) map[string]any {
	fields = maps.Clone(fields)
	options, _ := fields["options"].(map[string]any)
	options = maps.Clone(options)
	options["num_predict"] = 1
	fields["options"], fields["stream"] = options, false
	return fields
}

// refuses asks whether the prompt is too long. If it is not, it is in the cache by now.
func (h *ollamaHost) refuses(ctx context.Context, call Call, fields map[string]any) bool {
	refused, _ := h.cuts.recall(ctx, call, func(ctx context.Context) (bool, error) {
		fields = question(fields)
		fields["truncate"] = false
		err := h.client.JSON(ctx, ollamaChatPath, fields, new(json.RawMessage))
		if refusal, refused := errors.AsType[*wire.StatusError](err); refused && strings.Contains(refusal.Message, "context") {
			return true, nil
		}
		return false, err
	})
	return refused
}

// lostTurn has Ollama show the prompt that it would run, and looks for the first turn in it.
func (h *ollamaHost) lostTurn(ctx context.Context, fields map[string]any, messages []ollamaMessage, first ollamaMessage) (bool, error) {
	text := strings.TrimSpace(first.Content)
	if text == "" || h.cannotRender.Load() {
		return false, nil
	}
	fields = question(fields)
	fields["_debug_render_only"] = true
	var reply struct {
		Debug *struct {
			Prompt string `json:"rendered_template"`
		} `json:"_debug_info"`
	}
	if err := h.client.JSON(ctx, ollamaChatPath, fields, &reply); err != nil || reply.Debug == nil {
		h.cannotRender.Store(err == nil) // it ran the prompt instead, and would again
		return false, cmp.Or(err, errors.ErrUnsupported)
	}
	// The same words may come again in a later turn.
	expected := 0
	for _, message := range messages {
		if message.Role == first.Role || message.Role == "system" {
			expected += strings.Count(message.Content, text)
		}
	}
	return strings.Count(reply.Debug.Prompt, text) < expected, nil
}
