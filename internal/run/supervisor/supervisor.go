//go:build linux

// Package supervisor looks after one server: it starts it, notices its death,
// restarts it, waits for it to drain, and puts each of these on record.
package supervisor

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// Server is an inference server, or the product's own program.
type Server interface {
	// Start returns when the server is ready. A Launch with no PID means that
	// there is no process of ours to watch.
	Start(ctx context.Context, launched func(pid int)) (inference.Launch, error)
	Stop()
	Exited() <-chan struct{}
	Exit() (description string, signal syscall.Signal)
	WaitIdle(ctx context.Context) error
}

// Config names a server and says who hears about it. No callback may block.
type Config struct {
	Name  string // the source of its events
	Title string // for messages, such as "engine main"
	// URL gives the address of a server that speaks HTTP, and is nil for any other.
	URL func() string
	// PerRequest is set where each request has a process of its own. Those starts are not recorded.
	PerRequest bool

	Clock trace.Clock
	Emit  func(trace.Event)
	Say   func(message string)
	// Warn puts a warning on record, and says it.
	Warn func(group, code, message string)
	// Group names the group that is running now.
	Group func() string
	// Track is given each process whose memory is the server's. A pid of 0 takes back those before it.
	Track func(pid int)
	// OOMKilled reports whether the kernel killed a process for memory. A pid of 0 is any process.
	OOMKilled func(pid int) bool
}

// Supervisor keeps one server running. Any method may be called at any time.
type Supervisor struct {
	server Server
	config Config

	starting    sync.Mutex // held across a whole start or stop
	keepRunning bool       // restart it when it dies
	current     atomic.Pointer[Instance]
	command     atomic.Pointer[[]string]
	untracked   sync.Once

	unloads atomic.Int64
	// What has been seen of a host's runners: that they can be found, and that they are its descendants.
	seesRunners, runnersDescend atomic.Bool
}

// New starts nothing.
func New(server Server, config Config) *Supervisor {
	if finder, ok := server.(finder); ok {
		finder.TrackWith(config.Track)
	}
	return &Supervisor{server: server, config: config}
}

// Title names the server in a message.
func (s *Supervisor) Title() string { return s.config.Title }

// Current returns the latest instance, which may have died. It is nil while the server is stopped.
func (s *Supervisor) Current() *Instance { return s.current.Load() }

// Command returns the command of the latest launch, even a failed one.
func (s *Supervisor) Command() []string {
	if command := s.command.Load(); command != nil {
		return *command
	}
	return nil
}

// Ensure returns the running instance, after starting one and loading its model if need be.
// Until [Supervisor.Stop] or the end of ctx, the server is restarted when it dies.
func (s *Supervisor) Ensure(ctx context.Context) (*Instance, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.keepRunning = true
	instance, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	return s.loadModel(ctx, instance)
}

// StartCold follows [Supervisor.Stop]. Its instance is not restarted if it dies.
func (s *Supervisor) StartCold(ctx context.Context) (*Instance, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	return s.start(ctx)
}

func (s *Supervisor) start(ctx context.Context) (*Instance, error) {
	if running := s.Current(); running.Alive() {
		return running, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// This goes on record first, since loading a model is when a weak supply gives way.
	launch, err := s.server.Start(ctx, func(pid int) {
		if _, tracksItself := s.server.(finder); !tracksItself {
			s.config.Track(pid)
		}
		if !s.config.PerRequest {
			s.config.Emit(trace.Event{ElapsedMS: s.config.Clock.Now(), Kind: trace.EventServerStart, Source: s.config.Name, PID: pid})
		}
	})
	if launch.Command != nil {
		s.command.Store(&launch.Command)
	}
	instance := &Instance{Launch: launch, process: new(process)}
	if err != nil {
		if launch.PID != 0 && ctx.Err() == nil {
			s.noteExit(instance)
			if instance.code == trace.ErrorOOMKill {
				err = errors.Join(errors.New(instance.cause), err)
			}
		}
		return nil, err
	}
	s.findProcesses(ctx, instance)
	if launch.PID != 0 {
		s.config.Emit(trace.Event{ElapsedMS: launch.ReadyMS, Kind: trace.EventServerReady, Source: s.config.Name,
			PID: launch.PID, Message: shellWords(launch.Command)})
		instance.exited, instance.restarted = make(chan struct{}), make(chan struct{})
		go s.restartOnExit(ctx, instance, s.server.Exited())
	}
	s.current.Store(instance)
	return instance, nil
}

// restartPause keeps a server that dies at once from being restarted without rest.
const restartPause = time.Second

func (s *Supervisor) restartOnExit(ctx context.Context, instance *Instance, exited <-chan struct{}) {
	defer close(instance.restarted)
	<-exited
	s.noteExit(instance)
	close(instance.exited)
	if instance.planned.Load() {
		return
	}
	s.config.Say(instance.cause)

	alarm.Sleep(ctx, restartPause)
	s.starting.Lock()
	defer s.starting.Unlock()
	if current := s.Current(); s.keepRunning && current != nil && current.process == instance.process {
		_, instance.restartErr = s.start(ctx)
	}
}

// Recover waits until a server that was found down, or that dropped a
// connection, is back. It returns an error if the server did not come back.
func (s *Supervisor) Recover(ctx context.Context, failed *Instance) error {
	switch {
	case failed == nil:
		_, err := s.Ensure(ctx)
		return err
	case !failed.Launched():
		return s.Reconnect(ctx, failed)
	case failed.Alive():
		return nil
	}
	select {
	case <-failed.restarted:
		return failed.restartErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Stop ends the server, and returns when its exit is on record.
func (s *Supervisor) Stop() {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.keepRunning = false
	instance := s.current.Swap(nil)
	if instance == nil {
		return
	}
	select {
	case <-s.server.Exited(): // by itself, a moment ago
	default:
		finder, isFinder := s.server.(finder)
		instance.planned.Store(!isFinder || !finder.Died())
	}
	s.server.Stop()
	if instance.Launched() {
		<-instance.exited
	}
	s.noteLeftover()
}

// Drain waits for work that outlived its request, which would otherwise slow
// the next one and draw power in its name. A server that is still busy after
// patience is stopped if it is ours, and the group gets a warning. Drain
// reports whether the server was seen to be idle.
func (s *Supervisor) Drain(ctx context.Context, group string, patience time.Duration) bool {
	if !s.Current().Alive() {
		return false
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.server.WaitIdle(waiting); err == nil || ctx.Err() != nil || waiting.Err() == nil {
		return err == nil
	}
	action := "later figures may include that work"
	if s.Current().Launched() {
		action = "it is restarted"
		s.Stop()
	}
	s.config.Warn(group, "server_stuck", s.Title()+" was still busy "+patience.String()+" after a request ended; "+action)
	return false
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
