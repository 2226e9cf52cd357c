//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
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
		s.current.Store(&Instance{Launch: launch, Listener: s.trackListener(), process: new(process)})
	}
	return nil
}

// trackListener finds the process behind a server on this machine, and has its
// memory recorded from now on. It returns 0 if there is none to be found.
func (s *Supervisor) trackListener() int {
	pid, err := localListener(s.config.URL())
	if err != nil {
		s.untracked.Do(func() {
			s.config.Warn("", "server_not_tracked", fmt.Sprintf("the memory of %s is not measured: %v", s.Title(), err))
		})
		return 0
	}
	s.config.Track(pid)
	return pid
}

func isLocal(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

func localListener(address string) (pid int, err error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return 0, err
	}
	if !isLocal(address) {
		return 0, errors.New("its address is not a loopback one, so heat, power and memory may be another machine's")
	}
	port, err := strconv.Atoi(parsed.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[parsed.Scheme]
	}
	return procfs.Listener(port)
}

// diagnoseListener gives a broken request the death of an attached server as its
// cause, if that server's process has gone.
func (s *Supervisor) diagnoseListener(pid int, request *trace.Request) bool {
	if pid == 0 {
		return false
	}
	if isRunning(pid) {
		if time.Sleep(exitLag); isRunning(pid) {
			return false
		}
	}
	code, cause := trace.ErrorEngineExit, fmt.Sprintf("%s (pid %d) ended", s.Title(), pid)
	if s.config.OOMKilled(pid) {
		code, cause = trace.ErrorOOMKill, s.oomCause(pid)
	}
	request.ErrorCode, request.Error = code, cause+"; "+request.Error
	return true
}

func isRunning(pid int) bool {
	stat, err := procfs.ReadStat(pid)
	return err == nil && !stat.Zombie
}
