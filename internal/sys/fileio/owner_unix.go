//go:build unix

package fileio

import (
	"os"
	"path/filepath"
	"syscall"
)

func giveToFolderOwner(file *os.File) {
	if os.Geteuid() != 0 {
		return
	}
	info, err := os.Stat(filepath.Dir(file.Name()))
	if err != nil {
		return
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid)) // FAT has no owners
	}
}
