package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// From 0.30 the runner is llama-server, which gets Ollama's whole environment.
var ollamaOwned = append([]OwnedFlag{
	{nil, "OLLAMA_HOST", "edgesoak picks a free port; to use a server on a port of your own, start it yourself and set url"},
	{nil, "OLLAMA_NOPRUNE", "edgesoak sets it, so that a test never removes files from the store"},
}, llamaDownloads...)

// ollama drives Ollama through its own API.
type ollama struct {
	config Config
	host   *ollamaHost
	stored storedModel // of a launched server
	loads  loadWatch

	mu      sync.Mutex
	version string
	log     ollamaLog
	doubts  []string
	// shortest is the least count of prompt tokens so far; 0 before the first reply.
	shortest int
}

func newOllama(config Config) (Driver, error) {
	o := &ollama{config: config, host: &ollamaHost{client: config.Client, options: config.Options, attached: config.Attached}}
	if config.Attached {
		return o, nil
	}
	if config.Model == "" {
		return nil, errors.New(`no model is named: set model to one that "ollama list" shows`)
	}
	var err error
	o.stored, err = findStoredModel(config)
	return o, err
}

func (o *ollama) Host() Host { return o.host }

// Files leaves out weights that cannot be read here, such as those of Ollama's own service user.
func (o *ollama) Files() []string {
	model, _ := o.host.current()
	files := model.blobs
	if len(files) == 0 {
		files = o.stored.files
	}
	if !isLoopback(o.config.Client.URL()) || slices.ContainsFunc(files, unreadable) {
		return nil
	}
	return files
}

func unreadable(path string) bool {
	if checkModelFile(path) != nil {
		return true
	}
	file, err := os.Open(path)
	if err == nil {
		file.Close()
	}
	return err != nil
}

func (o *ollama) Launch(_ context.Context, port int) (args, env []string, err error) {
	env = []string{"OLLAMA_HOST=127.0.0.1:" + strconv.Itoa(port), "OLLAMA_NOPRUNE=1", "OLLAMA_NO_CLOUD=1", "OLLAMA_KEEP_ALIVE=-1"}
	if store := cmp.Or(o.stored.store, os.Getenv("OLLAMA_MODELS")); store != "" {
		env = append(env, "OLLAMA_MODELS="+store)
	}
	o.Restart()
	return append([]string{"serve"}, o.config.Args...), env, nil
}

func (o *ollama) Restart() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = ollamaLog{}
}

