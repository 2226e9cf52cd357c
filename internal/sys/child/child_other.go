//go:build !linux

package child

import (
	"errors"
	"fmt"
	"time"
)

// Start fails here: only Linux can keep this package's promises.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errNoCommand
	}
	return nil, fmt.Errorf("starting %s needs Linux: %w", spec.Command[0], errors.ErrUnsupported)
}

// Stop has nothing to stop here.
func (p *Process) Stop(time.Duration) {}

// Tree has nothing to list here.
func (p *Process) Tree() []int { return nil }

// Prepare has nothing to prepare here.
func Prepare() {}
