//go:build linux

package run

import (
	"context"
	"errors"
	"slices"

	"edgesoak/internal/run/product"
	"edgesoak/trace"
)

// task is other work on the board, which runs while any group holds it.
type task struct {
	spec    product.TaskSpec
	subject string
	running *product.Task
	holders int
}

func (r *runner) findBackground(context.Context) error {
	r.background = map[string]*task{}
	var faults []error
	for _, b := range r.plan.Background {
		spec := product.TaskSpec{
			Name: b.Name, Command: b.Command, Process: b.Process, Dir: r.plan.Dir, Env: b.Env,
			User: r.rec.User, Log: r.rec.writer.Log(b.Subject()),
		}
		if r.product != nil {
			spec.Marks = r.product.marks
		}
		r.background[b.Name] = &task{spec: spec, subject: b.Subject()}
		faults = append(faults, spec.Check())
	}
	return errors.Join(faults...)
}

// holdBackground runs the tasks of a group and of its companions until release
// is called. One that cannot start, or dies meanwhile, voids them all.
func (r *runner) holdBackground(ctx context.Context, tree *groupTree) (release func()) {
	names := slices.Clone(tree.group.Background)
	for _, companion := range tree.companions {
		names = append(names, companion.group.Background...)
	}
	void := func(name, why string) {
		tree.each(func(inner *groupTree) {
			r.journal.once("void "+inner.group.Name+" "+name, func() {
				if ctx.Err() == nil {
					r.journal.announce(trace.EventVoid, inner.group.Name, "background_died", "%s", why)
				}
			})
		})
	}
	var held []string
	for _, name := range names {
		if err := r.acquire(r.background[name]); err != nil {
			void(name, err.Error())
			continue
		}
		held = append(held, name)
	}
	return func() {
		for _, name := range held {
			if died := r.release(r.background[name]); died != "" {
				void(name, died)
			}
		}
	}
}

func (r *runner) acquire(t *task) (err error) {
	if t.holders == 0 {
		if t.running, err = product.StartTask(t.spec); err != nil {
			return err
		}
		for _, pid := range t.running.PIDs() {
			r.rec.sampler.Track(t.subject, pid)
		}
	}
	t.holders++
	return nil
}

// release returns how the task died, if it has.
func (r *runner) release(t *task) string {
	if t.holders--; t.holders > 0 {
		select {
		case <-t.running.Died():
		default:
			return ""
		}
	} else if t.spec.Process != "" {
		defer r.rec.sampler.Track(t.subject, 0)
	}
	return t.running.Stop()
}
