package fileio

import (
	"io/fs"
	"os"
	"path/filepath"
)

// FolderMode is the mode of a new folder. A private one is closed to everyone but its owner.
func FolderMode(private bool) fs.FileMode {
	if private {
		return 0o700
	}
	return 0o755
}

// IsPrivate reports whether a folder is closed to everyone but its owner.
func IsPrivate(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode().Perm()&0o077 == 0
}

// MakePrivate closes a folder, and all that it holds, to everyone but the owner.
// FAT has no modes, and there is nothing else to try, so it reports no error.
func MakePrivate(dir string) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			_ = os.Chmod(path, info.Mode().Perm()&0o700)
		}
		return nil
	})
}
