package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/internal/format/systemone"
	"edgesoak/trace"
)

const (
	decisionPath = "/v1/systemone"
	// maxDecisionReply is far above the answer to the 1,024 rows that a request may have.
	maxDecisionReply  = 32 << 20
	maxDecisionAnswer = 1 << 20
	// ardanaKeepAlive outlasts any run; Ardana has no value for "never unload".
	ardanaKeepAlive = "8760h"
	// maxParsedBodies bounds the memory of a caller whose every body is new.
	maxParsedBodies = 1024
)

var ardanaOwned = []OwnedFlag{
	{[]string{"--port"}, "ARDANA_PORT", "edgesoak picks a free port; to use a server on a port of your own, start it yourself and set url"},
	{[]string{"--host"}, "ARDANA_HOST", "the server listens on 127.0.0.1; for another address, start it yourself and set url"},
	{[]string{"--default-model"}, "ARDANA_DEFAULT_MODEL", "name it with the model key, so that it is hashed"},
	{[]string{"--api-key"}, "ARDANA_API_KEY", "plans and commands are copied into the run folder; set api_key_env instead"},
	{[]string{"--library-refresh"}, "ARDANA_LIBRARY", "the library stays off, so that nothing is downloaded in a test"},
}

// ardana drives Ardana, or attaches to any other server of /v1/systemone.
type ardana struct {
	config Config
	pulled pulledModel // what the binary says; zero without one
	loads  loadWatch

	mu sync.Mutex
	// genuine is false for another maker's server, which has no rows or residency.
	genuine, simulated bool
	// served is the attached Ardana's list of pulled models.
	served       []string
	defaultModel string
	models       map[string]*decisionModel // those that were sent a request
	parsed       map[[sha256.Size]byte]*systemone.Request
}

// decisionModel is what requests have shown about one model.
type decisionModel struct {
	profile  string
	isolated *bool
	// abandoned is set while a request that nobody waits for may still be queued.
	abandoned bool
}

func newArdana(config Config) (Driver, error) {
	a := &ardana{config: config, models: map[string]*decisionModel{}, parsed: map[[sha256.Size]byte]*systemone.Request{}}
	if !config.Attached {
		if config.Model == "" {
			return nil, errors.New(`no model is named: set model to a pulled one, such as "decider:2b"`)
		}
		a.genuine, a.defaultModel = true, config.Model
	}
	if config.Run == nil || config.Model == "" {
		return a, nil
	}
	return a, a.askBinary()
}

func (a *ardana) Files() []string { return a.pulled.files }

func (a *ardana) Launch(_ context.Context, port int) (args, env []string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, model := range a.models {
		model.abandoned = false
	}
	if env = systemone.OfflineEnv(); a.config.APIKey != "" {
		env = append(env, "ARDANA_API_KEY="+a.config.APIKey)
	}
	args = []string{"serve", "--host", "127.0.0.1", "--port", strconv.Itoa(port), "--default-model", a.config.Model}
	return append(args, a.serveArgs()...), env, nil
}

func (a *ardana) hasOwnKeepAlive() bool {
	_, inEnv := a.config.Env["ARDANA_KEEP_ALIVE"]
	return inEnv || slices.ContainsFunc(a.config.Args, func(arg string) bool { return FlagName(arg) == "--keep-alive" })
}

func (a *ardana) serveArgs() []string {
	if a.hasOwnKeepAlive() {
		return a.config.Args
	}
	return append([]string{"--keep-alive", ardanaKeepAlive}, a.config.Args...)
}

type ardanaHealth struct {
	Loaded    *[]string `json:"x_loaded"`
	Simulated bool      `json:"x_simulated"`
}

// Ready says that the port answers. Ardana loads its model with the first request.
func (a *ardana) Ready(ctx context.Context) error {
	var health ardanaHealth
	err := a.config.Client.JSON(ctx, "/health", nil, &health)
	if !a.config.Attached {
		return err
	}
	if err == nil && health.Loaded != nil {
		return a.listModels(ctx, health)
	}
	// /health is no part of the API, so from another server any reply but "later" will do.
	refusal, refused := errors.AsType[*wire.StatusError](err)
	if err == nil || refused && refusal.Code <= http.StatusNotImplemented || errors.As(err, new(*wire.Fault)) {
		return tryKey(ctx, a.config.Client, "/v1/models")
	}
	return err
}

// Warnings tells when another maker's server answers under a name of its own,
// which may be a version of the plan's model or a different one.
func (a *ardana) Warnings() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	model := cmp.Or(a.models[""], a.models[a.config.Model])
	if a.genuine || a.config.Model == "" || model == nil || model.profile == "" || model.profile == a.config.Model {
		return nil
	}
	return []string{fmt.Sprintf("nothing confirms that the figures are those of the plan's model %q: the server answers as %q",
		a.config.Model, wire.Brief(model.profile))}
}

func (a *ardana) Resident(ctx context.Context) (loaded, known bool) {
	var health ardanaHealth
	if a.config.Client.JSON(ctx, "/health", nil, &health) != nil || health.Loaded == nil {
		return false, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	wanted := slices.Collect(maps.Keys(a.models))
	if len(wanted) == 0 {
		wanted = []string{cmp.Or(a.config.Model, a.defaultModel)}
	}
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(*health.Loaded, name) }), true
}

func (a *ardana) Serves(route string) bool { return route == decisionPath }

