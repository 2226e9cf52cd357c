//go:build linux

package run

import (
	"context"

	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/enginetool"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

func (r *runner) findTools(context.Context) (err error) {
	r.tools = map[string]*enginetool.Tool{}
	for _, group := range r.plan.Test.Groups {
		if group.Kind != manifest.KindTool {
			continue
		}
		if r.trial {
			group.Requests = min(group.Requests, trialRequests)
		}
		if r.tools[group.Name], err = enginetool.New(r.plan, group, r.rec.User); err != nil {
			return err
		}
	}
	return nil
}

// runTool measures an engine alone. Its server makes way, since a board may not
// hold the model twice; the next group that needs it brings it back.
func (r *runner) runTool(ctx context.Context, group manifest.Group) {
	r.engine(group.Engine).Stop()
	if r.coolDown(ctx, group, func() {}); ctx.Err() != nil {
		return
	}
	r.progress.begin("running", group.Name, 0, 0)
	defer r.holdBackground(ctx, &groupTree{group: group})()
	r.journal.note(trace.Event{Kind: trace.EventGroupStart, Group: group.Name})
	r.tools[group.Name].Run(ctx, r.rec.manifest.Config.Engines[group.Engine], enginetool.Observer{
		Clock: r.journal.clock, Emit: r.journal.event,
		Started: func(process *child.Process) { r.rec.sampler.Track(plan.ToolSubject, process.PID()) },
	})
	reason := groupDone
	if ctx.Err() != nil {
		reason = groupCut
	}
	r.journal.note(trace.Event{Kind: trace.EventGroupEnd, Group: group.Name, Reason: reason})
}
