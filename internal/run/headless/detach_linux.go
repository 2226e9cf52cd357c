package headless

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/child"
)

const (
	detachedVariable = "EDGESOAK_DETACHED"
	// runningMark, among the messages of a detached run, comes before its quoted folder.
	runningMark = "\x00running "
	// exitSetup is the exit code for a set-up that failed.
	exitSetup = 4
)

var detached = sync.OnceValue(func() bool {
	if os.Getenv(detachedVariable) == "" {
		return false
	}
	os.Unsetenv(detachedVariable)
	// The link may drop while messages are still relayed. These are caught and
	// not ignored, because servers would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	return true
})

// Detached reports whether this process is the one that [Detach] started.
func Detached() bool { return detached() }

// Detach runs this command line again in a session of its own, and relays its
// messages. When that run calls [Session.Running], Detach prints its folder on
// stdout and returns 0. If it ends first, Detach returns its exit code.
func Detach(messages io.Writer) (exitCode int, err error) {
	prefix, warning := thisMachine().outliveLogout()
	if warning != "" {
		fmt.Fprintln(messages, "warning:", warning)
	}
	argv := slices.Concat(prefix, child.Self(), os.Args[1:])
	run := exec.Command(argv[0], argv[1:]...)
	run.Env = append(os.Environ(), detachedVariable+"=1")
	run.Stdout = os.Stdout
	run.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	relayed, err := run.StderrPipe()
	if err != nil {
		return exitSetup, fmt.Errorf("detach: %w", err)
	}

	// Ctrl-C still cancels the set-up. A hang-up ends only this process.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer close(signals)
	defer signal.Stop(signals)
	if err := run.Start(); err != nil {
		return exitSetup, fmt.Errorf("detach: %w", err)
	}
	go func() {
		for received := range signals {
			_ = run.Process.Signal(received) // it may have ended
		}
	}()

	if folder, running := relay(messages, relayed); running {
		fmt.Fprintf(messages, "The run goes on as pid %d, also after logout. See 'edgesoak status'; 'edgesoak stop' ends it.\n", run.Process.Pid)
		fmt.Println(folder)
		return 0, nil
	}
	err = run.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return exitSetup, fmt.Errorf("the run ended while it was starting: %w", err)
	}
	return 0, nil
}

func relay(to io.Writer, from io.Reader) (folder string, running bool) {
	lines := bufio.NewReader(from)
	for {
		line, err := lines.ReadString('\n')
		message, quoted, marked := strings.Cut(line, runningMark)
		_, _ = io.WriteString(to, message) // with nobody to read it, the run still goes on
		if folder, quoteErr := strconv.Unquote(strings.TrimSpace(quoted)); marked && quoteErr == nil {
			return folder, true
		}
		if err != nil {
			return "", false
		}
	}
}

// leaveTerminal lets go of stdout and stderr: ssh stays open while anything holds them.
func leaveTerminal(folder string) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err == nil {
		defer null.Close()
		_ = unix.Dup3(int(null.Fd()), unix.Stdout, 0) // with two open files it cannot fail
		defer func() { _ = unix.Dup3(int(null.Fd()), unix.Stderr, 0) }()
	}
	fmt.Fprintf(os.Stderr, "%s%q\n", runningMark, folder)
}
