//go:build linux

package supervisor

import (
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// fake is a server on the test's virtual clock, and the record that is kept of it.
type fake struct {
	attached bool

	mu       sync.Mutex
	loadTime time.Duration
	refusal  error
	busyFor  time.Duration
	oom      bool
	pid      int
	exited   chan struct{}
	signal   syscall.Signal
	record   []string
}

func (f *fake) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) Start(_ context.Context, launched func(int)) (launch inference.Launch, err error) {
	var loadTime time.Duration
	f.with(func() {
		if loadTime, err = f.loadTime, f.refusal; !f.attached {
			f.pid++
			launch, f.exited, f.signal = inference.Launch{PID: f.pid, Command: []string{"serve", "a b"}}, make(chan struct{}), 0
		}
	})
	if !f.attached {
		launched(launch.PID)
	}
	if time.Sleep(loadTime); err != nil {
		f.die(syscall.SIGABRT)
	}
	return launch, err
}

func (f *fake) die(signal syscall.Signal) {
	f.with(func() {
		if f.exited != nil && f.signal == 0 {
			f.signal = signal
			close(f.exited)
		}
	})
}

func (f *fake) Stop() { f.die(syscall.SIGTERM) }

func (f *fake) Exited() (exited <-chan struct{}) {
	f.with(func() { exited = f.exited })
	return exited
}

func (f *fake) Exit() (description string, signal syscall.Signal) {
	f.with(func() { signal = f.signal })
	return child.Exit{Signal: signal}.String(), signal
}

func (f *fake) WaitIdle(ctx context.Context) error {
	select {
	case <-time.After(f.busyFor):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *fake) note(line string) { f.with(func() { f.record = append(f.record, line) }) }

func (f *fake) wantRecord(t *testing.T, want string) {
	t.Helper()
	synctest.Wait()
	f.with(func() {
		if got := strings.Join(f.record, ", "); got != want {
			t.Errorf("on record: %s\nwant:      %s", got, want)
		}
	})
}

// supervised runs a test on a virtual clock, with a server that has been started.
func supervised(t *testing.T, f *fake, test func(t *testing.T, s *Supervisor, first *Instance)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config := Config{
			Name: "main", Title: "engine main", Clock: trace.NewClock(),
			Emit: func(e trace.Event) {
				f.note(strings.TrimSpace(strings.TrimPrefix(string(e.Kind), "server_") + " " + e.Reason))
			},
			Say: func(string) {}, Warn: func(_, code, _ string) { f.note(code) },
			Group: func() string { return "B" }, Track: func(int) {}, OOMKilled: func(int) bool { return f.oom },
		}
		if f.attached {
			config.URL = func() string { return "http://board.invalid" } // only parsed
		}
		s := New(f, config)
		first, err := s.Ensure(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		test(t, s, first)
		s.Stop()
		time.Sleep(time.Minute)
	})
}

func TestCallersShareOneInstanceAndAStopIsPlanned(t *testing.T) {
	f := &fake{}
	supervised(t, f, func(t *testing.T, s *Supervisor, first *Instance) {
		if again, _ := s.Ensure(t.Context()); again != first || !first.Launched() {
			t.Errorf("got %+v after %+v", again, first)
		}
		s.Stop()
		time.Sleep(time.Minute)
		if first.Alive() || s.Current() != nil {
			t.Error("it runs after Stop")
		}
		f.wantRecord(t, "start, ready, exit planned")
	})
}

func TestADeathIsNamedAndTheServerRestartedAfterAPause(t *testing.T) {
	for reason, c := range map[string]struct {
		signal syscall.Signal
		oom    bool
		code   trace.ErrorCode
	}{
		"crash":    {syscall.SIGSEGV, true, trace.ErrorEngineExit}, // the OOM kill was another's
		"killed":   {syscall.SIGKILL, false, trace.ErrorEngineExit},
		"oom_kill": {syscall.SIGKILL, true, trace.ErrorOOMKill},
	} {
		f := &fake{oom: c.oom}
		supervised(t, f, func(t *testing.T, s *Supervisor, first *Instance) {
			// The connection breaks before the exit is known.
			time.AfterFunc(50*time.Millisecond, func() { f.die(c.signal) })
			request := trace.Request{ErrorCode: trace.ErrorTransport, Error: "reset"}
			if !s.Diagnose(first, &request, true) || request.ErrorCode != c.code || !strings.HasSuffix(request.Error, "; reset") {
				t.Errorf("%s: %+v", reason, request)
			}
			died := time.Now()
			if err := s.Recover(t.Context(), first); err != nil || time.Since(died) != restartPause || !s.Current().Alive() {
				t.Errorf("%s: back after %v with %v", reason, time.Since(died), err)
			}
			f.wantRecord(t, "start, ready, exit "+reason+", start, ready")
		})
	}
}

