//go:build linux

package supervisor

import (
	"context"
	"os"
	"testing"

	"edgesoak/inference"
	"edgesoak/trace"
)

// goneWorker is above any id that Linux gives out.
const goneWorker = 1 << 23

// withWorker is a server whose front lives on, although its worker has gone.
type withWorker struct{ *fake }

func (withWorker) TrackWith(func(int)) {}

func (withWorker) Died() bool { return true }

func (withWorker) Leftover() error { return nil }

func (withWorker) Processes(context.Context) (inference.Processes, error) {
	return inference.Processes{PID: os.Getpid(), All: []int{os.Getpid(), goneWorker}}, nil
}

func TestADeathJustBeforeAStopIsNotPlanned(t *testing.T) {
	var last trace.Event
	s := New(withWorker{&fake{}}, Config{
		Clock: trace.NewClock(), Track: func(int) {}, OOMKilled: func(int) bool { return false },
		Emit: func(e trace.Event) { last = e }, Say: func(string) {}, Group: func() string { return "B" },
	})
	if _, err := s.Ensure(t.Context()); err != nil {
		t.Fatal(err)
	}
	if s.Stop(); last.Kind != trace.EventServerExit || last.Reason != "crash" {
		t.Errorf("%+v", last)
	}
}

func TestTheKillOfAWorkerIsBlamedOnTheRequestsThatMetIt(t *testing.T) {
	for _, killed := range []bool{true, false} {
		clock := trace.NewClock()
		s := New(withWorker{&fake{attached: true}}, Config{
			Clock: clock, Track: func(int) {}, OOMKilled: func(pid int) bool { return killed && pid == goneWorker },
		})
		instance, err := s.Ensure(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		open := trace.Request{ErrorCode: trace.ErrorStream}
		refused := trace.Request{ErrorCode: trace.ErrorHTTP, HTTPStatus: 400}
		later := trace.Request{ErrorCode: trace.ErrorHTTP, HTTPStatus: 500, SentMS: clock.Now() + 3600_000}
		for _, request := range []*trace.Request{&open, &refused, &later} {
			s.Diagnose(instance, request, false)
		}
		if (open.ErrorCode == trace.ErrorOOMKill) != killed || refused.ErrorCode != trace.ErrorHTTP || later.ErrorCode != trace.ErrorHTTP {
			t.Errorf("killed is %v: %s, %s, %s", killed, open.ErrorCode, refused.ErrorCode, later.ErrorCode)
		}
	}
}
