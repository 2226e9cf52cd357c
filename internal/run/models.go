//go:build linux

package run

import (
	"context"
	"slices"
	"strings"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/run/supervisor"
	"edgesoak/trace"
)

// checkResident voids a warm group whose server has let go of its model. It is
// called before the group, and after it.
func (tree *groupTree) checkResident(ctx context.Context, when string) {
	if tree.sender == nil || tree.sender.engine == nil || ctx.Err() != nil {
		return
	}
	engine, journal := tree.sender.engine, tree.sender.journal
	journal.noteOtherModels(ctx, engine)
	if tree.group.Cold {
		return
	}
	before := tree.unloads
	tree.unloads = engine.Unloads(ctx)
	if loaded, known := engine.http.Resident(ctx); known && !loaded {
		journal.announce(trace.EventVoid, tree.group.Name, "model_unloaded",
			"the model was not loaded %s the group, so its requests were not all warm", when)
	} else if when == "after" && tree.unloads > before {
		journal.announce(trace.EventVoid, tree.group.Name, "model_unloaded",
			"the server unloaded the model during the group, so its requests were not all warm; see that no other client uses the server")
	}
	// Such a server can load the model anew, and on another machine that goes unseen.
	tree.sender.checkLaunch(ctx, engine.http.LoadsOnDemand())
}

// checkWarm voids a warm group once one of its requests has waited for the model to be loaded.
// Where the runner is watched, [groupTree.checkResident] knows that more surely.
func (s *sender) checkWarm(running instances, request *trace.Request) {
	if s.group.Cold || request.Group == trace.WarmupGroup || request.Number(inference.ReloadNumber) != 1 ||
		slices.ContainsFunc(running, (*supervisor.Instance).SeesRunner) {
		return
	}
	s.journal.once("model_unloaded "+s.group.Name, func() {
		s.journal.announce(trace.EventVoid, s.group.Name, "model_unloaded", "the model was not loaded when request %s came, so the group's "+
			"requests were not all warm; keep the server's keep-alive above the longest pause, and other clients away", request.ID)
	})
}

// noteOtherModels names each model that shares a server's memory figures with the plan's.
func (j *journal) noteOtherModels(ctx context.Context, s *server) {
	for _, other := range s.http.OtherModels(ctx) {
		name, _, _ := strings.Cut(other, " ")
		j.once("other_model "+s.name+" "+name, func() {
			j.announce(trace.EventWarning, "", "other_model",
				"%s also has the model %s loaded, which counts in its memory figures; unload it unless the product needs it", s.Title(), other)
		})
	}
}

// checkWhole voids a group once its server has cut one of its prompts.
func (s *sender) checkWhole(request *trace.Request) {
	if !request.PromptCut || request.Group == trace.WarmupGroup {
		return
	}
	s.journal.once("prompt_cut "+s.group.Name, func() {
		var images string
		if s.source.HasImages() {
			images = "; check also that the model can read images"
		}
		s.journal.announce(trace.EventVoid, s.group.Name, "prompt_cut", "the server left out part of the prompt %q and answered all the same, "+
			"so the figures are those of less work%s", request.PromptID, images)
	})
}

// restoreModels leaves each attached server with the models that it had in
// memory. Two engines may share a server, so the last change is undone first.
func (r *runner) restoreModels() {
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience) // also after Ctrl-C
	defer cancel()
	for _, s := range slices.Backward(r.servers()) {
		if s.http == nil {
			continue
		}
		if err := s.http.Restore(ctx); err != nil {
			r.journal.announce(trace.EventWarning, "", "models_not_restored", "the server's models could not be put back as they were: %v", err)
		}
	}
}
