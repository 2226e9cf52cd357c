package plan

import (
	"slices"
	"strings"

	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
)

// The engine tools.
const (
	ToolLlamaBench = "llama-bench"
	ToolArdanaRun  = "ardana-run"
)

// The figures of the engine tools, as in the metric tool.NAME.mean.
const (
	FigurePrefill  = "prefill_tokens_per_s"
	FigureDecode   = "decode_tokens_per_s"
	FigureCombined = "combined_tokens_per_s" // with -pg among the tool_args
	FigureLoad     = "load_ms"
	FigureAnswer   = "answer_ms"
	FigureTotal    = "total_ms"
)

func toolFigures(group manifest.Group) []string {
	switch {
	case group.Tool == ToolArdanaRun:
		return []string{FigureLoad, FigureAnswer, FigureTotal}
	case slices.Contains(group.ToolArgs, "-pg"):
		return []string{FigurePrefill, FigureDecode, FigureCombined}
	}
	return []string{FigurePrefill, FigureDecode}
}

func (l *loader) asTool(d *declared) {
	t, kind := d.t, KindLlamaCpp
	keys := []string{"name", "tool", "tool_args", "engine", "via", "requests", "timeout", "cooldown", "background"}
	if d.Tool == ToolArdanaRun {
		kind, d.MaxTokens = KindArdana, 0
		if decisions := workload.Find(manifest.KindDecision); !l.workload.named[decisions.Input] {
			t.fault("", "it has nothing to send; %s", decisions.Example)
		}
	} else {
		keys = append(keys, "max_tokens")
	}
	d.only("does not apply to a tool, which runs the engine alone with no server; requests is its number of repeats", keys...)
	if d.Via != "" && d.Via != manifest.ViaEngine {
		t.fault("via", "a tool measures the engine alone; leave via out")
	}
	if d.Requests > maxToolRepeats {
		t.fault("requests", "a tool may be repeated at most %d times", maxToolRepeats)
	}
	switch engine := l.engineOf(d, true); {
	case engine == nil || d.Tool == "":
	case engine.Kind != kind:
		t.fault("tool", "%s needs an engine of kind %q, and %s is %q", d.Tool, kind, engine.title(), engine.Kind)
	case engine.WholeCommand:
		t.fault("tool", "%s is looked for beside the server's binary, and %s has a command; give the tool an engine with a binary",
			d.Tool, engine.title())
	case engine.URL != "":
		t.fault("tool", "%s runs while the server is stopped, so edgesoak has to start %s itself; give it a model in place of url",
			d.Tool, engine.title())
	}
	d.checkToolArgs()
	d.steps, d.with = nil, nil
	d.Group = manifest.Group{
		Name: d.Name, Role: d.Role, Kind: manifest.KindTool, Via: manifest.ViaEngine, Engine: d.Engine, Tool: d.Tool, ToolArgs: d.ToolArgs,
		MaxTokens: d.MaxTokens, TimeoutMS: d.TimeoutMS, Requests: d.Requests, Background: d.Background, Cooldown: d.Cooldown,
	}
}

const maxToolRepeats = 1000

func (d *declared) checkToolArgs() {
	for i, arg := range d.ToolArgs {
		switch flag, _, _ := strings.Cut(arg, "="); flag {
		case "-m", "--model", "-hf", "-hfr", "--hf-repo", "-hff", "--hf-file", "-hft", "--request":
			d.t.fault("tool_args", "%s cannot be among the tool_args: the tool runs the plan's own model and workload", flag)
		case "-r", "--repetitions":
			d.t.fault("tool_args", "%s cannot be among the tool_args: set the repeats with requests", flag)
		case "-o", "--output", "--json", "--verbose":
			d.t.fault("tool_args", "%s cannot be among the tool_args: edgesoak reads the tool's output itself", flag)
		}
		// llama-bench makes a test of each value in a list or range, and one mean cannot stand for them all.
		if d.Tool != ToolLlamaBench || i == 0 || d.ToolArgs[i-1] == "-pg" || strings.HasPrefix(arg, "-") {
			continue
		}
		if strings.Contains(arg, ",") || strings.Contains(arg, "-") && strings.Trim(arg, "0123456789-+*") == "" {
			d.t.fault("tool_args", "%s %s asks for several tests, whose speeds would be pooled; give each value a group of its own",
				d.ToolArgs[i-1], arg)
		}
	}
}
