package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"strings"
	"sync"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// openAI drives a server that is known only to take OpenAI's chat requests:
// Ollama, vLLM, rkllama, or a product's own front.
type openAI struct {
	monitor

	mu    sync.Mutex
	model listedModel
}

// listedModel is an entry of /v1/models.
type listedModel struct {
	ID      string `json:"id"`
	OwnedBy string `json:"owned_by"`
	Context int    `json:"max_model_len"` // vLLM's
	Meta    struct {
		Context   int  `json:"n_ctx"` // llama.cpp's
		Simulated bool `json:"simulated"`
	} `json:"meta"`
}

func newOpenAI(config Config) (Driver, error) {
	return &openAI{monitor: monitor{config.Client}, model: listedModel{ID: config.Model}}, nil
}

func (o *openAI) Files() []string { return nil }

func (o *openAI) chosen() listedModel {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.model
}

// Ready takes any reply that does not say "later", since a product's front may
// have no route but the one for chat.
func (o *openAI) Ready(ctx context.Context) error {
	var list struct{ Data []listedModel }
	err := o.client.JSON(ctx, "/v1/models", nil, &list)
	var refusal *wire.StatusError
	var fault *wire.Fault
	switch {
	case err == nil:
		return o.choose(list.Data)
	case errors.As(err, &fault):
		return nil
	case errors.As(err, &refusal):
		switch refusal.Code {
		case http.StatusUnauthorized, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return err
		}
		return nil
	}
	return err
}

// choose finds the plan's model in the list, or takes the only one. A name that
// is not listed is sent all the same: many servers ignore it, or know aliases.
func (o *openAI) choose(models []listedModel) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	var names []string
	for _, model := range models {
		if model.ID == o.model.ID || o.model.ID == "" && len(models) == 1 {
			o.model = model
		}
		o.model.Meta.Simulated = o.model.Meta.Simulated || model.Meta.Simulated
		names = append(names, model.ID)
	}
	if o.model.ID == "" && len(models) > 1 {
		return Fatal{fmt.Errorf("it has %d models, so the plan must set model to one of: %s", len(models), wire.Brief(strings.Join(names, ", ")))}
	}
	return nil
}

func (o *openAI) Identify(ctx context.Context, engine *trace.Engine) error {
	model := o.chosen()
	if path.IsAbs(model.ID) {
		engine.Model = path.Base(model.ID)
	} else if model.ID != "" {
		engine.Model = model.ID
	}
	engine.ContextPerSlot, engine.Simulated = positive(max(model.Context, model.Meta.Context)), model.Meta.Simulated

	var version struct{ Version string }
	switch {
	case model.OwnedBy == "vllm" && o.client.JSON(ctx, "/version", nil, &version) == nil && version.Version != "":
		engine.Build = wire.Brief("vLLM " + version.Version)
	case o.client.JSON(ctx, "/api/version", nil, &version) == nil && version.Version != "":
		engine.Build = wire.Brief("Ollama API " + version.Version)
		o.identifyOllama(ctx, model.ID, engine)
	}
	return ctx.Err()
}

func (o *openAI) identifyOllama(ctx context.Context, name string, engine *trace.Engine) {
	var tags struct {
		Models []struct {
			Name, Digest string
			Details      struct {
				Quantization string `json:"quantization_level"`
			}
		}
	}
	if o.client.JSON(ctx, "/api/tags", nil, &tags) != nil {
		return
	}
	for _, model := range tags.Models {
		if model.Name != name && model.Name != name+":latest" {
			continue
		}
		if model.Details.Quantization != "" {
			engine.Quantization = wire.Brief(model.Details.Quantization)
		}
		if model.Digest != "" {
			engine.Settings["model_digest"] = wire.Brief(model.Digest)
		}
	}
}

func (o *openAI) Do(ctx context.Context, call Call) trace.Request {
	if call.Cache == cacheMiss {
		var err error
		// Not from the seed: the server, and its cache, outlive a run.
		if call.Messages, err = withPrefix(call.messages(), fmt.Sprintf("%08d\n", rand.N(100_000_000))); err != nil {
			return o.client.Unsent(call.ID, call.Ready, err)
		}
	}
	fields, model := chatFields(call), o.chosen()
	if model.ID != "" {
		fields["model"] = model.ID
	}
	if model.OwnedBy == "vllm" {
		fields["stream_options"] = map[string]bool{"include_usage": true, "continuous_usage_stats": true}
	}
	return streamChat(ctx, o.client, call, fields)
}

// withPrefix puts text at the very start of a conversation, which makes all of
// it new to a prefix cache.
func withPrefix(messages json.RawMessage, prefix string) (json.RawMessage, error) {
	var turns []map[string]json.RawMessage
	if err := json.Unmarshal(messages, &turns); err != nil || len(turns) == 0 || turns[0] == nil {
		return nil, errors.New("the messages are not a list of objects")
	}
	var content any
	var text string
	var parts []any
	if json.Unmarshal(turns[0]["content"], &parts) == nil && len(parts) > 0 {
		content = append([]any{map[string]string{"type": "text", "text": prefix}}, parts...)
	} else {
		_ = json.Unmarshal(turns[0]["content"], &text) // a turn without content gets the prefix alone
		content = prefix + text
	}
	turns[0]["content"], _ = json.Marshal(content) // it came from JSON
	return json.Marshal(turns)
}

func positive(count int) *int {
	if count <= 0 {
		return nil
	}
	return &count
}
