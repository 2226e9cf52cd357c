package headless

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/format/usertext"
)

// ErrStopped is the cause with which "edgesoak stop" ends a session's context.
var ErrStopped = errors.New("stopped by 'edgesoak stop'")

// What a caller can ask of a session, as one line. The answer is one line of JSON.
const (
	askStatus = "status\n"
	askStop   = "stop\n" // the connection then stays open until the run has ended
)

// answerWithin allows for a board that is short of memory and busy on every core.
const answerWithin = 20 * time.Second

type answer struct {
	Status  Status `json:"status"`
	Refused bool   `json:"refused,omitempty"`
}

// Options say whose run it is, and on which board.
type Options struct {
	Sysroot string
	// OwnerUID may stop the run, as may root and whoever started it.
	OwnerUID int
	// NoRun claims the board for other work, and leaves the last run's status as it is.
	NoRun bool
}

// Session is a run's claim on its board.
type Session struct {
	board    board
	options  Options
	lock     *os.File
	listener *net.UnixListener
	stop     context.CancelCauseFunc
	began    time.Time
	systemd  notifier
	running  sync.Once
	ending   sync.Once
	ended    chan struct{}

	mu      sync.Mutex
	status  Status
	trends  trendBook
	waiting []net.Conn // callers of stop
	last    *lastRun
}

// Begin claims the board, and fails if another run has it.
func Begin(ctx context.Context, o Options) (context.Context, *Session, error) {
	s := &Session{board: boardOf(o.Sysroot), options: o, began: time.Now(), ended: make(chan struct{})}
	s.status = Status{Running: true, Phase: "starting", PID: os.Getpid(), Simulated: o.Sysroot != ""}
	var err error
	if s.lock, err = s.board.lock(); err == nil {
		if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: s.board.socket()}); err != nil {
			s.lock.Close()
		}
	}
	if errors.Is(err, errLocked) || errors.Is(err, unix.EADDRINUSE) {
		return ctx, nil, s.board.busy()
	}
	if err != nil {
		return ctx, nil, fmt.Errorf("claim the board: %w; set %s to a folder that can be written", err, runtimeDirVariable)
	}
	ctx, s.stop = context.WithCancelCause(ctx)
	s.systemd = newNotifier()
	// A simulated board in a terminal is often a temporary one, and its user has seen how it ended.
	if !o.NoRun && (o.Sysroot == "" || Detached() || s.systemd.socket != "") {
		s.last = &lastRun{path: s.board.lastPath(os.Geteuid())}
	}
	go s.serve()
	go s.systemd.feedWatchdog(s.ended, s.statusLine)
	return ctx, s, nil
}

func (b board) busy() error {
	const advice = "two runs would disturb each other's figures. See 'edgesoak status', or end it with 'edgesoak stop'"
	if status, err := b.status(); err == nil && status.Folder != "" {
		return fmt.Errorf("another run is in progress on this board (pid %d, %s): %s", status.PID, status.Folder, advice)
	}
	return fmt.Errorf("another run is in progress on this board (it holds %s): %s", b.lockPath(), advice)
}

// Update changes the status. It is cheap, and never waits for a reader. The
// pointers that change stores must not be written through afterwards.
func (s *Session) Update(change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.status
	change(&s.status)
	ttft := s.status.TTFTMS
	if s.status.Done <= before.Done {
		ttft = nil // it is still that of an earlier request
	}
	s.trends.add(time.Since(s.began), [3]*float64{ttft, s.status.Watts, s.status.TemperatureC})
	if s.status.Folder == "" {
		return
	}
	if absolute, err := filepath.Abs(s.status.Folder); err == nil {
		s.status.Folder = absolute
	}
	// The counts change too often to be kept here. After a kill they are read from the record.
	if s.status.Folder != before.Folder || s.status.Simulated != before.Simulated {
		s.last.keep(Status{Folder: s.status.Folder, PID: s.status.PID, Simulated: s.status.Simulated})
	}
}

// Running says that the set-up went well. It lets the terminal of a detached
// run go, and tells systemd that the service is up.
func (s *Session) Running() {
	s.running.Do(func() {
		s.systemd.send("READY=1\n" + s.statusLine())
		if Detached() {
			leaveTerminal(s.snapshot().Folder)
		}
	})
}

// End frees the board, and keeps the outcome for "edgesoak status".
func (s *Session) End(verdict string, failure error) {
	s.ending.Do(func() {
		status := s.snapshot()
		status.Running, status.Stopping, status.Phase, status.LeftS = false, false, "", nil
		status.Ended, status.Verdict, status.Trends = true, verdict, nil
		if failure != nil {
			status.Error = failure.Error()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.status = status
		s.last.keep(status)
		s.systemd.send("STOPPING=1")
		close(s.ended)
		s.listener.Close()
		_ = os.Remove(s.board.lockPath()) // another user's stays, and does no harm
		s.lock.Close()
		for _, conn := range s.waiting {
			reply(conn, answer{Status: status})
			conn.Close()
		}
		s.stop(nil)
	})
}

func (s *Session) snapshot() Status {
	s.mu.Lock()
	status := s.status
	if status.Running {
		status.Trends = s.trends.trends()
	}
	s.mu.Unlock()
	for _, value := range []**float64{&status.LeftS, &status.TTFTMS, &status.Watts, &status.TemperatureC, &status.MemoryAvailableBytes} {
		if *value != nil && (math.IsNaN(**value) || math.IsInf(**value, 0)) {
			*value = nil
		}
	}
	status.ElapsedS = time.Since(s.began).Round(time.Millisecond).Seconds()
	return status
}

func (s *Session) statusLine() string {
	status := s.snapshot()
	return "STATUS=" + usertext.SafeLine(joinKnown([]string{status.Phase, status.Group, status.Folder}))
}

// serve takes callers one at a time, so that no number of them costs the run
// memory or open files.
func (s *Session) serve() {
	for {
		conn, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(time.Second) // out of files or memory, which may pass
			continue
		}
		if !s.answer(conn) {
			conn.Close()
		}
	}
}

// answer reports whether it kept the connection, to tell the caller of the end.
func (s *Session) answer(conn *net.UnixConn) (kept bool) {
	_ = conn.SetDeadline(time.Now().Add(answerWithin / 4))
	question, _ := bufio.NewReader(io.LimitReader(conn, 64)).ReadString('\n')
	switch question {
	case askStatus:
		reply(conn, answer{Status: s.snapshot()})
	case askStop:
		peer, err := peerOf(conn)
		if err != nil || !slices.Contains([]int{0, os.Geteuid(), s.options.OwnerUID}, int(peer.Uid)) {
			reply(conn, answer{Status: s.snapshot(), Refused: true})
			return false
		}
		s.Update(func(status *Status) { status.Stopping = status.Running })
		reply(conn, answer{Status: s.snapshot()})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stop(ErrStopped)
		const maxWaiting = 16
		if kept = s.status.Running && len(s.waiting) < maxWaiting; kept {
			s.waiting = append(s.waiting, conn)
		}
	}
	return kept
}

func reply(conn net.Conn, a answer) {
	_ = conn.SetDeadline(time.Now().Add(answerWithin / 4))
	_ = json.NewEncoder(conn).Encode(a) // a caller that has gone needs no answer
}

func peerOf(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return peer, errors.Join(err, controlErr)
}
