//go:build !linux

package sysfs

import (
	"errors"
	"io/fs"
)

// File is never open here: other systems only read runs.
type File struct{}

// Open always fails.
func Open(path string) (*File, error) {
	return nil, &fs.PathError{Op: "open", Path: path, Err: errors.ErrUnsupported}
}

// Close does nothing.
func (*File) Close() error { return nil }

func (*File) pread([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// Unlinked is never so.
func (*File) Unlinked() bool { return false }
