// Package child starts the processes of a run, such as servers and products.
// A child runs as the run's user in a process group of its own, does not inherit
// protection from the OOM killer, and leaves nothing behind: whatever it started
// ends with it, and with edgesoak, even when edgesoak is killed.
package child

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Spec says what to start.
type Spec struct {
	// Command is the program and its arguments. A program with a slash in its
	// name is relative to Dir; any other is looked up on the user's PATH.
	Command []string
	Dir     string
	// Env holds NAME=value pairs, added after DropEnv has been applied.
	Env []string
	// DropEnv holds the prefixes of inherited variables to leave out.
	DropEnv []string
	// User is who the child runs as; nil means as edgesoak itself.
	User *User
	// An *os.File is handed over as it is (see [User.Pipe]), anything else is
	// copied through a pipe, and nil is /dev/null. Stdout and Stderr may be
	// the same writer.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Linger is how long what the process started may outlive it, to finish by itself.
	Linger time.Duration
}

// Exit is how a process ended.
type Exit struct {
	Code   int            // -1 after a signal
	Signal syscall.Signal // 0 if it exited by itself
	Asked  bool           // Stop was called while it still ran
	At     time.Time      // when it ended, before the clearing up
	// Leftovers counts the processes that outlived it and had to be killed.
	Leftovers int

	pid int
}

// Success reports whether the process exited with status 0.
func (e Exit) Success() bool { return e.Code == 0 }

// Killed reports whether the process died of SIGKILL, or is a shell that
// passed on such a death of its own child.
func (e Exit) Killed() bool {
	return e.Signal == syscall.SIGKILL || e.Code == 128+int(syscall.SIGKILL)
}

// OOMKilled reports whether the kernel's OOM killer was behind this end. It
// asks killed, which may be nil, about the process's id, or about 0 when the
// victim was a program under a wrapper script.
func (e Exit) OOMKilled(killed func(pid int) bool) bool {
	if killed == nil || !e.Killed() {
		return false
	}
	if e.Signal == 0 {
		return killed(0)
	}
	return killed(e.pid)
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return fmt.Sprintf("signal %d (%s)", int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Process is a started child, with everything that it goes on to start.
type Process struct {
	pid     int
	tag     string // the entry of its environment that its descendants inherit
	started time.Time
	linger  time.Duration
	done    chan struct{}
	exit    Exit

	mu       sync.Mutex
	ended    bool      // the first process is gone
	graceEnd time.Time // until when the rest may live; zero until Stop is called or the first ends
}

// PID returns the id of the first process, which is also that of its group.
func (p *Process) PID() int { return p.pid }

// Done is closed once the process and all that it started are gone, and its
// output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for Done and says how the process ended.
func (p *Process) Exit() Exit {
	<-p.done
	return p.exit
}

// Result is what a command that ran to its end left.
type Result struct {
	Stdout, Stderr []byte
	Cut            bool // one of them was longer than the limit
	Exit           Exit
}

// Run runs a command to its end and keeps up to limit bytes of each output
// that spec does not send elsewhere. When ctx ends first, the command is
// stopped. Any end but status 0 is an error, and the result is still filled in.
func Run(ctx context.Context, spec Spec, limit int) (Result, error) {
	stdout, stderr := &head{limit: limit}, &head{limit: limit}
	if spec.Stdout == nil {
		spec.Stdout = stdout
	}
	if spec.Stderr == nil {
		spec.Stderr = stderr
	}
	process, err := Start(spec)
	if err != nil {
		return Result{Exit: Exit{Code: -1}}, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Stop(time.Second)
	}
	exit := process.Exit()
	result := Result{Stdout: stdout.kept, Stderr: stderr.kept, Cut: stdout.cut || stderr.cut, Exit: exit}
	switch {
	case exit.Asked:
		return result, fmt.Errorf("%s was stopped: %w", spec.Command[0], context.Cause(ctx))
	case !exit.Success():
		return result, fmt.Errorf("%s ended with %s", spec.Command[0], exit)
	}
	return result, nil
}

// head keeps the start of what is written to it.
type head struct {
	limit int
	kept  []byte
	cut   bool
}

func (h *head) Write(data []byte) (int, error) {
	room := h.limit - len(h.kept)
	h.cut = h.cut || len(data) > room
	h.kept = append(h.kept, data[:min(room, len(data))]...)
	return len(data), nil
}

// Tail keeps the end of what is written to it, to explain a failure. The zero
// value is ready, and it is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

const tailBytes = 512

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data[max(0, len(data)-tailBytes):]...)
	t.kept = t.kept[:copy(t.kept, t.kept[max(0, len(t.kept)-tailBytes):])]
	return len(data), nil
}

// String returns what is kept, as valid UTF-8 without space around it.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(bytes.TrimSpace(t.kept)), "")
}

var errNoCommand = errors.New("the command is empty")
