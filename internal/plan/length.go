package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"edgesoak/internal/record/manifest"
)

// LengthFault words a problem with a group's input_tokens, with the line that sets it.
func (p *Plan) LengthFault(group manifest.Group, problem string) error {
	name := group.Name
	if group.Role == manifest.RoleStep {
		name = group.Parent
	}
	at := p.lengthPlaces[cmp.Or(group.Source, name)]
	return Faults{{at.file, at.line, fmt.Sprintf("group %s: input_tokens = %d: %s", group.Name, group.InputTokens, problem)}}
}

// CheckLength refuses made-up prompts that leave no room for their answer in a context of so many tokens.
func (p *Plan) CheckLength(group manifest.Group, context int) error {
	if group.InputTokens == 0 || group.InputTokens+group.MaxTokens <= context {
		return nil
	}
	return p.LengthFault(group, fmt.Sprintf("with max_tokens = %d that is beyond the context, which holds %d tokens for each request; "+
		"ask for less, or raise the context (for llama.cpp raise -c or lower -np, for Ollama raise num_ctx, "+
		"up to what the model was trained for)", group.MaxTokens, context))
}

// checkLengths finds, before any server starts, the lengths that an engine's
// flags rule out. A run checks again with what the server says.
func (l *loader) checkLengths() {
	for _, group := range l.plan.Test.Groups {
		engine := l.plan.Engine(group.Engine)
		if engine == nil || engine.Kind != KindLlamaCpp || group.Source != "" {
			continue
		}
		if context := slotContext(engine.Args); context > 0 {
			faults, _ := errors.AsType[Faults](l.plan.CheckLength(group, context))
			l.faults = append(l.faults, faults...)
		}
	}
}

// slotContext is the most that llama-server's flags give one request, or 0 if they do not say.
func slotContext(args []string) int {
	number := func(names ...string) (value int) {
		for i := 1; i < len(args); i++ {
			if slices.Contains(names, args[i-1]) {
				value, _ = strconv.Atoi(args[i]) // the server refuses what is no number
			}
		}
		return value
	}
	context := number("-c", "--ctx-size")
	if !slices.Contains(args, "-kvu") && !slices.Contains(args, "--kv-unified") {
		context /= max(number("-np", "--parallel"), 1)
	}
	return (context + 255) / 256 * 256 // it rounds up
}
