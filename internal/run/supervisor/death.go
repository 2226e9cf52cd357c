//go:build linux

package supervisor

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// noteExit works out why an instance ended, and puts that on record.
func (s *Supervisor) noteExit(instance *Instance) {
	description, signal := s.server.Exit()
	reason, victim := "crash", instance.PID
	if description != (child.Exit{Signal: signal}).String() {
		victim = 0 // a wrapper script passed on the death of a program whose id we do not know
	}
	instance.code, instance.cause = trace.ErrorEngineExit, fmt.Sprintf("%s ended: %s", s.Title(), description)
	worker := 0
	if !instance.planned.Load() {
		worker, _ = instance.workers.killed(s.config)
	}
	switch {
	case instance.planned.Load():
		reason = "planned"
	case worker != 0:
		reason = "oom_kill"
		instance.code, instance.cause = trace.ErrorOOMKill, s.oomCause(worker)
	case signal == syscall.SIGKILL && s.config.OOMKilled(victim):
		reason = "oom_kill"
		instance.code, instance.cause = trace.ErrorOOMKill, s.oomCause(instance.PID)
	case signal == syscall.SIGKILL:
		reason = "killed"
	}
	s.config.Emit(trace.Event{ElapsedMS: s.config.Clock.Now(), Kind: trace.EventServerExit, Group: s.config.Group(),
		Source: s.config.Name, PID: instance.PID, Reason: reason, Message: instance.cause})
}

func (s *Supervisor) oomCause(pid int) string {
	return fmt.Sprintf("the kernel's OOM killer ended %s (pid %d)", s.Title(), pid)
}

// Diagnose reports whether a request failed because its instance died, and if
// so gives the request that cause. Set suspect if the failure looks like a
// death: Diagnose then waits, since a connection breaks a moment before the exit is known.
func (s *Supervisor) Diagnose(instance *Instance, request *trace.Request, suspect bool) bool {
	return instance != nil && (s.diagnoseServer(instance, request, suspect) || s.diagnoseRunner(instance, request, suspect) ||
		s.diagnoseWorkers(instance, request, suspect))
}

func (s *Supervisor) diagnoseServer(instance *Instance, request *trace.Request, suspect bool) bool {
	switch {
	case !instance.Launched():
		return suspect && s.diagnoseListener(instance, request)
	case suspect:
		s.awaitExit(instance)
	}
	if instance.Alive() {
		return false
	}
	if s.config.URL == nil && request.ErrorCode == instance.code {
		return true // a product's program has said so itself
	}
	request.ErrorCode, request.Error = instance.code, instance.cause+"; "+request.Error
	return true
}

// exitLag is the usual time from the closing of a process's sockets to its end.
const exitLag = 100 * time.Millisecond

// awaitExit returns when the instance has ended, or is taken to be alive. The wait is
// part of the group's time, so it is long only for a server that has stopped listening.
func (s *Supervisor) awaitExit(instance *Instance) {
	for _, wait := range []time.Duration{exitLag, time.Second} {
		select {
		case <-instance.exited:
			return
		case <-time.After(wait):
		}
		// A container's proxy goes on listening, and its client ends only when the container has been removed.
		if instance.Listener != 0 && procfs.HasEnded(instance.Listener) {
			select {
			case <-instance.exited:
			case <-time.After(time.Minute):
			}
			return
		}
		if s.config.URL != nil && listens(s.config.URL()) {
			return
		}
	}
}

// listens reports whether a server that we launched still takes connections.
func listens(address string) bool {
	connection, err := net.DialTimeout("tcp", strings.TrimPrefix(address, "http://"), exitLag)
	if err == nil {
		connection.Close()
	}
	return err == nil
}
