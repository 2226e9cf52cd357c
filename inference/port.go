package inference

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/sys/child"
)

// A port that is free when it is chosen may be taken before the server binds
// it. That is no fault of the device, so the server gets another.
const (
	mostPorts = 4
	// bindPatience is how long a server may take to find that its port is taken.
	bindPatience = 10 * time.Second
)

var portTakenSigns = []string{"couldn't bind", "address already in use", "address in use", "port is already allocated"}

var errPortLost = errors.New("another program took its port")

// choosePort keeps the port if it is still free, since a product may hold the URL.
func (s *Server) choosePort() error {
	if s.spec.Port != 0 {
		s.port = s.spec.Port
		return s.client.SetURL("http://127.0.0.1:" + strconv.Itoa(s.port))
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(s.port))
	if err != nil {
		if listener, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
			return fmt.Errorf("find a free port: %w", err)
		}
	}
	defer listener.Close()
	s.port = listener.Addr().(*net.TCPAddr).Port
	return s.client.SetURL("http://" + listener.Addr().String())
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err == nil {
		listener.Close()
	}
	return err == nil
}

// checkPortOwner makes sure that what answered is our server, and not another
// on the same port. A server that a daemon starts does not hold its port in our sight. It is
// told by not ending, and only its first launch waits to see that.
func (s *Server) checkPortOwner(ctx context.Context, process *child.Process) error {
	if s.portForwarded || holdsPort(process, s.port) {
		return nil
	}
	select {
	case <-process.Done():
		return endedEarly(process)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(bindPatience):
		s.portForwarded = true
		return nil
	}
}

// lostPort reports whether a server that failed to start, and is gone, did so
// for want of its port. It needs a clear sign: a second try would hide a crash.
func (s *Server) lostPort(life *life) bool {
	// The log alone will not do: llama-server may exit before its last lines are written.
	// But a script's own daemon may hold the port, and each further try would leave one more.
	if !s.portForwarded && !s.leftForeground(life) && (hasListener(s.port) || !s.connected && !isFree(s.port)) {
		return true
	}
	lines, _ := life.output.last()
	return slices.ContainsFunc(lines, func(line string) bool {
		line = strings.ToLower(line)
		return slices.ContainsFunc(portTakenSigns, func(sign string) bool { return strings.Contains(line, sign) })
	})
}
