package enginetool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/plan"
	"edgesoak/trace"
)

// findBench looks beside the server first, since that copy is of the same build.
// A wrapper in front of the server, such as taskset, stays in front of the tool.
func (t *Tool) findBench() error {
	at := max(slices.IndexFunc(t.engine.Command, func(word string) bool { return strings.HasPrefix(filepath.Base(word), "llama-server") }), 0)
	find := func(program string) (string, error) {
		spec := t.program
		spec.Command = []string{program}
		return spec.LookPath()
	}
	var candidates []string
	if server, err := find(t.engine.Command[at]); err == nil {
		if target, err := filepath.EvalSymlinks(server); err == nil {
			candidates = append(candidates, filepath.Join(filepath.Dir(target), plan.ToolLlamaBench))
		}
		candidates = append(candidates, filepath.Join(filepath.Dir(server), plan.ToolLlamaBench))
	}
	for _, candidate := range append(candidates, plan.ToolLlamaBench) {
		if bench, err := find(candidate); err == nil {
			t.program.Command, t.program.DropEnv = append(slices.Clone(t.engine.Command[:at]), bench), []string{"LLAMA_"}
			return nil
		}
	}
	return fmt.Errorf("llama-bench is neither beside %s nor on the PATH; it is built and installed with llama.cpp", t.engine.Command[at])
}

// benchSetting is a setting that the server and llama-bench share.
type benchSetting struct {
	flags    []string // the first is llama-bench's
	identity string   // the key in the server's identity, which knows what "auto" became
	// A switch takes no value in the server's arguments; llama-bench gets this one.
	switched string
	// joiner replaces commas, which llama-bench reads as a list of tests.
	joiner string
}

var benchSettings = []benchSetting{
	{flags: []string{"-t", "--threads"}, identity: "threads"},
	{flags: []string{"-b", "--batch-size"}, identity: "batch"},
	{flags: []string{"-ub", "--ubatch-size"}, identity: "ubatch"},
	{flags: []string{"-ctk", "--cache-type-k"}, identity: "cache_type_k"},
	{flags: []string{"-ctv", "--cache-type-v"}, identity: "cache_type_v"},
	{flags: []string{"-ngl", "--gpu-layers", "--n-gpu-layers"}, identity: "gpu_layers"},
	{flags: []string{"-fa", "--flash-attn"}, identity: "flash_attention"},
	{flags: []string{"-mmp", "--mmap", "--no-mmap"}, identity: "mmap", switched: "0"},
	{flags: []string{"-lm", "--load-mode"}, identity: "load_mode"},
	{flags: []string{"-lzm", "--lazy-mode"}},
	{flags: []string{"-nkvo", "--no-kv-offload"}, switched: "1"},
	{flags: []string{"-nopo", "--no-op-offload"}, switched: "1"},
	{flags: []string{"-dio", "--direct-io"}, switched: "1"},
	{flags: []string{"--no-host"}, switched: "1"},
	{flags: []string{"-C", "--cpu-mask"}},
	{flags: []string{"--cpu-strict"}},
	{flags: []string{"--poll"}},
	{flags: []string{"--prio"}},
	{flags: []string{"--numa"}},
	{flags: []string{"-ncmoe", "--n-cpu-moe"}},
	{flags: []string{"-sm", "--split-mode"}},
	{flags: []string{"-mg", "--main-gpu"}},
	{flags: []string{"-dev", "--device"}, joiner: "/"},
	{flags: []string{"-ts", "--tensor-split"}, joiner: "/"},
	{flags: []string{"-ot", "--override-tensor"}, joiner: ";"},
}

// unmatchable are server flags that change the speed and that llama-bench has not.
var unmatchable = []string{
	"-md", "--model-draft", "--spec-type", "--lora", "--lora-scaled", "-Cr", "--cpu-range", "-Cb",
	"--cpu-mask-batch", "-cmoe", "--cpu-moe", "--no-repack", "-nr",
}

// value returns the setting as llama-bench takes it, or "" if the server's is not known.
func (s benchSetting) value(identity trace.Engine, serverArgs []string) string {
	value := identity.Settings[s.identity]
	if value == "" || value == trace.Unknown || value == "auto" {
		value = ""
		for i, arg := range serverArgs {
			switch {
			case !slices.Contains(s.flags, arg):
			case arg == "--mmap":
				value = "1"
			case s.switched != "":
				value = s.switched
			case i+1 < len(serverArgs) && !strings.HasPrefix(serverArgs[i+1], "-"):
				value = serverArgs[i+1]
			case s.identity == "flash_attention":
				value = "1" // a switch in older builds
			}
		}
	}
	if s.flags[0] == "-lzm" {
		return value // it takes only words
	}
	switch value {
	case "on", "enabled", "true":
		return "1"
	case "off", "disabled", "false":
		return "0"
	case "all":
		return "999"
	case "auto":
		return ""
	}
	if s.identity == "gpu_layers" {
		value, _, _ = strings.Cut(value, "/") // the log says 29/33
	}
	return strings.ReplaceAll(value, ",", s.joiner)
}