func TestALiveServerIsNotBlamed(t *testing.T) {
	supervised(t, &fake{}, func(t *testing.T, s *Supervisor, first *Instance) {
		request := trace.Request{ErrorCode: trace.ErrorTruncated}
		if s.Diagnose(first, &request, true) || request.ErrorCode != trace.ErrorTruncated || s.Recover(t.Context(), first) != nil {
			t.Errorf("%+v", request)
		}
	})
}

func TestAFailedRestartIsReportedAndMayBeTriedAgain(t *testing.T) {
	f := &fake{}
	supervised(t, f, func(t *testing.T, s *Supervisor, first *Instance) {
		refusal := errors.New("no memory for the model")
		f.with(func() { f.refusal = refusal })
		f.die(syscall.SIGKILL)
		synctest.Wait()
		if err := s.Recover(t.Context(), first); !errors.Is(err, refusal) {
			t.Errorf("got %v", err)
		}
		f.with(func() { f.refusal = nil })
		if _, err := s.Ensure(t.Context()); err != nil {
			t.Error(err)
		}
		f.wantRecord(t, "start, ready, exit killed, start, exit crash, start, ready")
	})
}

func TestAColdInstanceIsNotRestarted(t *testing.T) {
	f := &fake{}
	supervised(t, f, func(t *testing.T, s *Supervisor, _ *Instance) {
		s.Stop()
		if _, err := s.StartCold(t.Context()); err != nil {
			t.Fatal(err)
		}
		f.die(syscall.SIGKILL)
		time.Sleep(time.Minute)
		f.wantRecord(t, "start, ready, exit planned, start, ready, exit killed")
	})
}

func TestDrainWaitsAndStopsOnlyAStuckServerOfOurs(t *testing.T) {
	for _, c := range []struct {
		f      *fake
		idle   bool
		took   time.Duration
		record string
	}{
		{&fake{busyFor: 5 * time.Second}, true, 5 * time.Second, "start, ready"},
		{&fake{busyFor: time.Hour}, false, time.Minute, "start, ready, exit planned, server_stuck"},
		{&fake{busyFor: time.Hour, attached: true}, false, time.Minute, "server_stuck"},
	} {
		supervised(t, c.f, func(t *testing.T, s *Supervisor, _ *Instance) {
			began := time.Now()
			if idle := s.Drain(t.Context(), "B", time.Minute); idle != c.idle || time.Since(began) != c.took {
				t.Errorf("idle is %v after %v, want %v after %v", idle, time.Since(began), c.idle, c.took)
			}
			c.f.wantRecord(t, c.record)
		})
	}
}

func TestAnAttachedServerIsNewOnlyIfItWasReallyAway(t *testing.T) {
	f := &fake{attached: true}
	supervised(t, f, func(t *testing.T, s *Supervisor, first *Instance) {
		if err := s.Recover(t.Context(), first); err != nil || s.Current() != first {
			t.Errorf("one dropped connection made a new instance, or %v", err)
		}
		f.with(func() { f.loadTime = 5 * time.Second })
		time.AfterFunc(time.Second, func() {
			if first.Alive() {
				t.Error("it counts as alive while it is away")
			}
		})
		if err := s.Recover(t.Context(), first); err != nil || s.Current() == first || !s.Current().Alive() {
			t.Errorf("no new instance after an absence, or %v", err)
		}
		f.with(func() { f.refusal = errors.New("refused") })
		if err := s.Recover(t.Context(), s.Current()); err == nil || !strings.Contains(err.Error(), "engine main did not come back") {
			t.Errorf("got %v", err)
		}
		f.wantRecord(t, "")
	})
}
