package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/plan"
	"edgesoak/internal/report"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/run/live"
	"edgesoak/internal/run/series"
	"edgesoak/internal/search"
	"edgesoak/internal/sys/child"
)

// session is what the verbs that record have in common: the claim on the
// board, the console, signals, and the report at the end.
type session struct {
	claim   *headless.Session
	console *console
	options run.Options
	live    plan.Live
	metrics *live.Publisher
}

// withSession claims the board for as long as body runs.
func withSession(ctx context.Context, p *plan.Plan, options run.Options, body func(context.Context, *session) series.Outcome) error {
	user, err := child.LookupUser(p.User)
	if err != nil {
		return setupFailed(err)
	}
	ctx, claim, err := headless.Begin(ctx, headless.Options{Sysroot: options.Sysroot, OwnerUID: user.UID})
	if err != nil {
		return setupFailed(err)
	}
	s := &session{claim: claim, console: newConsole(), options: options, live: p.Live}
	s.options.User, s.options.Version = user, version
	s.options.Say, s.options.Running = s.console.say, s.running
	s.options.Progress = func(status headless.Status) {
		claim.Update(func(published *headless.Status) {
			status.Running, status.Stopping, status.PID = published.Running, published.Stopping, published.PID
			status.Simulated = status.Simulated || published.Simulated // between runs, a series does not know
			*published = status
		})
		s.console.progress(status)
		s.options.Live.Progress(status)
	}
	ctx = s.stopOnSignal(ctx)
	if err := live.CheckOnEnd(p.Live, user); err != nil {
		s.console.say(err.Error())
	}
	if s.metrics, err = live.Publish(p.Live, s.console.say); err != nil {
		return s.end(ctx, series.Outcome{SetupFailed: true, Err: err})
	}
	s.options.Live = s.metrics.Monitor
	return s.end(ctx, body(ctx, s))
}

// end is the one place that every ending of a run or a series comes through,
// after its reports are written. It frees the board and gives the verb's result.
func (s *session) end(ctx context.Context, outcome series.Outcome) error {
	result := exitOf(outcome)
	ending := live.Ending{Verdict: string(cmp.Or(outcome.Verdict, summary.Measured)), Folder: outcome.Folder}
	if exit, failed := errors.AsType[*exitError](result); failed {
		ending.Verdict, ending.ExitCode = string(cmp.Or(outcome.Verdict, summary.Inconclusive)), exit.code
	}
	s.metrics.End(ctx, ending.Verdict)
	s.claim.End(string(outcome.Verdict), outcome.Err)
	if err := live.OnEnd(s.live, s.options.User, ending); err != nil {
		s.console.say(err.Error())
	}
	s.console.clear()
	return result
}

func exitOf(outcome series.Outcome) error {
	switch {
	case outcome.SetupFailed:
		return setupFailed(outcome.Err)
	case outcome.Err != nil || outcome.Verdict == "" && !outcome.Complete:
		return &exitError{exitInconclusive, outcome.Err}
	}
	return verdictExit(string(outcome.Verdict))
}

// runSeries makes the runs that are left of a repeat or a search, new or resumed.
func (s *session) runSeries(ctx context.Context, runs *series.Series) series.Outcome {
	host := series.Host{Options: s.options, Conclude: s.conclude}
	if runs.Grid != nil {
		return (&search.Search{Series: runs}).Run(ctx, host, s.showSearch)
	}
	return runs.RunRepeats(ctx, host)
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
				if _, err := knobs.Restore(s.options.Sysroot, s.console.say); err != nil {
					s.console.say(err.Error())
				}
				os.Exit(exitInconclusive)
			}
		}
	}()
	return ctx
}

// conclude reports on a finished recording, and prints its folder.
func (s *session) conclude(dir string, runErr error) series.Outcome {
	s.console.clear()
	outcome := series.Outcome{Folder: dir, SetupFailed: errors.As(runErr, new(run.SetupError)), Err: runErr}
	if dir == "" {
		return outcome
	}
	defer fmt.Println(dir)
	s.claim.Update(func(status *headless.Status) { status.Phase = "analysing" })
	result, err := report.Read(dir, "html")
	if err != nil {
		outcome.Err = cmp.Or(runErr, err)
		return outcome
	}
	outcome.Verdict, outcome.Complete = result.Verdict, result.Complete
	if err := result.Save(); err != nil {
		s.console.say(fmt.Sprintf("%v; 'edgesoak report' can still make the report", err))
		s.console.clear()
	}
	if runErr == nil {
		// With nobody left to read it, the verdict still stands.
		_ = result.Ending().Text(os.Stdout, screen())
	}
	return outcome
}
