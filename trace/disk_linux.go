package trace

import (
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// reserveBytes hold the last rows, the seal and the reports of a run that fills its disk.
const reserveBytes = 4 << 20

// reserveSpace claims room in dir that closing the file gives back. The file
// has no name, so it is never copied and cannot outlive a crash, and its blocks
// are never written. It is nil where the file system cannot do that.
func reserveSpace(dir string) *os.File {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil {
		return nil
	}
	file, err := os.CreateTemp(dir, ".reserve")
	if err != nil {
		return nil
	}
	size := min(reserveBytes, int64(disk.Bavail)*int64(disk.Bsize)/4) //nolint:unconvert // 32 bits on arm
	if os.Remove(file.Name()) != nil || unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) != nil {
		file.Close()
		return nil
	}
	return file
}

// pathOf asks the kernel where an open file is now. That of a removed one ends in " (deleted)".
func pathOf(file *os.File) (path string, known bool) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	return path, err == nil
}

// syncData leaves out the file's times, which would cost the card another write.
func syncData(file *os.File) error {
	for {
		switch err := unix.Fdatasync(int(file.Fd())); err {
		case nil:
			return nil
		case unix.EINTR:
		default:
			return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
		}
	}
}
