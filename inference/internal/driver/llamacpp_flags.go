package driver

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	useModelKey    = "download the file, and name it with the model key"
	useDraftFlag   = "download the file, and name it with -md"
	useVocoderFlag = "download the file, and name it with -mv"
)

// llamaDownloads fetch weights, which would then be neither hashed nor the same in the next run.
var llamaDownloads = []OwnedFlag{
	{[]string{"-hf", "-hfr", "--hf-repo"}, "LLAMA_ARG_HF_REPO", useModelKey},
	{[]string{"-hff", "--hf-file"}, "LLAMA_ARG_HF_FILE", useModelKey},
	{[]string{"-mu", "--model-url"}, "LLAMA_ARG_MODEL_URL", useModelKey},
	{[]string{"-dr", "--docker-repo"}, "LLAMA_ARG_DOCKER_REPO", useModelKey},
	{[]string{"-hfd", "-hfrd", "--hf-repo-draft", "--spec-draft-hf"}, "LLAMA_ARG_HFD_REPO", useDraftFlag},
	{nil, "LLAMA_ARG_SPEC_DRAFT_HF_REPO", useDraftFlag},
	{[]string{"-mmu", "--mmproj-url"}, "LLAMA_ARG_MMPROJ_URL", "download the file, and name it with --mmproj"},
	{[]string{"-hfv", "-hfrv", "--hf-repo-v"}, "LLAMA_ARG_HF_REPO_V", useVocoderFlag},
	{[]string{"-hffv", "--hf-file-v"}, "LLAMA_ARG_HF_FILE_V", useVocoderFlag},
	// Each of these presets names a model on Hugging Face.
	{[]string{"--embd-*-default", "--fim-*-default", "--fim-*-spec", "--gpt-oss-*-default", "--vision-*-default"},
		"", useModelKey},
}

var llamaOwned = append([]OwnedFlag{
	{[]string{"--port"}, "LLAMA_ARG_PORT", "edgesoak picks a free port; to use a server on a port of your own, start it yourself and set url"},
	{[]string{"--host"}, "LLAMA_ARG_HOST", "the server listens on 127.0.0.1; for another address, start it yourself and set url"},
	{[]string{"-m", "--model"}, "LLAMA_ARG_MODEL", "name the file with the model key, so that it is hashed"},
	{[]string{"--models-dir", "--models-preset"}, "LLAMA_ARG_MODELS_DIR", "give each model an engine of its own"},
	{[]string{"--api-key", "--api-key-file"}, "LLAMA_API_KEY", "plans and commands are copied into the run folder; set api_key_env instead"},
	{[]string{"-hft", "--hf-token"}, "HF_TOKEN", "plans and commands are copied into the run folder, and nothing is downloaded"},
	{[]string{"--api-prefix"}, "LLAMA_ARG_API_PREFIX", "start the server yourself, and put the prefix in url"},
	{[]string{"--ssl-key-file", "--ssl-cert-file"}, "LLAMA_ARG_SSL_KEY_FILE", "start the server yourself, and set an https url"},
}, llamaDownloads...)

// llamaOption is a setting that has flags and a variable.
type llamaOption struct {
	flags []string
	env   string
}

var (
	optionFit       = llamaOption{[]string{"--fit", "-fit"}, "LLAMA_ARG_FIT"}
	optionCacheRAM  = llamaOption{[]string{"--cache-ram", "-cram"}, "LLAMA_ARG_CACHE_RAM"}
	optionMetrics   = llamaOption{[]string{"--metrics"}, "LLAMA_ARG_ENDPOINT_METRICS"}
	optionGPULayers = llamaOption{[]string{"-ngl", "--gpu-layers", "--n-gpu-layers"}, "LLAMA_ARG_N_GPU_LAYERS"}
	optionVerbosity = llamaOption{[]string{
		"-lv", "--verbosity", "--log-verbosity", "-v", "--verbose", "--log-verbose", "--log-disable",
	}, "LLAMA_LOG_VERBOSITY"}
)

// FlagName returns an argument's flag as llama.cpp and others read it: without
// a value after "=", and with "_" for "-" in a long name.
func FlagName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	if strings.HasPrefix(name, "--") {
		return strings.ReplaceAll(name, "_", "-")
	}
	return name
}

