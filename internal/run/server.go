//go:build linux

package run

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/sys/alarm"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// answerer takes requests: an inference server, or the product's own program.
type answerer interface {
	Start(ctx context.Context, launched func(pid int)) (inference.Launch, error)
	Stop()
	// Exited is nil where there is no process of ours to watch.
	Exited() <-chan struct{}
	Exit() (description string, signal syscall.Signal)
	WaitIdle(ctx context.Context) error
	Do(ctx context.Context, call inference.Call) trace.Request
}

// server keeps an answerer running, and puts its starts and exits on record.
type server struct {
	answerer
	rec     *recorder
	name    string
	subject string
	// http is the same answerer, if it is an inference server.
	http *inference.Server
	// transient is set where each request has a process of its own.
	transient bool

	starting sync.Mutex // held across a whole start or stop
	resident bool       // restart it when it dies
	current  atomic.Pointer[life]
	// command is that of the latest start, even a failed one.
	command atomic.Pointer[[]string]
}

// life is one process of a server, or one stretch of reaching an attached one.
type life struct {
	inference.Launch
	planned atomic.Bool
	// over is closed once the exit is on record; it is nil with no process to watch.
	over  chan struct{}
	code  trace.ErrorCode
	cause string
	// listener is the process behind an attached server, where it can be found.
	listener int
}

func (l *life) alive() bool {
	if l == nil {
		return false
	}
	select {
	case <-l.over:
		return false
	default:
		return true
	}
}

// ensure returns the running process, after starting one if there is none.
func (s *server) ensure(ctx context.Context) (*life, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.resident = true
	return s.start(ctx)
}

// coldStart starts a process that is not restarted if it dies.
func (s *server) coldStart(ctx context.Context) (*life, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	return s.start(ctx)
}

func (s *server) start(ctx context.Context) (*life, error) {
	if l := s.current.Load(); l.alive() {
		return l, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// This goes on record first, since loading a model is when a weak supply gives way.
	launch, err := s.Start(ctx, func(pid int) {
		s.rec.sampler.Track(s.subject, pid)
		if !s.transient {
			s.rec.note(trace.Event{Kind: trace.EventServerStart, Source: s.name, PID: pid})
		}
	})
	if launch.Command != nil {
		s.command.Store(&launch.Command)
	}
	l := &life{Launch: launch}
	if err != nil {
		if launch.PID != 0 && ctx.Err() == nil {
			s.noteExit(l)
			if l.code == trace.ErrorOOMKill {
				err = errors.Join(errors.New(l.cause), err)
			}
		}
		return nil, err
	}
	if launch.PID != 0 {
		s.rec.writer.Event(trace.Event{ElapsedMS: launch.ReadyMS, Kind: trace.EventServerReady, Source: s.name,
			PID: launch.PID, Message: shellWords(launch.Command)})
		l.over = make(chan struct{})
		go s.watch(ctx, l, s.Exited())
	} else if s.http != nil {
		l.listener = s.trackListener()
	}
	s.current.Store(l)
	return l, nil
}

func (s *server) watch(ctx context.Context, l *life, exited <-chan struct{}) {
	<-exited
	s.noteExit(l)
	close(l.over)
	if l.planned.Load() {
		return
	}
	s.rec.Say(l.cause)

	// The pause keeps a server that dies at once from spinning. If the restart
	// fails, the next group that needs the server tries again and says why.
	alarm.Sleep(ctx, time.Second)
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.resident && s.current.Load() == l {
		_, _ = s.start(ctx)
	}
}

func (s *server) noteExit(l *life) {
	description, signal := s.Exit()
	reason, victim := "crash", l.PID
	if description != (child.Exit{Signal: signal}).String() {
		victim = 0 // a wrapper script passed on the death of a program whose id we do not know
	}
	l.code, l.cause = trace.ErrorEngineExit, fmt.Sprintf("%s ended: %s", s.title(), description)
	switch {
	case l.planned.Load():
		reason = "planned"
	case signal == syscall.SIGKILL && s.rec.memory.Killed(victim):
		reason = "oom_kill"
		l.code, l.cause = trace.ErrorOOMKill, s.oomCause(l.PID)
	case signal == syscall.SIGKILL:
		reason = "killed"
	}
	s.rec.note(trace.Event{Kind: trace.EventServerExit, Group: s.rec.progress.group(), Source: s.name, PID: l.PID, Reason: reason, Message: l.cause})
}

func (s *server) oomCause(pid int) string {
	return fmt.Sprintf("the kernel's OOM killer ended %s (pid %d)", s.title(), pid)
}

func (s *server) title() string {
	if s.subject == plan.ProductSubject {
		return "the product"
	}
	return "engine " + s.name
}

// stop ends the process, and returns when its exit is on record.
func (s *server) stop() {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.resident = false
	l := s.current.Swap(nil)
	if l == nil {
		return
	}
	select {
	case <-s.Exited(): // by itself, a moment ago
	default:
		l.planned.Store(true)
	}
	s.Stop()
	if l.over != nil {
		<-l.over
	}
}

// blame gives a failed request the death of l as its cause, if l has died.
// It waits for a suspect, since a connection breaks a moment before the exit is known.
func (s *server) blame(l *life, request *trace.Request, suspect bool) bool {
	switch {
	case l == nil:
		return false
	case l.over == nil:
		return suspect && s.blameListener(l.listener, request)
	case suspect:
		s.awaitExit(l)
	}
	if l.alive() {
		return false
	}
	if s.http == nil && request.ErrorCode == l.code {
		return true // a product's program has said so itself
	}
	request.ErrorCode, request.Error = l.code, l.cause+"; "+request.Error
	return true
}

// exitLag is the usual time from the closing of a process's sockets to its end.
const exitLag = 100 * time.Millisecond

// awaitExit returns when l is over, or is taken to live on. The wait is part of
// the group's time, so it is long only for a server that has stopped listening.
func (s *server) awaitExit(l *life) {
	for _, wait := range []time.Duration{exitLag, time.Second} {
		select {
		case <-l.over:
			return
		case <-time.After(wait):
		}
		if s.http != nil && listens(s.http.URL()) {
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

// settle waits for work that outlived its request, which would otherwise slow
// the next one and draw power in its name.
func (s *server) settle(ctx context.Context, group string, patience time.Duration) {
	if !s.current.Load().alive() {
		return
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.WaitIdle(waiting); err == nil || ctx.Err() != nil || waiting.Err() == nil {
		return
	}
	action := "later figures may include that work"
	if l := s.current.Load(); l != nil && l.over != nil {
		action = "it is restarted"
		s.stop()
	}
	s.rec.announce(trace.EventWarning, group, "server_stuck", "%s was still busy %v after a request ended; %s", s.title(), patience, action)
}

// shellWords writes a command so that its arguments can be told apart.
func shellWords(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		if word == "" || strings.ContainsAny(word, " \t\n\"'\\") {
			word = strconv.Quote(word)
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
