package meter

import (
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Plug connects the meter to a new pseudo-terminal and makes link point to it,
// as udev does in /dev/serial/by-id. Unplugging hangs it up and removes the link.
func (m *Meter) Plug(link string) error {
	m.Unplug()
	blocking, port, err := pty.Open()
	if err != nil {
		return err
	}
	defer blocking.Close()
	// Only a descriptor that does not block can be closed under its reader.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		port.Close()
		return err
	}
	err = unix.SetNonblock(fd, true)
	master := os.NewFile(uintptr(fd), "pty")
	if err == nil {
		// A new terminal echoes and edits lines until someone tells it not to.
		err = unix.IoctlSetTermios(int(port.Fd()), unix.TCSETS, &unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.CLOCAL | unix.B9600})
	}
	if err == nil {
		err = os.Symlink(port.Name(), link)
	}
	if err != nil {
		master.Close()
		port.Close()
		return err
	}
	// The port stays open here, since its master fails to read while nobody holds it.
	m.connect(master, func() {
		os.Remove(link)
		master.Close()
		port.Close()
	})
	return nil
}
