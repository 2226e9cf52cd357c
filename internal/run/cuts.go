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
	passed, unsure := map[*server]bool{}, map[*server]error{}
	for _, p := range probes {
		server, call := p.sender.path[0], p.longest.Call
		if passed[server] || p.longest.Err != nil || call.Route != "" || call.Steps != nil {
			continue
		}
		if unsure[server] == nil {
			var cut bool
			cut, unsure[server] = server.http.ProbeCut(ctx, call)
			p.sender.checkWhole(&trace.Request{PromptID: p.longest.PromptID, PromptCut: cut})
			passed[server] = !cut && unsure[server] == nil
		}
		if err := unsure[server]; err != nil && ctx.Err() == nil {
			p.sender.checkFits(p.longest, err)
		}
	}
	return nil
}

// checkFits doubts a group whose prompt may be too long for an engine that cannot be probed.
// A product is left alone: whatever it does with a prompt is what its users get.
func (s *sender) checkFits(longest workload.Request, whyUnsure error) {
	const smallestContext, bytesPerToken = 512, 4
	if s.product != nil || s.source.HasImages() {
		return
	}
	context := cmp.Or(s.plan.Engine(s.group.Engine).ContextTokens, smallestContext)
	if listed := s.engine.identity.ContextPerSlot; listed != nil {
		context = *listed
	}
	if tokens := longest.Bytes / bytesPerToken; tokens > context {
		s.journal.announce(trace.EventWarning, s.group.Name, "cut_unchecked", "the prompt %q has about %d tokens, and nothing shows that %s "+
			"reads more than %d: %v", longest.PromptID, tokens, s.engine.Title(), context, whyUnsure)
	}
}
