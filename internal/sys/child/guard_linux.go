package child

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// guardScript outlives edgesoak by a moment. It sleeps on a pipe, each line
// of which lists the live process groups. When the pipe closes, however
// edgesoak ended, it kills those groups and whatever carries the run's tag.
// A shell does it because a second Go process would cost megabytes.
const guardScript = `trap '' HUP INT QUIT TERM
groups=
while read -r line; do groups=$line; done
for group in $groups; do kill -KILL "-$group"; done
for round in 1 2 3 4 5; do
	files=$(grep -lsF "$1" /proc/[0-9]*/environ)
	[ -n "$files" ] || break
	for file in $files; do file=${file#/proc/}; kill -KILL "${file%/*}"; done
done`

type guardian struct {
	mu     sync.Mutex
	pipe   *os.File
	groups []int
}

var guard guardian

// Prepare does the one-off work of the first Start, for a caller that times it.
// On a system with no /bin/sh only the parent-death signal is left, which
// reaches children but not their children.
func Prepare() {
	launches()
	guard.mu.Lock()
	defer guard.mu.Unlock()
	if guard.pipe == nil {
		guard.start()
	}
}

func (g *guardian) start() {
	reader, writer, err := os.Pipe()
	if err != nil {
		return
	}
	defer reader.Close()
	shell := exec.Command("/bin/sh", "-c", guardScript, "guard", runTag())
	shell.Stdin, shell.Dir = reader, "/"
	shell.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if shell.Start() != nil {
		writer.Close()
		return
	}
	g.pipe = writer
	go func() {
		_ = shell.Wait() // it ends before us only if someone kills it
		g.mu.Lock()
		defer g.mu.Unlock()
		writer.Close()
		g.pipe = nil
	}()
}

func (g *guardian) watch(group int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.groups = append(g.groups, group)
	g.tell()
}

func (g *guardian) forget(group int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.groups = slices.DeleteFunc(g.groups, func(other int) bool { return other == group })
	g.tell()
}

func (g *guardian) tell() {
	if g.pipe != nil {
		_ = g.pipe.SetWriteDeadline(time.Now().Add(time.Second)) // a stopped guard must not stop the run
		fmt.Fprintln(g.pipe, strings.Trim(fmt.Sprint(g.groups), "[]"))
	}
}
