// Package locate finds the processes that really serve a port. In a container they
// are the children of the runtime's daemon, and a proxy holds the port for them.
package locate

import (
	"io"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/container"
)

// Found is a server's processes.
type Found struct {
	// PID is the one that takes connections. Where that is hidden from us, it is the container's first.
	PID int
	// Roots and their descendants are the server. All lists them as they were when they were found.
	Roots, All []int
	// Container has no ID if the server is in none.
	Container container.Container
}

// Plan describes a launch.
type Plan struct {
	// Program has the user, folder and environment of the server's command.
	Program child.Spec
	// Runtime and Label are set if the command is a "docker run": see [container.Prepare].
	Runtime []string
	Label   string
	// Stop is the user's own command to end the server, and Log takes its output.
	Stop []string
	Log  io.Writer
	Port int
	// Track is given each root of the server. A pid of 0 takes back those before it.
	Track func(pid int)
}

func (p Plan) runtime() container.Runtime {
	runtime := container.Runtime(p.Program)
	runtime.Command = p.Runtime
	return runtime
}
