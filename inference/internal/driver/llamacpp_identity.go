package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/inference/internal/wire"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// llamaProps is the reply of /props.
type llamaProps struct {
	Role      string `json:"role"`
	Build     string `json:"build_info"`
	ModelPath string `json:"model_path"`
	Slots     int    `json:"total_slots"`
	Template  string `json:"chat_template"`
	Sleeping  bool   `json:"is_sleeping"`
	Slot      struct {
		Context int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

func readProps(ctx context.Context, client *wire.Client, query string) (props llamaProps, err error) {
	err = lenientJSON(ctx, client, "/props"+query, &props)
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && refusal.Code == http.StatusNotFound {
		return llamaProps{}, nil // a proxy may hide the route
	}
	if err != nil {
		return llamaProps{}, fmt.Errorf("read /props: %w", err)
	}
	return props, nil
}

func (l *llama) Identify(ctx context.Context, engine *trace.Engine) error {
	props, err := readProps(ctx, l.client, l.router.Load().query())
	if err != nil {
		return err
	}
	engine.Build = cmp.Or(wire.Brief(props.Build), trace.Unknown)
	engine.Simulated = strings.HasSuffix(props.Build, "-simulated")
	engine.Slots, engine.ContextPerSlot = positive(props.Slots), positive(props.Slot.Context)
	if props.Template != "" {
		sum := sha256.Sum256([]byte(props.Template))
		engine.Settings["chat_template_sha256"] = hex.EncodeToString(sum[:])
	}

	l.cutter.setContext(props.Slot.Context)

	awaitLog(ctx, l.config, func() (lines int, complete bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.log.lines, l.log.loaded
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.shards) > 0 {
		engine.Model = filepath.Base(l.shards[0])
	} else if props.ModelPath != "" {
		engine.Model = filepath.Base(props.ModelPath)
	}
	engine.Quantization = cmp.Or(l.header.Quantization, trace.Unknown)
	engine.Backend = cmp.Or(l.log.backend(), trace.Unknown)
	l.doubts = l.readSettings(engine)
	if !l.config.Attached {
		engine.Settings["args"] = strings.Join(child.WithoutPaths(l.flags), " ")
		engine.Settings["cache_ram_mib"] = l.cacheRAM()
	}
	return nil
}

// checkAttached tries the key and the model, of which /health says nothing. It
// is part of being ready, because a server may come back with another model.
func (l *llama) checkAttached(ctx context.Context) error {
	props, err := readProps(ctx, l.client, "")
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && lacksRoute(refusal.Code) || errors.As(err, new(*wire.Fault)) {
		return Fatal{fmt.Errorf(`%w; for another server than llama-server set kind = "openai"`, err)}
	}
	switch {
	case err != nil:
		return err
	case props.Role == "router":
		return l.checkRouter(ctx)
	case l.modelErr != nil:
		return Fatal{l.modelErr}
	case props.ModelPath == "":
		return nil
	}
	if err := l.matchModel(props.ModelPath); err != nil {
		return Fatal{err}
	}
	return nil
}

// checkRouter finds the plan's model among a router's. It loads nothing.
func (l *llama) checkRouter(ctx context.Context) error {
	models, err := listRouted(ctx, l.client)
	if err != nil {
		return err
	}
	local := isLoopback(l.client.URL())
	model, err := chooseRouted(models, cmp.Or(l.RequestModel(), l.config.Model), local)
	switch before := l.router.Load(); {
	case err != nil:
		return Fatal{err}
	case before != nil && before.model.file() != model.file():
		return Fatal{fmt.Errorf("its model %s is now %s, in place of %s", model.ID, wire.Brief(model.file()), wire.Brief(before.model.file()))}
	case before != nil:
		return nil
	}
	if local && filepath.IsAbs(model.file()) {
		_ = l.openModel(model.file()) // in a container, say: its files stay unknown
	}
	l.router.Store(&llamaRouter{client: l.client, model: model})
	return nil
}

// matchModel checks that the server has loaded the plan's model. With none in
// the plan, it takes the server's, if that is a file on this machine.
func (l *llama) matchModel(loaded string) error {
	l.mu.Lock()
	shards, before := l.shards, l.loaded
	l.mu.Unlock()
	local := filepath.IsAbs(loaded) && isLoopback(l.client.URL())
	switch {
	case l.config.Model != "" && !sameFile(shards[0], loaded, local):
		return fmt.Errorf("it has loaded %s, not the plan's model %s; load that model, or set model to what is served",
			wire.Brief(loaded), shards[0])
	case before != "" && !sameFile(before, loaded, local):
		return fmt.Errorf("it has loaded %s in place of %s", wire.Brief(loaded), wire.Brief(before))
	case len(shards) == 0 && local:
		_ = l.openModel(loaded) // in a container, say: its files stay unknown
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loaded = loaded
	return nil
}

// sameFile goes by name only where the server's file cannot be seen from here.
func sameFile(ours, servers string, local bool) bool {
	ourInfo, ourErr := os.Stat(ours)
	serversInfo, serversErr := os.Stat(servers)
	if local && ourErr == nil && serversErr == nil {
		return os.SameFile(ourInfo, serversInfo)
	}
	name := filepath.Base(servers)
	return name == filepath.Base(ours) || name == filepath.Base(realName(ours))
}

func realName(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

func (l *llama) LogLine(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log.read(line)
}
