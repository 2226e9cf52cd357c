package product

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"edgesoak/internal/sys/child"
)

// AwaitReady runs a task's Ready command until that succeeds. Without one it returns at once.
func (t *Task) AwaitReady(ctx context.Context, spec TaskSpec) error {
	const pause, mostOutput = 200 * time.Millisecond, 4 << 10
	if len(spec.Ready) == 0 {
		return nil
	}
	check := spec.childSpec()
	check.Command = spec.Ready
	if _, err := check.LookPath(); err != nil {
		return spec.wrap(fmt.Errorf("ready: %w", err))
	}
	waiting, cancel := context.WithTimeout(ctx, spec.ReadyTimeout)
	defer cancel()
	for {
		result, err := child.Run(waiting, check, mostOutput)
		if err == nil {
			return nil
		}
		select {
		case <-t.died:
			return errors.New(t.cause)
		case <-waiting.Done():
			return spec.wrap(fmt.Errorf("its ready command did not succeed within %v (it last printed %.200q); mend it, or raise ready_timeout",
				spec.ReadyTimeout, strings.TrimSpace(string(result.Stdout)+string(result.Stderr))))
		case <-time.After(pause):
		}
	}
}
