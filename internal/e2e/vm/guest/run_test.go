//go:build vm

package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

// The simulated server obeys what is in double brackets.
var prompts = `{"id": "plain", "class": "plain", "prompt": "How do I change the filter?"}
{"id": "greedy", "class": "greedy", "prompt": "Read the whole manual. [[sim:alloc,mib=24]]"}
{"id": "doomed", "class": "doomed", "prompt": "Stop now. [[sim:die]]"}
`

var engine = `engine = { kind = "llamacpp", binary = "./server", model = "tiny.gguf" }`

// writeTest makes a folder with a plan for the simulated server. launch, if
// given, is the script that starts it, with SERVER for the command.
func writeTest(dir, launch, rest string) error {
	if launch == "" {
		launch = "exec SERVER"
	}
	plan := engine + `
workload = { prompts = "prompts.jsonl", max_tokens = 8 }
idle = { duration = "0s" }
` + rest
	server := "#!/bin/sh\n" + strings.ReplaceAll(launch, "SERVER", `edgesoak sim llama-server "$@"`) + "\n"
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		os.Chown(dir, userID, userID),
		tinymodel.Write(filepath.Join(dir, "tiny.gguf")),
		os.WriteFile(filepath.Join(dir, "prompts.jsonl"), []byte(prompts), 0o644),
		os.WriteFile(filepath.Join(dir, "server"), []byte(server), 0o755),
		os.WriteFile(filepath.Join(dir, "plan.toml"), []byte(plan), 0o644),
	)
}

// outcome is what the shipped binary left.
type outcome struct {
	exit     int
	printed  string
	dir      string // of the plan
	folder   string // of the run
	manifest manifest.Manifest
	summary  summary.Summary
	requests []trace.Request
	events   []trace.Event
	readings []trace.PowerReading
}

// anyExit leaves the exit code for the test to judge.
const anyExit = -1

// edgesoak runs a verb on a new plan, and reads the run if it made one.
func edgesoak(t *testing.T, how *syscall.SysProcAttr, verb, launch, plan string, wantExit int) *outcome {
	t.Helper()
	o := &outcome{dir: "/tmp/" + strings.ReplaceAll(t.Name(), "/", "-")}
	if err := errors.Join(os.RemoveAll(o.dir), writeTest(o.dir, launch, plan)); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	command := exec.Command("edgesoak", strings.Fields(verb)...)
	command.Dir, command.SysProcAttr, command.Stdout, command.Stderr = o.dir, how, &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	o.exit, o.printed = command.ProcessState.ExitCode(), stderr.String()+stdout.String()
	if o.exit != wantExit && wantExit != anyExit {
		t.Fatalf("exit %d, want %d\n%s", o.exit, wantExit, o.printed)
	}
	summaries, _ := filepath.Glob(filepath.Join(o.dir, "runs/*/summary.json"))
	if len(summaries) == 0 {
		return o
	}
	o.folder = filepath.Dir(summaries[0])
	record, err := trace.Open(o.folder)
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(summaries[0])
	if err := errors.Join(err, json.Unmarshal(text, &o.summary), record.Manifest(&o.manifest)); err != nil {
		t.Fatal(err)
	}
	o.requests, o.events = slices.Collect(record.Requests()), slices.Collect(record.Events())
	o.readings = slices.Collect(record.Power())
	return o
}

func (o *outcome) requestOf(t *testing.T, group string) trace.Request {
	t.Helper()
	i := slices.IndexFunc(o.requests, func(r trace.Request) bool { return r.Group == group })
	if i < 0 {
		t.Fatalf("group %s has no request\n%s", group, o.printed)
	}
	return o.requests[i]
}

// is reports whether a figure is there and has a value.
func is[T comparable](figure *T, value T) bool { return figure != nil && *figure == value }
