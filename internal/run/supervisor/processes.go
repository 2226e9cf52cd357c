//go:build linux

package supervisor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"edgesoak/inference"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// finder is a server that can tell which processes really serve.
type finder interface {
	TrackWith(track func(pid int))
	Processes(ctx context.Context) (inference.Processes, error)
	Died() bool
	Leftover() error
}

// findProcesses fills in the processes of a ready instance. Those of an attached one are recorded from now on.
func (s *Supervisor) findProcesses(ctx context.Context, instance *Instance) {
	finder, ok := s.server.(finder)
	if !ok {
		return
	}
	found, err := finder.Processes(ctx)
	if err != nil {
		s.untracked.Do(func() {
			s.config.Warn("", "server_not_tracked", fmt.Sprintf("the memory of %s is not measured: %v", s.Title(), err))
		})
	}
	instance.Listener, instance.Roots = found.PID, found.Roots
	// The exit status tells of a process that is our own child.
	instance.workers.set(slices.DeleteFunc(slices.Clone(found.All), func(pid int) bool { return pid == instance.PID }))
	for _, pid := range found.Roots {
		if instance.PID == 0 {
			s.config.Track(pid)
		}
	}
}

// workers are the processes of a server whose death no exit status shows: those in a container,
// and those that it has started. The kernel kills the largest, which in vLLM is not the one with the port.
type workers struct {
	mu   sync.Mutex
	pids []int
	// victim is the one that the kernel killed, as was first seen at seenMS.
	victim int
	seenMS float64
}

func (w *workers) set(pids []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pids, w.victim = pids, 0
}

// killed returns the worker that the kernel has killed for memory, or 0. It asks once about each that has ended.
func (w *workers) killed(config Config) (pid int, seenMS float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pids = slices.DeleteFunc(w.pids, func(pid int) bool {
		ended := procfs.HasEnded(pid)
		if ended && config.OOMKilled(pid) {
			w.victim, w.seenMS = pid, config.Clock.Now()
		}
		return ended
	})
	return w.victim, w.seenMS
}

// diagnoseWorkers gives a failed request the kill of a worker as its cause, although the server lives on.
func (s *Supervisor) diagnoseWorkers(instance *Instance, request *trace.Request, suspect bool) bool {
	if !suspect && request.ErrorCode != trace.ErrorStream && request.HTTPStatus < 500 {
		return false
	}
	pid, seenMS := instance.workers.killed(s.config)
	if pid == 0 || request.SentMS > seenMS {
		return false
	}
	request.ErrorCode, request.Error = trace.ErrorOOMKill, s.oomCause(pid)+"; "+request.Error
	return true
}

// noteLeftover follows a stop.
func (s *Supervisor) noteLeftover() {
	if finder, ok := s.server.(finder); ok {
		if err := finder.Leftover(); err != nil {
			s.config.Warn(s.config.Group(), "server_left_running", fmt.Sprintf("%s: %v", s.Title(), err))
		}
	}
}
