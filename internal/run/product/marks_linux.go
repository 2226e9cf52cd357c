package product

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// MarkSpec says where marks are taken, and from whom.
type MarkSpec struct {
	// Path is where a product that already runs can expect the socket. If it
	// is empty, or cannot be had, the socket goes in the temporary folder.
	Path string
	// User and, if it is named, Group may send marks. Nobody else but root can.
	User  *child.User
	Group string
}

// DefaultMarkSocket returns the path at which a product that already runs finds the socket.
func DefaultMarkSocket() string {
	path, _ := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("EDGESOAK_RUNTIME_DIR"), "/run/lock"), "edgesoak-marks.sock"))
	return path
}

// Marks takes the product's own reports on its requests, and the frames of background tasks.
// It is safe for concurrent use.
type Marks struct {
	path   string
	socket *os.File
	raw    syscall.RawConn
	done   chan struct{}

	mu     sync.Mutex
	book   *markBook
	buffer [maxMarkBytes + 1]byte
	closed bool
}

// A flood is read at this pace and no faster; the kernel makes its sender wait.
const (
	markBurst = 1024 // more than the kernel queues
	markRest  = time.Second
)

// ListenMarks opens the mark socket. onEvent gets each [trace.EventMark], and
// on Close one warning if any marks were refused; it must not call Marks.
func ListenMarks(spec MarkSpec, clock trace.Clock, onEvent func(trace.Event)) (*Marks, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open the mark socket: %w", err)
	}
	path, err := bindMarks(fd, spec)
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("open the mark socket: %w", err)
	}
	m := &Marks{path: path, socket: os.NewFile(uintptr(fd), path), done: make(chan struct{}), book: newMarkBook(clock, onEvent)}
	m.raw, _ = m.socket.SyscallConn() // fails only for a nil file
	go m.listen()
	return m, nil
}

func bindMarks(fd int, spec MarkSpec) (path string, err error) {
	uid, gid, mode := -1, -1, uint32(0o600)
	if spec.User.IsOther() {
		uid = spec.User.UID
	}
	if spec.Group != "" {
		group, err := user.LookupGroup(spec.Group)
		if err != nil {
			return "", fmt.Errorf("there is no group %q in /etc/group", spec.Group)
		}
		gid, _ = strconv.Atoi(group.Gid)
		mode = 0o660
	}
	// The file takes its mode from the socket, so it is never open to others, even for a moment.
	if err := unix.Fchmod(fd, 0o600); err != nil {
		return "", err
	}
	own := fmt.Sprintf("edgesoak-marks-%d-%d.sock", os.Getpid(), fd)
	for _, path = range []string{cmp.Or(spec.Path, filepath.Join(os.TempDir(), own)), filepath.Join("/tmp", own)} {
		removeIfStale(path)
		if err = unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err == nil {
			break
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	// The owner changes last: until then, nobody else can swap the file in a shared folder.
	if err = os.Lchown(path, -1, gid); errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("only root or a member of the group %q can open it to that group", spec.Group)
	}
	if err == nil {
		err = errors.Join(unix.Chmod(path, mode), os.Lchown(path, uid, -1))
	}
	if err != nil {
		os.Remove(path)
	}
	return path, err
}

// removeIfStale removes a socket that a killed run left.
func removeIfStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unixgram", path)
	if err == nil {
		conn.Close()
	} else if errors.Is(err, unix.ECONNREFUSED) {
		os.Remove(path)
	}
}

func (m *Marks) listen() {
	defer close(m.done)
	var taken int
	since := time.Now()
	for {
		err := m.raw.Read(func(fd uintptr) bool {
			n := m.drain(fd)
			taken += n
			return n > 0
		})
		if err != nil {
			return
		}
		if taken >= markBurst {
			time.Sleep(markRest - time.Since(since))
			taken, since = 0, time.Now()
		}
	}
}

// drain takes the datagrams that are waiting, and returns how many.
func (m *Marks) drain(fd uintptr) (taken int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; taken < markBurst; taken++ {
		n, err := unix.Read(int(fd), m.buffer[:])
		if err != nil {
			break
		}
		m.book.take(string(m.buffer[:n]))
	}
	return taken
}

// catchUp takes whatever was sent before now.
func (m *Marks) catchUp() {
	_ = m.raw.Control(func(fd uintptr) { m.drain(fd) }) // a closed socket has nothing more
}

// Path returns the socket's path.
func (m *Marks) Path() string { return m.path }

// Expect must come before a request is sent through the product: marks for
// any other id are refused. [Command.Do] does it.
func (m *Marks) Expect(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.book.expect(id)
}

// Fill adds to a finished request what the product has marked so far: its
// first text and sound, what it heard, and its counts where it has none. [Command.Do] does it.
// A mark that comes later is still an event.
func (m *Marks) Fill(row *trace.Request) {
	m.catchUp()
	m.mu.Lock()
	defer m.mu.Unlock()
	if request := m.book.requests[row.ID]; request != nil {
		row.FirstVisibleMS = request.visibleMS
		row.OutputTokens, row.InputTokens = cmp.Or(row.OutputTokens, request.output), cmp.Or(row.InputTokens, request.input)
		if request.audioMS != nil {
			row.SetNumber(metrics.FirstAudio.Name, metrics.Between(*cmp.Or(request.speechEndMS, &row.SentMS), *request.audioMS))
		}
		if request.heard != nil {
			row.SetText(metrics.Heard, *request.heard)
		}
	}
}

// Close takes the last marks and removes the socket.
func (m *Marks) Close() {
	m.mu.Lock()
	closed := m.closed
	m.closed = true
	m.mu.Unlock()
	if closed {
		return
	}
	os.Remove(m.path)
	m.catchUp()
	m.socket.Close()
	<-m.done
	m.mu.Lock()
	defer m.mu.Unlock()
	m.book.frames.close()
	m.book.warn()
}

// SendMark sends one line to a mark socket.
func SendMark(socket, line string) error {
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	_, err = conn.Write([]byte(line))
	return err
}
