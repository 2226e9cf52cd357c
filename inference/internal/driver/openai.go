package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
	// unconfirmed is set when the plan names a model that is not among those listed.
	unconfirmed bool
	listed      modelList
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

func (o *openAI) RequestModel() string { return o.chosen().ID }

// Ready takes any reply that does not say "later", since a product's front may
// have no route but the one for chat.
func (o *openAI) Ready(ctx context.Context) error {
	var list struct{ Data modelList }
	err := o.client.JSON(ctx, "/v1/models", nil, &list)
	var refusal *wire.StatusError
	var fault *wire.Fault
	switch {
	case err == nil:
		return cmp.Or(o.choose(list.Data), o.checkKey(ctx))
	case errors.As(err, &fault):
		return o.choose(nil)
	case errors.As(err, &refusal):
		switch refusal.Code {
		case http.StatusUnauthorized, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return err
		}
		return o.choose(nil)
	}
	return err
}

// choose settles which model is asked for. Many servers ignore the name, so
// only their list keeps one model's speed from passing for another's.
func (o *openAI) choose(listed modelList) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	listed = slices.DeleteFunc(listed, func(m listedModel) bool { return m.ID == "" })
	model, found, err := listed.choose(o.model.ID)
	if err != nil {
		return Fatal{err}
	}
	if found {
		o.model = model
	}
	o.listed, o.unconfirmed = listed, !found && o.model.ID != ""
	for _, model := range listed {
		o.model.Meta.Simulated = o.model.Meta.Simulated || model.Meta.Simulated
	}
	return nil
}

// checkKey asks llama-server for a route that needs the key, since it lists its models to anyone.
func (o *openAI) checkKey(ctx context.Context) error {
	if o.chosen().OwnedBy != ownerLlama {
		return nil
	}
	return tryKey(ctx, o.client, "/props")
}

// tryKey fails only if the route refuses the key: a server need not have it.
func tryKey(ctx context.Context, client *wire.Client, route string) error {
	_, err := client.Fetch(ctx, route, nil)
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && refusal.Code == http.StatusUnauthorized {
		return err
	}
	return nil
}

func (o *openAI) Warnings() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.unconfirmed {
		return nil
	}
	return []string{fmt.Sprintf("nothing confirms that the figures are those of the plan's model %q: the server lists %s",
		o.model.ID, cmp.Or(o.listed.names(), "no models"))}
}

func (o *openAI) Identify(ctx context.Context, engine *trace.Engine) error {
	o.mu.Lock()
	model := o.model
	if o.unconfirmed && len(o.listed) > 0 {
		engine.Settings["models_listed"] = o.listed.names()
	}
	o.mu.Unlock()
	engine.Model = cmp.Or(wire.Brief(withoutFolder(model.ID)), trace.Unknown)
	engine.ContextPerSlot, engine.Simulated = positive(max(model.Context, model.Meta.Context)), model.Meta.Simulated

	var version struct{ Version string }
	switch {
	case model.OwnedBy == ownerVLLM && o.client.JSON(ctx, "/version", nil, &version) == nil && version.Version != "":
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
		if call.Messages, err = withPrefix(call.messages(), call.missPrefix()); err != nil {
			return o.client.Unsent(call.ID, call.Ready, err)
		}
	}
	fields, model := chatFields(call), o.chosen()
	if model.ID != "" {
		fields["model"] = model.ID
	}
	if model.OwnedBy == ownerVLLM {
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
