package headless

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"regexp"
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

// logindSetting asks logind itself, whose answer includes every drop-in file.
func (m machine) logindSetting(name string) (value string, known bool) {
	const login = "org.freedesktop.login1"
	reply, known := m.output("busctl", "get-property", login, "/org/freedesktop/login1", login+".Manager", name)
	_, value, _ = strings.Cut(reply, " ") // after its type
	return value, known
}

// logindUsers reads a list, which busctl prints as: as 2 "ann" "bob"
func (m machine) logindUsers(name string) (users []string) {
	value, _ := m.logindSetting(name)
	for word := range strings.FieldsSeq(value) {
		if user, err := strconv.Unquote(word); err == nil {
			users = append(users, user)
		}
	}
	return users
}

// loginCgroup finds the user who logged in, who under sudo is not this
// process's, and whether this is a session or that user's own systemd.
var loginCgroup = regexp.MustCompile(`/user-(\d+)\.slice/(session-|user@)`)

// logoutRisk says what would end this process when its user goes, if anything.
func (m machine) logoutRisk() string {
	login := loginCgroup.FindStringSubmatch(m.cgroups)
	if login == nil {
		return ""
	}
	uid := login[1]
	if login[2] == "user@" {
		// As in a desktop's terminal, or a tmux with a scope of its own.
		if m.lingers(uid) {
			return ""
		}
		return "this shell belongs to the user's own systemd, which stops at the last logout"
	}
	// The largest number stands for never, and an older logind has no such setting.
	if idle, _ := m.logindSetting("StopIdleSessionUSec"); idle != "" && strings.Trim(idle, "0123456789") == "" &&
		idle != "18446744073709551615" {
		return "this system ends idle sessions (StopIdleSessionSec in logind.conf)"
	}
	kills, known := m.logindSetting("KillUserProcesses")
	if !known {
		return "logind could not be asked whether it ends a user's processes at logout"
	}
	// The order is logind's: each list overrides what follows it.
	name, only := m.userName(uid), m.logindUsers("KillOnlyUsers")
	switch {
	case slices.Contains(m.logindUsers("KillExcludeUsers"), name):
	case slices.Contains(only, name) || len(only) > 0 && name == "":
		return "this system ends this user's processes at logout (KillOnlyUsers in logind.conf)"
	case len(only) == 0 && kills == "true":
		return "this system ends a user's processes at logout (KillUserProcesses in logind.conf)"
	}
	return ""
}

func (m machine) lingers(uid string) bool {
	linger, _ := m.output("loginctl", "show-user", uid, "--property=Linger")
	return linger == "Linger=yes"
}

// userName asks logind first, since a static binary cannot ask a directory service.
func (m machine) userName(uid string) string {
	reply, _ := m.output("loginctl", "show-user", uid, "--property=Name")
	if name, found := strings.CutPrefix(reply, "Name="); found {
		return name
	}
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return ""
}

// outliveLogout returns the command to put before a run's own. logind can end
// all that a login started, setsid or not, so the run needs a scope of its own.
func (m machine) outliveLogout() (prefix []string, warning string) {
	risk := m.logoutRisk()
	if risk == "" {
		return nil, ""
	}
	risk += ", so the run may end when you go. "
	scope := []string{"systemd-run", "--scope", "--quiet"}
	if m.uid != 0 {
		if !m.lingers(strconv.Itoa(m.uid)) {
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
