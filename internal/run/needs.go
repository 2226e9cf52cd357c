//go:build linux

package run

import "context"

// productTasks names the background tasks that the product depends on.
func (r *runner) productTasks() []string {
	if r.plan.Product == nil {
		return nil
	}
	return r.plan.Product.Background
}

// startProductTasks starts those tasks in turn, before the product and for the whole run.
func (r *runner) startProductTasks(ctx context.Context) error {
	for _, name := range r.productTasks() {
		if err := r.acquire(ctx, r.background[name]); err != nil {
			return err
		}
	}
	return nil
}

// stopTasks ends the tasks that are still held.
func (r *runner) stopTasks() {
	for _, t := range r.background {
		for t.holders > 0 {
			r.release(t)
		}
	}
}
