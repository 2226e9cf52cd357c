//go:build linux

package supervisor

import (
	"sync/atomic"

	"edgesoak/inference"
	"edgesoak/trace"
)

// Instance is one process of a launched server, or one stretch of time in which
// an attached one could be reached. A server that runs its model in a further
// process has an instance for each of those. A new instance needs a new warm-up.
// Its methods take nil for a server that is stopped.
type Instance struct {
	inference.Launch
	// Listener is the process that takes the server's connections, or 0 if that cannot be found.
	Listener int
	// Roots and their descendants are the server.
	Roots []int

	*process
	runner runner
}

// process is the state of the server itself, which instances may share.
type process struct {
	planned      atomic.Bool // we asked it to end
	reconnecting atomic.Bool
	workers      workers

	// exited is closed once the exit is on record, and code and cause are set.
	exited chan struct{}
	code   trace.ErrorCode
	cause  string

	// restarted is closed once any restart after the exit has been tried.
	restarted  chan struct{}
	restartErr error
}

// Launched reports whether the instance is a process of ours.
func (i *Instance) Launched() bool { return i != nil && i.exited != nil }

// Alive reports whether the instance can be expected to answer.
func (i *Instance) Alive() bool {
	if i == nil {
		return false
	}
	select {
	case <-i.exited:
		return false
	default:
		return !i.reconnecting.Load()
	}
}
