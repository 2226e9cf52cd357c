package sysfs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// File is kept open and read again and again.
type File struct{ fd int }

// Open opens a file for reading only.
func Open(path string) (*File, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		if err == nil {
			return &File{fd}, nil
		}
		if err != unix.EINTR {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// Close releases the file. It must not run beside a read.
func (f *File) Close() error {
	fd := f.fd
	f.fd = -1
	return unix.Close(fd)
}

// Unlinked reports whether the file has been deleted or replaced. The kernel's
// own files say so by failing; those of a stand-in tree go on answering.
func (f *File) Unlinked() bool {
	var stat unix.Stat_t
	return unix.Fstat(f.fd, &stat) == nil && stat.Nlink == 0
}

func (f *File) pread(buf []byte, offset int64) (int, error) {
	for {
		n, err := unix.Pread(f.fd, buf, offset)
		if err != unix.EINTR {
			return n, err
		}
	}
}
