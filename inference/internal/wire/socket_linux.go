package wire

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"edgesoak/trace"
)

// socket stamps bytes with the time at which the kernel received them, which
// stays exact when every core is busy and this process runs late. Where the
// kernel gives no such time, it is the time of the read.
type socket struct {
	*net.TCPConn
	raw   syscall.RawConn
	clock trace.Clock
	wall  wallClock

	// arrivedMS is when the last bytes of the latest read arrived.
	arrivedMS float64
	ended     bool

	// These are the arguments and results of receive, kept here so that a read allocates nothing.
	receiver func(fd uintptr) bool
	buffer   unix.Iovec
	header   unix.Msghdr
	control  struct {
		unix.Cmsghdr
		stamp unix.Timespec
	}
	count uintptr
	errno syscall.Errno
}

// keepStampsOn holds one idle socket that asks for stamps. The kernel rewrites
// its own code, interrupting every core, whenever the first such socket opens
// or the last one closes, and stamps nothing until it has.
var keepStampsOn = sync.OnceFunc(func() {
	if fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
		askForStamps(uintptr(fd))
	}
})

// askForStamps may fail: reads then come without one.
func askForStamps(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
}

func newSocket(conn *net.TCPConn, clock trace.Clock) (*socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	keepStampsOn()
	s := &socket{TCPConn: conn, raw: raw, clock: clock}
	s.receiver = s.receive
	s.wall.originNS, _ = s.readClocks()
	return s, raw.Control(askForStamps)
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.buffer.Base = &p[0]
	s.buffer.SetLen(len(p))
	err := s.raw.Read(s.receiver)
	switch {
	case err != nil:
	case s.errno != 0:
		err = os.NewSyscallError("read", s.errno)
	case s.count == 0:
		err = io.EOF
	default:
		s.arrivedMS = max(s.arrivedMS, s.arrival())
		return int(s.count), nil
	}
	s.ended = true
	return 0, err
}

// receive reads once, and returns false if there is nothing yet. The socket
// never blocks, so the scheduler need not be told of the call, which would wake
// its monitor thread for every token.
func (s *socket) receive(fd uintptr) bool {
	s.header = unix.Msghdr{Iov: &s.buffer, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&s.control))}
	s.header.SetControllen(int(unsafe.Sizeof(s.control)))
	s.control.Type = 0
	for {
		s.count, _, s.errno = unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&s.header)), 0)
		if s.errno != unix.EINTR {
			return s.errno != unix.EAGAIN
		}
	}
}

func (s *socket) arrival() float64 {
	originNS, nowMS := s.readClocks()
	if s.control.Level != unix.SOL_SOCKET || s.control.Type != unix.SCM_TIMESTAMPNS {
		return nowMS
	}
	return s.wall.place(s.control.stamp.Nano(), originNS, nowMS, s.arrivedMS)
}

// readClocks returns the run's origin by the wall clock, and the time. It tries
// again if the thread was preempted between the two clocks.
func (s *socket) readClocks() (originNS int64, nowMS float64) {
	for range 3 {
		before := s.clock.Now()
		wallNS := time.Now().UnixNano()
		nowMS = s.clock.Now()
		originNS = wallNS - int64(trace.Duration(nowMS))
		if trace.Duration(nowMS-before) < wallTolerance/2 {
			break
		}
	}
	return originNS, nowMS
}

// quiet reports whether an idle connection is still open and has nothing to read.
func (s *socket) quiet() (quiet bool) {
	err := s.raw.Control(func(fd uintptr) {
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		quiet = errors.Is(err, unix.EAGAIN)
	})
	return err == nil && quiet
}
