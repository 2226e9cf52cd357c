package product

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

const (
	// maxStrayBytes is how much output that answers no open request is borne in a second.
	maxStrayBytes = 1 << 20
	maxAbandoned  = 1024
)

// resident is one process that answers many requests.
type resident struct {
	command *Command
	process *child.Process
	stderr  *printout
	// questions are written by one goroutine, since the product may not be reading.
	questions chan []byte
	ready     chan struct{}
	// gone is closed once the process has ended and its output has been read.
	gone chan struct{}

	mu        sync.Mutex
	open      map[string]*exchange
	abandoned map[string]bool // given up on, but perhaps still being worked on
	flood     error
	stray     int
	straySec  int
}

// exchange is an open request. Its row and reply are guarded by the resident's lock.
type exchange struct {
	row   *trace.Request
	reply *answer
	lines int // beyond a bound they count as stray, even if they hold no text
	done  chan struct{}
}

func (c *Command) current() *resident {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.resident
}

// Start launches a resident product and waits until it says that it is ready.
// It may be called again after an exit or Stop. After an error nothing is left
// running. For a product with a process for each request it starts nothing.
// Either way launched, unless it is nil, is told of every process from now on.
func (c *Command) Start(ctx context.Context, launched func(pid int)) (inference.Launch, error) {
	c.mu.Lock()
	c.onLaunch = launched
	c.mu.Unlock()
	if !c.spec.Resident {
		return inference.Launch{}, nil
	}
	c.Stop()
	child.Prepare()
	launch := inference.Launch{LaunchMS: c.clock.Now(), Command: c.spec.Command}
	r, err := c.launch()
	if err != nil {
		return launch, fmt.Errorf("the product: %w", err)
	}
	launch.PID = r.process.PID()
	c.mu.Lock()
	c.resident = r
	c.mu.Unlock()
	c.launched(r.process)

	patience := cmp.Or(c.spec.ReadyTimeout, 10*time.Minute)
	select {
	case <-r.ready:
		launch.ReadyMS = c.clock.Now()
		return launch, nil
	case <-r.gone:
		var row trace.Request
		r.failByDeath(&row)
		err = fmt.Errorf("before it was ready, %s", row.Error)
	case <-time.After(patience):
		err = fmt.Errorf(`the product did not print the line {"ready": true} within %s: check that it does, and flushes its output`, patience)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	c.Stop()
	return launch, err
}

func (c *Command) launch() (*resident, error) {
	theirInput, stdin, err := c.spec.User.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	stdout, theirOutput, err := c.spec.User.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer theirOutput.Close()
	r := &resident{
		command: c, stderr: &printout{log: c.spec.Log}, questions: make(chan []byte),
		ready: make(chan struct{}), gone: make(chan struct{}), open: map[string]*exchange{}, abandoned: map[string]bool{},
	}
	spec := c.childSpec(c.serverURL())
	spec.Stdin, spec.Stdout, spec.Stderr = theirInput, theirOutput, r.stderr
	if r.process, err = child.Start(spec); err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	go r.write(stdin)
	go r.read(stdout)
	go func() {
		<-r.process.Done()
		// Only a process that is none of ours can still hold the pipes.
		_ = stdin.SetWriteDeadline(time.Now())
		_ = stdout.SetReadDeadline(time.Now().Add(5 * time.Second))
	}()
	return r, nil
}

// Stop ends a resident product, and returns when it is gone.
func (c *Command) Stop() {
	if r := c.current(); r != nil {
		r.process.Stop(stopGrace)
		if ended(r.process.Done()) {
			<-r.gone
		}
	}
}

// Exited returns a channel that is closed once the latest resident process has
// ended, for whatever reason. It is nil if there has been none.
func (c *Command) Exited() <-chan struct{} {
	if r := c.current(); r != nil {
		return r.gone
	}
	return nil
}

// Exit says how the latest resident process ended, and by which signal if by
// one. While it runs, or if there is none, the description is empty.
func (c *Command) Exit() (description string, signal syscall.Signal) {
	r := c.current()
	if r == nil || !ended(r.gone) {
		return "", 0
	}
	switch exit := r.process.Exit(); {
	case r.flood != nil:
		return r.flood.Error(), 0
	case exit.Killed(): // through a wrapper script too
		return exit.String(), syscall.SIGKILL
	default:
		return r.stderr.explain(exit), exit.Signal
	}
}

// WaitIdle waits until a resident product has finished the requests that timed
// out. One that hangs never does, so ctx should have a deadline; those requests
// are then not waited for again.
func (c *Command) WaitIdle(ctx context.Context) error {
	r := c.current()
	for r != nil && !ended(r.gone) {
		r.mu.Lock()
		busy := len(r.abandoned) > 0
		if ctx.Err() != nil {
			clear(r.abandoned)
		}
		r.mu.Unlock()
		if !busy {
			break
		}
		if ctx.Err() != nil {
			return fmt.Errorf("the product is still busy with a request that timed out: %w", context.Cause(ctx))
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func (r *resident) ask(ctx context.Context, call inference.Call, line []byte, row *trace.Request, reply *answer) {
	if r == nil {
		fail(row, trace.ErrorTransport, "the product has not been started")
		return
	}
	x := &exchange{row: row, reply: reply, done: make(chan struct{})}
	r.mu.Lock()
	r.open[call.ID] = x
	r.mu.Unlock()

	questions := r.questions
	for waiting := true; waiting; {
		select {
		case questions <- line:
			questions = nil
		case <-x.done:
			return
		case <-r.gone:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	r.mu.Lock()
	delete(r.open, call.ID)
	if !ended(x.done) && questions == nil {
		r.abandon(call.ID)
	}
	r.mu.Unlock()
	switch {
	case ended(x.done):
	case ended(r.gone):
		r.failByDeath(row)
	default:
		giveUp(ctx, row)
	}
}

func (r *resident) abandon(id string) {
	if len(r.abandoned) < maxAbandoned {
		r.abandoned[id] = true
	}
}

func (r *resident) failByDeath(row *trace.Request) {
	if r.flood != nil {
		fail(row, trace.ErrorInvalidBody, "%v", r.flood)
		return
	}
	r.command.failByExit(row, r.process.Exit(), r.stderr)
}

func (r *resident) write(stdin *os.File) {
	defer stdin.Close()
	for {
		select {
		case line := <-r.questions:
			_, _ = stdin.Write(line) // the request then ends by the product's exit, or by its timeout
		case <-r.gone:
			return
		}
	}
}

// stampedReader notes when bytes arrived, before they are parsed.
type stampedReader struct {
	from  io.Reader
	clock trace.Clock
	atMS  float64
}

func (s *stampedReader) Read(buffer []byte) (int, error) {
	n, err := s.from.Read(buffer)
	s.atMS = s.clock.Now()
	return n, err
}

func (r *resident) read(stdout *os.File) {
	defer close(r.gone)
	defer stdout.Close()
	stamped := &stampedReader{from: stdout, clock: r.command.clock}
	lines := bufio.NewScanner(stamped)
	lines.Buffer(make([]byte, 64<<10), maxAnswerBytes)
	for r.flood == nil && lines.Scan() {
		r.take(lines.Bytes(), stamped.atMS)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		r.flood = fmt.Errorf("the product wrote a line of more than %d MiB, and was stopped", maxAnswerBytes>>20)
	}
	if r.flood != nil {
		r.process.Stop(0)
	}
	<-r.process.Done()
	r.stderr.flush()
}

// take acts on one line of the product's output.
func (r *resident) take(text []byte, atMS float64) {
	line, err := parseReply(text)
	r.mu.Lock()
	defer r.mu.Unlock()
	if x := r.open[line.ID]; x != nil && x.lines < 2*maxDeliveries {
		x.lines++
		if finished := x.take(line, err, atMS); finished {
			x.row.DoneMS = atMS
			delete(r.open, line.ID)
			close(x.done)
			if !line.Done && line.Error == nil {
				r.abandon(line.ID)
			}
		}
		return
	}

	if second := int(atMS / 1000); second != r.straySec {
		r.stray, r.straySec = 0, second
	}
	// Short lines cost more than their length.
	if r.stray += len(text) + 64; r.stray > maxStrayBytes {
		r.flood = errors.New("the product flooded its output with lines that answer no request, and was stopped")
	}
	switch {
	case line.Ready && !ended(r.ready):
		close(r.ready)
	case err == nil && (line.Done || line.Error != nil):
		delete(r.abandoned, line.ID)
	case err != nil && len(bytes.TrimSpace(text)) > 0:
		r.stderr.pass(append(bytes.Clone(text), '\n'))
		// What a library prints while it loads does no harm.
		if ended(r.ready) {
			r.command.warn("product_output",
				fmt.Sprintf("the product wrote lines that are not in the protocol, which went to the log; the first was %.80q (%v)", text, err))
		}
	}
}

// take adds a line to the request, and reports whether that finished it.
func (x *exchange) take(line replyLine, malformed error, atMS float64) (finished bool) {
	row := x.row
	if malformed != nil {
		fail(row, trace.ErrorInvalidBody, "the product's line is not in the protocol: %v", malformed)
		return true
	}
	row.InputTokens, row.CachedTokens = cmp.Or(line.InputTokens, row.InputTokens), cmp.Or(line.CachedTokens, row.CachedTokens)
	row.OutputTokens, row.FinishReason = cmp.Or(line.OutputTokens,
		row.OutputTokens), cmp.Or(fmt.Sprintf("%.32s", line.FinishReason), row.FinishReason)
	if err := x.reply.add([]byte(line.Text), atMS); err != nil {
		fail(row, trace.ErrorInvalidBody, "%v", err)
		return true
	}
	if line.Error != nil {
		fail(row, trace.ErrorStream, "the product reported: %.500s", *line.Error)
	}
	return line.Done || line.Error != nil
}
