package inference

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"edgesoak/inference/internal/locate"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/procfs"
)

// life is one launch of a server, from its command's start until nothing of it is left.
type life struct {
	process *child.Process
	output  *output
	follow  *locate.Launch
	// ended is closed once the command has ended, and cleared once what it left has too.
	ended, cleared chan struct{}
	// servers are the processes that serve, apart from the command itself. It is nil until they are known.
	servers atomic.Pointer[[]int]
	// outlived is set if the server died under a command that went on.
	outlived atomic.Bool
	stopping atomic.Bool
	leftover error // valid once cleared
}

const (
	// deathInterval is the time between two looks at a server that is not our own child.
	deathInterval = 500 * time.Millisecond
	// exitPatience is how long its command then has to pass on the status.
	exitPatience = 2 * time.Second
)

// servingProcesses are those whose end is an exit. A proxy and a script that starts the server again would hide it from every request.
func (s *Server) servingProcesses(found locate.Found) []int {
	if !s.spec.WholeCommand {
		return []int{found.PID}
	}
	return append(found.Backends(s.host() != nil), found.PID)
}

func (l *life) hasLostServer() bool {
	servers := l.servers.Load()
	return servers != nil && slices.ContainsFunc(*servers, procfs.HasEnded)
}

// Died reports whether a process that serves has ended, even if [Server.Exited] does not show that yet.
func (s *Server) Died() bool {
	life := s.current()
	return life != nil && life.hasLostServer()
}

// watch waits for the end.
func (l *life) watch(servers []int) {
	servers = slices.DeleteFunc(servers, func(pid int) bool { return pid == 0 || pid == l.process.PID() })
	l.servers.Store(&servers)
	for len(servers) > 0 && !l.endsWithin(deathInterval) {
		if l.hasLostServer() && !l.endsWithin(exitPatience) && !l.stopping.Load() {
			l.outlived.Store(true)
			l.process.Stop(time.Second)
		}
	}
	<-l.process.Done()
	l.output.flush()
	close(l.ended)
	l.leftover = l.follow.End()
	close(l.cleared)
}

func (l *life) endsWithin(limit time.Duration) bool {
	select {
	case <-l.process.Done():
		return true
	case <-time.After(limit):
		return false
	}
}

func (l *life) stop(grace time.Duration) {
	if !l.stopping.Swap(true) && l.hasLostServer() && !l.endsWithin(exitPatience) {
		l.outlived.Store(true)
	}
	if l.follow.AskToStop() {
		l.endsWithin(grace)
	}
	l.process.Stop(grace)
	if l.endsWithin(time.Second) { // a stuck driver can hold a process for ever
		<-l.cleared
	}
}

// Processes are those that really serve. In a container they are not those that were launched, nor those that hold the port.
type Processes struct {
	// PID takes the connections. Where that is hidden from this user, it is the container's first process.
	PID int
	// Roots and their descendants are the server. All lists them as they were when they were found.
	Roots, All []int
}

// TrackWith has track called with each process whose tree is a launched server, from as early in its start
// as that is known. A pid of 0 takes back those before it. It must be called before [Server.Start].
func (s *Server) TrackWith(track func(pid int)) { s.track = track }

// Processes finds a ready server on this machine.
func (s *Server) Processes(ctx context.Context) (Processes, error) {
	s.mu.Lock()
	found, err := s.found, s.notFound
	s.mu.Unlock()
	if s.attached() && (found.PID == 0 || procfs.HasEnded(found.PID)) {
		found, err = s.findAttached(ctx)
		s.setFound(found, err)
	}
	return Processes{found.PID, found.Roots, found.All}, err
}

func (s *Server) setFound(found locate.Found, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found, s.notFound = found, err
}

func (s *Server) findAttached(ctx context.Context) (locate.Found, error) {
	address, err := url.Parse(s.URL())
	if err != nil {
		return locate.Found{}, err
	}
	if address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback() {
		return locate.Found{}, errors.New("its address is not a loopback one, so heat, power and memory may be another machine's")
	}
	port, err := strconv.Atoi(address.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[address.Scheme]
	}
	user, err := child.LookupUser(s.spec.User)
	if err != nil {
		return locate.Found{}, err
	}
	return locate.Behind(ctx, port, user)
}

// Leftover follows [Server.Stop], and says what of the server could not be ended.
func (s *Server) Leftover() error {
	life := s.current()
	if life == nil {
		return nil
	}
	select {
	case <-life.cleared:
		if life.leftover != nil {
			return fmt.Errorf("it could not be stopped: %w", life.leftover)
		}
	default:
	}
	return nil
}
