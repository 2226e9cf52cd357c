package container

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
)

// Group is a container as the kernel shows it to any user.
type Group struct{ Runtime, ID string }

// The systemd driver names a group docker-ID.scope, and the other docker/ID.
var groupName = regexp.MustCompile(`(docker|libpod)[-/]([0-9a-f]{64})`)

func parseGroup(cgroups string) Group {
	names := groupName.FindAllStringSubmatch(cgroups, -1)
	if len(names) == 0 {
		return Group{}
	}
	innermost := names[len(names)-1]
	return Group{strings.Replace(innermost[1], "libpod", "podman", 1), innermost[2]}
}

var ownGroup = sync.OnceValue(func() Group { return parseGroup(sysfs.Text("/proc/self/cgroup")) })

// GroupOf returns the container of a process, unless edgesoak is in that one too.
func GroupOf(pid int) (Group, bool) {
	group := parseGroup(sysfs.Text(procfs.Path(pid, "cgroup")))
	return group, group.ID != "" && group != ownGroup()
}

// asUsers returns a runtime as the run's user has it, and then as edgesoak has. Each user has Podman containers of their own.
func asUsers(name string, user *child.User) []Runtime {
	runtimes := []Runtime{{Command: []string{name}, User: user}}
	if user.IsOther() {
		runtimes = append(runtimes, Runtime{Command: []string{name}})
	}
	return runtimes
}

// Inspect asks the group's runtime about it.
func (g Group) Inspect(ctx context.Context, user *child.User) (Container, error) {
	failure := errors.New(g.Runtime + " does not know the container")
	for _, runtime := range asUsers(g.Runtime, user) {
		found, err := runtime.Inspect(ctx, g.ID)
		if len(found) > 0 {
			return found[0], nil
		} else if err != nil {
			failure = err
		}
	}
	return Container{}, failure
}

// Running returns the containers on this machine, and why some may be missing. Only a
// runtime that is seen to have a container is asked, since a question may start its daemon.
func Running(ctx context.Context, user *child.User) (all []Container, failure error) {
	inUse := map[string]bool{}
	pids, _ := procfs.PIDs()
	for _, pid := range pids {
		name := procfs.Name(pid)
		inUse["docker"] = inUse["docker"] || strings.HasPrefix(name, "containerd-shim")
		inUse["podman"] = inUse["podman"] || name == "conmon"
	}
	for _, name := range runtimeNames {
		for _, runtime := range asUsers(name, user) {
			if inUse[name] {
				found, err := runtime.Running(ctx)
				if all = append(all, found...); err != nil {
					failure = err
				}
			}
		}
	}
	return all, failure
}

// Processes returns those of pids that are in the container. The roots are those whose parent is not.
func (c Container) Processes(pids []int) (roots, all []int) {
	for _, pid := range pids {
		// Without cgroups, as for a plain user's Podman on an old system, only descent tells.
		group, inGroup := GroupOf(pid)
		if group.ID == c.ID || !inGroup && (pid == c.PID || procfs.Descends(pid, c.PID)) {
			all = append(all, pid)
		}
	}
	for _, pid := range all {
		if stat, err := procfs.ReadStat(pid); err == nil && !slices.Contains(all, stat.Parent) {
			roots = append(roots, pid)
		}
	}
	return roots, all
}
