package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Start starts a process. When that process ends, whatever it left running is killed.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errNoCommand
	}
	if spec.Dir != "" {
		// Otherwise the kernel's ENOENT would be blamed on the program.
		if _, err := os.Stat(spec.Dir); err != nil {
			return nil, fmt.Errorf("start %s: %w", spec.Command[0], err)
		}
	}
	program, err := spec.LookPath()
	if err != nil {
		return nil, err
	}
	streams, err := openStreams(spec)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Command[0], err)
	}
	p := &Process{tag: newTag(), started: time.Now(), linger: spec.Linger, done: make(chan struct{})}
	attributes := &syscall.ProcAttr{
		Dir:   spec.Dir,
		Env:   withVariables(spec.environment(), p.tag),
		Files: streams.descriptors(),
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Credential: spec.User.credential()},
	}
	Prepare()
	onLastingThread(func() {
		unprotected(func() { p.pid, err = syscall.ForkExec(program, spec.Command, attributes) })
	})
	if err != nil {
		streams.abandon()
		return nil, explainStart(program, spec, err)
	}
	guard.watch(p.pid)
	streams.copy()
	go p.supervise(streams)
	return p, nil
}

func explainStart(program string, spec Spec, err error) error {
	hint := ""
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		hint = ": it is built for another processor, or is a script that does not begin with a #! line"
	case errors.Is(err, fs.ErrNotExist):
		hint = ": the file is there, but its interpreter or loader is not (check the #! line, and that it does not end in CRLF)"
	case errors.Is(err, fs.ErrPermission) && spec.User.IsOther():
		hint = fmt.Sprintf(": it runs as %s, who must be able to reach it and its working folder", spec.User.Name)
	}
	return fmt.Errorf("start %s: %w%s", program, err, hint)
}

// launches feeds one thread that lives as long as edgesoak does, because the
// parent-death signal is sent when the thread that forked ends.
var launches = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})

func onLastingThread(job func()) {
	done := make(chan struct{})
	launches() <- func() {
		defer close(done)
		job()
	}
	<-done
}

// supervise waits for the first process and clears up after it.
func (p *Process) supervise(streams *streams) {
	// It stays a zombie for now, so that its id cannot pass to a stranger's group.
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, p.pid, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	p.exit.At, p.exit.pid = time.Now(), p.pid
	p.mu.Lock()
	p.ended = true
	if p.exit.Asked = !p.graceEnd.IsZero(); !p.exit.Asked {
		p.graceEnd = p.exit.At.Add(p.linger)
	}
	p.mu.Unlock()

	p.exit.Leftovers = p.sweep()
	guard.forget(p.pid)

	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.pid, &status, 0, nil)
	p.exit.Code = status.ExitStatus()
	if err != nil {
		p.exit.Code = -1
	} else if status.Signaled() {
		p.exit.Signal = status.Signal()
	}
	streams.finish()
	close(p.done)
}

const (
	pollInterval = 10 * time.Millisecond
	// killPatience bounds the wait for a killed process, which a stuck driver can hold for ever.
	killPatience = 30 * time.Second
)

// sweep ends what the first process left, and returns how many had to be killed.
func (p *Process) sweep() (killed int) {
	left := p.Tree()
	// A wrapper script dies of SIGTERM at once; the program under it still gets its grace.
	for len(left) > 0 && p.inGrace() {
		time.Sleep(pollInterval)
		left = p.Tree()
	}
	killed = len(left)
	p.signal(left, syscall.SIGKILL)
	for start := time.Now(); len(left) > 0 && time.Since(start) < killPatience; {
		time.Sleep(pollInterval)
		left = p.Tree()
		p.signal(left, syscall.SIGKILL)
	}
	return killed
}

func (p *Process) inGrace() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.graceEnd)
}

// signal reaches the group in one step, and those of members that have left it.
func (p *Process) signal(members []int, signal syscall.Signal) {
	_ = syscall.Kill(-p.pid, signal) // the group may be empty
	for _, pid := range members {
		if group, err := syscall.Getpgid(pid); err == nil && group != p.pid {
			_ = syscall.Kill(pid, signal) // it may just have ended
		}
	}
}

// Stop sends SIGTERM to the process and all that it started, and SIGKILL to
// what is left after grace. It returns when they are gone, or after 30 s more
// if the kernel cannot end them. It may be called at any time, and again.
func (p *Process) Stop(grace time.Duration) {
	graceEnd := time.Now().Add(grace)
	p.mu.Lock()
	if p.graceEnd.IsZero() || graceEnd.Before(p.graceEnd) {
		p.graceEnd = graceEnd
	}
	p.mu.Unlock()
	if grace > 0 {
		// A stopped process acts on SIGTERM only once it is continued.
		p.signalWhileRunning(syscall.SIGTERM, syscall.SIGCONT)
		if p.endsWithin(grace) {
			return
		}
	}
	p.signalWhileRunning(syscall.SIGKILL)
	p.endsWithin(killPatience)
}

func (p *Process) signalWhileRunning(signals ...syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return
	}
	members := p.Tree()
	for _, signal := range signals {
		p.signal(members, signal)
	}
}

func (p *Process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}
