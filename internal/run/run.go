//go:build linux

// Package run wires servers, meters and sensors to one record, and steps
// through a plan's groups. It only records: every figure is computed later,
// from the files.
package run

import (
	"context"
	"errors"

	"periph.io/x/conn/v3/i2c"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/syncmark"
	"edgesoak/internal/run/enginetool"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/live"
	"edgesoak/internal/run/product"
	"edgesoak/internal/sys/child"
)

// Options say where a run goes and who hears of it. No callback may block.
type Options struct {
	Out     string // the run's folder is made inside it
	Sysroot string
	Version string
	User    *child.User
	Trial   bool
	// OpenI2C replaces the kernel's buses, which makes the run a simulated one.
	OpenI2C func(bus int) (i2c.BusCloser, error)

	// Live, unless nil, is shown every row as it is recorded.
	Live *live.Monitor

	// Check, unless nil, can refuse the board and its instruments before any server starts.
	Check func(manifest.Manifest) error

	Say      func(message string)
	Progress func(headless.Status)
	// Running is called once the set-up can no longer fail.
	Running func()
}

// Why a run ended: the Reason of its last event.
const (
	endDone          = "done"
	endStopped       = "stopped"
	endTooHot        = "max_temperature"
	endNoTemperature = "no_temperature"
	endDisk          = "disk"
	endSetupFailed   = "setup_failed"
)

// ending is the cause with which a run's own limits cancel it.
type ending struct{ reason, message string }

func (e *ending) Error() string { return e.message }

// SetupError is the error of a run that never came to its first group.
type SetupError struct{ error }

func (e SetupError) Unwrap() error { return e.error }

// RigError is a failed set-up that no other model or server flag would mend: a
// meter, a sensor, or what the plan requires of the board.
type RigError struct{ Err error }

func (e RigError) Error() string { return e.Err.Error() }

func (e RigError) Unwrap() error { return e.Err }

// runner is one run of a plan: its servers, and the course of its groups.
type runner struct {
	rec *recorder
	// These are the recorder's, and all that sending needs of it.
	plan     *plan.Plan
	trial    bool
	journal  *journal
	progress *progress

	traffic    *workload.Traffic
	engines    []*server // in plan order
	product    *productPath
	marks      *product.Marks // nil with no product and no background task
	background map[string]*task
	tools      map[string]*enginetool.Tool // by group
}

// Test runs a plan and returns its folder. There is one even after most
// errors, since nobody may have been there to read the message. A run that is
// stopped early is no error: its record says what happened. The folder is
// returned where it is at the end, and is empty if it was removed.
func Test(ctx context.Context, p *plan.Plan, o Options) (dir string, err error) {
	mode := manifest.ModeRun
	if o.Trial {
		mode = manifest.ModeTrial
	}
	return record(ctx, p, o, recording{
		mode:     mode,
		subjects: p.Subjects(),
		length:   plannedLength(p, o.Trial),
		body: func(ctx context.Context, rec *recorder) error {
			r := &runner{rec: rec, plan: p, trial: o.Trial, journal: rec.journal, progress: &rec.progress}
			r.traffic = workload.NewTraffic(&p.Inputs, p.Test.Seed, o.Trial)
			r.traffic.Engine = func(name string) *inference.Server { return r.engine(name).http }
			r.progress.follow(&p.Test, o.Trial)
			defer r.shutDown()
			if err := r.setUp(ctx); err != nil {
				return err
			}
			rec.noteOwnCost() // the analysis counts from here: hashing a model disturbs no figure
			o.Running()
			defer rec.watchForStalls()()
			r.runGroups(ctx)
			return nil
		},
	})
}

func (r *runner) runGroups(ctx context.Context) {
	r.rec.playMarkers(ctx, syncmark.Start)
	for _, group := range r.plan.Test.Groups {
		if ctx.Err() != nil {
			return
		}
		if group.Role == manifest.RolePart || group.Role == manifest.RoleCompanion {
			continue
		}
		r.progress.nextTurn()
		switch {
		case group.Kind == manifest.KindTool:
			r.runTool(ctx, group)
		case group.Role == manifest.RoleRange:
			r.runRange(ctx, group)
		default:
			r.runTree(ctx, r.newGroupTree(group))
		}
	}
	r.rec.loadDone = ctx.Err() == nil
	r.rec.playMarkers(ctx, syncmark.End)
}

func (r *recorder) playMarkers(ctx context.Context, end string) {
	if r.plan.Test.SyncMarkers && !r.Trial && ctx.Err() == nil {
		r.progress.begin("sync markers", "", 0, syncmark.Duration)
		syncmark.Play(ctx, r.clock, end, r.writer.Event)
	}
}

func (r *runner) shutDown() {
	r.progress.begin("stopping", "", 0, 0)
	if r.product != nil {
		r.product.server.Stop()
	}
	r.stopTasks()
	if r.marks != nil {
		r.marks.Close()
	}
	for _, engine := range r.engines {
		engine.Stop()
	}
	r.restoreModels()
}

func (r *runner) engine(name string) *server {
	for _, engine := range r.engines {
		if engine.name == name {
			return engine
		}
	}
	return nil
}

// endOf says why a run ended, given what its body returned.
func (r *recorder) endOf(ctx context.Context, err error) ending {
	var limit *ending
	switch cause := context.Cause(ctx); {
	case errors.As(cause, &limit):
		return *limit
	case cause != nil && !r.loadDone:
		return ending{endStopped, cause.Error()}
	case err != nil:
		return ending{endSetupFailed, err.Error()}
	}
	return ending{reason: endDone}
}
