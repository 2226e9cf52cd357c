package headless

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const runtimeDirVariable = "EDGESOAK_RUNTIME_DIR"

// board is the stem of the names by which everyone on this machine finds the
// run of one board, real or simulated.
type board string

func boardOf(sysroot string) board {
	name := "edgesoak"
	if root := realRoot(sysroot); root != "/" {
		name += "-" + shortHash(root)
	}
	return board(filepath.Join(runtimeDir(), name))
}

// runtimeDir goes by a folder's mode and not by what this user may do there,
// so that root and plain users choose the same one.
func runtimeDir() string {
	if dir := os.Getenv(runtimeDirVariable); dir != "" {
		return realPath(dir)
	}
	for _, dir := range []string{"/run/lock", "/dev/shm"} {
		var disk unix.Statfs_t
		info, err := os.Stat(dir)
		if err == nil && info.Mode().Perm() == 0o777 && unix.Statfs(dir, &disk) == nil && disk.Flags&unix.ST_RDONLY == 0 {
			return dir
		}
	}
	return "/tmp"
}

// realPath resolves the links in as much of path as exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func (b board) lockPath() string { return string(b) + ".lock" }

// socket is abstract: it goes with its process, and leaves nothing that the
// next user could not remove.
func (b board) socket() string { return "@edgesoak/" + shortHash(string(b)) }

func (b board) lastPath(uid int) string { return fmt.Sprintf("%s.%d.last", b, uid) }

var errLocked = errors.New("locked")

// lock is held until the file is closed, which the kernel does however the
// process ends.
func (b board) lock() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(b.lockPath()), 0o755); err != nil {
		return nil, err
	}
	for range 100 {
		// In a shared folder, O_CREAT on another user's file is refused even to root.
		file, err := openShared(b.lockPath())
		if errors.Is(err, fs.ErrNotExist) {
			if file, err = os.OpenFile(b.lockPath(), os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
				_ = file.Chmod(0o644) // whatever the umask; without it others get a clear error
			}
		}
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			file.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return nil, errLocked
			}
			return nil, err
		}
		// The last holder removes the file, perhaps after it was opened here.
		held, heldErr := file.Stat()
		named, namedErr := os.Lstat(b.lockPath())
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return file, nil
		}
		file.Close()
	}
	return nil, errLocked
}

// openShared opens a file in a folder where anyone may have left a link or a pipe.
func openShared(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}
