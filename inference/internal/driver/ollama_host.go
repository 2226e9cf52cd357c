package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

const (
	// attachedKeepAlive holds a model through a run, and counts from its last request.
	// It is not for ever, so that a run that is killed does not leave the model pinned.
	attachedKeepAlive = 24 * time.Hour
	// unloadPause is the time between two looks at a model that is leaving memory.
	unloadPause = 20 * time.Millisecond
)

// ollamaHost looks after the plan's model in an Ollama server, whichever kind the plan calls it.
type ollamaHost struct {
	client *wire.Client
	// options go with every request, since one without them would load the model anew.
	options  map[string]any
	attached bool

	mu    sync.Mutex
	model ollamaModel
	// context is the length in force; 0 until the model has been seen in memory.
	context int
	// found holds the models that were in memory at foundAt, before we changed anything.
	found   []ollamaEntry
	foundAt time.Time
	cuts    promptMemory
	// cannotRender is set for a version that does not show the prompt that it would run.
	cannotRender atomic.Bool
}

// ollamaEntry is a model in the reply of /api/tags or /api/ps.
type ollamaEntry struct {
	Name, Digest string
	RemoteHost   string `json:"remote_host"`
	Details      struct {
		Quantization string `json:"quantization_level"`
	}
	// Only /api/ps has the rest.
	Size     int64
	SizeVRAM int64     `json:"size_vram"`
	Context  int       `json:"context_length"`
	Expires  time.Time `json:"expires_at"`
}

// ollamaModel is the plan's model, as the server describes it.
type ollamaModel struct {
	ollamaEntry
	blobs        []string // the paths of its weights, as the server sees them
	capabilities []string // nil if the server does not say
}

func (m ollamaModel) lacks(capability string) bool {
	return m.capabilities != nil && !slices.Contains(m.capabilities, capability)
}

func (h *ollamaHost) current() (model ollamaModel, context int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.model, h.context
}

func (h *ollamaHost) list(ctx context.Context, route string) ([]ollamaEntry, error) {
	var reply struct{ Models *[]ollamaEntry }
	if err := lenientJSON(ctx, h.client, route, &reply); err != nil {
		return nil, err
	}
	if reply.Models == nil {
		return nil, wire.Faultf(trace.ErrorInvalidBody, "%s has no list of models", route)
	}
	return *reply.Models, nil
}

var blobLine = regexp.MustCompile(`(?m)^(?:FROM|ADAPTER) (.*sha256-[0-9a-f]{64})\r?$`)

// choose settles the plan's model. A server that comes back must have the same one.
func (h *ollamaHost) choose(ctx context.Context, name string) error {
	stored, err := h.list(ctx, "/api/tags")
	if err != nil {
		return err
	}
	before, _ := h.current()
	if before.Name != "" {
		name = before.Name
	}
	names := make([]string, len(stored))
	for i, entry := range stored {
		names[i] = entry.Name
	}
	at, err := chooseOllamaModel(names, name)
	switch {
	case err != nil:
		return Fatal{err}
	case stored[at].RemoteHost != "":
		return Fatal{fmt.Errorf("the model %s runs on another machine (%s), so its figures would not be this device's",
			name, wire.Brief(stored[at].RemoteHost))}
	case before.Name != "" && stored[at].Digest != before.Digest:
		return Fatal{fmt.Errorf("its model %s has been replaced since the run began", name)}
	case before.Name != "":
		return nil
	}

	var shown struct {
		Modelfile    string
		Capabilities []string
	}
	if err := h.client.JSON(ctx, "/api/show", map[string]string{"model": names[at]}, &shown); err != nil && ctx.Err() != nil {
		return err // otherwise those facts stay unknown
	}
	model := ollamaModel{ollamaEntry: stored[at], capabilities: shown.Capabilities}
	for _, line := range blobLine.FindAllStringSubmatch(shown.Modelfile, 16) {
		model.blobs = append(model.blobs, line[1])
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.model = model
	return nil
}

func (h *ollamaHost) RunnerFile() string {
	if model, _ := h.current(); len(model.blobs) > 0 {
		return path.Base(model.blobs[0])
	}
	return ""
}

// inMemory returns the plan's model if it is loaded, and the others that are.
func (h *ollamaHost) inMemory(ctx context.Context) (ours *ollamaEntry, others []ollamaEntry, err error) {
	loaded, err := h.list(ctx, "/api/ps")
	model, _ := h.current()
	for _, entry := range loaded {
		// A copy under another name shares the runner, which keeps the name that loaded it.
		if entry.Name == model.Name || entry.Digest != "" && entry.Digest == model.Digest {
			ours = &entry
		} else {
			others = append(others, entry)
		}
	}
	return ours, others, err
}

func (h *ollamaHost) Loaded(ctx context.Context) (ours bool, others []string, err error) {
	entry, rest, err := h.inMemory(ctx)
	for _, other := range rest {
		others = append(others, fmt.Sprintf("%s (%d MiB)", wire.Brief(other.Name), other.Size>>20))
	}
	return entry != nil, others, err
}

// fields returns what every request to Ollama's own routes holds.
func (h *ollamaHost) fields() map[string]any {
	model, _ := h.current()
	fields := map[string]any{"model": model.Name}
	if len(h.options) > 0 {
		fields["options"] = h.options
	}
	if h.attached { // a launched server has it from its environment
		fields["keep_alive"] = h.keepAlive(model.Name)
	}
	return fields
}

// keepAlive is in seconds. A model that was pinned stays so.
func (h *ollamaHost) keepAlive(name string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.ContainsFunc(h.found, func(entry ollamaEntry) bool { return entry.Name == name && secondsLeft(entry, h.foundAt) < 0 }) {
		return -1
	}
	return int(attachedKeepAlive.Seconds())
}

// secondsLeft is -1 for a pinned model, whose end Ollama puts centuries away.
func secondsLeft(entry ollamaEntry, at time.Time) int {
	const decade = 10 * 365 * 24 * time.Hour
	if left := entry.Expires.Sub(at); left < decade {
		return max(0, int(left.Seconds()))
	}
	return -1
}

// remember notes what an attached server had in memory, once.
func (h *ollamaHost) remember(ctx context.Context) {
	h.mu.Lock()
	done := !h.foundAt.IsZero()
	h.mu.Unlock()
	if done || !h.attached {
		return
	}
	if found, err := h.list(ctx, "/api/ps"); err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.found, h.foundAt = found, time.Now()
	}
}

