// Package rig sets up folders in which tests run the built binary against its
// simulated server.
package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/plan"
	"edgesoak/internal/sim/tinymodel"
)

// patience is how long anything may take before a test gives up on it.
const patience = 5 * time.Minute

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Furnish writes plan.toml into dir, with its model, prompts and a server that
// binary simulates. The plan has one group, E, that lasts so long, and a
// criterion that it meets.
func Furnish(t testing.TB, dir, binary string, length, flush time.Duration) {
	t.Helper()
	Must(t, tinymodel.Write(filepath.Join(dir, "tiny.gguf")))
	for name, text := range map[string]string{
		"server":        fmt.Sprintf("#!/bin/sh\nexec '%s' sim llama-server \"$@\"\n", binary),
		"prompts.jsonl": string(plan.StarterPrompts()),
		"plan.toml": fmt.Sprintf(`
[engine]
kind = "llamacpp"
binary = "./server"
model = "tiny.gguf"

[workload]
prompts = "prompts.jsonl"
max_tokens = 16

[idle]
duration = "0s"

[telemetry]
flush = %q

[[group]]
name = "E"
classes = ["short"]
duration = %q

[[criterion]]
group = "E"
metric = "ttft_ms.p50"
max = 60000
`, flush, length),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
}

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int

	t    testing.TB
	argv []string
}

// Run runs a command in dir, with more variables in its environment.
func Run(t testing.TB, dir string, env []string, argv ...string) Outcome {
	t.Helper()
	// Not the test's context, which has ended by the time its clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = dir, &stdout, &stderr, time.Minute
	command.Env = append(command.Environ(), env...)
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode(), t, argv}
}

// Want ends the test unless the command had this exit code and said all these things.
func (o Outcome) Want(code int, says ...string) Outcome {
	o.t.Helper()
	met := o.Code == code
	for _, text := range says {
		met = met && strings.Contains(o.Stdout+o.Stderr, text)
	}
	if !met {
		o.t.Fatalf("%q: exit %d, want %d and %q\nstdout: %s\nstderr: %s", o.argv, o.Code, code, says, o.Stdout, o.Stderr)
	}
	return o
}

// LastLine returns the last line of stdout.
func (o Outcome) LastLine() string {
	text := strings.TrimRight(o.Stdout, "\r\n")
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// Decode reads stdout as JSON.
func (o Outcome) Decode(into any) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.Stdout), into); err != nil {
		o.t.Fatalf("%q: exit %d, %v\nstdout: %s\nstderr: %s", o.argv, o.Code, err, o.Stdout, o.Stderr)
	}
}

// Await returns once something is so.
func Await(t testing.TB, what string, so func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !so(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
