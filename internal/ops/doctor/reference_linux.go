package doctor

import (
	"context"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/stepping"
)

// checkReference asks what a run would before its fidelity groups, as far as that needs no server started and no model loaded.
func (r *Report) checkReference(ctx context.Context, p *plan.Plan, spec inference.Spec, server *inference.Server) {
	for _, group := range p.FidelityGroups() {
		if group.Engine != spec.Name {
			continue
		}
		what, header := "group "+group.Name, p.Inputs.Reference.Header
		running := spec.URL != "" && !r.forBoot
		passed := "nothing stands against the reference so far; a run also compares each prompt's text and tokens"
		err := stepping.CheckSetUp(ctx, server, header, running)
		if err == nil && running {
			if loaded, _ := server.Resident(ctx); loaded {
				passed, err = "the server reads the prompts as the reference did, and gives probabilities",
					p.Inputs.CheckServer(ctx, server, group, nil)
			}
		}
		ours, theirs := stepping.Tokenizer(server, spec).Template, header.Tokenizer.Template
		if err == nil && ours != "" && theirs != "" && ours != theirs {
			r.warn(what, "the server has another chat template than the reference had; a run stops if that changes the text of a prompt")
		} else {
			r.check(what, err, passed)
		}
	}
}
