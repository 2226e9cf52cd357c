//go:build !linux

package wire

import (
	"net"

	"edgesoak/trace"
)

// socket stamps bytes when a read returns them.
type socket struct {
	*net.TCPConn
	clock     trace.Clock
	arrivedMS float64
	ended     bool
}

func newSocket(conn *net.TCPConn, clock trace.Clock) (*socket, error) {
	return &socket{TCPConn: conn, clock: clock}, nil
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.TCPConn.Read(p)
	s.arrivedMS, s.ended = s.clock.Now(), err != nil
	return n, err
}

// quiet cannot tell here, so no connection is reused.
func (s *socket) quiet() bool { return false }
