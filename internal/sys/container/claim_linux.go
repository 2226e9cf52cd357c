package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
)

// claimFolder is the same for a shell and a service, whatever their TMPDIR.
var claimFolder = "/tmp"

const claimPrefix = "edgesoak-container-"

// Claim notes that a container is to end with this process. The note is a locked file,
// by which [EndAbandoned] finds the container if we and all our children are killed at once.
func (c Container) Claim() (release func()) {
	path := filepath.Join(claimFolder, claimPrefix+filepath.Base(c.ID))
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return func() {} // it is only the last of three ways to end it
	}
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	if c.Runtime.User.IsOther() {
		_, _ = file.WriteString(c.Runtime.User.Name)
	}
	return func() {
		os.Remove(path)
		file.Close()
	}
}

// EndAbandoned ends the containers that a dead edgesoak of this user had claimed, and returns their short ids.
func EndAbandoned(ctx context.Context) (ended []string, err error) {
	paths, _ := filepath.Glob(filepath.Join(claimFolder, claimPrefix+"*"))
	for _, path := range paths {
		id := strings.TrimPrefix(filepath.Base(path), claimPrefix)
		user, abandoned := readClaim(path)
		if !abandoned {
			continue
		}
		if group, runs := findGroup(id); runs {
			c, failure := group.Inspect(ctx, user)
			if failure == nil && c.Label != "" {
				failure = c.Runtime.Remove(ctx, c.Label)
			} else if failure == nil {
				failure = c.Kill(ctx)
			}
			if _, runs := findGroup(id); failure != nil && runs {
				err = errors.Join(err, fmt.Errorf("a dead run left the container %.12s running; stop it yourself (%w)", id, failure))
				continue
			}
			ended = append(ended, fmt.Sprintf("%.12s", id))
		}
		os.Remove(path)
	}
	return ended, err
}

// readClaim believes only a file of our own user: anyone can write in the folder.
func readClaim(path string) (user *child.User, abandoned bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil, false
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, false
	}
	if name, _ := os.ReadFile(path); len(name) > 0 {
		user, _ = child.LookupUser(string(name)) // if that user has gone, we ask as ourselves
	}
	return user, true
}

func findGroup(id string) (Group, bool) {
	pids, _ := procfs.PIDs()
	for _, pid := range pids {
		if group, inGroup := GroupOf(pid); inGroup && group.ID == id {
			return group, true
		}
	}
	return Group{}, false
}
