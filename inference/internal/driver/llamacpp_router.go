package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"edgesoak/inference/internal/wire"
)

// llamaRouter is a llama-server that was started with no model. It starts
// another llama-server for each model that it is asked for, and passes requests on.
type llamaRouter struct {
	client *wire.Client
	model  routedModel

	mu sync.Mutex
	// found holds the models as they were before we changed anything; nil until then.
	found []routedModel
}

// routedModel is an entry of a router's /v1/models.
type routedModel struct {
	ID      string
	Aliases []string
	Status  struct {
		Value  string // unloaded, loading, loaded or sleeping
		Args   []string
		Failed bool
	}
}

func (m routedModel) isLoaded() bool {
	return m.Status.Value == "loaded" || m.Status.Value == "sleeping"
}

// file is the model's path as the router sees it, or "" for one from its download cache.
func (m routedModel) file() string {
	at := slices.IndexFunc(m.Status.Args, func(arg string) bool { return arg == "-m" || arg == "--model" })
	if at < 0 || at+1 == len(m.Status.Args) {
		return ""
	}
	return m.Status.Args[at+1]
}

func listRouted(ctx context.Context, client *wire.Client) ([]routedModel, error) {
	var list struct{ Data []routedModel }
	err := lenientJSON(ctx, client, "/v1/models", &list)
	return list.Data, err
}

// chooseRouted finds the plan's model by its file, or by its name, which the
// plan has taken for a path. With none in the plan it takes the only one, or the only one that is loaded.
func chooseRouted(models []routedModel, wanted string, local bool) (routedModel, error) {
	var matches []routedModel
	longest := 0
	for _, model := range models {
		length := 0 // of the name that matches
		for _, name := range append([]string{model.ID}, model.Aliases...) {
			if strings.HasSuffix("/"+wanted, "/"+name) {
				length = max(length, len(name))
			}
		}
		switch {
		case wanted == "" && (len(models) == 1 || model.isLoaded()), wanted != "" && model.file() != "" && sameFile(wanted, model.file(), local):
			length = max(length, 1)
		case length == 0:
			continue
		}
		if length > longest {
			matches, longest = nil, length
		}
		if length == longest {
			matches = append(matches, model)
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	names := make([]string, len(models))
	for i, model := range models {
		names[i] = model.ID
	}
	slices.Sort(names)
	if wanted != "" && len(matches) == 0 {
		return routedModel{}, fmt.Errorf("it is a router that serves %s, not the plan's model %s; set model to one of those",
			wire.Brief(strings.Join(names, ", ")), path.Base(wanted))
	}
	return routedModel{}, fmt.Errorf("it is a router with %d models, so the plan must set model to one of: %s",
		len(models), wire.Brief(strings.Join(names, ", ")))
}

// query makes a GET route speak of the model, without loading it.
func (r *llamaRouter) query() string {
	if r == nil {
		return ""
	}
	return "?autoload=false&model=" + url.QueryEscape(r.model.ID)
}

func (r *llamaRouter) RunnerFile() string {
	if file := r.model.file(); file != "" {
		return path.Base(file)
	}
	return ""
}

func (r *llamaRouter) Loaded(ctx context.Context) (ours bool, others []string, err error) {
	models, err := listRouted(ctx, r.client)
	for _, model := range models {
		if model.ID == r.model.ID {
			ours = model.Status.Value != "unloaded"
		} else if model.Status.Value == "loaded" {
			others = append(others, wire.Brief(model.ID))
		}
	}
	return ours, others, err
}

func (r *llamaRouter) Load(ctx context.Context) error { return r.load(ctx, r.model.ID) }

func (r *llamaRouter) load(ctx context.Context, id string) error {
	const pause = 50 * time.Millisecond
	for asked := false; ; time.Sleep(pause) {
		models, err := listRouted(ctx, r.client)
		if err != nil {
			return fmt.Errorf("load the model %s: %w", id, err)
		}
		r.mu.Lock()
		if r.found == nil {
			r.found = models
		}
		r.mu.Unlock()
		switch at := slices.IndexFunc(models, func(m routedModel) bool { return m.ID == id }); {
		case at < 0:
			return fmt.Errorf("the router no longer lists the model %s", id)
		case models[at].isLoaded():
			return nil
		case models[at].Status.Value != "unloaded":
		case asked:
			return fmt.Errorf("the router could not load the model %s; its own log says why", id)
		default:
			asked = true
			if err := r.client.JSON(ctx, "/models/load", map[string]string{"model": id}, new(json.RawMessage)); err != nil {
				return fmt.Errorf("load the model %s: %w", id, err)
			}
		}
	}
}

func (r *llamaRouter) Unload(ctx context.Context) error {
	if loaded, _, err := r.Loaded(ctx); !loaded {
		return err
	}
	if err := r.client.JSON(ctx, "/models/unload", map[string]string{"model": r.model.ID}, new(json.RawMessage)); err != nil {
		return fmt.Errorf("unload the model %s: %w", r.model.ID, err)
	}
	return awaitUnloaded(ctx, r)
}

func (r *llamaRouter) Restore(ctx context.Context) error {
	r.mu.Lock()
	found := r.found
	r.mu.Unlock()
	var faults []error
	if slices.ContainsFunc(found, func(m routedModel) bool { return m.ID == r.model.ID && m.Status.Value == "unloaded" }) {
		faults = append(faults, r.Unload(ctx))
	}
	for _, model := range found {
		if model.isLoaded() { // ours may have displaced it
			faults = append(faults, r.load(ctx, model.ID))
		}
	}
	return errors.Join(faults...)
}