// Ready says that the server answers and has the model. It loads that with the first request.
func (o *ollama) Ready(ctx context.Context) error {
	var reply struct{ Version string }
	err := o.config.Client.JSON(ctx, "/api/version", nil, &reply)
	// A cold start is timed to here, so a server of ours is asked for its models only once.
	if model, _ := o.host.current(); err == nil && (o.config.Attached || model.Name == "") {
		err = o.host.choose(ctx, o.config.Model)
	}
	if notThisKind(err) {
		return Fatal{fmt.Errorf(`it does not answer as Ollama does (%w); for another server set kind = "openai"`, err)}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.version = cmp.Or(wire.Brief(reply.Version), o.version)
	return err
}

// forbidShift has a reply stop when the context is full, as llama-server's does. From 0.30 that is a setting of the
// runner, and a request that differs from the load, or from a product's, restarts it. There a reply that outgrew
// the context shows in its counts.
func (o *ollama) forbidShift(fields map[string]any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var minor int
	// A build from source calls itself 0.0.0.
	if _, err := fmt.Sscanf(o.version, "0.%d", &minor); err == nil && minor > 0 && minor < 30 {
		fields["shift"] = false
	}
}

func (o *ollama) Resident(ctx context.Context) (loaded, known bool) { return isResident(ctx, o.host) }

// WaitIdle cannot tell. Ollama drops a request's work when its client leaves.
func (o *ollama) WaitIdle(context.Context) error { return nil }

func (o *ollama) LogLine(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log.read(line)
}

// Identify needs the model in memory: only then are its context and its place known.
func (o *ollama) Identify(ctx context.Context, engine *trace.Engine) error {
	model, _ := o.host.current()
	loaded, _, err := o.host.inMemory(ctx)
	if loaded == nil {
		return cmp.Or(ctx.Err(),
			fmt.Errorf(`its /api/ps does not show the model %s that it has just loaded (%w); for another server than Ollama set kind = "openai"`,
				model.Name, cmp.Or(err, errors.New("is OLLAMA_KEEP_ALIVE 0?"))))
	}
	engine.Model = wire.Brief(model.Name)
	engine.Quantization = cmp.Or(wire.Brief(model.Details.Quantization), trace.Unknown)
	engine.ContextPerSlot = positive(loaded.Context)
	engine.Settings["model_digest"] = cmp.Or(wire.Brief(model.Digest), trace.Unknown)
	engine.Settings["weights_sha256"] = trace.Unknown
	if len(model.blobs) > 0 { // a blob is named after its hash
		engine.Settings["weights_sha256"] = strings.TrimPrefix(path.Base(model.blobs[0]), "sha256-")
	}
	for name, value := range o.config.Options {
		engine.Settings["options."+name] = fmt.Sprint(value)
	}

	awaitLog(ctx, o.config, func() (lines int, complete bool) {
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.log.lines, o.log.loaded || o.log.runner.loaded
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	engine.Build = "Ollama " + cmp.Or(o.version, trace.Unknown)
	maps.Copy(engine.Settings, o.log.inForce())
	engine.Slots = positive(o.log.slots)
	engine.Settings["gpu_share"] = trace.Unknown
	if loaded.Size > 0 {
		// Rounded down, so that 100 means all of it.
		engine.Settings["gpu_share"] = fmt.Sprintf("%d%%", 100*min(loaded.SizeVRAM, loaded.Size)/loaded.Size)
		if engine.Backend = "CPU"; loaded.SizeVRAM > 0 {
			engine.Backend = cmp.Or(o.log.gpu(), "GPU")
		}
	}
	o.doubts = o.notInForce(engine, *loaded)
	return nil
}

// notInForce compares what the plan asks for with what the server does.
func (o *ollama) notInForce(engine *trace.Engine, loaded ollamaEntry) (doubts []string) {
	asked := func(option, variable string) (name, value string) {
		if value, given := o.config.Options[option]; given {
			return option, fmt.Sprint(value)
		}
		return variable, o.config.Env[variable]
	}
	for _, setting := range []struct{ option, variable, what, inForce string }{
		{"num_ctx", "OLLAMA_CONTEXT_LENGTH", "a context of", countText(engine.ContextPerSlot)},
		{"", "OLLAMA_NUM_PARALLEL", "a slot count of", countText(engine.Slots)},
		{"num_thread", "", "a thread count of", engine.Settings["threads"]},
		{"num_batch", "", "a batch size of", engine.Settings["batch"]},
		{"use_mmap", "", "mmap", engine.Settings["mmap"]},
		{"", "OLLAMA_KV_CACHE_TYPE", "the cache type", engine.Settings["cache_type_k"]},
		{"", "OLLAMA_FLASH_ATTENTION", "flash attention", engine.Settings["flash_attention"]},
	} {
		name, value := asked(setting.option, setting.variable)
		if leftToServer := value == "0" && setting.variable != "OLLAMA_FLASH_ATTENTION"; !leftToServer && differs(value, setting.inForce) {
			doubts = append(doubts, notInForce(name+" = "+value, "Ollama", setting.what, setting.inForce))
		}
	}
	_, layers := asked("num_gpu", "")
	switch {
	case loaded.Size == 0:
	case loaded.SizeVRAM == 0 && layers != "" && layers != "0" && layers != "-1":
		doubts = append(doubts, "the plan asks for num_gpu = "+layers+", but Ollama runs the model on the CPU alone")
	case loaded.SizeVRAM > 0 && loaded.SizeVRAM < loaded.Size && layers == "":
		doubts = append(doubts,
			"only "+engine.Settings["gpu_share"]+" of the model is on the GPU; Ollama decides that by the memory that is free, "+
				"so set num_gpu in options to have it the same in every run")
	}
	if engine.ContextPerSlot == nil {
		doubts = append(doubts, unreadFacts("Ollama", []string{"context"}))
	}
	return doubts
}

func (o *ollama) Warnings() (warnings []string) {
	if model, _ := o.host.current(); !o.config.Attached && o.stored.store == "" && model.Name == "" {
		warnings = append(warnings,
			fmt.Sprintf("no store of Ollama's was found, so nothing shows yet that it has the model %q; set OLLAMA_MODELS in env", o.config.Model))
	}
	for _, name := range slices.Sorted(maps.Keys(o.config.Options)) {
		if !slices.Contains(runnerOptions, name) && !slices.Contains(samplerOptions, name) {
			warnings = append(warnings,
				fmt.Sprintf("%s is not among the options of Ollama that edgesoak knows, and Ollama ignores one that it does not know", name))
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return append(warnings, o.doubts...)
}
