package inference

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"edgesoak/inference/internal/driver"
	"edgesoak/inference/internal/locate"
	"edgesoak/inference/internal/wire"
	"edgesoak/internal/sys/alarm"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/container"
)

const (
	defaultReadyTimeout = 10 * time.Minute
	// stopGrace is how long SIGTERM gets. An idle server needs a tenth of a
	// second; one with an open request may never act on it.
	stopGrace = 5 * time.Second
	// Readiness is asked after a hundredth of the time waited so far, within these
	// bounds, and as soon as the server prints a line.
	minReadyPause = 2 * time.Millisecond
	maxReadyPause = 100 * time.Millisecond
	// readyPatience bounds one such question.
	readyPatience = 10 * time.Second
)

// Launch describes one start of a server. An attached one has no PID or Command.
type Launch struct {
	LaunchMS, ReadyMS float64
	PID               int
	Command           []string
	// Env holds the NAME=value pairs that were set for the server, its key among them. Of two with one name, the later holds.
	Env []string
}

// Start launches the server, calls launched (unless it is nil) with the new
// process, and waits until the server is ready. For an attached server it only
// waits. If another program takes the port first, the server is launched again
// on another, and launched is called again. Start may be called again after an
// exit or [Server.Stop]. After an error nothing is left running, and the Launch
// holds what there was.
func (s *Server) Start(ctx context.Context, launched func(pid int)) (Launch, error) {
	if s.attached() {
		launch := Launch{LaunchMS: s.clock.Now()}
		if err := s.awaitReady(ctx, nil, nil); err != nil {
			return launch, s.explain(fmt.Errorf("%s: %w", s.URL(), err))
		}
		launch.ReadyMS = s.clock.Now()
		return launch, nil
	}

	for try := 1; ; try++ {
		launch, err := s.startProcess(ctx, launched)
		if err == nil {
			return launch, nil
		}
		if !errors.Is(err, errPortLost) || try == mostPorts {
			return launch, s.explain(err)
		}
		s.port = 0
	}
}

// startProcess makes one try at starting the server.
func (s *Server) startProcess(ctx context.Context, launched func(pid int)) (Launch, error) {
	s.Stop()
	if err := s.Leftover(); err != nil {
		return Launch{}, err // it would share the device with the next one
	}
	s.connected = false
	reader, _ := s.driver.(driver.LogReader)
	launch, life, err := s.launch(ctx, newOutput(s.spec.Log, reader))
	if err != nil {
		return launch, err
	}
	if launched != nil {
		launched(launch.PID)
	}
	err = s.awaitReady(ctx, life.process, life.output.printed)
	readyMS := s.clock.Now()
	if err == nil && !life.follow.InContainer(ctx) {
		err = s.checkPortOwner(ctx, life.process)
	}
	if err != nil {
		go life.watch(nil)
		life.stop(time.Second)
		if ctx.Err() != nil {
			return launch, err
		}
		return launch, s.explainFailure(life, err)
	}
	launch.ReadyMS = readyMS
	found, err := life.follow.Find(ctx)
	s.setFound(found, err)
	go func() { life.watch(s.servingProcesses(found)) }() // a cold request is waiting
	return launch, nil
}

func (s *Server) explainFailure(life *life, err error) error {
	err = fmt.Errorf("%w%s", err, s.commandAdvice(life))
	if s.spec.Port == 0 && life.leftover == nil && s.lostPort(life) {
		err = fmt.Errorf("%w %d: %w", errPortLost, s.port, err)
	}
	if details := strings.Join(append(s.Warnings(), life.output.telling()...), "\n  "); details != "" {
		err = fmt.Errorf("%w\n  %s", err, details)
	}
	return errors.Join(err, s.Leftover())
}

func (s *Server) launch(ctx context.Context, output *output) (Launch, *life, error) {
	if err := s.choosePort(); err != nil {
		return Launch{}, nil, err
	}
	spec, err := s.launchCommand(ctx)
	if err != nil {
		return Launch{}, nil, err
	}
	follow, err := locate.Begin(ctx, locate.Plan{
		Program: spec, Runtime: s.runtime, Label: s.label, Stop: s.fill(s.spec.Stop), Log: output, Port: s.port, Track: s.track,
	}, s.current() == nil)
	if err != nil {
		return Launch{}, nil, err
	}
	if s.spec.Port != 0 && !isFree(s.port) {
		return Launch{}, nil, errors.Join(fmt.Errorf("port %d is taken; stop what listens there, or attach to it with url", s.port), follow.End())
	}
	spec.Stdout, spec.Stderr = output, output
	child.Prepare()

	launch := Launch{Command: container.WithoutLabel(spec.Command), Env: spec.Env, LaunchMS: s.clock.Now()}
	process, err := child.Start(spec)
	if err != nil {
		return launch, nil, errors.Join(err, follow.End())
	}
	launch.PID = process.PID()
	follow.Follow(process)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life = &life{process: process, output: output, follow: follow, ended: make(chan struct{}), cleared: make(chan struct{})}
	return launch, s.life, nil
}

