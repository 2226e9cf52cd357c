package headless

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// The cases follow manager_shall_kill in logind's source.
func TestRunLeavesALoginThatWouldKillIt(t *testing.T) {
	const (
		session  = "0::/user.slice/user-1000.slice/session-4.scope\n"
		terminal = "0::/user.slice/user-1000.slice/user@1000.service/app.slice/tmux-spawn-1.scope\n"
		scope    = "systemd-run --scope --quiet --property=OOMPolicy=continue --"
	)
	type replies = map[string]string // by a command's last word
	for _, c := range []struct {
		name             string
		uid              int
		cgroups, refuses string
		logind           replies
		prefix, warning  string
	}{
		{name: "not in a login", cgroups: "0::/\n", logind: replies{"KillUserProcesses": "b true"}},
		{name: "default", cgroups: session},
		{name: "sudo", cgroups: session, logind: replies{"KillUserProcesses": "b true", "KillExcludeUsers": `as 1 "root"`}, prefix: scope},
		{name: "old systemd", uid: 1000, cgroups: session, logind: replies{"KillUserProcesses": "b true", "--property=Linger": "Linger=yes"},
			refuses: "--property=OOMPolicy=continue", prefix: "systemd-run --scope --quiet --user --"},
		{name: "no linger", uid: 1000, cgroups: session, logind: replies{"KillUserProcesses": "b true"}, warning: "enable-linger"},
		{name: "no scopes", cgroups: session, logind: replies{"KillUserProcesses": "b true"}, refuses: "--scope", warning: "edgesoak service"},
		{name: "only this user", uid: 1000, cgroups: session, logind: replies{"KillOnlyUsers": `as 2 "bob" "ann"`}, warning: "KillOnlyUsers"},
		{name: "only this user, under sudo", cgroups: session, logind: replies{"KillOnlyUsers": `as 1 "ann"`}, prefix: scope},
		{name: "only others", uid: 1000, cgroups: session, logind: replies{"KillUserProcesses": "b true", "KillOnlyUsers": `as 1 "anna"`}},
		{name: "excluded", uid: 1000, cgroups: session, logind: replies{"KillOnlyUsers": `as 1 "ann"`, "KillExcludeUsers": `as 1 "ann"`}},
		{
			name: "idle sessions end", uid: 1000, cgroups: session, logind: replies{"StopIdleSessionUSec": "t 900000000"},
			warning: "StopIdleSessionSec",
		},
		{name: "logind does not answer", uid: 1000, cgroups: session, refuses: "busctl", warning: "could not be asked"},
		{name: "the user's own systemd", uid: 1000, cgroups: terminal, warning: "enable-linger"},
		{name: "the same, lingering", uid: 1000, cgroups: terminal, logind: replies{"--property=Linger": "Linger=yes"}},
	} {
		usual := replies{
			"KillUserProcesses": "b false", "KillOnlyUsers": "as 0", "KillExcludeUsers": "as 0",
			"StopIdleSessionUSec": "t 18446744073709551615", "--property=Name": "Name=ann", "--property=Linger": "Linger=no",
		}
		maps.Copy(usual, c.logind)
		prefix, warning := machine{c.uid, c.cgroups, func(argv ...string) (string, bool) {
			return usual[argv[len(argv)-1]], !slices.Contains(argv, c.refuses)
		}}.outliveLogout()
		if strings.Join(prefix, " ") != c.prefix || !strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("%s: %q, %q", c.name, prefix, warning)
		}
	}
}
