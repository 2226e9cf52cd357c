package vcio

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// request is _IOWR(100, 0, char *), whose number holds the size of a pointer.
const request = 3<<30 | unsafe.Sizeof(uintptr(0))<<16 | 100<<8

func (f *Firmware) exchange() error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.file.Fd(), request, uintptr(unsafe.Pointer(&f.message))); errno != 0 {
		return errno
	}
	return nil
}