// option returns what the plan gives an option. As in llama.cpp, the last flag wins.
func (l *llama) option(option llamaOption) (value string, given bool) {
	value, given = l.config.Env[option.env]
	for i, arg := range l.config.Args {
		if slices.Contains(option.flags, FlagName(arg)) {
			value, given = "", true
			if i+1 < len(l.config.Args) {
				value = l.config.Args[i+1]
			}
		}
	}
	return value, given
}

// weightFiles returns the further weights that args name.
func weightFiles(args []string) (names []string) {
	for i := 0; i+1 < len(args); i++ {
		switch FlagName(args[i]) {
		case "-md", "--model-draft", "--spec-draft-model", "-mm", "--mmproj":
			names = append(names, args[i+1])
		case "--lora", "--control-vector":
			names = append(names, strings.Split(args[i+1], ",")...)
		case "--lora-scaled", "--control-vector-scaled":
			for scaled := range strings.SplitSeq(args[i+1], ",") {
				name, _, _ := strings.Cut(scaled, ":")
				names = append(names, name)
			}
		}
	}
	return names
}

func (l *llama) Launch(ctx context.Context, port int) (args, env []string, err error) {
	address := []string{"--host", "127.0.0.1", "--port", strconv.Itoa(port)}
	l.mu.Lock()
	flags := l.flags
	l.mu.Unlock()
	if flags == nil {
		if flags = l.chooseFlags(ctx, address); ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
	}
	if l.config.APIKey != "" {
		env = []string{"LLAMA_API_KEY=" + l.config.APIKey}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flags, l.log = flags, llamaLog{}
	l.prompts.forget()
	return slices.Concat([]string{"-m", l.shards[0]}, address, flags), env, nil
}

// chooseFlags returns the plan's args, after the flags that make the server tell more.
// It adds none that changes what the server does, since the test is of the server as it will ship.
// A build's number cannot be trusted (some call themselves 1), so the binary is asked what it knows.
func (l *llama) chooseFlags(ctx context.Context, address []string) []string {
	help := l.ask(ctx, "--help")
	understood := strings.Contains(help, "--ctx-size")
	lacks := func(option llamaOption) bool { return understood && !strings.Contains(help, option.flags[0]) }
	added := []string{}
	add := func(option llamaOption, value ...string) {
		if _, given := l.option(option); !given && !lacks(option) {
			added = append(append(added, option.flags[0]), value...)
		}
	}
	add(optionMetrics)

	// Only the log tells where the layers went. Newer builds print that at level
	// 4; older ones do at their default, and at level 4 log every token. Some
	// newer ones still describe the levels as the older do, but a launch that
	// fails at once gives them away.
	if strings.Contains(help, "4: trace") || strings.Contains(help, "4: debug") &&
		strings.Contains(l.ask(ctx, append([]string{"-m", "/dev/null/none.gguf"}, address...)...), "verbosity = 3 (adjust") {
		add(optionVerbosity, "4")
	}

	// A build from before these two features does as the plan asks, but would refuse the flags.
	args := l.config.Args
	if lacks(optionFit) {
		args = withoutFlag(args, optionFit, "off")
	}
	if l.lacksCache.Store(lacks(optionCacheRAM)); l.lacksCache.Load() {
		args = withoutFlag(args, optionCacheRAM, "0")
	}
	return append(added, args...)
}

// cacheRAM returns the MiB of earlier prompts that a launched server may keep.
func (l *llama) cacheRAM() string {
	if l.lacksCache.Load() {
		return "0"
	}
	asked, _ := l.option(optionCacheRAM)
	return cmp.Or(asked, "8192")
}

// withoutFlag leaves out an option wherever it has this value.
func withoutFlag(args []string, option llamaOption, value string) (kept []string) {
	for i := 0; i < len(args); i++ {
		if i+1 < len(args) && args[i+1] == value && slices.Contains(option.flags, FlagName(args[i])) {
			i++
			continue
		}
		kept = append(kept, args[i])
	}
	return kept
}

// ask returns what the binary prints, however it ends.
func (l *llama) ask(ctx context.Context, args ...string) string {
	// A GPU build may take seconds to find its devices even for this.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	stdout, stderr, _ := l.config.Run(ctx, nil, args...)
	return string(stdout) + string(stderr)
}
