package child

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// User is who children run as, and who owns what a run leaves. The methods
// take a nil User to be edgesoak's own.
type User struct {
	Name     string
	UID, GID int
	Groups   []int
	Home     string
	Path     string // the PATH that this user's programs are looked up on
}

// LookupUser finds a user by name or number. The empty name stands for
// SUDO_USER under root, and otherwise for the current user.
func LookupUser(name string) (*User, error) {
	if name == "" && os.Geteuid() == 0 {
		name = os.Getenv("SUDO_USER")
	}
	if name == "" {
		return currentUser(), nil
	}
	account, err := findAccount(name)
	if err != nil {
		return nil, err
	}
	u := &User{Name: account.Username, Home: account.HomeDir}
	u.UID, _ = strconv.Atoi(account.Uid)
	u.GID, _ = strconv.Atoi(account.Gid)
	if !u.IsOther() {
		return currentUser(), nil
	}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("only root can run programs as user %q: use sudo, or log in as that user", name)
	}
	u.Groups = []int{u.GID}
	groups, _ := account.GroupIds() // without /etc/group there is only the primary one
	for _, group := range groups {
		if id, err := strconv.Atoi(group); err == nil && id != u.GID {
			u.Groups = append(u.Groups, id)
		}
	}
	u.findPath()
	return u, nil
}

func findAccount(name string) (*user.User, error) {
	if account, err := user.Lookup(name); err == nil {
		return account, nil
	}
	if _, err := strconv.Atoi(name); err == nil {
		if account, err := user.LookupId(name); err == nil {
			return account, nil
		}
	}
	// A static binary cannot ask a directory service, but sudo already has.
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if name == os.Getenv("SUDO_USER") && uidErr == nil && gidErr == nil {
		home := cmp.Or(os.Getenv("SUDO_HOME"), "/home/"+name)
		return &user.User{Username: name, Uid: strconv.Itoa(uid), Gid: strconv.Itoa(gid), HomeDir: home}, nil
	}
	return nil, fmt.Errorf("there is no user %q in /etc/passwd", name)
}

func currentUser() *User {
	u := &User{UID: os.Geteuid(), GID: os.Getegid(), Home: os.Getenv("HOME"), Path: cmp.Or(os.Getenv("PATH"), defaultPath)}
	u.Groups, _ = os.Getgroups() // not known on Windows
	u.Name = strconv.Itoa(u.UID)
	if account, err := user.LookupId(u.Name); err == nil {
		u.Name, u.Home = account.Username, cmp.Or(u.Home, account.HomeDir)
	}
	return u
}

// findPath asks the user's login shell for its PATH, which sudo and systemd
// replace, and keeps our own folders after it.
func (u *User) findPath() {
	folders := []string{filepath.Join(u.Home, ".local/bin"), filepath.Join(u.Home, "bin")}
	folders = append(folders, filepath.SplitList(cmp.Or(os.Getenv("PATH"), defaultPath))...)
	u.Path = strings.Join(folders, ":")

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// A profile may print anything, and an account may have no shell; then the guess stands.
	result, _ := Run(ctx, Spec{Command: []string{loginShell(u.Name), "-l", "-c", "env"}, Dir: "/", User: u}, 1<<16)
	for line := range bytes.Lines(result.Stdout) {
		if path, ok := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), "PATH="); ok {
			folders = append(filepath.SplitList(path), folders...)
		}
	}
	var unique []string
	for _, folder := range folders {
		if filepath.IsAbs(folder) && !slices.Contains(unique, folder) {
			unique = append(unique, folder)
		}
	}
	u.Path = strings.Join(unique, ":")
}

func loginShell(name string) string {
	accounts, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(accounts)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[0] == name {
			return cmp.Or(fields[6], "/bin/sh")
		}
	}
	return "/bin/sh"
}

// IsOther reports whether u is someone other than the user edgesoak runs as.
func (u *User) IsOther() bool { return u != nil && u.UID != os.Geteuid() }

// Pipe returns a pipe that belongs to the user. A script that opens
// /dev/stdin or /dev/stderr is refused a pipe of root's.
func (u *User) Pipe() (reader, writer *os.File, err error) {
	reader, writer, err = os.Pipe()
	if err == nil && u.IsOther() {
		_ = reader.Chown(u.UID, u.GID) // plain reads and writes work without it
	}
	return reader, writer, err
}