// benchArguments returns the arguments of each process to run, and the settings
// of the server that could not be matched.
func (t *Tool) benchArguments(identity trace.Engine) (runs [][]string, unmatched []string) {
	own := t.group.ToolArgs
	given := func(flags ...string) bool {
		return slices.ContainsFunc(own, func(arg string) bool { return slices.Contains(flags, arg) })
	}
	// A flag given twice makes two tests, so the plan's tool_args replace ours.
	build := func(identity trace.Engine, prompt, generate string) []string {
		args := []string{"-m", t.engine.Model, "-r", strconv.Itoa(t.group.Requests), "-o", "jsonl"}
		if !given("-p", "--n-prompt") {
			args = append(args, "-p", prompt)
		}
		if !given("-n", "--n-gen") {
			args = append(args, "-n", generate)
		}
		for _, setting := range benchSettings {
			value := setting.value(identity, t.engine.Args)
			// Mapping is the default, and later builds have a load mode in its place.
			if value != "" && !given(setting.flags...) && (setting.identity != "mmap" || value == "0" && identity.Settings["load_mode"] == "") {
				args = append(args, setting.flags[0], value)
			}
		}
		return append(args, own...)
	}
	for _, setting := range benchSettings {
		defaultsDiffer := slices.Contains([]string{"threads", "gpu_layers", "flash_attention"}, setting.identity)
		if defaultsDiffer && setting.value(identity, t.engine.Args) == "" && !given(setting.flags...) {
			unmatched = append(unmatched, setting.flags[0])
		}
	}
	for _, arg := range t.engine.Args {
		if slices.Contains(unmatchable, arg) {
			unmatched = append(unmatched, arg)
		}
	}

	const promptTokens = "512"
	generate, batchThreads := strconv.Itoa(t.group.MaxTokens), identity.Settings["threads_batch"]
	if _, err := strconv.Atoi(batchThreads); err != nil || batchThreads == identity.Settings["threads"] || given("-t", "--threads") {
		return [][]string{build(identity, promptTokens, generate)}, unmatched
	}
	if given("-p", "--n-prompt", "-n", "--n-gen", "-pg") {
		return [][]string{build(identity, promptTokens, generate)}, append(unmatched, "-tb")
	}
	// The server reads prompts with another number of threads, and llama-bench has one for both.
	prefill := build(identity, promptTokens, "0")
	if at := slices.Index(prefill, "-t"); at >= 0 {
		prefill[at+1] = batchThreads
	}
	return [][]string{prefill, build(identity, "0", generate)}, unmatched
}

func (r *run) bench(ctx context.Context, identity trace.Engine) {
	runs, unmatched := r.benchArguments(identity)
	if len(unmatched) > 0 {
		r.warn("llama-bench could not be given the server's %s, so their speeds may differ for that reason; tool_args sets its flags",
			strings.Join(unmatched, ", "))
	}
	commit := ""
	for _, args := range runs {
		spec := r.program
		spec.Command = slices.Concat(spec.Command, args)
		// Loading and the untimed warm-up count as one more pass.
		ok := r.invoke(ctx, spec, r.group.Requests+1, func(stdout, _ string) (samples []sample, err error) {
			samples, commit, err = readBench(stdout, r.group.Requests)
			return samples, err
		})
		if !ok {
			return
		}
	}
	if commit != "" && identity.Build != trace.Unknown && !strings.Contains(identity.Build, commit) {
		r.warn("llama-bench is of build %.40s and the server of build %s, so their speeds may differ for that reason", commit, identity.Build)
	}
}

func (r *run) warn(format string, args ...any) {
	r.emit(trace.Event{Kind: trace.EventWarning, Reason: "tool_settings", Message: fmt.Sprintf(format, args...)})
}

// readBench reads llama-bench's jsonl, which has a line for each test.
func readBench(output string, repeats int) (samples []sample, commit string, err error) {
	var figures []string
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "{") {
			continue // a GPU driver's greeting
		}
		var test struct {
			Commit   string  `json:"build_commit"`
			Prompt   uint32  `json:"n_prompt"`
			Generate uint32  `json:"n_gen"`
			NS       []int64 `json:"samples_ns"`
		}
		if err := json.Unmarshal([]byte(line), &test); err != nil {
			return samples, commit, fmt.Errorf("printed a line that is not its JSON: %w", err)
		}
		figure := plan.FigureCombined
		if test.Generate == 0 {
			figure = plan.FigurePrefill
		} else if test.Prompt == 0 {
			figure = plan.FigureDecode
		}
		switch {
		case slices.Contains(figures, figure):
			return nil, commit, fmt.Errorf("made several tests of %s, which cannot be pooled; give each setting a group of its own", figure)
		case len(test.NS) != repeats || test.Prompt == 0 && test.Generate == 0 ||
			slices.ContainsFunc(test.NS, func(ns int64) bool { return ns <= 0 }):
			return samples, commit, fmt.Errorf("did not give %d times for %s", repeats, figure)
		}
		figures, commit = append(figures, figure), test.Commit
		for _, ns := range test.NS {
			samples = append(samples, sample{figure: (float64(test.Prompt) + float64(test.Generate)) * 1e9 / float64(ns)})
		}
	}
	if len(samples) == 0 {
		return nil, "", errors.New("printed no result")
	}
	return samples, commit, nil
}
