package product

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// stopGrace is how long a product or background task has to act on SIGTERM.
const stopGrace = 2 * time.Second

// Spec describes the product's own program. All but Command may be left out.
type Spec struct {
	Command []string
	Dir     string
	Env     []string // NAME=value
	User    *child.User
	// Resident keeps one process for all requests, in place of one for each.
	Resident bool
	// ReadyTimeout bounds the wait for a resident product; 0 means ten minutes.
	ReadyTimeout time.Duration
	// ServerURL is asked when a resident product starts. Requests bring their own.
	ServerURL func() string
	Marks     *Marks
	// Log takes the product's standard error, in whole lines, from several goroutines.
	Log io.Writer
	// Killed settles whether the OOM killer ended a process: see memwatch.
	Killed func(pid int) bool
	// OnEvent gets a warning, once for each kind, when the product misbehaves.
	OnEvent func(trace.Event)
}

// Command is the product's own program. Start and Stop must not be called at
// the same time; every other method may be called at any time.
type Command struct {
	spec   Spec
	clock  trace.Clock
	warned sync.Map

	mu       sync.Mutex
	resident *resident
	onLaunch func(pid int)
}

// NewCommand checks that the program is there, and starts nothing.
func NewCommand(spec Spec, clock trace.Clock) (*Command, error) {
	c := &Command{spec: spec, clock: clock}
	if _, err := c.childSpec("").LookPath(); err != nil {
		return nil, fmt.Errorf("the product's command: %w", err)
	}
	return c, nil
}

func (c *Command) serverURL() string {
	if c.spec.ServerURL == nil {
		return ""
	}
	return c.spec.ServerURL()
}

func (c *Command) childSpec(serverURL string, env ...string) child.Spec {
	if serverURL != "" {
		env = append(env, EnvServerURL+"="+serverURL)
	}
	return child.Spec{
		Command: c.spec.Command, Dir: c.spec.Dir, User: c.spec.User,
		DropEnv: []string{EnvServerURL + "=", EnvRequestID + "=", EnvMarkSocket + "=", envAudio + "="},
		Env:     slices.Concat(c.spec.Env, markEnvironment(c.spec.Marks), env),
	}
}

// markEnvironment tells a program where to send marks, and how to run edgesoak mark.
func markEnvironment(marks *Marks) []string {
	if marks == nil {
		return nil
	}
	self := child.Self()
	return []string{EnvMarkSocket + "=" + marks.Path(), "EDGESOAK_BINARY=" + self[len(self)-1]}
}

func (c *Command) launched(process *child.Process) {
	c.mu.Lock()
	onLaunch := c.onLaunch
	c.mu.Unlock()
	if onLaunch != nil {
		onLaunch(process.PID())
	}
}

func (c *Command) warn(code, message string) {
	if _, before := c.warned.LoadOrStore(code, true); !before && c.spec.OnEvent != nil {
		c.spec.OnEvent(trace.Event{ElapsedMS: c.clock.Now(), Kind: trace.EventWarning, Source: "product", Reason: code, Message: message})
	}
}

// Do makes one request, once. It fills in the record's id, outcome, stamps,
// gaps, counts and answer. The status is cancelled if ctx ends first, and
// timeout if call.Timeout passes. serverURL is the address of the engine that is to answer.
func (c *Command) Do(ctx context.Context, call inference.Call, serverURL string) trace.Request {
	child.Prepare()
	// Putting a request together is not the product's time, and with images it takes long.
	var line []byte
	var env []string
	var err error
	if c.spec.Resident {
		line, err = encodeQuestion(call, serverURL)
	} else {
		env = c.callEnvironment(call)
	}
	if call.Ready != nil {
		call.Ready()
	}
	if c.spec.Marks != nil {
		c.spec.Marks.Expect(call.ID)
	}
	row := trace.Request{ID: call.ID, MaxTokens: call.MaxTokens, Status: trace.StatusSuccess, SentMS: c.clock.Now()}
	if call.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, call.Timeout, errTimeout)
		defer cancel()
	}

	var reply answer
	switch {
	case err != nil:
		fail(&row, trace.ErrorTransport, "write the request: %v", err)
	case c.spec.Resident:
		c.current().ask(ctx, call, line, &row, &reply)
	default:
		c.runOnce(ctx, call, c.childSpec(serverURL, env...), &row, &reply)
	}
	if row.DoneMS == 0 {
		row.DoneMS = c.clock.Now()
	}
	if c.spec.Marks != nil {
		c.spec.Marks.Fill(&row)
	}
	switch _, sounded := row.Numbers[metrics.FirstAudio.Name]; {
	case row.Status != trace.StatusSuccess || reply.begun:
	case call.Spoken && sounded:
		row.LastContentMS = new(row.DoneMS)
	case call.Spoken:
		fail(&row, trace.ErrorEmpty, "the product wrote no answer, and marked no first_audio after the end of speech")
	default:
		fail(&row, trace.ErrorEmpty, "the product finished without an answer")
	}
	reply.fill(&row)
	return row
}

var errTimeout = errors.New("the product did not finish within the timeout")

// giveUp records why the wait for a request ended.
func giveUp(ctx context.Context, row *trace.Request) {
	row.Status = trace.StatusCancelled
	if cause := context.Cause(ctx); errors.Is(cause, errTimeout) {
		row.Status, row.Error = trace.StatusTimeout, cause.Error()
	}
}

// failByExit records that the product's process ended badly.
func (c *Command) failByExit(row *trace.Request, exit child.Exit, stderr *printout) {
	if exit.OOMKilled(c.spec.Killed) {
		fail(row, trace.ErrorOOMKill, "the kernel killed the product for lack of memory")
		return
	}
	fail(row, trace.ErrorEngineExit, "the product ended with %s", stderr.explain(exit))
}
