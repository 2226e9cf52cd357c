//go:build linux

// Package run wires servers, meters and sensors to one record, and steps
// through a plan's groups. It only records: every figure is computed later,
// from the files.
package run

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"periph.io/x/conn/v3/i2c"

	"edgesoak/internal/ops/headless"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/syncmark"
	"edgesoak/internal/run/enginetool"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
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

	Say      func(message string)
	Progress func(headless.Status)
	// Running is called once the set-up can no longer fail.
	Running func()
}

// Why a run ended: the Reason of its last event.
const (
	endDone        = "done"
	endStopped     = "stopped"
	endTooHot      = "max_temperature"
	endDisk        = "disk"
	endSetupFailed = "setup_failed"
)

// ending is the cause with which a run's own limits cancel it.
type ending struct{ reason, message string }

func (e *ending) Error() string { return e.message }

// SetupError is the error of a run that never came to its first group.
type SetupError struct{ error }

func (e SetupError) Unwrap() error { return e.error }

// runner is one run of a plan.
type runner struct {
	*recorder
	engines    []*server // in plan order
	product    *productPath
	background map[string]*task
	tools      map[string]*enginetool.Tool // by group
	// promptTokens holds the lengths that each engine gave before the run, by
	// engine and prompt id.
	promptTokens map[string]map[string]int
	requestCount atomic.Int64
}

// Test runs a plan and returns its folder. There is one even after most
// errors, since nobody may have been there to read the message. A run that is
// stopped early is no error: its record says what happened.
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
			r := &runner{recorder: rec}
			defer r.shutDown()
			if err := r.setUp(ctx); err != nil {
				return err
			}
			r.noteOwnCost() // the analysis counts from here: hashing a model disturbs no figure
			o.Running()
			r.runGroups(ctx)
			return nil
		},
	})
}

func (r *runner) runGroups(ctx context.Context) {
	r.playMarkers(ctx, syncmark.Start)
	for _, group := range r.plan.Test.Groups {
		if ctx.Err() != nil {
			return
		}
		if group.Role == manifest.RolePart || group.Role == manifest.RoleCompanion {
			continue
		}
		switch r.coolDown(ctx, group); {
		case ctx.Err() != nil:
		case group.Kind == manifest.KindTool:
			r.runTool(ctx, group)
		default:
			r.runGroup(ctx, group)
		}
	}
	r.loadDone = ctx.Err() == nil
	r.playMarkers(ctx, syncmark.End)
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
		r.product.close()
	}
	for _, engine := range r.engines {
		engine.stop()
	}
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

// note records an event that happens now.
func (r *recorder) note(event trace.Event) (atMS float64) {
	event.ElapsedMS = r.clock.Now()
	r.writer.Event(event)
	return event.ElapsedMS
}

// once calls tell the first time that it is given this key.
func (r *recorder) once(key string, tell func()) {
	if _, told := r.told.LoadOrStore(key, true); !told {
		tell()
	}
}

// announce records an event and also says it at once: it may be hours until the report.
func (r *recorder) announce(kind trace.EventKind, group, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	r.note(trace.Event{Kind: kind, Group: group, Reason: reason, Message: message})
	if group != "" {
		message = "group " + group + ": " + message
	}
	r.Say(message)
}
