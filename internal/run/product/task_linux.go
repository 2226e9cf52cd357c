package product

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
)

// TaskSpec describes background work: a Command to start, or the name of a
// Process that already runs.
type TaskSpec struct {
	Name    string
	Command []string
	Process string
	Dir     string
	Env     []string // NAME=value
	User    *child.User
	// Marks, if set, lets the task send marks, as a display does.
	Marks *Marks
	// Ready, if set, is a command that succeeds once the task can be used, which must be within ReadyTimeout.
	Ready        []string
	ReadyTimeout time.Duration
	// Log takes the command's output, in whole lines.
	Log io.Writer
}

func (s TaskSpec) childSpec() child.Spec {
	return child.Spec{Command: s.Command, Dir: s.Dir, User: s.User, Env: slices.Concat(s.Env, markEnvironment(s.Marks))}
}

// Check reports, without starting anything, whether the task could be started now.
func (s TaskSpec) Check() error {
	var err error
	if s.Process != "" {
		_, err = findProcess(s.Process)
	} else {
		_, err = s.childSpec().LookPath()
	}
	return s.wrap(err)
}

func (s TaskSpec) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("background task %s: %w", s.Name, err)
}

// Task is background work that has been started or found.
type Task struct {
	pids  []int
	died  chan struct{}
	cause string // set before died is closed

	stop    chan struct{}
	stopped func()
	ended   chan struct{} // closed once nothing more can happen
}

// StartTask starts a command, or begins to watch a process.
func StartTask(spec TaskSpec) (*Task, error) {
	t := &Task{died: make(chan struct{}), stop: make(chan struct{}), ended: make(chan struct{})}
	t.stopped = sync.OnceFunc(func() { close(t.stop) })
	if spec.Process != "" {
		births, err := findProcess(spec.Process)
		if err != nil {
			return nil, spec.wrap(err)
		}
		for pid := range births {
			t.pids = append(t.pids, pid)
		}
		slices.Sort(t.pids)
		go t.watch(spec, births)
		return t, nil
	}

	output := &printout{log: spec.Log}
	command := spec.childSpec()
	command.Stdout, command.Stderr = output, output
	process, err := child.Start(command)
	if err != nil {
		return nil, spec.wrap(err)
	}
	t.pids = []int{process.PID()}
	go t.supervise(spec, process, output)
	return t, nil
}

// findProcess returns the start of each process of that name, which tells it
// from a later one with the same id.
func findProcess(name string) (map[int]time.Duration, error) {
	births := map[int]time.Duration{}
	for _, pid := range procfs.Find(name) {
		if stat, err := procfs.ReadStat(pid); err == nil {
			births[pid] = stat.Start
		}
	}
	if len(births) == 0 {
		return nil, fmt.Errorf("no process called %q is running: start it first, or give the task a command", name)
	}
	return births, nil
}

func (t *Task) supervise(spec TaskSpec, process *child.Process, output *printout) {
	defer close(t.ended)
	select {
	case <-process.Done():
	case <-t.stop:
		process.Stop(stopGrace)
	}
	if !ended(process.Done()) {
		return
	}
	output.flush()
	if exit := process.Exit(); !exit.Asked {
		t.die("background task %s ended with %s", spec.Name, output.explain(exit))
	}
}

func (t *Task) watch(spec TaskSpec, births map[int]time.Duration) {
	defer close(t.ended)
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-t.stop:
			last = true
		}
		for pid, birth := range births {
			if stat, err := procfs.ReadStat(pid); err != nil || stat.Zombie || stat.Start != birth {
				t.die("background task %s ended: process %d (%s) is gone", spec.Name, pid, spec.Process)
				return
			}
		}
	}
}

func (t *Task) die(format string, args ...any) {
	t.cause = fmt.Sprintf(format, args...)
	close(t.died)
}

// PIDs returns the root of each of the task's process trees.
func (t *Task) PIDs() []int { return t.pids }

// Died is closed if the task ends by itself; Stop never closes it for any other reason.
func (t *Task) Died() <-chan struct{} { return t.died }

// Stop ends a command, and only stops watching a process. It returns how the
// task died if it did not last until now, and otherwise "". It may be called again.
func (t *Task) Stop() (died string) {
	t.stopped()
	<-t.ended
	return t.cause
}
