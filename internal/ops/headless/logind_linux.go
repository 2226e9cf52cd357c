package headless

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// machine is what decides whether a process outlives its user's logout.
type machine struct {
	uid     int
	cgroups string
	// output runs a command, and reports whether it succeeded.
	output func(argv ...string) (string, bool)
}

func thisMachine() machine {
	cgroups, _ := os.ReadFile("/proc/self/cgroup") // no cgroups, no logind
	return machine{os.Geteuid(), string(cgroups), func(argv ...string) (string, bool) {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		text, err := exec.CommandContext(ctx, argv[0], argv[1:]...).Output()
		return strings.TrimSpace(string(text)), err == nil
	}}
}

// outliveLogout returns the command to put before a run's own. Where logind
// has KillUserProcesses, it ends all that a login started, setsid or not, so
// the run needs a scope of its own.
func (m machine) outliveLogout() (prefix []string, warning string) {
	if !strings.Contains(m.cgroups, "/session-") {
		return nil, ""
	}
	const login = "org.freedesktop.login1"
	kills, _ := m.output("busctl", "get-property", login, "/org/freedesktop/login1", login+".Manager", "KillUserProcesses")
	if kills != "b true" {
		return nil, ""
	}
	const risk = "this system ends a user's processes at logout (KillUserProcesses in logind.conf), and would end the run. "
	scope := []string{"systemd-run", "--scope", "--quiet"}
	if m.uid != 0 {
		if linger, _ := m.output("loginctl", "show-user", strconv.Itoa(m.uid), "--property=Linger"); linger != "Linger=yes" {
			return nil, risk + "Run 'loginctl enable-linger' first, or start the run with sudo."
		}
		scope = append(scope, "--user")
	}
	// A new systemd stops a whole scope when the kernel kills one server in it
	// for memory, and an old one refuses the setting that prevents it.
	for _, settings := range [][]string{{"--property=OOMPolicy=continue", "--"}, {"--"}} {
		prefix = slices.Concat(scope, settings)
		if _, works := m.output(slices.Concat(prefix, []string{"true"})...); works {
			return prefix, ""
		}
	}
	return nil, risk + "Stay logged in, or use 'edgesoak service'."
}
