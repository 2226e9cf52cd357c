package driver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"edgesoak/inference/internal/wire"
	"edgesoak/internal/format/gguf"
	"edgesoak/trace"
)

// llama drives llama.cpp's llama-server.
type llama struct {
	monitor
	config Config

	mu       sync.Mutex
	shards   []string
	header   gguf.Header
	loaded   string   // the model that an attached server first said it has
	flags    []string // the plan's args, and those added to them; nil until the first launch
	log      llamaLog
	warnings []string
	doubts   []string // about the settings in force
	// modelErr says why the plan's model is no file. An attached server may be a router that knows it by name.
	modelErr error

	// lacksCache is set for a build from before the cache of prompts in RAM.
	lacksCache atomic.Bool

	cutter   llamaCutter
	template templateWatch
	prompts  sentPrompts
	// controlTexts holds the text of each control token that has been asked for, by its id.
	controlTexts sync.Map
}

func newLlama(config Config) (Driver, error) {
	l := &llama{monitor: monitor{client: config.Client}, config: config}
	switch {
	case config.Commanded && filepath.Ext(config.Model) == ".gguf":
		return l, l.openModel(config.path(config.Model)) // Docker would make a folder of a file that is missing
	case config.Model != "" && config.Attached:
		l.modelErr = l.openModel(config.path(config.Model))
	case config.Model != "":
		return l, l.openModel(config.path(config.Model))
	case !config.Attached:
		return nil, errors.New("no model is named: set model to a GGUF file")
	}
	return l, nil
}

// openModel finds a model's shards. A header that cannot be read is only a
// warning, since the server may know a format that is newer than this code.
func (l *llama) openModel(path string) error {
	if err := checkModelFile(path); err != nil {
		return err
	}
	header, headerErr := gguf.ReadFile(path)
	shards, err := header.ShardPaths(path)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if err := checkModelFile(shard); err != nil {
			return fmt.Errorf("a shard is missing: %w", err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.header, l.shards = header, shards
	if headerErr != nil {
		l.warnings = append(l.warnings, headerErr.Error())
	}
	return nil
}

func checkModelFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("the model %s does not exist%s", path, modelsBeside(path))
	case err != nil:
		return fmt.Errorf("find the model: %w", err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("the model %s is not a file%s", path, modelsBeside(filepath.Join(path, "x")))
	}
	return nil
}

func modelsBeside(path string) (hint string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // only a hint
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".gguf" {
			hint += " " + entry.Name()
		}
	}
	if hint == "" {
		return ""
	}
	return "; that folder has " + wire.Brief(hint)
}

// Files returns the shards, then the draft model, projector and adapters that the plan's flags name.
func (l *llama) Files() []string {
	l.mu.Lock()
	files := append([]string(nil), l.shards...)
	l.mu.Unlock()
	if !l.config.Attached {
		for _, name := range weightFiles(l.config.Args) {
			files = append(files, l.config.path(name))
		}
	}
	return files
}

func (l *llama) Warnings() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	warnings := slices.Concat(l.warnings, l.doubts)
	if l.config.Attached && l.config.Model != "" && l.loaded == "" && l.router.Load() == nil {
		warnings = append(warnings,
			fmt.Sprintf("nothing confirms that the figures are those of the plan's model %s: the server's /props does not name one",
				filepath.Base(l.config.Model)))
	}
	if layers, asked := l.option(optionGPULayers); asked && layers != "0" && l.log.backend() == "CPU" {
		warnings = append(warnings,
			"the plan asks for "+layers+
				" layers on the GPU, but llama-server runs on the CPU alone: it was built without GPU support, or cannot reach the GPU")
	}
	return warnings
}

func (l *llama) Ready(ctx context.Context) error {
	var health struct{ Status string }
	err := l.client.JSON(ctx, "/health", nil, &health)
	switch {
	case notThisKind(err):
		return Fatal{fmt.Errorf(`it does not answer /health as llama-server does (%w); for another server set kind = "openai"`, err)}
	case err == nil && health.Status != "ok" && health.Status != "":
		return fmt.Errorf("its status is %q", wire.Brief(health.Status))
	case err == nil && l.config.Attached:
		return l.checkAttached(ctx)
	}
	return err
}

// lacksRoute tells a status that will not change from one that means "later" or concerns the key.
func lacksRoute(status int) bool {
	others := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests}
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && !slices.Contains(others, status)
}

func (l *llama) Do(ctx context.Context, call Call) trace.Request {
	fields := l.chatFields(call)
	addLlamaFields(fields, call)
	row := streamChat(ctx, l.client, call, fields)
	row.AnsweredAs = "" // Ready has checked the file that it loaded
	l.prompts.check(call, &row)
	l.template.check(ctx, l.client, call, fields, &row)
	row.PromptCut = l.cutter.wasCut(ctx, l.client, call, fields, &row)
	return row
}

// addLlamaFields adds to a chat what only llama-server takes.
func addLlamaFields(fields map[string]any, call Call) {
	// A running total on every event tells tokens from chunks, and keeps the count of a reply that fails.
	fields["timings_per_token"] = true
	if call.Cache == cacheMiss || call.Cache == cacheHit {
		fields["cache_prompt"] = call.Cache == cacheHit || call.FollowUp
	}
}

func (l *llama) Restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log = llamaLog{}
	l.prompts.forget()
}

func (l *llama) chatFields(call Call) map[string]any {
	fields := chatFields(call)
	if name := l.RequestModel(); name != "" {
		fields["model"] = name
	}
	return fields
}

// RequestModel is "" but for a router: a server of one model ignores the name.
func (l *llama) RequestModel() string {
	if router := l.router.Load(); router != nil {
		return router.model.ID
	}
	return ""
}

func (l *llama) Host() Host {
	if router := l.router.Load(); router != nil {
		return router
	}
	return nil
}

func (l *llama) CountTokens(ctx context.Context, call Call) (int, error) {
	return countLlamaTokens(ctx, l.client, l.chatFields(call))
}

// countLlamaTokens sends the whole request to the template, because tools and
// template arguments among its fields change the prompt.
func countLlamaTokens(ctx context.Context, client *wire.Client, fields map[string]any) (int, error) {
	var templated struct{ Prompt string }
	if err := client.JSON(ctx, "/apply-template", fields, &templated); err != nil {
		return 0, err
	}
	var tokenized struct{ Tokens []int32 }
	question := map[string]any{"content": templated.Prompt, "add_special": true, "model": fields["model"]}
	if err := client.JSON(ctx, "/tokenize", question, &tokenized); err != nil {
		return 0, err
	}
	if templated.Prompt == "" || len(tokenized.Tokens) == 0 {
		return 0, errors.New("the server gave no tokens")
	}
	return len(tokenized.Tokens), nil
}

// Resident is false while a server started with --sleep-idle-seconds sleeps.
func (l *llama) Resident(ctx context.Context) (loaded, known bool) {
	router := l.router.Load()
	if router != nil {
		if loaded, known := isResident(ctx, router); !loaded {
			return false, known
		}
	}
	var props llamaProps
	if lenientJSON(ctx, l.client, "/props"+router.query(), &props) != nil {
		return false, false
	}
	return !props.Sleeping, true
}
