//go:build linux

package run

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/analysis"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// trackListener finds the process behind a server on this machine, and records
// its memory from now on. It returns 0 if there is none to be found.
func (s *server) trackListener() int {
	pid, err := localListener(s.http.URL())
	if err != nil {
		s.rec.once("untracked "+s.subject, func() {
			s.rec.announce(trace.EventWarning, "", "server_not_tracked", "the memory of %s is not measured: %v", s.title(), err)
		})
		return 0
	}
	s.rec.sampler.Track(s.subject, pid)
	return pid
}

// checkTracking refuses a criterion on the memory of a server whose process
// cannot be found: it could only come out inconclusive, hours from now.
func (r *runner) checkTracking(context.Context) error {
	for _, s := range r.servers() {
		if life := s.current.Load(); life == nil || s.http == nil || life.PID != 0 || life.listener != 0 {
			continue
		}
		for i, column := range r.manifest.Channels.Columns {
			if column.Subject == s.subject && strings.HasPrefix(string(column.Role), "process_") {
				r.manifest.Channels.Columns[i].Unavailable = "the process behind its url cannot be found"
			}
		}
	}
	return analysis.CheckSensors(&r.manifest)
}

func localListener(address string) (pid int, err error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return 0, err
	}
	if host := parsed.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return 0, errors.New("its address is not a loopback one, so heat, power and memory may be another machine's")
	}
	port, err := strconv.Atoi(parsed.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[parsed.Scheme]
	}
	return procfs.Listener(port)
}

// blameListener gives a broken request the death of an attached server as its
// cause, if that server's process has gone.
func (s *server) blameListener(pid int, request *trace.Request) bool {
	if pid == 0 {
		return false
	}
	if isRunning(pid) {
		if time.Sleep(exitLag); isRunning(pid) {
			return false
		}
	}
	code, cause := trace.ErrorEngineExit, fmt.Sprintf("%s (pid %d) ended", s.title(), pid)
	if s.rec.memory.Killed(pid) {
		code, cause = trace.ErrorOOMKill, s.oomCause(pid)
	}
	request.ErrorCode, request.Error = code, cause+"; "+request.Error
	return true
}

func isRunning(pid int) bool {
	stat, err := procfs.ReadStat(pid)
	return err == nil && !stat.Zombie
}

// reconnect waits for an attached server that has dropped a connection. If it
// was really away it has lost its warmth, so it begins a new life.
func (s *server) reconnect(ctx context.Context, failed *life) error {
	const blip = time.Second
	s.starting.Lock()
	defer s.starting.Unlock()
	if failed.over != nil || s.http == nil || s.current.Load() != failed {
		return nil
	}
	began := time.Now()
	launch, err := s.Start(ctx, nil)
	switch {
	case err != nil:
		s.current.Store(nil)
	case time.Since(began) > blip || failed.listener != 0 && !isRunning(failed.listener):
		s.current.Store(&life{Launch: launch, listener: s.trackListener()})
	}
	return err
}
