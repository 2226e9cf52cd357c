//go:build linux

package run

import (
	"context"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/plan/workload"
	"edgesoak/trace"
)

// tokenizer counts with a server's own tokenizer, if there is a server and it has one.
func tokenizer(ctx context.Context, engine *server) workload.Tokenizer {
	return func(call inference.Call) (int, bool) {
		if engine == nil {
			return 0, false
		}
		return engine.http.CountTokens(ctx, call)
	}
}

// checkPrompts tells the plan's warnings, learns each prompt's length, and says which cannot fit.
func (r *runner) checkPrompts(ctx context.Context) error {
	for _, warning := range r.plan.Warnings {
		r.journal.announce(trace.EventWarning, "", "prompt_file", "%s", warning)
	}
	for _, engine := range r.engines {
		var tooLong []workload.Length
		context := engine.identity.ContextPerSlot
		for _, group := range r.plan.Test.Groups {
			if group.Engine != engine.name {
				continue
			}
			lengths := r.traffic.CountTokens(group, tokenizer(ctx, engine))
			if context == nil {
				continue
			}
			if err := r.plan.CheckLength(group, *context); err != nil {
				return err
			}
			tooLong = append(tooLong, slices.DeleteFunc(lengths, func(l workload.Length) bool { return l.Tokens < *context })...)
		}
		if len(tooLong) > 0 {
			first := slices.MinFunc(tooLong, func(a, b workload.Length) int { return strings.Compare(a.PromptID, b.PromptID) })
			r.journal.announce(trace.EventWarning, "", "prompt_exceeds_context",
				"%d of the prompts cannot fit a slot of %s, which holds %d tokens (%s has %d); raise -c, lower -np or shorten them",
				len(tooLong), engine.Title(), *context, first.PromptID, first.Tokens)
		}
	}
	return nil
}

// calibrate finds the size of each group's made-up prompts before any load.
func (r *runner) calibrate(ctx context.Context) error {
	for _, group := range r.plan.Test.Groups {
		if group.InputTokens == 0 {
			continue
		}
		r.progress.begin("calibrating", group.Name, 0, 0)
		s := r.newSender(group)
		running, err := s.bringUp(ctx)
		if err != nil {
			return err
		}
		err = r.traffic.Calibrate(group, tokenizer(ctx, s.engine), func(probe workload.Request) (trace.Request, error) {
			return s.rehearse(ctx, running, probe)
		})
		if err != nil && ctx.Err() == nil {
			return r.plan.LengthFault(group, err.Error())
		}
	}
	return nil
}
