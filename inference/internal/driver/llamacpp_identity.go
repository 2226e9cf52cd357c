package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// llamaProps is the reply of /props.
type llamaProps struct {
	Build     string `json:"build_info"`
	ModelPath string `json:"model_path"`
	Slots     int    `json:"total_slots"`
	Template  string `json:"chat_template"`
	Sleeping  bool   `json:"is_sleeping"`
	Slot      struct {
		Context int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

// llamaSettings are the keys of Engine.Settings that only the log and the flags
// can tell, with the option that asks for each.
var llamaSettings = map[string]llamaOption{
	"threads":       {[]string{"-t", "--threads"}, "LLAMA_ARG_THREADS"},
	"threads_batch": {[]string{"-tb", "--threads-batch"}, ""},
	"batch":         {[]string{"-b", "--batch-size"}, "LLAMA_ARG_BATCH"},
	"ubatch":        {[]string{"-ub", "--ubatch-size"}, "LLAMA_ARG_UBATCH"},
	"cache_type_k":  {[]string{"-ctk", "--cache-type-k"}, "LLAMA_ARG_CACHE_TYPE_K"},
	"cache_type_v":  {[]string{"-ctv", "--cache-type-v"}, "LLAMA_ARG_CACHE_TYPE_V"},
	// What these ask for is not always what happens, so only the log counts.
	"flash_attention": {}, "gpu_layers": {}, "kv_unified": {}, "mmap": {},
}

func (l *llama) props(ctx context.Context) (props llamaProps, err error) {
	err = l.client.JSON(ctx, "/props", nil, &props)
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && refusal.Code == http.StatusNotFound {
		return llamaProps{}, nil // a proxy may hide the route
	}
	if err != nil {
		return llamaProps{}, fmt.Errorf("read /props: %w", err)
	}
	return props, nil
}

func (l *llama) Identify(ctx context.Context, engine *trace.Engine) error {
	props, err := l.props(ctx)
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

	l.awaitLog(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.shards) > 0 {
		engine.Model = filepath.Base(l.shards[0])
	} else if props.ModelPath != "" {
		engine.Model = filepath.Base(props.ModelPath)
	}
	engine.Quantization = cmp.Or(l.header.Quantization, trace.Unknown)
	engine.Backend = cmp.Or(l.log.backend(), trace.Unknown)
	for key, option := range llamaSettings {
		asked, _ := l.option(option)
		if l.config.Attached || strings.HasPrefix(asked, "-") { // -1 means "choose"
			asked = ""
		}
		engine.Settings[key] = cmp.Or(l.log.settings[key], asked, trace.Unknown)
	}
	if !l.config.Attached {
		engine.Settings["args"] = strings.Join(withoutPaths(slices.Concat(l.defaults, l.config.Args)), " ")
		for _, name := range slices.Sorted(maps.Keys(l.config.Env)) {
			if strings.HasPrefix(name, "LLAMA_ARG_") || strings.HasPrefix(name, "GGML_") {
				engine.Settings["env."+name] = strings.Join(withoutPaths([]string{l.config.Env[name]}), "")
			}
		}
	}
	return nil
}

// awaitLog gives the start-up log a moment to arrive: the server writes it from
// a thread of its own, which may be behind when the server is already ready.
func (l *llama) awaitLog(ctx context.Context) {
	for start := time.Now(); !l.config.Attached && ctx.Err() == nil && time.Since(start) < 2*time.Second; time.Sleep(5 * time.Millisecond) {
		l.mu.Lock()
		loaded := l.log.loaded
		l.mu.Unlock()
		if loaded {
			return
		}
	}
}

// checkAttached tries the key and the model, of which /health says nothing. It
// is part of being ready, because a server may come back with another model.
func (l *llama) checkAttached(ctx context.Context) error {
	props, err := l.props(ctx)
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && lacksRoute(refusal.Code) || errors.As(err, new(*wire.Fault)) {
		return Fatal{fmt.Errorf(`%w; for another server than llama-server set kind = "openai"`, err)}
	}
	if err != nil || props.ModelPath == "" {
		return err
	}
	if err := l.matchModel(props.ModelPath); err != nil {
		return Fatal{err}
	}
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
		return fmt.Errorf("it has loaded %s, not the plan's model %s; load that model, or set model to what is served", wire.Brief(loaded), shards[0])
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

// withoutPaths drops the folders from arguments, so that one set-up has one identity wherever its files lie.
func withoutPaths(args []string) (bare []string) {
	for i, arg := range args {
		switch {
		case arg == "--sim-board" || i > 0 && args[i-1] == "--sim-board": // a new folder every run
		case strings.Contains(arg, "/") && !strings.ContainsAny(arg, "{}|=\n"):
			bare = append(bare, filepath.Base(arg))
		default:
			bare = append(bare, arg)
		}
	}
	return bare
}

func (l *llama) LogLine(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log.read(line)
}
