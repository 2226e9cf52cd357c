package locate

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
)

const (
	// stopPatience bounds the user's stop command. Docker's alone gives a container ten seconds.
	stopPatience = 2 * time.Minute
	// endPatience is how long a process gets after each signal.
	endPatience = 5 * time.Second
)

func (l *Launch) stopCommand() child.Spec {
	spec := l.Program
	spec.Command, spec.Stdout, spec.Stderr = l.Stop, l.Log, l.Log
	return spec
}

func (l *Launch) afterDeath(spec child.Spec) error {
	cancel, err := child.AfterDeath(spec)
	if err == nil {
		l.undo = append(l.undo, cancel)
	}
	return err
}

// killScript checks the time of birth, since the pid may have gone to another process.
const killScript = `pid=$1 born=$2; read -r stat <"/proc/$pid/stat" && set -- ${stat##*) } && [ "${20}" = "$born" ] && kill -KILL "$pid"`

// killAfterDeath covers a daemon that nothing ties to its command, and that would so outlive a killed edgesoak.
func (l *Launch) killAfterDeath(pid int) {
	stat, err := procfs.ReadStat(pid)
	if err != nil || len(l.Stop) > 0 { // the user's own command ends it then
		return
	}
	spec := l.Program
	spec.Command = []string{"/bin/sh", "-c", killScript, "sh", fmt.Sprint(pid), fmt.Sprint(int64(stat.Start / procfs.Tick))}
	_ = l.afterDeath(spec) // every orderly end still stops it
}

func (l *Launch) release() {
	for _, undo := range l.undo {
		undo()
	}
}

// AskToStop runs the user's stop command, once, and reports whether there is one and it succeeded.
func (l *Launch) AskToStop() bool {
	l.stopOnce.Do(func() {
		if len(l.Stop) > 0 && l.process != nil {
			ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
			defer cancel()
			_, err := child.Run(ctx, l.stopCommand(), 0)
			l.stopped = err == nil
		}
	})
	return l.stopped
}

// End follows the end of the command, and ends what that has left. It fails if the server still runs.
func (l *Launch) End() error {
	l.endOnce.Do(func() {
		l.stopLooking()
		if l.process != nil && l.found.PID == 0 {
			l.look() // a script may have left a container behind before it was ready
		}
		l.AskToStop()
		l.endErr = l.endServer(context.Background())
		if l.endErr == nil {
			l.release()
		}
	})
	return l.endErr
}

func (l *Launch) endServer(ctx context.Context) error {
	var failure error
	switch {
	case l.Runtime != nil && l.process != nil:
		failure = l.runtime().Remove(ctx, l.Label)
	case l.owned.ID != "":
		if l.containerRuns() {
			failure = l.owned.Kill(ctx)
		}
		l.owned.AwaitRemoval(ctx)
	default:
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			if l.serverRuns() {
				failure = syscall.Kill(l.found.PID, signal)
				awaitFalse(l.serverRuns)
			}
		}
	}
	switch {
	case awaitFalse(l.containerRuns):
		return withCause(fmt.Errorf("its container %.12s still runs; stop it yourself", l.owned.ID), failure)
	case awaitFalse(l.serverRuns):
		return withCause(fmt.Errorf("its process %d still runs; end it, and set stop to a command that does so", l.found.PID), failure)
	}
	return nil
}

func (l *Launch) containerRuns() bool {
	if l.owned.ID == "" {
		return false
	}
	roots, _ := l.owned.Processes(l.newProcesses())
	return len(roots) > 0
}

func (l *Launch) serverRuns() bool {
	stat, err := procfs.ReadStat(l.found.PID)
	return err == nil && !stat.Zombie && stat.Start == l.born
}

// awaitFalse returns what a condition is in the end.
func awaitFalse(holds func() bool) bool {
	for start := time.Now(); holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > endPatience {
			return true
		}
	}
	return false
}
