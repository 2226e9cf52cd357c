//go:build linux

package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// fakeHost is an attached server whose runner is a real process. Like Ollama, it
// goes on listing a model whose runner has died.
type fakeHost struct {
	fake
	t      *testing.T
	runner *exec.Cmd
	listed bool
	loads  int
}

func (h *fakeHost) RunnerFile() string {
	return fmt.Sprintf("weights-%d-%p", os.Getpid(), h)
}

func (h *fakeHost) Load(context.Context) error {
	if h.runner != nil {
		return nil
	}
	h.runner = exec.CommandContext(h.t.Context(), "sh", "-c", "read line", "--model", h.RunnerFile())
	if _, err := h.runner.StdinPipe(); err != nil {
		return err
	}
	h.listed, h.loads = true, h.loads+1
	err := h.runner.Start()
	for err == nil && len(procfs.FindByFile("--model", h.RunnerFile())) == 0 {
		time.Sleep(time.Millisecond)
	}
	return err
}

func (h *fakeHost) kill() {
	_ = h.runner.Process.Kill()
	_ = h.runner.Wait()
	h.runner = nil
}

func (h *fakeHost) Unload(context.Context) error {
	h.kill()
	h.listed = false
	return nil
}

func (h *fakeHost) Resident(context.Context) (loaded, known bool) { return h.listed, true }

func (h *fakeHost) Start(context.Context, func(int)) (inference.Launch, error) {
	return inference.Launch{}, nil
}

func TestTheEndOfARunnerIsToldAndBringsANewInstance(t *testing.T) {
	for name, c := range map[string]struct {
		oom, unloaded, inRequest bool
		record                   string
		code                     trace.ErrorCode
	}{
		"killed in a request":              {inRequest: true, record: "server_exit crash", code: trace.ErrorEngineExit},
		"killed for memory in a request":   {inRequest: true, oom: true, record: "server_exit oom_kill", code: trace.ErrorOOMKill},
		"killed between requests":          {record: "server_exit crash"},
		"killed for memory while it idles": {oom: true, record: "server_exit oom_kill"},
		"unloaded":                         {unloaded: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := &fakeHost{t: t}
			var pid int
			s := New(h, Config{
				Title: "engine main", Clock: trace.NewClock(), URL: func() string { return "http://127.0.0.1:0" }, // only parsed
				Emit: func(e trace.Event) { h.note(string(e.Kind) + " " + e.Reason) }, Say: func(string) {}, Warn: func(_, _, _ string) {},
				Group: func() string { return "B" }, Track: func(int) {}, OOMKilled: func(victim int) bool { return c.oom && victim == pid },
			})
			first, err := s.Ensure(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			pid = h.runner.Process.Pid
			broken := trace.Request{Status: trace.StatusError, ErrorCode: trace.ErrorTruncated}
			if again, _ := s.Ensure(t.Context()); s.Diagnose(first, &broken, true) || again != first {
				t.Errorf("a runner that lives was blamed: %+v", broken)
			}

			if c.unloaded {
				_ = h.Unload(t.Context())
			} else {
				h.kill()
			}
			if c.inRequest && (!s.Diagnose(first, &broken, true) || broken.ErrorCode != c.code) {
				t.Errorf("%+v", broken)
			}
			next, err := s.Ensure(t.Context())
			if record := strings.Join(h.record, ", "); err != nil || next == first || h.loads != 2 || record != c.record ||
				(s.Unloads(t.Context()) == 1) != c.unloaded {
				t.Errorf("%d loads, %d unloads, on record %q: %v", h.loads, s.Unloads(t.Context()), record, err)
			}
			h.kill()
		})
	}
}
