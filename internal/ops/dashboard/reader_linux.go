package dashboard

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/run/headless"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// The criteria come from the same analysis as the verdict, which costs more the
// longer the run is. These keep it from disturbing that run.
const (
	restPerCPU     = 100 // so at most 1 % of a core
	leastRest      = 2 * time.Second
	leastFreeBytes = 256 << 20
)

// Reader analyses a live run's folder now and then, in the background.
type Reader struct {
	mu      sync.Mutex
	reading bool
	next    time.Time
	folder  string
	soFar   *SoFar
}

// SoFar returns what is known of the run, and starts to read it again if that is due.
func (r *Reader) SoFar(status headless.Status) *SoFar {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.folder != status.Folder {
		r.folder, r.soFar, r.next = status.Folder, nil, time.Time{}
	}
	short := status.MemoryAvailableBytes != nil && *status.MemoryAvailableBytes < leastFreeBytes
	if !r.reading && !short && r.folder != "" && time.Now().After(r.next) {
		r.reading = true
		go r.read(r.folder)
	}
	return r.soFar
}

func (r *Reader) read(folder string) {
	soFar, cpu := analyse(folder)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading, r.next = false, time.Now().Add(max(leastRest, restPerCPU*cpu))
	if soFar != nil && folder == r.folder {
		r.soFar = soFar
	}
}

// CriteriaFlag makes "edgesoak status" print the criteria of a live run's folder as JSON.
const CriteriaFlag = "criteria-of"

// analyse runs the analysis on cores that are otherwise idle. A process
// of its own also gives its memory back at once.
func analyse(folder string) (soFar *SoFar, cpu time.Duration) {
	soFar = &SoFar{Read: time.Now()}
	text, err := os.ReadFile(filepath.Join(folder, trace.ManifestFile))
	if err != nil || json.Unmarshal(text, &struct{ Test any }{&soFar.Test}) != nil {
		return nil, 0 // the run is still starting, or this is a search's folder
	}
	// The child inherits this thread's policy. The thread ends with the goroutine, since it stays locked.
	runtime.LockOSThread()
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0)
	words := append(child.Self(), "status", "--"+CriteriaFlag+"="+folder)
	command := exec.Command(words[0], words[1:]...)
	command.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	text, _ = command.Output() // a failure prints no JSON
	if state := command.ProcessState; state != nil {
		cpu = state.UserTime() + state.SystemTime()
	}
	if json.Unmarshal(text, &soFar.Criteria) != nil {
		return nil, cpu
	}
	return soFar, cpu
}
