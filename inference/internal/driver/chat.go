package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"

	"edgesoak/inference/internal/chat"
	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// The values of Call.Cache that ask for something.
const (
	cacheMiss = "miss"
	cacheHit  = "hit"
)

// messages returns the call's conversation, which a plain text is the one turn of.
func (c Call) messages() json.RawMessage {
	if len(c.Messages) > 0 {
		return c.Messages
	}
	turn, _ := json.Marshal([]map[string]string{{"role": "user", "content": c.Text}}) // strings always encode
	return turn
}

// missPrefix is the text that makes a prompt new to a prefix cache. It does not
// come from the seed: the server, and its cache, outlive a run.
func (c Call) missPrefix() string {
	return fmt.Sprintf("%08d\n", cmp.Or(c.Nonce, rand.Uint32())%100_000_000)
}

// chatFields returns the request that any OpenAI-compatible server takes.
func chatFields(call Call) map[string]any {
	// 31 bits fit every server's seed, and leave out -1, which means random.
	fields := map[string]any{"seed": call.Seed & math.MaxInt32}
	maps.Copy(fields, call.Sampling)
	fields["messages"] = call.messages()
	fields["stream"] = true
	fields["stream_options"] = map[string]bool{"include_usage": true}
	if call.MaxTokens > 0 {
		fields["max_tokens"] = call.MaxTokens
	}
	if call.FixedLength {
		fields["ignore_eos"] = true
	}
	return fields
}

// streamChat sends fields on a connection of its own: llama-server closes each
// one after a stream, although it says that it will not.
func streamChat(ctx context.Context, client *wire.Client, call Call, fields map[string]any) trace.Request {
	body, err := json.Marshal(fields)
	if err != nil {
		return client.Unsent(call.ID, call.Ready, fmt.Errorf("the request cannot be written as JSON: %w", err))
	}
	request := call.post("/v1/chat/completions", "text/event-stream", body)
	row := client.Attempt(ctx, request, func(reply *wire.Reply, row *trace.Request) error {
		row.MaxTokens = call.MaxTokens
		return chat.Read(reply, row)
	})
	row.MaxTokens = call.MaxTokens
	return row
}
