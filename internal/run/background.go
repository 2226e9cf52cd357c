//go:build linux

package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/product"
	"edgesoak/trace"
)

// task is other work on the board, which runs while any group holds it.
type task struct {
	spec    product.TaskSpec
	subject string
	running *product.Task
	holders int
	// missed is set once its first frame was awaited in vain, so that no later turn waits again.
	missed bool
}

func (r *runner) findBackground(context.Context) error {
	r.background = map[string]*task{}
	var faults []error
	for _, b := range r.plan.Background {
		spec := product.TaskSpec{
			Name: b.Name, Command: b.Command, Process: b.Process, Dir: r.plan.Dir, Env: b.Env,
			User: r.rec.User, Log: r.rec.writer.Log(b.Subject()), Marks: r.marks, Ready: b.Ready, ReadyTimeout: b.ReadyTimeout,
		}
		if r.marks.AddTask(b.Name); b.Process != "" {
			r.marks.StartFrames(b.Name) // it runs all the time
		}
		r.background[b.Name] = &task{spec: spec, subject: b.Subject()}
		faults = append(faults, spec.Check())
	}
	return errors.Join(faults...)
}

// idleTasks are those that the plan starts for the idle baseline, and those of its groups that run all the time.
func (r *runner) idleTasks() []string {
	names := slices.Clone(r.plan.Test.IdleBackground)
	for _, b := range r.plan.Background {
		used := slices.ContainsFunc(r.plan.Test.Groups, func(g manifest.Group) bool { return slices.Contains(g.Background, b.Name) })
		if b.Process != "" && used && !slices.Contains(names, b.Name) {
			names = append(names, b.Name)
		}
	}
	return names
}

// holdBackground runs the tasks of a group and of its companions until release
// is called. One that cannot start, or dies meanwhile, voids them all.
func (r *runner) holdBackground(ctx context.Context, tree *groupTree) (release func()) {
	names := slices.Concat(r.productTasks(), tree.group.Background)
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
		if err := r.acquire(ctx, r.background[name]); err != nil {
			void(name, err.Error())
			continue
		}
		held = append(held, name)
	}
	for _, name := range held {
		r.awaitFirstFrame(ctx, r.background[name])
	}
	return func() {
		for _, name := range held {
			if died := r.release(r.background[name]); died != "" {
				void(name, died)
			}
		}
	}
}

// awaitFirstFrame keeps a task's start-up out of the group, if the task is known to mark frames or a criterion says so.
func (r *runner) awaitFirstFrame(ctx context.Context, t *task) {
	patience := 30 * time.Second
	if t.missed {
		patience = 0
	}
	name := t.spec.Name
	judged := func(c manifest.Criterion) bool { return strings.Contains(c.Metric, "background."+name+".") }
	if r.marks.HasMarked(name) || slices.ContainsFunc(r.plan.Test.Criteria, judged) {
		t.missed = !r.marks.AwaitFrame(ctx, name, t.running.Died(), patience)
	}
}

func (r *runner) acquire(ctx context.Context, t *task) (err error) {
	if t.holders == 0 {
		if t.spec.Process == "" {
			r.marks.StartFrames(t.spec.Name)
		}
		if t.running, err = product.StartTask(t.spec); err != nil {
			return err
		}
		for _, pid := range t.running.PIDs() {
			r.rec.sampler.Track(t.subject, pid)
		}
		if err := t.running.AwaitReady(ctx, t.spec); err != nil {
			t.holders++
			r.release(t)
			return err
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
	} else {
		r.marks.StopFrames(t.spec.Name)
	}
	return t.running.Stop()
}
