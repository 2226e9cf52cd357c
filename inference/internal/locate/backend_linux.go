package locate

import (
	"slices"

	"edgesoak/internal/sys/procfs"
)

// Backends returns the processes that may do the work, if the one on the port is the user's own proxy: those that
// listen on another port, and one that holds most of the memory. A script's other helpers may end at any time.
// So may the children of a server that loads its models on demand.
func (f Found) Backends(onDemand bool) (backends []int) {
	if len(f.All) < 2 {
		return nil
	}
	sockets := procfs.AllListeningSocketsIn(f.PID)
	listeners := slices.DeleteFunc(slices.Clone(f.All), func(pid int) bool { return !procfs.HoldsAny(pid, sockets) })
	large := procfs.HoldsMostMemory(f.All)
	for _, pid := range f.All {
		stat, err := procfs.ReadStat(pid)
		if err != nil || pid == f.PID || onDemand && slices.Contains(listeners, stat.Parent) {
			continue
		}
		// A worker only inherits its socket, and may be replaced as a matter of course.
		own := slices.DeleteFunc(procfs.Held(pid, sockets), func(socket string) bool { return procfs.HoldsAny(stat.Parent, []string{socket}) })
		if pid == large || len(own) > 0 {
			backends = append(backends, pid)
		}
	}
	return backends
}
