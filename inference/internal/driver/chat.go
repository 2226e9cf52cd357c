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

// NonceNumber names the number on a row that stood in front of its prompt, to defeat a cache.
const NonceNumber = "cache_nonce"

// withMissPrefix defeats the cache of a server that has no switch for it. The prefix
// does not come from the seed: the server, and its cache, outlive a run.
func (c Call) withMissPrefix() (Call, error) {
	var err error
	if c.Cache == cacheMiss {
		c.Nonce, c.prefixed = max(cmp.Or(c.Nonce, rand.Uint32())%100_000_000, 1), true
		c.Messages, err = withPrefix(c.messages(), fmt.Sprintf("%08d\n", c.Nonce))
	}
	return c, err
}

// noSeed, as the seed in Sampling, leaves the field out: some servers refuse it.
const noSeed = "none"

// seed has 31 bits, which fit every server's, and leave out -1, which means random.
func (c Call) seed() int64 { return c.Seed & math.MaxInt32 }

// chatFields returns the request that any OpenAI-compatible server takes.
func chatFields(call Call) map[string]any {
	fields := map[string]any{"seed": call.seed()}
	maps.Copy(fields, call.Sampling)
	if seed, given := call.Sampling["seed"]; given {
		if text := ""; decode(seed, &text) && text == noSeed {
			delete(fields, "seed")
		}
	}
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
	row := stream(ctx, client, call, "/v1/chat/completions", "text/event-stream", fields, chat.Read)
	// An old llama-server gives only the prompt's length and how much of it was computed.
	if row.CachedTokens == nil && row.InputTokens != nil && row.Server != nil && row.Server.PromptTokens > 0 {
		row.CachedTokens = new(max(0, *row.InputTokens-row.Server.PromptTokens))
	}
	return row
}

func stream(
	ctx context.Context, client *wire.Client, call Call, route, accept string, fields map[string]any,
	read func(chat.Source, *trace.Request) error,
) trace.Request {
	body, err := json.Marshal(fields)
	if err != nil {
		return client.Unsent(call.ID, call.Ready, fmt.Errorf("the request cannot be written as JSON: %w", err))
	}
	request := call.post(route, accept, body)
	row := client.Attempt(ctx, request, func(reply *wire.Reply, row *trace.Request) error {
		row.MaxTokens = call.MaxTokens
		return read(chat.Followed{Source: reply, OnAnswer: call.OnAnswer}, row)
	})
	if row.MaxTokens = call.MaxTokens; call.prefixed {
		row.SetNumber(NonceNumber, float64(call.Nonce))
	}
	return row
}
