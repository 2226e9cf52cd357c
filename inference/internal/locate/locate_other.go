//go:build !linux

package locate

import (
	"context"
	"errors"

	"edgesoak/internal/sys/child"
)

// Launch is only followed on Linux.
type Launch struct{}

// Begin fails.
func Begin(context.Context, Plan, bool) (*Launch, error) { return nil, errors.ErrUnsupported }

// Follow does nothing.
func (*Launch) Follow(*child.Process) {}

// InContainer is false.
func (*Launch) InContainer(context.Context) bool { return false }

// Find fails.
func (*Launch) Find(context.Context) (Found, error) { return Found{}, errors.ErrUnsupported }

// AskToStop does nothing.
func (*Launch) AskToStop() bool { return false }

// End does nothing.
func (*Launch) End() error { return nil }

// Backends are none.
func (Found) Backends(bool) []int { return nil }

// Behind fails.
func Behind(context.Context, int, *child.User) (Found, error) { return Found{}, errors.ErrUnsupported }
