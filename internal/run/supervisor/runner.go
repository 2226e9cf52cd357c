//go:build linux

package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// host is a server that may load its model on demand, into a process of its own:
// the runner. The server outlives a runner, and starts another without a word.
type host interface {
	Load(ctx context.Context) error
	Unload(ctx context.Context) error
	Resident(ctx context.Context) (loaded, known bool)
	RunnerFile() string
}

// runner is the process that holds an instance's model.
type runner struct {
	// pid is 0 until it has been found, and for a server on another machine.
	pid    atomic.Int64
	loaded atomic.Bool
	// suspect is set once a reply has broken off, after which the model may have to be loaded again.
	suspect atomic.Bool

	death sync.Once
	code  trace.ErrorCode
	cause string
}

func (r *runner) isGone() bool {
	pid := int(r.pid.Load())
	return pid != 0 && !isRunning(pid)
}

// SeesRunner reports whether the process that holds the model is known, so that its end cannot go unseen.
func (i *Instance) SeesRunner() bool { return i != nil && i.runner.pid.Load() != 0 }

// loadModel makes sure that a host has its model in memory. It returns a new
// instance if the runner has ended. The caller holds s.starting.
func (s *Supervisor) loadModel(ctx context.Context, instance *Instance) (*Instance, error) {
	host, ok := s.server.(host)
	if !ok {
		return instance, nil
	}
	instance, replaced := s.checkRunner(ctx, host, instance)
	if instance.runner.loaded.Load() {
		return instance, nil
	}
	// A product may have had the model loaded anew with options of its own.
	if !replaced {
		if err := host.Load(ctx); err != nil {
			return nil, err
		}
	}
	instance.runner.pid.Store(int64(s.findRunner(host, instance)))
	instance.runner.loaded.Store(true)
	return instance, nil
}

// checkRunner begins a new instance if the runner has ended, and reports whether
// another has taken its place. The caller holds s.starting.
func (s *Supervisor) checkRunner(ctx context.Context, host host, instance *Instance) (_ *Instance, replaced bool) {
	old := &instance.runner
	if !old.isGone() && !old.suspect.Load() {
		return instance, false
	}
	if old.isGone() {
		time.Sleep(exitLag) // for the server to notice
		loaded, known := host.Resident(ctx)
		if !known {
			return instance, false // the server has gone too, and that is the news
		}
		replaced = loaded && s.findRunner(host, instance) != 0
		// Ollama goes on listing a model whose runner died, but not one that it let go.
		s.noteRunnerEnd(old, loaded && !replaced || old.suspect.Load())
	}
	next := &Instance{Launch: instance.Launch, Listener: instance.Listener, Roots: instance.Roots, process: instance.process}
	if !next.Launched() && next.Listener != 0 && !isRunning(next.Listener) {
		s.findProcesses(ctx, next)
	}
	s.current.Store(next)
	return next, replaced
}

// noteRunnerEnd puts a runner's death on record, once. One that is not known to have died was unloaded.
func (s *Supervisor) noteRunnerEnd(r *runner, died bool) {
	r.death.Do(func() {
		pid, reason := int(r.pid.Load()), "crash"
		title := "the model's runner in " + s.Title()
		if pid != 0 {
			title += fmt.Sprintf(" (pid %d)", pid)
		}
		switch {
		case s.config.OOMKilled(pid):
			r.code, r.cause, reason = trace.ErrorOOMKill, "the kernel's OOM killer ended "+title, "oom_kill"
		case died:
			r.code, r.cause = trace.ErrorEngineExit, title+" ended"
		default:
			s.unloads.Add(1)
			return
		}
		s.config.Emit(trace.Event{ElapsedMS: s.config.Clock.Now(), Kind: trace.EventServerExit, Group: s.config.Group(),
			Source: s.config.Name, PID: pid, Reason: reason, Message: r.cause})
		s.config.Say(r.cause)
	})
}

// Unloads counts the times that a host has been seen to let go of its model, up to now.
func (s *Supervisor) Unloads(ctx context.Context) int {
	s.starting.Lock()
	defer s.starting.Unlock()
	if host, ok := s.server.(host); ok && s.Current().Alive() && s.Current().runner.isGone() {
		if next, replaced := s.checkRunner(ctx, host, s.Current()); replaced {
			next.runner.pid.Store(int64(s.findRunner(host, next)))
			next.runner.loaded.Store(true)
		}
	}
	return int(s.unloads.Load())
}

// diagnoseRunner gives a failed request the death of its runner as its cause, if there was one.
func (s *Supervisor) diagnoseRunner(instance *Instance, request *trace.Request, suspect bool) bool {
	host, ok := s.server.(host)
	suspect = suspect || request.ErrorCode == trace.ErrorStream || request.HTTPStatus >= 500
	if !ok || !suspect || host.RunnerFile() == "" {
		return false
	}
	r := &instance.runner
	if !r.isGone() {
		time.Sleep(exitLag)
	}
	if r.pid.Load() != 0 {
		if !r.isGone() {
			return false
		}
	} else {
		// At a cold start, or on another machine, the runner is not known.
		r.suspect.Store(true)
		saysSo := strings.Contains(request.Error, "runner") &&
			(strings.Contains(request.Error, "terminated") || strings.Contains(request.Error, "stopped"))
		if brokeOff := request.HTTPStatus == 0 && s.seesRunners.Load(); !saysSo && (!brokeOff || s.findRunner(host, instance) != 0) {
			return false
		}
	}
	r.suspect.Store(true)
	if s.noteRunnerEnd(r, true); r.code == "" {
		return false
	}
	request.ErrorCode, request.Error = r.code, r.cause+"; "+request.Error
	return true
}

// findRunner returns 0 unless one process is plainly the runner.
func (s *Supervisor) findRunner(host host, instance *Instance) int {
	file := host.RunnerFile()
	if file == "" || !instance.Launched() && !isLocal(s.config.URL()) {
		return 0
	}
	found := procfs.FindByFile("--model", file)
	server := cmp.Or(instance.Listener, instance.PID)
	if own := slices.DeleteFunc(slices.Clone(found), func(pid int) bool { return !procfs.Descends(pid, server) }); len(own) > 0 {
		found = own
		s.runnersDescend.Store(true)
	} else if s.runnersDescend.Load() {
		return 0
	} // otherwise the server is another user's, or in a container
	if len(found) != 1 {
		return 0
	}
	s.seesRunners.Store(true)
	return found[0]
}

// Unload follows [Supervisor.Stop], which leaves an attached server running. It
// returns when a host's model is out of memory and its runner has ended.
func (s *Supervisor) Unload(ctx context.Context) error {
	const patience = 10 * time.Second
	host, ok := s.server.(host)
	if !ok {
		return nil
	}
	instance := &Instance{process: new(process)}
	s.findProcesses(ctx, instance)
	pid := s.findRunner(host, instance)
	if err := host.Unload(ctx); err != nil {
		return err
	}
	for start := time.Now(); pid != 0 && isRunning(pid) && ctx.Err() == nil && time.Since(start) < patience; {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
