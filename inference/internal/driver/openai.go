package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// openAI drives a server that is known only to take OpenAI's chat requests:
// Ollama, vLLM, rkllama, or a product's own front.
type openAI struct {
	monitor
	// commanded is set if the plan's command starts the server. Its model may then be files.
	commanded bool
	files     []string
	// isLlama is set once such a server is known to be llama-server itself, with no front.
	isLlama atomic.Bool

	mu    sync.Mutex
	model listedModel
	// unconfirmed is set when the plan names a model that is not among those listed.
	unconfirmed bool
	listed      modelList
	// firstNamed is the model that the first reply named.
	firstNamed string
	// ollama is set once the server is known to be Ollama.
	ollama      atomic.Pointer[ollamaHost]
	ollamaWorks atomic.Bool
	cutter      llamaCutter
	template    templateWatch
	prompts     sentPrompts
}

func newOpenAI(config Config) (Driver, error) {
	o := &openAI{monitor: monitor{client: config.Client}, model: listedModel{ID: config.Model}, commanded: config.Commanded}
	var err error
	if config.Commanded && filepath.IsAbs(config.Model) {
		o.files, err = modelFiles(config.Model)
	}
	return o, err
}

func (o *openAI) Files() []string { return o.files }

func (o *openAI) Restart() { o.prompts.forget() }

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
		if err := o.findOllama(ctx, list.Data); err != nil {
			return err
		}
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

// findOllama lets Ollama's own rule choose the model, if the server has Ollama's routes.
func (o *openAI) findOllama(ctx context.Context, listed modelList) error {
	host := o.ollama.Load()
	if host == nil {
		var version struct{ Version string }
		if slices.ContainsFunc(listed, listedModel.isNotOllama) || o.client.JSON(ctx, "/api/version", nil, &version) != nil ||
			version.Version == "" {
			return ctx.Err()
		}
		host = &ollamaHost{client: o.client, attached: true}
		if _, err := host.list(ctx, "/api/ps"); err != nil {
			return ctx.Err()
		}
	}
	if err := host.choose(ctx, o.chosen().ID); notThisKind(err) {
		return nil
	} else if err != nil {
		return err
	}
	model, _ := host.current()
	o.ollama.Store(host)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.model.ID = model.Name
	return nil
}

func (o *openAI) Host() Host {
	if host := o.ollama.Load(); host != nil {
		return ollamaLookalike{host, o}
	}
	return nil
}

// ollamaLookalike allows for a server that has Ollama's routes only for show.
type ollamaLookalike struct {
	*ollamaHost
	driver *openAI
}

// Load gives up on those routes if they have never been seen to work. The first request then loads the model.
func (l ollamaLookalike) Load(ctx context.Context) error {
	err := l.ollamaHost.Load(ctx)
	if loaded, _, _ := l.Loaded(ctx); loaded {
		l.driver.ollamaWorks.Store(true)
	} else if !l.driver.ollamaWorks.Load() && ctx.Err() == nil {
		l.driver.ollama.Store(nil)
		return nil
	}
	return err
}

func (o *openAI) Resident(ctx context.Context) (loaded, known bool) {
	if host := o.ollama.Load(); host != nil {
		return isResident(ctx, host)
	}
	return false, false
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
	case model.OwnedBy == ownerLlama:
		props, _ := readProps(ctx, o.client, "") // a front may hide it
		o.cutter.setContext(props.Slot.Context)
		if o.commanded && props.Build != "" {
			o.identifyLlama(props, engine)
		}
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

func (o *openAI) Serves(route string) bool { return route == embeddingsPath && o.ollama.Load() != nil }

func (o *openAI) Do(ctx context.Context, call Call) trace.Request {
	host := o.ollama.Load()
	if host != nil && call.Route == embeddingsPath {
		return host.embed(ctx, call)
	}
	sent, err := call, error(nil)
	if !o.isLlama.Load() {
		sent, err = call.withMissPrefix()
	}
	if err != nil {
		return o.client.Unsent(call.ID, call.Ready, err)
	}
	fields, model := chatFields(sent), o.chosen()
	if o.isLlama.Load() {
		addLlamaFields(fields, call)
	}
	if model.ID != "" {
		fields["model"] = model.ID
	}
	if model.OwnedBy == ownerVLLM {
		fields["stream_options"] = map[string]bool{"include_usage": true, "continuous_usage_stats": true}
	}
	row := streamChat(ctx, o.client, sent, fields)
	row.AnsweredAs = o.otherModel(&row)
	o.prompts.check(call, &row) // the digits in front of a miss hide nothing from a drafter
	if model.OwnedBy == ownerLlama {
		o.template.check(ctx, o.client, call, fields, &row)
	}
	if host == nil {
		row.PromptCut = outgrew(&row, max(model.Context, model.Meta.Context)) || o.cutter.wasCut(ctx, o.client, call, fields, &row)
	} else if own, err := host.chatFields(sent); err == nil {
		row.PromptCut = host.wasCut(ctx, call, own, &row)
		explainRepeats(&row)
	}
	return row
}

// otherModel returns the model that a reply names, if that shows that the plan's did not give it.
// A server that lists the plan's model may answer under a name that it does not list, such as a file's.
// That name must then stay, since a gateway may fall back on another model.
func (o *openAI) otherModel(row *trace.Request) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	named := row.AnsweredAs
	o.firstNamed = cmp.Or(o.firstNamed, named)
	switch {
	case named == "" && row.Status == trace.StatusSuccess && o.unconfirmed && len(o.listed) > 0:
		return trace.Unknown
	case named == "" || named == o.model.ID || len(modelList{o.model}.matching(named)) > 0:
		return ""
	case named != o.firstNamed:
		return withoutFolder(named)
	case len(o.listed) == 0 && (o.commanded || strings.Contains(bareName(named), path.Base(bareName(o.model.ID)))):
		return "" // edgesoak gave it the model, or the name is that of the model's file
	case o.unconfirmed || slices.ContainsFunc(o.listed, func(m listedModel) bool { return m.ID == named }):
		return withoutFolder(named)
	}
	return ""
}

// ollamaV1Fields are those that Ollama reads in a request of OpenAI's form.
var ollamaV1Fields = strings.Fields("seed stop temperature top_p frequency_penalty presence_penalty response_format tools " +
	"reasoning reasoning_effort logprobs top_logprobs")

func (o *openAI) Foresee(call Call) (doubts []string) {
	if call.Route != "" {
		return nil
	}
	owner := o.chosen().OwnedBy
	if host := o.ollama.Load(); host != nil {
		doubts = host.foresee(call)
		ignored := slices.DeleteFunc(slices.Sorted(maps.Keys(call.Sampling)), func(name string) bool {
			return slices.Contains(ollamaV1Fields, name)
		})
		if len(ignored) > 0 {
			doubts = append(doubts,
				"Ollama ignores "+strings.Join(ignored, ", ")+` in a request of OpenAI's form; kind = "ollama" sends all that it takes`)
		}
	} else if call.FixedLength && (owner == ownerRKLlama || owner == ownerMLC || owner == ownerOllama) {
		doubts = append(doubts, noFixedLength("this server"))
	}
	if owner == ownerRKLlama && call.Cache == cacheMiss {
		doubts = append(doubts, `rkllama keeps a cache file for each distinct prompt for a day, and cache = "miss" makes every prompt distinct, `+
			`so a long run may fill the disk; watch its cache folder, or set cache = "observe"`)
	}
	return doubts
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
