package locate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/container"
	"edgesoak/internal/sys/procfs"
)

// proxies hold a port for a server that is elsewhere. Their memory must never pass for its.
var proxies = strings.Fields("docker-proxy dockerd conmon podman rootlessport rootlessport-ch containers-root rootlesskit " +
	"slirp4netns pasta pasta.avx2 systemd-socket- socat ssh")

// listener returns the process on a port, unless that only passes connections on.
func listener(port int) (int, error) {
	pid, err := procfs.Listener(port)
	if name := procfs.Name(pid); err == nil && slices.Contains(proxies, name) {
		return 0, fmt.Errorf("%s holds port %d for a process that was not found", name, port)
	}
	return pid, err
}

// Behind finds the server that already runs behind a loopback port.
func Behind(ctx context.Context, port int, user *child.User) (Found, error) {
	pids, _ := procfs.PIDs()
	pid, err := listener(port)
	if err == nil {
		found := treeOf(pid, pids)
		if group, inGroup := container.GroupOf(pid); inGroup {
			found.Container, _ = group.Inspect(ctx, user) // only the image's id depends on it
		}
		return found, nil
	}
	running, failure := container.Running(ctx, user)
	at := slices.IndexFunc(running, func(c container.Container) bool { return c.Ports[port] != 0 })
	if at < 0 {
		return Found{}, withCause(err, failure)
	}
	return inside(ctx, running[at], port, pids)
}

func withCause(err, failure error) error {
	if failure != nil {
		return fmt.Errorf("%w (%w)", err, failure)
	}
	return err
}

func treeOf(root int, pids []int) Found {
	outside := func(pid int) bool { return pid != root && !procfs.Descends(pid, root) }
	return Found{PID: root, Roots: []int{root}, All: slices.DeleteFunc(slices.Clone(pids), outside)}
}

// inside finds a container's server among pids.
func inside(ctx context.Context, c container.Container, port int, pids []int) (Found, error) {
	found := Found{Container: c}
	if found.Roots, found.All = c.Processes(pids); len(found.Roots) == 0 {
		return Found{}, fmt.Errorf("the processes of the container %.12s cannot be seen from here", c.ID)
	}
	sockets := procfs.ListeningSocketsIn(found.Roots[0], cmp.Or(c.Ports[port], port))
	found.PID = cmp.Or(procfs.Holder(found.All, sockets), found.Roots[0])
	if procfs.HoldsAny(found.PID, sockets) {
		return found, nil
	}
	// The containers of a pod share their ports, so the server may be in another.
	if holder := procfs.Holder(pids, sockets); holder != 0 {
		if group, inGroup := container.GroupOf(holder); inGroup {
			other, err := group.Inspect(ctx, c.Runtime.User)
			found = Found{PID: holder, Container: other}
			found.Roots, found.All = other.Processes(pids)
			return found, err
		}
	}
	return found, nil
}
