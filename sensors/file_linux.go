package sensors

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"edgesoak/internal/sys/sysfs"
)

// file is an input that stays open, and is opened again after it has gone.
type file struct {
	path     string
	open     *sysfs.File
	ordinary bool // see sysfs.Ordinary
	openErr  error
	retryAt  time.Time
	buf      []byte
	data     []byte
}

// Buffer sizes.
const (
	oneNumber = 64
	onePage   = 4096
)

var errFormat = errors.New("not in the format expected")

func newFile(path string, size int) *file {
	return &file{path: path, ordinary: sysfs.Ordinary(path), buf: make([]byte, size)}
}

func (f *file) ensureOpen() error {
	if f.open != nil && f.ordinary && f.open.Unlinked() {
		f.close()
	}
	if f.open != nil {
		return nil
	}
	if now := time.Now(); !now.Before(f.retryAt) {
		if f.open, f.openErr = sysfs.Open(f.path); f.openErr != nil {
			f.retryAt = now.Add(seldom)
		}
	}
	return f.openErr
}

func (f *file) fetch() error {
	err := f.ensureOpen()
	if err != nil {
		return err
	}
	f.data, err = f.open.Read(f.buf)
	// A device that was removed may come back, but not to this descriptor.
	if errors.Is(err, syscall.ENODEV) || errors.Is(err, syscall.ESPIPE) {
		f.close()
		f.openErr, f.retryAt = err, time.Now().Add(seldom)
	}
	return err
}

func (f *file) close() {
	if f.open != nil {
		f.open.Close()
		f.open = nil
	}
}

func (f *file) number() (float64, error) {
	n, err := sysfs.ParseInt(f.data)
	return float64(n), err
}

// addFile adds a source, marked unavailable if its file cannot be opened.
func (s *Sampler) addFile(path string, size int, period time.Duration) (*source, *file) {
	f := newFile(path, size)
	src := s.addSource(f, s.onBoard(path), period)
	if err := f.ensureOpen(); errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		src.unavailable = whyClosed(src.origin, err)
	}
	return src, f
}

// onBoard returns a path as the board itself would show it.
func (s *Sampler) onBoard(path string) string {
	if inside, err := filepath.Rel(s.options.Board.Root(), path); err == nil && filepath.IsLocal(inside) {
		return "/" + inside
	}
	return path
}

func whyClosed(path string, err error) string {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "only root may read " + path + "; run with sudo"
	case strings.HasPrefix(path, "/sys/kernel/debug/"):
		return "there is no " + path + "; it needs the vendor's driver, and debugfs (sudo mount -t debugfs none /sys/kernel/debug)"
	}
	return "this kernel has no " + path
}

// bareError drops the path, which the message around it gives already.
func bareError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
