// Package container speaks to Docker and Podman through their own command
// lines, which work for whoever may start a container. It never pulls an image.
package container

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// Label is on each container that edgesoak has started with "run". Its value names the engine's launches.
const Label = "edgesoak.launch"

var runtimeNames = []string{"docker", "podman"}

// globalFlags are those before the verb that take a value.
var globalFlags = strings.Fields("-H --host -c --context --config -l --log-level --root --runroot --runtime --cgroup-manager " +
	"--storage-driver --storage-opt --events-backend --connection --url --tmpdir --conmon")

// switches are the long flags of "run" that take no value.
var switches = strings.Fields("--rm --init --privileged --read-only --detach --interactive --tty --publish-all --quiet --sig-proxy " +
	"--no-healthcheck --oom-kill-disable --disable-content-trust --use-api-socket --replace --rmi --env-host --no-hosts --no-hostname " +
	"--http-proxy --read-only-tmpfs --rootfs --tls-verify --unsetenv-all --passwd")

// findVerb returns where the verb of a runtime's command stands, or -1. A wrapper such as sudo may come first.
func findVerb(words []string) int {
	at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(runtimeNames, filepath.Base(word)) })
	if at < 0 {
		return -1
	}
	for at++; at < len(words); at++ {
		if !strings.HasPrefix(words[at], "-") {
			return at
		}
		if slices.Contains(globalFlags, words[at]) {
			at++
		}
	}
	return -1
}

// Prepare makes a "docker run" or "podman run" fit for a test: it pulls nothing, stays in the
// foreground, needs no terminal, and its container carries the label and is removed at its end.
// The runtime is the words before the verb, and is nil for any other command.
func Prepare(words []string, label string) (prepared, runtime []string, err error) {
	verb := findVerb(words)
	if verb < 0 {
		return words, nil, nil
	}
	rest := words[verb:]
	if up := slices.Index(rest, "up"); rest[0] == "compose" && up > 0 {
		return slices.Insert(slices.Clone(words), verb+up+1, "--pull=never"), nil, nil
	}
	if rest[0] == "container" {
		rest = rest[1:]
	}
	if len(rest) == 0 || rest[0] != "run" {
		return words, nil, nil
	}
	runtime = words[:verb:verb]
	flags, err := withoutTerminal(rest[1:])
	return slices.Concat(runtime, []string{"run", "--pull=never", "--rm", "--label=" + Label + "=" + label}, flags), runtime, err
}

// WithoutLabel returns a prepared command as it would be run without edgesoak.
func WithoutLabel(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.HasPrefix(word, "--label="+Label+"=") })
}

// withoutTerminal drops -d, -i and -t from the flags before the image, and refuses those that would spoil a test.
func withoutTerminal(words []string) (kept []string, err error) {
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		flag := words[:1]
		name, value, joined := strings.Cut(flag[0], "=")
		isLong := strings.HasPrefix(name, "--")
		valued := strings.TrimLeft(name[1:], "ditPq") // of short flags that stand together
		if !joined && len(words) > 1 && (isLong && !slices.Contains(switches, name) || !isLong && len(valued) == 1) {
			flag, value = words[:2], words[1]
		}
		words = words[len(flag):]
		switch {
		case name == "--pull" && value != "never":
			return nil, errors.New("--pull cannot be in the command: edgesoak never pulls, so fetch the image first")
		case name == "--restart" && value != "no":
			return nil, errors.New("--restart cannot be in the command: edgesoak restarts the server itself, and counts each exit")
		case slices.Contains([]string{"--detach", "--interactive", "--tty", "--rm"}, name):
		case isLong:
			kept = append(kept, flag...)
		default:
			rest := strings.TrimLeft(flag[0][1:], "ditPq")
			if strings.Contains(strings.TrimSuffix(flag[0], rest), "P") {
				kept = append(kept, "-P")
			}
			if valued != "" {
				kept = append(append(kept, "-"+rest), flag[1:]...)
			}
		}
	}
	return append(kept, words...), nil
}
