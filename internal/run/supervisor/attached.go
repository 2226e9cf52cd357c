//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// Reconnect waits for an attached server that has dropped a connection. If it
// was really away, it may have lost its model and caches, and gets a new instance.
// For any other server Reconnect does nothing.
func (s *Supervisor) Reconnect(ctx context.Context, failed *Instance) error {
	const shortestAbsence = time.Second
	s.starting.Lock()
	defer s.starting.Unlock()
	if failed == nil || failed.Launched() || s.config.URL == nil || s.Current() != failed {
		return nil
	}
	failed.reconnecting.Store(true)
	defer failed.reconnecting.Store(false)
	began := time.Now()
	launch, err := s.server.Start(ctx, nil)
	switch {
	case err != nil:
		s.current.Store(nil)
		return errors.Join(fmt.Errorf("%s did not come back", s.Title()), err)
	case time.Since(began) > shortestAbsence || failed.Listener != 0 && !isRunning(failed.Listener):
		instance := &Instance{Launch: launch, process: new(process)}
		s.findProcesses(ctx, instance)
		s.current.Store(instance)
	}
	return nil
}

func isLocal(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

// diagnoseListener gives a broken request the death of an attached server as its
// cause, if that server's process has gone.
func (s *Supervisor) diagnoseListener(instance *Instance, request *trace.Request) bool {
	pid := instance.Listener
	if pid == 0 {
		return false
	}
	if isRunning(pid) {
		if time.Sleep(exitLag); !procfs.HasEnded(pid) {
			return false
		}
	}
	code, cause := trace.ErrorEngineExit, fmt.Sprintf("%s (pid %d) ended", s.Title(), pid)
	if s.config.OOMKilled(pid) {
		code, cause = trace.ErrorOOMKill, s.oomCause(pid)
	} else if worker, _ := instance.workers.killed(s.config); worker != 0 {
		code, cause = trace.ErrorOOMKill, s.oomCause(worker)
	}
	request.ErrorCode, request.Error = code, cause+"; "+request.Error
	return true
}

func isRunning(pid int) bool {
	stat, err := procfs.ReadStat(pid)
	return err == nil && !stat.Zombie
}
