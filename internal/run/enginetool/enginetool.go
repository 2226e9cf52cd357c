// Package enginetool measures an engine alone, with its maker's own tool. The
// figures leave out queueing and transport, so they are never a user's wait.
package enginetool

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// maxOutput bounds what is kept of each of a tool's two outputs.
const maxOutput = 128 << 10

// Tool is a tool group that is ready to run.
type Tool struct {
	group     manifest.Group
	engine    *plan.Engine
	decisions []workload.Decision
	program   child.Spec
}

// Observer is where a tool's results go.
type Observer struct {
	Clock trace.Clock
	Emit  func(trace.Event)
	// Started, unless nil, is given each process, so that its memory can be watched.
	Started func(*child.Process)
}

// New finds the program of one of a plan's tool groups, and starts nothing. A
// nil user is edgesoak's own.
func New(p *plan.Plan, group manifest.Group, user *child.User) (*Tool, error) {
	engine := p.Engine(group.Engine)
	t := &Tool{group: group, engine: engine, decisions: p.Inputs.Decisions}
	t.program = child.Spec{Command: engine.Command, Dir: p.Dir, Env: engine.Env, User: user}
	var err error
	if group.Tool == plan.ToolLlamaBench {
		err = t.findBench()
	} else {
		err = t.findArdana()
	}
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", group.Name, err)
	}
	return t, nil
}

// Run runs the tool for the group's repeats, and emits a [trace.EventToolRun]
// for each process and a [trace.EventToolSample] for each repeat. The server
// must be stopped; identity is what it said of itself while it ran. A failure is
// one of those events, and ends the group.
func (t *Tool) Run(ctx context.Context, identity trace.Engine, observer Observer) {
	r := &run{Tool: t, Observer: observer}
	if t.group.Tool == plan.ToolLlamaBench {
		r.bench(ctx, identity)
	} else {
		r.ardana(ctx)
	}
}

type run struct {
	*Tool
	Observer
}

func (r *run) emit(e trace.Event) {
	e.ElapsedMS, e.Group, e.Source = r.Clock.Now(), r.group.Name, r.group.Tool
	r.Emit(e)
}

// A sample is one repeat's figures by name.
type sample = map[string]float64

// reader finds the samples in a tool's output. With an error it still returns those that it read.
type reader func(stdout, stderr string) ([]sample, error)

// invoke runs one process, which has the group's timeout for each of its passes,
// and reports whether it went well.
func (r *run) invoke(ctx context.Context, spec child.Spec, passes int, read reader) bool {
	limit := trace.Duration(float64(passes) * r.group.TimeoutMS)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout, stderr capped
	spec.Stdout, spec.Stderr = &stdout, &stderr
	e := trace.Event{Reason: "done"}

	process, err := child.Start(spec)
	if err == nil {
		if e.PID = process.PID(); r.Started != nil {
			r.Started(process)
		}
		select {
		case <-process.Done():
		case <-limited.Done():
			process.Stop(time.Second)
			err = fmt.Errorf("did not end within %v; raise the group's timeout", limit)
		}
		if exit := process.Exit(); err == nil && !exit.Success() {
			err = fmt.Errorf("ended with %s: %s", exit, lastLine(stderr.String()))
		}
	}
	samples, readErr := read(stdout.String(), stderr.String())
	for _, values := range samples {
		r.emit(trace.Event{Kind: trace.EventToolSample, Values: values})
	}
	if err == nil {
		err = readErr
	}
	switch {
	case err != nil && ctx.Err() != nil:
		e.Reason = "cut"
	case err != nil:
		e.Reason, e.Message = "failed", r.group.Tool+" "+err.Error()
	}
	r.emit(event.With(e, event.ToolRun{Command: commandLine(spec.Command), Output: strings.ToValidUTF8(stdout.String()+stderr.String(), "?")}))
	return err == nil
}

// capped keeps the start of an output, and its end too.
type capped struct {
	start strings.Builder
	end   child.Tail
}

func (c *capped) Write(data []byte) (int, error) {
	room := min(maxOutput-c.start.Len(), len(data))
	c.start.Write(data[:room])
	_, err := c.end.Write(data[room:])
	return len(data), err
}

func (c *capped) String() string {
	if end := c.end.String(); end != "" {
		return c.start.String() + "\n[…]\n" + end + "\n"
	}
	return c.start.String()
}

// lastLine picks the line of a tool's messages that is likeliest to give the cause.
func lastLine(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	line := lines[len(lines)-1]
	for _, candidate := range lines {
		if strings.Contains(candidate, "error") {
			line = candidate
		}
	}
	return strings.ToValidUTF8(line[:min(len(line), 300)], "")
}

func commandLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		if words[i] = word; word == "" || strings.ContainsAny(word, " \t\n\"'\\;|&$*") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}
