//go:build linux

package run

import (
	"cmp"
	"context"
	"slices"

	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// probeCuts voids each group whose longest prompt a server would cut without a sign in its reply.
func (r *runner) probeCuts(ctx context.Context) error {
	type probe struct {
		sender  *sender
		longest workload.Request
	}
	var probes []probe
	for _, group := range r.plan.Test.Groups {
		// Made-up prompts have been fitted to the server's own count.
		if group.Role == manifest.RoleRepeat || group.Kind == manifest.KindTool || group.InputTokens > 0 {
			continue
		}
		if s := r.newSender(group); s.path[0].http != nil {
			probes = append(probes, probe{s, s.source.Primer()})
		}
	}
	// A long prompt may take minutes. Once one has passed, the shorter ones need no probe.
	slices.SortStableFunc(probes, func(a, b probe) int { return cmp.Compare(b.longest.Bytes, a.longest.Bytes) })
	settled := map[*server]bool{}
	for _, p := range probes {
		server, call := p.sender.path[0], p.longest.Call
		if settled[server] || p.longest.Err != nil || call.Route != "" || call.Steps != nil {
			continue
		}
		cut, err := server.http.ProbeCut(ctx, call)
		if err != nil && ctx.Err() == nil {
			r.journal.announce(trace.EventWarning, "", "cut_unchecked", "nothing shows that %s reads the whole of a long prompt: %v",
				server.Title(), err)
		}
		p.sender.checkWhole(&trace.Request{PromptID: p.longest.PromptID, PromptCut: cut})
		settled[server] = !cut
	}
	return nil
}
