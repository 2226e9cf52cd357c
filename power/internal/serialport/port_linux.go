package serialport

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/tarm/serial"
	"golang.org/x/sys/unix"

	"edgesoak/power/internal/source"
)

// tty is a port with a second descriptor, for what tarm/serial lacks: a lock,
// exact timeouts, and a way to tell a hang-up from a silence.
type tty struct {
	port  *serial.Port
	watch int
}

// OpenPort locks a serial port, and only then sets it up, since that would
// overwrite the settings of a program that already uses it.
func OpenPort(s Settings) (Port, error) {
	watch, err := unix.Open(s.Path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, explainOpen(s.Path, err)
	}
	var port *serial.Port
	if err = unix.Flock(watch, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		port, err = serial.OpenPort(&serial.Config{
			Name: s.Path, Baud: s.Baud, Size: byte(s.DataBits), Parity: serial.Parity(s.Parity), StopBits: serial.StopBits(s.StopBits),
			ReadTimeout: 100 * time.Millisecond, // without one, a read that lost a race would block Close
		})
	}
	if err == nil && s.Parity != 'N' {
		if err = checkParity(watch); err != nil {
			port.Close()
		}
	}
	if err != nil {
		unix.Close(watch)
		return nil, explainOpen(s.Path, err)
	}
	return &tty{port, watch}, nil
}

// checkParity makes a byte with the wrong parity arrive as NUL. tarm/serial sets
// no INPCK, which lets such a byte pass, and sets IGNPAR, which would drop it unseen.
func checkParity(fd int) error {
	settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag = settings.Iflag&^(unix.IGNPAR|unix.PARMRK) | unix.INPCK
	return unix.IoctlSetTermios(fd, unix.TCSETS, settings)
}

func explainOpen(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if others, _ := filepath.Glob("/dev/serial/by-id/*"); len(others) > 0 {
			return fmt.Errorf("there is no port %s; those plugged in are %s", path, strings.Join(others, ", "))
		}
		return fmt.Errorf("there is no port %s; plug the adapter in, and look for its name in /dev/serial/by-id", path)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to use %s; %s", path, source.AccessFix(path))
	case errors.Is(err, unix.EWOULDBLOCK), errors.Is(err, unix.EBUSY):
		return fmt.Errorf("%s is in use, by another run, another meter of this plan or a terminal program; each meter needs a port to itself",
			path)
	case errors.Is(err, unix.ENOTTY), errors.Is(err, unix.EISDIR):
		return fmt.Errorf("%s is not a serial port; look for the adapter's name in /dev/serial/by-id", path)
	}
	return fmt.Errorf("open %s: %w", path, err)
}

// await reports whether the port became ready within timeout.
func (t *tty) await(event int16, timeout time.Duration) (bool, error) {
	fds := []unix.PollFd{{Fd: int32(t.watch), Events: event}}
	for deadline := time.Now().Add(timeout); ; {
		left := unix.NsecToTimespec(max(0, time.Until(deadline).Nanoseconds()))
		switch _, err := unix.Ppoll(fds, &left, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false, err
		case fds[0].Revents&(unix.POLLHUP|unix.POLLERR|unix.POLLNVAL) != 0:
			return false, errors.New("it hung up")
		default:
			return fds[0].Revents != 0, nil
		}
	}
}

func (t *tty) Read(p []byte, timeout time.Duration) (int, error) {
	if ready, err := t.await(unix.POLLIN, timeout); !ready {
		return 0, err
	}
	return t.port.Read(p)
}

func (t *tty) Write(p []byte) error {
	// A device that takes no more bytes would block the write for ever.
	if ready, err := t.await(unix.POLLOUT, time.Second); !ready {
		return cmp.Or(err, errors.New("it takes no bytes"))
	}
	_, err := t.port.Write(p)
	return err
}

func (t *tty) Flush() error { return t.port.Flush() }

func (t *tty) Close() error { return errors.Join(t.port.Close(), unix.Close(t.watch)) }