// awaitReady asks until the server is ready. An attached one has no process and prints nothing.
func (s *Server) awaitReady(ctx context.Context, process *child.Process, printed <-chan struct{}) error {
	limit := cmp.Or(s.spec.ReadyTimeout, defaultReadyTimeout)
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var exited <-chan struct{}
	if process != nil {
		exited = process.Done()
		go func() { // whatever else has the port may never answer
			select {
			case <-exited:
				cancel()
			case <-waiting.Done():
			}
		}()
	}
	lastAnswer := errors.New("no reply")
	pause := alarm.New() // Go's own timers are late, and a pause is the error of the start-up time
	defer pause.Stop()
	for start := time.Now(); ; {
		asking, stopAsking := context.WithTimeout(waiting, readyPatience)
		err := s.askReady(asking)
		if asking.Err() == nil {
			lastAnswer = err
			s.connected = s.connected || !dialFailed(err)
		}
		stopAsking()
		if err == nil {
			return nil
		}
		if err := s.hopeless(err, time.Since(start)); err != nil {
			return err
		}

		answered := time.Now()
		pause.Wait(waiting, answered.Add(minReadyPause))
		pause.Set(answered.Add(min(time.Since(start)/100, maxReadyPause)))
		select {
		case <-waiting.Done():
			select {
			case <-exited:
				return endedEarly(process)
			default:
				return s.neverReady(ctx, limit, lastAnswer)
			}
		case <-printed:
		case <-pause.C:
		}
	}
}

func endedEarly(process *child.Process) error {
	return fmt.Errorf("it ended with %s before it was ready", process.Exit())
}

func (s *Server) askReady(ctx context.Context) error {
	if err := s.client.CheckScheme(ctx); err != nil {
		return err
	}
	return s.driver.Ready(ctx)
}

// attachPatience is how long an attached server may refuse connections, unless
// the plan sets a ready_timeout: a wrong port should not cost ten minutes.
const attachPatience = 5 * time.Second

// hopeless returns an error if waiting longer would not help.
func (s *Server) hopeless(err error, waited time.Duration) error {
	switch {
	case errors.As(err, new(driver.Fatal)), errors.As(err, new(*wire.AddressError)):
		return err
	case keyRefused(err):
		return s.keyAdvice(err)
	case s.spec.ReadyTimeout == 0 && waited > attachPatience:
		if absent := s.absence(err); absent != nil {
			return fmt.Errorf("%w; to wait for a server that starts later, set ready_timeout", absent)
		}
	}
	return nil
}

// absence returns the fix if err shows that no server is behind an attached url.
func (s *Server) absence(err error) error {
	switch {
	case !s.attached():
	case dialFailed(err):
		return fmt.Errorf("nothing answers there (%w); start the server, or correct the url", err)
	case wire.HungUp(err):
		return fmt.Errorf("it hangs up (%w); check the url's port, and whether it should begin with http:// or https://", err)
	}
	return nil
}

func dialFailed(err error) bool {
	operation, failed := errors.AsType[*net.OpError](err)
	return failed && operation.Op == "dial"
}

// neverReady says why the wait ended. More time is advised only to a server that may use it.
func (s *Server) neverReady(ctx context.Context, limit time.Duration, lastAnswer error) error {
	switch absent := s.absence(lastAnswer); {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		return cmp.Or(absent, fmt.Errorf("it is not ready (last answer: %w); %w", lastAnswer, context.Cause(ctx)))
	case absent != nil:
		return fmt.Errorf("after %v, %w", limit, absent)
	}
	return fmt.Errorf("it was not ready within %v (last answer: %w); raise ready_timeout if it needs longer", limit, lastAnswer)
}

func keyRefused(err error) bool {
	var refusal *wire.StatusError
	return errors.As(err, &refusal) && (refusal.Code == http.StatusUnauthorized || refusal.Code == http.StatusForbidden)
}

func (s *Server) keyAdvice(err error) error {
	if s.spec.APIKey == "" {
		return fmt.Errorf("it wants an API key (%w); put the key in a variable, and name that with api_key_env", err)
	}
	return fmt.Errorf("it refused the key from api_key_env (%w)", err)
}

func (s *Server) current() *life {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life
}

// Stop ends a launched server, with SIGKILL if SIGTERM does not, and returns
// when it is gone. End open requests first: a server may wait for them.
func (s *Server) Stop() {
	s.client.CloseIdle()
	if life := s.current(); life != nil {
		life.stop(stopGrace)
	}
}

// Exited returns a channel that is closed once the latest process has ended, for
// whatever reason. It is nil for an attached server, and before the first Start.
func (s *Server) Exited() <-chan struct{} {
	if life := s.current(); life != nil {
		return life.ended
	}
	return nil
}

// Exit says how the latest process ended, and by which signal if by one. After
// a crash the description quotes the last complaint in its log. While the
// process runs, or if there is none, the description is empty.
func (s *Server) Exit() (description string, signal syscall.Signal) {
	life := s.current()
	if life == nil {
		return "", 0
	}
	select {
	case <-life.process.Done():
	default:
		return "", 0
	}
	if life.outlived.Load() {
		return "the process that served is gone, although its command went on", 0
	}
	exit := life.process.Exit()
	if exit.Killed() { // through a wrapper script too
		return exit.String(), syscall.SIGKILL
	}
	if s.leftForeground(life) {
		return exit.String() + foregroundAdvice, exit.Signal
	}
	if _, complaints := life.output.last(); len(complaints) > 0 && !exit.Asked && !exit.Success() {
		return fmt.Sprintf("%s, after logging %q", exit, complaints[len(complaints)-1]), exit.Signal
	}
	return exit.String(), exit.Signal
}
