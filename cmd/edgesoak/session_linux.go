package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/ops/headless"
	"edgesoak/internal/plan"
	"edgesoak/internal/report"
	"edgesoak/internal/run"
	"edgesoak/internal/sys/child"
)

// session is what the verbs that record have in common: the claim on the
// board, the console, signals, and the report at the end.
type session struct {
	claim   *headless.Session
	console *console
	options run.Options
	verdict summary.Verdict
	// finished counts the runs that came to their end.
	finished int
}

// withSession claims the board for as long as body runs.
func withSession(ctx context.Context, p *plan.Plan, options run.Options, body func(context.Context, *session) error) error {
	user, err := child.LookupUser(p.User)
	if err != nil {
		return setupFailed(err)
	}
	ctx, claim, err := headless.Begin(ctx, headless.Options{Sysroot: options.Sysroot, OwnerUID: user.UID})
	if err != nil {
		return setupFailed(err)
	}
	s := &session{claim: claim, console: newConsole(), options: options}
	s.options.User, s.options.Version = user, version
	s.options.Say, s.options.Running = s.console.say, s.running
	s.options.Progress = func(status headless.Status) {
		claim.Update(func(published *headless.Status) {
			status.Running, status.Stopping, status.PID = published.Running, published.Stopping, published.PID
			*published = status
		})
		s.console.progress(status)
	}

	err = body(s.stopOnSignal(ctx), s)

	var exit *exitError
	var failure error
	if errors.As(err, &exit) {
		failure = exit.cause
	}
	claim.End(string(s.verdict), failure)
	return err
}

func (s *session) running() {
	if headless.Detached() {
		s.console.clear() // the terminal is about to be let go
	}
	s.claim.Running()
}

// stopOnSignal ends the run in order on the first signal, and at once on a
// second Ctrl-C. A lost terminal or reader stops nothing: the run is worth more.
func (s *session) stopOnSignal(ctx context.Context) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	// Unlike signal.Ignore, this is not handed down to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		first := <-signals
		stop(fmt.Errorf("stopped by a signal (%v)", first))
		s.console.say("stopping and sealing the record; Ctrl-C again quits at once")
		for again := range signals {
			if again == syscall.SIGINT {
				os.Exit(exitInconclusive)
			}
		}
	}()
	return ctx
}

// conclude reports on a finished recording, prints its folder, and gives the verb's result.
func (s *session) conclude(dir string, runErr error) error {
	s.console.clear()
	if dir == "" {
		return setupFailed(runErr)
	}
	defer fmt.Println(dir)
	s.claim.Update(func(status *headless.Status) { status.Phase = "analysing" })
	result, err := report.Read(dir, "html")
	if err == nil {
		if s.verdict = result.Verdict; result.Complete {
			s.finished++
		}
		if err := result.Save(); err != nil {
			s.console.say(fmt.Sprintf("%v; 'edgesoak report' can still make the report", err))
			s.console.clear()
		}
	}
	switch {
	case runErr != nil:
		return setupFailed(runErr)
	case err != nil:
		return &exitError{exitInconclusive, err}
	}
	// With nobody left to read it, the verdict still stands.
	_ = result.Write(os.Stdout, "text", screen())
	return resultExit(result.Summary)
}
