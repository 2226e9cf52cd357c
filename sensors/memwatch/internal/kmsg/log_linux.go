package kmsg

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// Log follows the kernel log from the moment it was opened.
type Log struct {
	fd     int
	buffer []byte
}

// Open opens /dev/kmsg. Its error says what would make that work.
func Open() (*Log, error) {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) {
		return nil, errors.New("the kernel log needs root, or kernel.dmesg_restrict=0")
	}
	if err != nil {
		return nil, fmt.Errorf("open /dev/kmsg: %w", err)
	}
	log := &Log{fd: fd, buffer: make([]byte, 8192)} // the kernel's longest record
	// Some containers put a link to the console or to /dev/null there.
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || uint64(stat.Rdev) != unix.Mkdev(1, 11) { //nolint:unconvert // narrower on some processors
		log.Close()
		return nil, errors.New("/dev/kmsg is not the kernel log here")
	}
	if _, err := unix.Seek(fd, 0, io.SeekEnd); err != nil {
		log.Close()
		return nil, fmt.Errorf("seek in /dev/kmsg: %w", err)
	}
	return log, nil
}

// Read returns the kills logged since the last call, and how often the log
// was overwritten before it could be read. It does not wait.
func (l *Log) Read() (kills []Kill, overruns int) {
	// The bound keeps a driver that floods the log from holding the caller.
	for range 1 << 14 {
		n, err := unix.Read(l.fd, l.buffer)
		switch {
		case errors.Is(err, unix.EPIPE):
			overruns++
		case errors.Is(err, unix.EINTR):
		case err != nil || n == 0:
			return kills, overruns
		case bytes.Contains(l.buffer[:n], []byte("Killed process ")):
			if kill, ok := Parse(string(l.buffer[:n])); ok {
				kills = append(kills, kill)
			}
		}
	}
	return kills, overruns
}

// Close closes the log.
func (l *Log) Close() { unix.Close(l.fd) }
