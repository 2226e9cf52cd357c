package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/container"
	"edgesoak/internal/sys/procfs"
)

// The time between two looks for a container is a twentieth of the time that the server has loaded, within these bounds.
const (
	minLookPause = 100 * time.Millisecond
	maxLookPause = 2 * time.Second
)

// Launch follows one start of a server, until nothing of it is left.
// Begin, Follow, InContainer and Find are called in that order; AskToStop and End at any time.
type Launch struct {
	Plan
	before  []int // the processes that are older than the launch
	process *child.Process
	// stopLooking returns once the goroutine of Follow has left the fields below alone.
	stopLooking func()

	inspected map[string]bool
	owned     container.Container // the one that the launch has started, once it is known
	found     Found
	born      time.Duration // of found.PID
	// undo holds what was set up in case edgesoak is killed.
	undo []func()

	stopOnce, endOnce sync.Once
	stopped           bool
	endErr            error
}

// Begin comes before the command is started. An engine's first launch also clears away what a dead run left.
func Begin(ctx context.Context, plan Plan, first bool) (*Launch, error) {
	l := &Launch{Plan: plan, inspected: map[string]bool{}, stopLooking: func() {}}
	if first {
		if _, err := container.EndAbandoned(ctx); err != nil {
			return nil, err
		}
	}
	if plan.Runtime != nil {
		if first {
			l.runtime().RemoveStopped(ctx)
		}
		if err := l.afterDeath(l.runtime().RemoveLater(l.Label)); err != nil {
			return nil, err
		}
	}
	if len(plan.Stop) > 0 {
		if err := l.afterDeath(l.stopCommand()); err != nil {
			l.release()
			return nil, err
		}
	}
	l.before, _ = procfs.PIDs() // without /proc nothing is found, and Find says so
	return l, nil
}

// Follow looks for the command's container while the server loads, so that the memory of loading is counted too.
func (l *Launch) Follow(process *child.Process) {
	l.process = process
	if l.Runtime == nil { // the runtime's client is no part of the server
		l.Track(process.PID())
	}
	quit, done := make(chan struct{}), make(chan struct{})
	l.stopLooking = sync.OnceFunc(func() {
		close(quit)
		<-done
	})
	go func() {
		defer close(done)
		for start := time.Now(); ; {
			select {
			case <-quit:
				return
			case <-time.After(min(max(time.Since(start)/20, minLookPause), maxLookPause)):
				l.look()
			}
		}
	}()
}

func (l *Launch) isOld(pid int) bool {
	_, old := slices.BinarySearch(l.before, pid)
	return old
}

func (l *Launch) newProcesses() []int {
	pids, _ := procfs.PIDs()
	return slices.DeleteFunc(pids, l.isOld)
}

// look asks the runtime once about each container that has a new process.
func (l *Launch) look() {
	pids := l.newProcesses()
	for _, pid := range pids {
		group, inGroup := container.GroupOf(pid)
		if l.owned.ID != "" || !inGroup || l.inspected[group.ID] {
			continue
		}
		l.inspected[group.ID] = true
		// If the runtime does not answer, the container is looked for again once the server is ready.
		if l.Runtime != nil {
			known, _ := l.runtime().Inspect(context.Background(), group.ID)
			l.adopt(known...)
		} else if c, err := group.Inspect(context.Background(), l.Program.User); err == nil {
			l.adopt(c)
		}
	}
	if l.owned.ID != "" {
		roots, _ := l.owned.Processes(pids)
		for _, pid := range roots {
			l.Track(pid)
		}
	}
}

// serves tells a container by our port: it publishes that, or shares this machine's ports and was told the number.
func (l *Launch) serves(c container.Container) bool {
	if l.Runtime != nil {
		return c.Label == l.Label
	}
	number := regexp.MustCompile(`\b` + strconv.Itoa(l.Port) + `\b`)
	return c.Ports[l.Port] != 0 || c.HostNetwork && slices.ContainsFunc(c.Words, number.MatchString)
}

