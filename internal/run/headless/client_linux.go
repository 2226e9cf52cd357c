package headless

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var errNoRun = errors.New("no run is in progress")

// Query returns the status of the board's run, or else of its last one.
func Query(sysroot string) (Status, error) {
	b, elsewhere := find(sysroot)
	status, err := b.status()
	if errors.Is(err, errNoRun) {
		return b.idle(elsewhere), nil
	}
	var disk unix.Statfs_t
	// Asked here and not by the run, which must go on answering when its disk does not.
	if err == nil && unix.Statfs(status.Folder, &disk) == nil {
		status.DiskFreeBytes = new(int64(disk.Bavail) * int64(disk.Bsize)) //nolint:unconvert // 32 bits on arm
	}
	return status, err
}

// Stop ends the board's run in order, and returns its last status once it has
// sealed its folder and freed the board. It calls stopping when the run has
// agreed, which is never if there is none.
func Stop(sysroot string, stopping func(Status)) (Status, error) {
	b, elsewhere := find(sysroot)
	c, first, err := b.call(askStop)
	if errors.Is(err, errNoRun) {
		return b.idle(elsewhere), nil
	}
	if err != nil {
		return Status{}, err
	}
	defer c.conn.Close()
	if first.Refused {
		return Status{}, fmt.Errorf("the run (pid %d) is another user's: stop it as that user, or with sudo", first.Status.PID)
	}
	stopping(first.Status)
	_ = c.conn.SetDeadline(time.Time{})
	var last answer
	if c.answers.Decode(&last) == nil {
		return last.Status, nil
	}
	// It died, or had no room for one more caller.
	for {
		if _, err := b.status(); errors.Is(err, errNoRun) {
			status := b.lastStatus()
			if status.PID != first.Status.PID {
				status = Status{Folder: first.Status.Folder, PID: first.Status.PID}
			}
			return status, nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// find returns the board that a user means. With no sysroot that is the real
// one, unless the only run on this machine is on a simulated board. If there
// are several such, it also returns how many.
func find(sysroot string) (b board, elsewhere int) {
	named := boardOf(sysroot)
	if sysroot != "" || named.listens() {
		return named, 0
	}
	entries, _ := os.ReadDir(runtimeDir()) // no folder, no runs
	var live []board
	for _, entry := range entries {
		stem, isLock := strings.CutSuffix(entry.Name(), ".lock")
		if b := board(filepath.Join(runtimeDir(), stem)); isLock && strings.HasPrefix(stem, "edgesoak-") && b.listens() {
			live = append(live, b)
		}
	}
	if len(live) == 1 {
		return live[0], 0
	}
	return named, len(live)
}

// idle is the status of a board with no run.
func (b board) idle(elsewhere int) Status {
	status := b.lastStatus()
	status.elsewhere = elsewhere
	return status
}

func (b board) listens() bool {
	conn, err := net.Dial("unix", b.socket())
	if err == nil {
		conn.Close()
	}
	return !errors.Is(err, unix.ECONNREFUSED)
}

func (b board) status() (Status, error) {
	c, first, err := b.call(askStatus)
	if err == nil {
		c.conn.Close()
	}
	return first.Status, err
}

type call struct {
	conn    *net.UnixConn
	answers *json.Decoder
}

func (b board) call(question string) (c call, first answer, err error) {
	c.conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: b.socket()})
	if errors.Is(err, unix.ECONNREFUSED) {
		return c, first, errNoRun
	}
	if err != nil {
		return c, first, fmt.Errorf("reach the run: %w", err)
	}
	_ = c.conn.SetDeadline(time.Now().Add(answerWithin))
	c.answers = json.NewDecoder(io.LimitReader(c.conn, 1<<20))
	if _, err = io.WriteString(c.conn, question); err == nil {
		err = c.answers.Decode(&first)
	}
	if err == nil {
		return c, first, nil
	}
	defer c.conn.Close()
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		return c, first, errNoRun // it ended just now
	}
	if peer, peerErr := peerOf(c.conn); peerErr == nil {
		return c, first, fmt.Errorf("the run (pid %d) does not answer: it may be suspended, or the board out of memory: %w", peer.Pid, err)
	}
	return c, first, fmt.Errorf("the run does not answer: %w", err)
}
