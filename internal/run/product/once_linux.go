package product

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// linger lets the tail of a pipeline, or a mark sent in the background, finish.
const linger = 500 * time.Millisecond

// runOnce runs a process for one request.
func (c *Command) runOnce(ctx context.Context, call inference.Call, spec child.Spec, row *trace.Request, reply *answer) {
	stdout, theirs, err := c.spec.User.Pipe()
	if err != nil {
		fail(row, trace.ErrorTransport, "%v", err)
		return
	}
	defer stdout.Close()
	stderr := &printout{log: c.spec.Log}
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Linger = strings.NewReader(call.Text), theirs, stderr, linger
	process, err := child.Start(spec)
	theirs.Close()
	if err != nil {
		fail(row, trace.ErrorTransport, "%v", err)
		return
	}
	flooded, read := make(chan struct{}), make(chan struct{})
	var closed time.Time
	go func() {
		defer close(read)
		if c.readAnswer(stdout, reply) != nil {
			close(flooded)
		}
		closed = time.Now()
	}()
	c.launched(process)

	select {
	case <-process.Done():
		// Only a process that is none of ours can still hold the pipe.
		_ = stdout.SetReadDeadline(time.Now().Add(5 * time.Second))
	case <-flooded:
		process.Stop(0)
	case <-ctx.Done():
		giveUp(ctx, row)
		// What it prints while it is being stopped is no part of the answer.
		_ = stdout.SetReadDeadline(time.Now())
		<-read
		row.DoneMS = c.clock.Now()
		process.Stop(stopGrace)
	}
	<-read
	if !ended(process.Done()) {
		if row.Status == trace.StatusSuccess {
			fail(row, trace.ErrorInvalidBody, "%v", errFlood)
		}
		c.warn("product_unkillable", fmt.Sprintf("the product's process %d did not end, even after SIGKILL", process.PID()))
		return
	}
	stderr.flush()
	exit := process.Exit()
	if exit.Leftovers > 0 && !exit.Asked {
		c.warn("product_left_processes",
			fmt.Sprintf("the product exited and left %d other processes running, which were killed (first in request %s)", exit.Leftovers, call.ID))
	}
	if row.Status != trace.StatusSuccess {
		return
	}
	// The request ended with the process and its output, not with the clearing up.
	row.DoneMS = max(reply.lastMS, c.clock.Now()-trace.Millis(min(time.Since(exit.At), time.Since(closed))))
	row.DoneMS = trace.Millis(trace.Duration(row.DoneMS))
	switch {
	case ended(flooded):
		fail(row, trace.ErrorInvalidBody, "%v", errFlood)
	case !exit.Success():
		c.failByExit(row, exit, stderr)
	case exit.Leftovers > 0 && closed.Sub(exit.At) >= linger:
		fail(row, trace.ErrorTruncated,
			"the product exited while a process that it had started still held its output open; that process was killed")
	}
}

func ended(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

const envAudio = "EDGESOAK_AUDIO"

// maxVariable is a little under the kernel's limit for one variable.
const maxVariable = 127 << 10

// callEnvironment returns the variables that describe a request.
func (c *Command) callEnvironment(call inference.Call) []string {
	env := []string{
		EnvRequestID + "=" + call.ID,
		"EDGESOAK_MAX_TOKENS=" + strconv.Itoa(call.MaxTokens),
		"EDGESOAK_SEED=" + strconv.FormatInt(call.Seed, 10),
	}
	if call.Conversation != "" {
		env = append(env, "EDGESOAK_CONVERSATION_ID="+call.Conversation)
	}
	for name, value := range map[string]string{
		envAudio: call.Audio, "EDGESOAK_LISTEN_URL": call.ListenURL, "EDGESOAK_SPEAK_URL": call.SpeakURL,
	} {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	if len(call.Images) > 0 {
		env = append(env, "EDGESOAK_IMAGES="+strings.Join(call.Images, "\n"))
	}
	if sampling, err := json.Marshal(call.Sampling); len(sampling) > maxVariable {
		c.warn("product_fields",
			fmt.Sprintf("the fields of request %s do not fit a variable, so the product got none; a resident product gets them all", call.ID))
	} else if err == nil && len(call.Sampling) > 0 {
		env = append(env, "EDGESOAK_SAMPLING="+string(sampling))
	}
	chat := chatOf(call)
	if len(chat) > maxVariable && len(call.Images) > 0 {
		chat = withoutImages(chat)
	}
	if len(chat) > maxVariable {
		c.warn("product_messages",
			fmt.Sprintf("the messages of request %s do not fit a variable, so the product got only the last one from the user; "+
				"a resident product gets them all", call.ID))
	} else if chat != nil {
		env = append(env, "EDGESOAK_MESSAGES="+string(chat))
	}
	return env
}

// readAnswer takes each read as one delivery, until the end or a flood.
func (c *Command) readAnswer(stdout *os.File, reply *answer) error {
	// As large as the pipe, so that what was written at once arrives at once.
	buffer := make([]byte, 64<<10)
	for {
		n, err := stdout.Read(buffer)
		if err != nil {
			return nil
		}
		if err := reply.add(buffer[:n], c.clock.Now()); err != nil {
			return err
		}
	}
}
