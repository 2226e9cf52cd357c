package headless

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"time"
)

// lastRun is a file that outlives the run, until the next boot: a status on
// one line, and after it the runtime's message if the program crashes. It is a
// convenience, so a failure to write it is no reason to trouble a run.
type lastRun struct{ path string }

func (l *lastRun) keep(status Status) {
	if l == nil {
		return
	}
	_ = os.Remove(l.path)
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return
	}
	defer file.Close()
	_ = file.Chmod(0o644)
	_ = json.NewEncoder(file).Encode(status)
	_ = debug.SetCrashOutput(file, debug.CrashOptions{})
}

// lastStatus believes only root and this user, since anyone can write to the folder.
func (b board) lastStatus() Status {
	var newest Status
	var newestAt time.Time
	for _, uid := range []int{0, os.Geteuid()} {
		if status, at := readLast(b.lastPath(uid)); at.After(newestAt) {
			newest, newestAt = status, at
		}
	}
	return newest.withRecord()
}

func readLast(path string) (status Status, written time.Time) {
	file, err := openShared(path)
	if err != nil {
		return Status{}, time.Time{}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Status{}, time.Time{}
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || (stat.Uid != 0 && int(stat.Uid) != os.Geteuid()) {
		return Status{}, time.Time{}
	}
	text, _ := io.ReadAll(io.LimitReader(file, 64<<10)) // what is cut short does not decode
	line, crash, _ := bytes.Cut(text, []byte("\n"))
	if json.Unmarshal(line, &status) != nil {
		return Status{}, time.Time{}
	}
	if first, _, _ := bytes.Cut(crash, []byte("\n")); len(first) > 0 {
		status.Error = string(first) + " (the rest is in " + path + ")"
	}
	status.Running = false
	return status, info.ModTime()
}
