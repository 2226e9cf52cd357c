//go:build linux

package run

import (
	"context"
	"os"
	"time"

	"edgesoak/internal/analysis"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/syncmark"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// stopGrace is how long a command gets between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// commandSubject is the name under which a recorded command's process tree goes.
const commandSubject = "command"

// Telemetry records the board alone until length has passed, command has ended
// or ctx ends. A zero length is no limit, and command may be empty.
func Telemetry(ctx context.Context, p *plan.Plan, o Options, length time.Duration, command []string) (dir string, err error) {
	what := recording{mode: manifest.ModeRecord, length: length}
	if length == 0 {
		what.length = time.Hour
	}
	if len(command) > 0 {
		what.subjects = []string{commandSubject}
	}
	what.body = func(ctx context.Context, r *recorder) error {
		if err := analysis.CheckSensors(&r.manifest); err != nil {
			return err
		}
		if err := r.freeze(); err != nil {
			return err
		}
		r.playMarkers(ctx, syncmark.Start)
		if err := r.watchCommand(ctx, length, command); err != nil {
			return err
		}
		r.playMarkers(ctx, syncmark.End)
		return nil
	}
	return record(ctx, p, o, what)
}

func (r *recorder) watchCommand(ctx context.Context, length time.Duration, command []string) error {
	var process *child.Process
	var ended <-chan struct{}
	if len(command) > 0 {
		// Its output goes to stderr, so that the folder stays the last line of stdout.
		var err error
		if process, err = child.Start(child.Spec{Command: command, User: r.User, Stdout: os.Stderr, Stderr: os.Stderr}); err != nil {
			return err
		}
		defer process.Stop(stopGrace)
		r.sampler.Track(commandSubject, process.PID())
		ended = process.Done()
	}
	r.Running()
	r.progress.begin("recording", "", 0, length)
	var timeUp <-chan time.Time
	if length > 0 {
		timeUp = time.After(length)
	}
	select {
	case <-ctx.Done():
	case <-timeUp:
	case <-ended:
		if exit := process.Exit(); !exit.Success() {
			r.journal.announce(trace.EventWarning, "", "command_failed", "%s ended: %v", command[0], exit)
		}
	}
	return nil
}
