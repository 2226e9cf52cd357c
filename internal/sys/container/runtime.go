package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/sys/child"
)

const (
	// patience bounds one question to a runtime, which is slow on a board that is short of memory.
	patience = time.Minute
	maxReply = 16 << 20
)

// Runtime is Docker or Podman. Its Command is the words before a verb.
type Runtime child.Spec

// Container is what a runtime says of one.
type Container struct {
	Runtime Runtime
	ID      string
	Image   string // its id, as "sha256:…"
	PID     int    // of its first process; 0 if it does not run
	// MemoryLimit is in bytes, and 0 if there is none.
	MemoryLimit int64
	// Ports maps each port that it publishes on loopback to the container's own.
	Ports       map[int]int
	HostNetwork bool
	AutoRemove  bool
	Label       string // the value of [Label]
	// Words are its arguments and its environment.
	Words []string
}

// With returns how to run the runtime with a verb and its arguments.
func (r Runtime) With(args ...string) child.Spec {
	spec := child.Spec(r)
	spec.Command = slices.Concat(r.Command, args)
	return spec
}

func (r Runtime) ask(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := child.Run(ctx, r.With(args...), maxReply)
	if complaint, _, _ := bytes.Cut(bytes.TrimSpace(result.Stderr), []byte("\n")); err != nil && len(complaint) > 0 {
		err = fmt.Errorf("%w: %.300q", err, complaint)
	}
	return result.Stdout, err
}

func (r Runtime) list(ctx context.Context, flags ...string) ([]string, error) {
	ids, err := r.ask(ctx, append([]string{"ps", "--quiet"}, flags...)...)
	return strings.Fields(string(ids)), err
}

// Running returns the containers that run.
func (r Runtime) Running(ctx context.Context) ([]Container, error) {
	ids, err := r.list(ctx)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return r.Inspect(ctx, ids...)
}

// Inspect returns those of the containers that the runtime knows, and fails only if it knows none.
func (r Runtime) Inspect(ctx context.Context, ids ...string) ([]Container, error) {
	reply, err := r.ask(ctx, append([]string{"container", "inspect"}, ids...)...)
	found := parseInspection(reply)
	if len(found) == 0 && err != nil {
		return nil, err
	}
	for i := range found {
		found[i].Runtime = r
	}
	return found, nil
}

func parseInspection(reply []byte) (found []Container) {
	type bindings map[string][]struct{ HostIP, HostPort string }
	var entries []struct {
		ID, Image string
		Args      []string
		State     struct{ Pid int }
		Config    struct {
			Env    []string
			Labels map[string]string
		}
		HostConfig struct {
			Memory       int64
			NetworkMode  string
			AutoRemove   bool
			PortBindings bindings
		}
		NetworkSettings struct{ Ports bindings }
	}
	_ = json.Unmarshal(reply, &entries) // a field of another type stays empty
	for _, e := range entries {
		c := Container{
			ID: e.ID, Image: "sha256:" + strings.TrimPrefix(e.Image, "sha256:"), PID: e.State.Pid, MemoryLimit: e.HostConfig.Memory,
			Ports: map[int]int{}, HostNetwork: e.HostConfig.NetworkMode == "host", Label: e.Config.Labels[Label],
			Words: slices.Concat(e.Args, e.Config.Env), AutoRemove: e.HostConfig.AutoRemove,
		}
		// The first are known before it starts, and the second include those that the runtime chose.
		for _, ports := range []bindings{e.HostConfig.PortBindings, e.NetworkSettings.Ports} {
			for name, hosts := range ports {
				inner, innerErr := strconv.Atoi(strings.TrimSuffix(name, "/tcp"))
				for _, host := range hosts {
					address := net.ParseIP(cmp.Or(host.HostIP, "0.0.0.0"))
					outer, err := strconv.Atoi(host.HostPort)
					if err == nil && innerErr == nil && (address.IsLoopback() || address.IsUnspecified()) {
						c.Ports[outer] = inner
					}
				}
			}
		}
		if c.ID != "" {
			found = append(found, c)
		}
	}
	return found
}

// Kill ends a container, and does not remove it.
func (c Container) Kill(ctx context.Context) error {
	_, err := c.Runtime.ask(ctx, "kill", c.ID)
	return err
}

// AwaitRemoval gives a container that was started with --rm time to go, since it holds its name until then.
func (c Container) AwaitRemoval(ctx context.Context) {
	const longest = 10 * time.Second
	for start := time.Now(); c.AutoRemove && time.Since(start) < longest; time.Sleep(100 * time.Millisecond) {
		if known, _ := c.Runtime.Inspect(ctx, c.ID); len(known) == 0 {
			return
		}
	}
}

// Remove ends and removes the containers with this value of [Label], and returns when they are gone and their names are free.
func (r Runtime) Remove(ctx context.Context, label string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		ids, err := r.list(ctx, "--all", "--filter=label="+Label+"="+label)
		if err != nil || len(ids) == 0 {
			return err
		}
		// Either fails if the runtime is already at it. Podman's rm alone would first wait ten seconds.
		_, _ = r.ask(ctx, append([]string{"kill"}, ids...)...)
		if _, err := r.ask(ctx, append([]string{"rm", "--force"}, ids...)...); err != nil {
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// RemoveLater is [Runtime.Remove] as a command. It looks more than once, since the container may just be starting.
func (r Runtime) RemoveLater(label string) child.Spec {
	const script = `filter=$1; shift
for pause in 0 1 4; do
	sleep $pause; ids=$("$@" ps --quiet --all "$filter")
	[ -z "$ids" ] || { "$@" kill $ids; "$@" rm --force $ids; }
done`
	spec := child.Spec(r)
	spec.Command = slices.Concat([]string{"/bin/sh", "-c", script, "remove", "--filter=label=" + Label + "=" + label}, r.Command)
	return spec
}

// RemoveStopped removes the containers of ours that a power cut left. They hold their names.
func (r Runtime) RemoveStopped(ctx context.Context) {
	// If either step fails, the launch that follows says why.
	if ids, _ := r.list(ctx, "--all", "--filter=label="+Label, "--filter=status=exited", "--filter=status=created"); len(ids) > 0 {
		_, _ = r.ask(ctx, append([]string{"rm"}, ids...)...)
	}
}