// load sends a request with no input, which only loads its model.
func (h *ollamaHost) load(ctx context.Context, fields map[string]any) error {
	fields["stream"] = false
	err := h.client.JSON(ctx, "/api/generate", fields, new(json.RawMessage))
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && strings.Contains(refusal.Message, "does not support generate") {
		err = h.client.JSON(ctx, ollamaEmbedPath, fields, new(json.RawMessage))
	}
	return err
}

func (h *ollamaHost) Load(ctx context.Context) error {
	h.remember(ctx)
	fields := h.fields()
	if err := h.load(ctx, fields); err != nil {
		return fmt.Errorf("load the model %s: %w", fields["model"], err)
	}
	if ours, _, _ := h.inMemory(ctx); ours != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.context = ours.Context
	}
	return nil
}

func (h *ollamaHost) Unload(ctx context.Context) error {
	h.remember(ctx)
	model, _ := h.current()
	if err := h.client.JSON(ctx, "/api/generate", map[string]any{"model": model.Name, "keep_alive": 0}, new(json.RawMessage)); err != nil {
		return fmt.Errorf("unload the model %s: %w", model.Name, err)
	}
	return awaitUnloaded(ctx, h)
}

// awaitUnloaded waits, since a host answers before the model is gone.
func awaitUnloaded(ctx context.Context, host Host) error {
	for {
		loaded, _, err := host.Loaded(ctx)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("the model did not leave memory; another client may be using it: %w", context.Cause(ctx))
		case err != nil || !loaded:
			return err
		}
		time.Sleep(unloadPause)
	}
}

// Restore gives the plan's model the time that it had left. Another model that
// ours displaced is loaded again, unless its time has run out meanwhile.
func (h *ollamaHost) Restore(ctx context.Context) error {
	h.mu.Lock()
	model, found, foundAt := h.model, h.found, h.foundAt
	h.mu.Unlock()
	if foundAt.IsZero() {
		return nil
	}
	isOurs := func(entry ollamaEntry) bool { return entry.Name == model.Name || entry.Digest == model.Digest }
	var faults []error
	if !slices.ContainsFunc(found, isOurs) {
		faults = append(faults, h.Unload(ctx))
	}
	_, others, err := h.inMemory(ctx)
	if err != nil {
		return err
	}
	for _, entry := range found {
		seconds := secondsLeft(entry, time.Now())
		if isOurs(entry) {
			seconds = secondsLeft(entry, foundAt)
		} else if seconds == 0 || slices.ContainsFunc(others, func(other ollamaEntry) bool { return other.Name == entry.Name }) {
			continue
		}
		fields := map[string]any{"model": entry.Name, "keep_alive": seconds}
		if entry.Context > 0 {
			fields["options"] = map[string]int{"num_ctx": entry.Context}
		}
		if err := h.load(ctx, fields); err != nil {
			faults = append(faults, fmt.Errorf("load %s again: %w", wire.Brief(entry.Name), err))
		}
	}
	return errors.Join(faults...)
}