// adopt takes on the container that the launch has started, if it is among these.
func (l *Launch) adopt(containers ...container.Container) {
	for _, c := range containers {
		if l.serves(c) {
			l.own(c)
		}
	}
}

func (l *Launch) own(c container.Container) {
	if l.owned.ID != "" || l.isOld(c.PID) {
		return
	}
	l.owned = c
	l.undo = append(l.undo, c.Claim())
	if l.Runtime == nil {
		l.Track(0)                                     // the script only waits for it
		_ = l.afterDeath(c.Runtime.With("kill", c.ID)) // the claim still stands
	}
}

// InContainer reports whether the command has started a container that serves the port. It ends the looking of Follow.
func (l *Launch) InContainer(ctx context.Context) bool {
	l.stopLooking()
	if l.owned.ID == "" {
		l.look()
	}
	if l.owned.ID == "" && l.Runtime != nil { // it may have no cgroup
		running, _ := l.runtime().Running(ctx)
		l.adopt(running...)
	}
	return l.owned.ID != ""
}

// Find returns the processes of a server that is ready. After an error, none of them is tracked.
func (l *Launch) Find(ctx context.Context) (Found, error) {
	found, err := l.find(ctx)
	if err != nil {
		l.Track(0)
		return Found{}, err
	}
	if l.owned.ID == "" && !slices.Contains(found.Roots, l.process.PID()) {
		l.Track(0)
	}
	for _, pid := range found.Roots {
		l.Track(pid)
	}
	stat, _ := procfs.ReadStat(found.PID) // if it has gone, nothing is left to end
	l.found, l.born = found, stat.Start
	return found, nil
}

func (l *Launch) find(ctx context.Context) (Found, error) {
	if l.owned.ID != "" {
		return inside(ctx, l.owned, l.Port, l.newProcesses())
	}
	if found, isOwn := l.ownTree(); isOwn {
		return found, nil
	}
	if l.Runtime != nil {
		return Found{}, errors.New("the runtime does not list its container")
	}
	found, err := Behind(ctx, l.Port, l.Program.User)
	switch {
	case err != nil && len(l.inspected) == 0 && slices.ContainsFunc(l.process.Tree(), isHidden):
		// It was started through sudo.
		return Found{PID: l.process.PID(), Roots: []int{l.process.PID()}, All: l.process.Tree()}, nil
	case err != nil:
		return Found{}, err
	case found.Container.ID != "":
		l.own(found.Container)
		// In a container that ran before, only what the command has started is the server.
		return inside(ctx, found.Container, l.Port, l.newProcesses())
	case l.isOld(found.PID):
		return Found{}, fmt.Errorf("%s (pid %d) holds port %d, and the command did not start it", procfs.Name(found.PID), found.PID, l.Port)
	}
	l.killAfterDeath(found.PID)
	return found, nil
}

// ownTree is the usual case: the command, or what it has started, holds the port. It must be
// quick, since a cold request is waiting.
func (l *Launch) ownTree() (Found, bool) {
	found := Found{Roots: []int{l.process.PID()}, All: l.process.Tree()}
	found.PID = procfs.Holder(found.All, procfs.ListeningSockets(l.Port))
	_, inGroup := container.GroupOf(found.PID)
	// A process that has left its parent counts too. It may be the real server, with only a proxy on the port.
	for _, pid := range found.All {
		if stat, err := procfs.ReadStat(pid); err == nil && pid != l.process.PID() && !slices.Contains(found.All, stat.Parent) {
			found.Roots = append(found.Roots, pid)
		}
	}
	return found, found.PID != 0 && !inGroup && !slices.Contains(proxies, procfs.Name(found.PID))
}

func isHidden(pid int) bool {
	_, err := os.ReadDir(procfs.Path(pid, "fd"))
	return errors.Is(err, fs.ErrPermission)
}
