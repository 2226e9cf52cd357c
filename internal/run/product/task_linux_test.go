package product

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func startTask(t *testing.T, spec TaskSpec) *Task {
	t.Helper()
	task, err := StartTask(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { task.Stop() })
	return task
}

func TestATaskThatEndsByItselfHasDied(t *testing.T) {
	for script, want := range map[string]string{
		"echo no camera; exit 1": "camera ended with exit status 1: no camera",
		"true":                   "exit status 0",
		"sleep 300 &":            "must stay in the foreground",
	} {
		task := startTask(t, TaskSpec{Name: "camera", Command: []string{"sh", "-c", script}})
		<-task.Died()
		if died := task.Stop(); !strings.Contains(died, want) {
			t.Errorf("%s: got %q, want %q in it", script, died, want)
		}
	}
}

func TestAWatchedProcessIsLeftAloneAndItsDeathIsSeen(t *testing.T) {
	name := fmt.Sprint("ui-", os.Getpid())
	program := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(program, []byte("#!/bin/sh\nsleep 300\ntrue\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	watch := TaskSpec{Name: "display", Process: name}
	if err := watch.Check(); err == nil {
		t.Error("found a process that is not running")
	}
	started := startTask(t, TaskSpec{Command: []string{program}})
	for watch.Check() != nil {
		time.Sleep(10 * time.Millisecond)
	}

	first, second := startTask(t, watch), startTask(t, watch)
	if died := first.Stop(); died != "" || !slices.Equal(first.PIDs(), started.PIDs()) || !alive(started.PIDs()[0]) {
		t.Errorf("watched %v in place of %v, and says %q", first.PIDs(), started.PIDs(), died)
	}
	if died := started.Stop(); died != "" || alive(started.PIDs()[0]) {
		t.Errorf("a command that was stopped says %q", died)
	}
	if died := second.Stop(); !strings.Contains(died, "is gone") {
		t.Errorf("got %q", died)
	}
}
