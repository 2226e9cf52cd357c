package inference

import (
	"slices"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
)

func hasListener(port int) bool { return len(procfs.ListeningSockets(port)) > 0 }

// holdsPort is false only if the port has a listener that is not seen to be the process's.
func holdsPort(process *child.Process, port int) bool {
	sockets := procfs.ListeningSockets(port)
	holds := func(pid int) bool { return procfs.HoldsAny(pid, sockets) }
	return len(sockets) == 0 || holds(process.PID()) || slices.ContainsFunc(process.Tree(), holds)
}