func (a *ardana) Do(ctx context.Context, call Call) trace.Request {
	request, model, err := a.prepare(call.Body)
	if err != nil {
		return a.config.Client.Unsent(call.ID, call.Ready, err)
	}
	sent := call.post(decisionPath, "application/json", call.Body)
	sent.Reuse = !a.config.NewConnections
	finish := a.watchForLoad(ctx)
	row := a.config.Client.Attempt(ctx, sent, func(reply *wire.Reply, row *trace.Request) error {
		body, lastMS, err := reply.ReadAll(maxDecisionReply)
		row.Answer, row.AnswerCut = strings.ToValidUTF8(string(body[:min(len(body), maxDecisionAnswer)]), "?"), len(body) > maxDecisionAnswer
		if err != nil {
			return err
		}
		// The clock stops here; validation is not the server's time.
		row.LastContentMS, row.DoneMS = &lastMS, lastMS
		response, err := a.validate(request, model, body)
		if err != nil {
			row.AnswerBroken = errors.Is(err, systemone.ErrNullNumber)
			return wire.Faultf(trace.ErrorInvalidBody, "%v", err)
		}
		row.InputTokens = &response.InputTokens
		return nil
	})
	finish(&row)

	a.mu.Lock()
	defer a.mu.Unlock()
	if row.Status == trace.StatusTimeout || row.Status == trace.StatusCancelled || row.ErrorCode == trace.ErrorTransport {
		model.abandoned = true
	}
	row.Questions = new(len(request.Questions))
	if a.genuine && (model.isolated != nil || request.Rows(true) == request.Rows(false)) {
		row.Rows = new(request.Rows(model.isolated != nil && *model.isolated))
	}
	return row
}

// watchForLoad leaves a server alone that cannot unload its model, or cannot say so.
func (a *ardana) watchForLoad(ctx context.Context) (finish func(*trace.Request)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.genuine || !a.config.Attached && !a.hasOwnKeepAlive() {
		return func(*trace.Request) {}
	}
	return a.loads.askIfSlow(ctx, a.Resident)
}

// prepare reads a body, and refuses one that would test another model than the
// plan's or make Ardana download one.
func (a *ardana) prepare(body []byte) (*systemone.Request, *decisionModel, error) {
	digest := sha256.Sum256(body)
	a.mu.Lock()
	defer a.mu.Unlock()
	request := a.parsed[digest]
	if request == nil {
		var fault *systemone.Fault
		if request, fault = systemone.ParseRequest(body); fault != nil {
			return nil, nil, fmt.Errorf("the body is no decision request: %w", fault)
		}
		if request.State = nil; len(a.parsed) < maxParsedBodies {
			a.parsed[digest] = request
		}
	}
	name := request.Model
	if a.genuine && systemone.MeansDefault(name) {
		name = a.defaultModel
	}
	switch {
	// Another maker's server does not tell its default, so there the answer's name has to.
	case a.config.Model != "" && name != a.config.Model && (a.genuine || name != ""):
		return nil, nil, fmt.Errorf(`the server would answer it with %q, not the plan's model; put "model": %q in the request`,
			name, a.config.Model)
	case a.served != nil && !slices.Contains(a.served, name):
		return nil, nil, notPulled(name, "")
	}
	if a.models[name] == nil {
		a.models[name] = &decisionModel{}
		if a.pulled.Weights != "" {
			a.models[name] = &decisionModel{profile: a.pulled.Profile.Name, isolated: new(a.pulled.isolatesLevels())}
		}
	}
	return request, a.models[name], nil
}

func (a *ardana) validate(request *systemone.Request, model *decisionModel, body []byte) (systemone.Response, error) {
	a.mu.Lock()
	genuine := a.genuine
	a.mu.Unlock()
	response, err := request.Validate(body, genuine)
	if err != nil {
		return response, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if model.profile = cmp.Or(model.profile, response.Model); response.Model != model.profile {
		return response, fmt.Errorf("the model %q answered in place of %q", response.Model, model.profile)
	}
	if model.isolated == nil && request.Rows(true) != request.Rows(false) {
		model.isolated = &response.Isolated
	}
	return response, nil
}

// WaitIdle sends one small request behind whatever was abandoned: Ardana runs a
// queued job in full even after its client has left, and shows no queue. With
// nothing abandoned it sends nothing, which would hide a model that was unloaded.
func (a *ardana) WaitIdle(ctx context.Context) error {
	a.mu.Lock()
	models := maps.Clone(a.models)
	a.mu.Unlock()
	for name, model := range models {
		a.mu.Lock()
		abandoned := model.abandoned
		model.abandoned = false
		a.mu.Unlock()
		if abandoned && a.drain(ctx, name) != nil {
			a.mu.Lock()
			model.abandoned = true
			a.mu.Unlock()
		}
	}
	return ctx.Err()
}

func (a *ardana) drain(ctx context.Context, model string) error {
	question := map[string]any{
		"state":     "idle",
		"questions": map[string]any{"idle": map[string]string{"type": systemone.Noul, "instructions": "Is it idle?"}},
	}
	if model != "" {
		question["model"] = model
	}
	for {
		err := a.config.Client.JSON(ctx, decisionPath, question, new(json.RawMessage))
		if refusal, refused := errors.AsType[*wire.StatusError](err); !refused || refusal.Code != http.StatusServiceUnavailable {
			return ctx.Err()
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second): // the queue is still full; this is its Retry-After
		}
	}
}
