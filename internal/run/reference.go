//go:build linux

package run

import (
	"context"
	"fmt"

	"edgesoak/internal/plan/stepping"
)

// checkReference refuses, before any load, a server that cannot be compared with the reference.
func (r *runner) checkReference(ctx context.Context) error {
	for _, group := range r.plan.FidelityGroups() {
		r.progress.begin("probing", group.Name, 0, 0)
		engine := r.engine(group.Engine)
		err := stepping.CheckSetUp(ctx, engine.http, r.plan.Inputs.Reference.Header, true)
		if err == nil {
			err = r.plan.Inputs.CheckServer(ctx, engine.http, group, engine.identity.ContextPerSlot)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("group %s cannot be held against the reference: %w", group.Name, err)
		}
	}
	return nil
}
