package headless

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets this binary stand in for a verb, whose behaviour is its last argument.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "verb" {
		os.Exit(verb(os.Args[2]))
	}
	os.Exit(m.Run())
}

func verb(behaviour string) int {
	if !Detached() {
		code, err := Detach(os.Stderr)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return code
	}
	ctx, session, err := Begin(context.Background(), Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 4
	}
	session.Update(func(s *Status) { s.Folder = "/runs/one two" })
	fmt.Fprintln(os.Stderr, "checking")
	switch behaviour {
	case "refuse":
		session.End("", errors.New("no model"))
		return 2
	case "slow":
		for !exists(os.Getenv("GO_ON")) {
			time.Sleep(5 * time.Millisecond)
		}
		fmt.Fprintln(os.Stderr, "to nobody")
	}
	session.Running()
	session.Update(func(s *Status) { s.Phase = "running" })
	fmt.Println("unseen")
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
	}
	if behaviour == "crash" {
		panic("a fault")
	}
	session.End("inconclusive", nil)
	return 3
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func ownBoard(t *testing.T) { t.Setenv(runtimeDirVariable, filepath.Join(t.TempDir(), "run")) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func detach(behaviour string) (stdout, stderr string, code int) {
	var out, messages bytes.Buffer
	command := exec.Command(os.Args[0], "verb", behaviour)
	command.Stdout, command.Stderr = &out, &messages
	// This returns only when nothing holds the pipes, just as ssh does.
	_ = command.Run()
	return out.String(), messages.String(), command.ProcessState.ExitCode()
}

func await(t *testing.T, want func(Status) bool) Status {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		status, err := Query("")
		if must(t, err); want(status) {
			return status
		}
		if time.Now().After(deadline) {
			t.Fatalf("the status stays %+v", status)
		}
	}
}

func stop(t *testing.T) Status {
	t.Helper()
	status, err := Stop("", func(Status) {})
	must(t, err)
	return status
}

func TestDetachedRunIsWatchedAndStopped(t *testing.T) {
	ownBoard(t)
	if stdout, stderr, code := detach("run"); code != 0 || stdout != "/runs/one two\n" || !strings.HasPrefix(stderr, "checking\n") {
		t.Fatalf("exit %d, stdout %q, stderr %q", code, stdout, stderr)
	}
	status := await(t, func(s Status) bool { return s.Phase == "running" })
	must(t, syscall.Kill(status.PID, syscall.SIGHUP))
	if _, stderr, code := detach("run"); code != 4 || !strings.Contains(stderr, fmt.Sprintf("(pid %d, /runs/one two)", status.PID)) {
		t.Errorf("a second run: exit %d, %q", code, stderr)
	}
	if last := stop(t); !last.Ended || last.Verdict != "inconclusive" {
		t.Errorf("stop gave %+v", last)
	}
	want := "No run is in progress.\nlast run  /runs/one two\nverdict   inconclusive\n"
	if got := await(t, func(Status) bool { return true }).Text(); got != want {
		t.Errorf("status is %q", got)
	}
}

func TestFailedSetUpIsSeenInTheForeground(t *testing.T) {
	ownBoard(t)
	if stdout, stderr, code := detach("refuse"); code != 2 || stdout != "" || stderr != "checking\n" {
		t.Errorf("exit %d, stdout %q, stderr %q", code, stdout, stderr)
	}
}

func TestRunSurvivesALinkThatDropsDuringSetUp(t *testing.T) {
	ownBoard(t)
	goOn := filepath.Join(t.TempDir(), "go-on")
	t.Setenv("GO_ON", goOn)
	foreground := exec.Command(os.Args[0], "verb", "slow")
	messages, err := foreground.StderrPipe()
	must(t, err)
	must(t, foreground.Start())
	_, err = bufio.NewReader(messages).ReadString('\n')
	must(t, err)
	must(t, foreground.Process.Kill())
	_ = foreground.Wait()
	must(t, os.WriteFile(goOn, nil, 0o644))
	await(t, func(s Status) bool { return s.Phase == "running" })
	stop(t)
}

func TestKilledOrCrashedRunLeavesNoLock(t *testing.T) {
	ownBoard(t)
	detach("run")
	must(t, syscall.Kill(await(t, func(s Status) bool { return s.Running }).PID, syscall.SIGKILL))
	if text := await(t, func(s Status) bool { return !s.Running }).Text(); !strings.Contains(text, "killed or crashed") {
		t.Errorf("status is %q", text)
	}
	if _, stderr, code := detach("crash"); code != 0 {
		t.Fatalf("the next run: exit %d, %s", code, stderr)
	}
	if last := stop(t); last.Ended || !strings.Contains(last.Error, "panic: a fault") {
		t.Errorf("stop gave %+v", last)
	}
}

func TestBoardsAreToldApartByTheirRealPath(t *testing.T) {
	ownBoard(t)
	one, other, link := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(one, link))
	ctx, session, err := Begin(t.Context(), Options{Sysroot: one})
	must(t, err)
	session.Update(func(s *Status) { s.Folder, s.Watts, s.TemperatureC = one, new(math.NaN()), new(61.5) })
	if status, err := Query(""); err != nil || status.Watts != nil || *status.TemperatureC != 61.5 ||
		*status.DiskFreeBytes <= 0 || !status.Simulated {
		t.Errorf("the only run: %+v, %v", status, err)
	}
	if _, _, err := Begin(t.Context(), Options{Sysroot: link}); err == nil {
		t.Error("one board has two runs")
	}
	_, second, err := Begin(t.Context(), Options{Sysroot: other})
	must(t, err)
	defer second.End("", nil)
	if status, err := Query(""); err != nil || status.Running || !strings.Contains(status.Text(), "simulated boards have 2") {
		t.Errorf("with two runs: %q, %v", status.Text(), err)
	}

	go func() { <-ctx.Done(); session.End("measured", nil) }()
	if last, err := Stop(link, func(Status) {}); err != nil || last.Verdict != "measured" || !errors.Is(context.Cause(ctx), ErrStopped) {
		t.Errorf("stop gave %+v, %v", last, err)
	}
	if status, err := Query(other); err != nil || !status.Running || status.Stopping {
		t.Errorf("the other board: %+v, %v", status, err)
	}
}

func TestSystemdHearsReadyAndWatchdog(t *testing.T) {
	ownBoard(t)
	address := "@edgesoak-test/" + shortHash(t.TempDir())
	systemd, err := net.ListenPacket("unixgram", address)
	must(t, err)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", address)
	t.Setenv("WATCHDOG_USEC", "40000")
	_, session, err := Begin(t.Context(), Options{})
	must(t, err)
	hear := func(want string) {
		t.Helper()
		must(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
		for notice := make([]byte, 256); ; {
			n, _, err := systemd.ReadFrom(notice)
			if must(t, err); string(notice[:n]) == want {
				return
			} else if !bytes.HasPrefix(notice, []byte("WATCHDOG=1")) {
				t.Fatalf("heard %q, want %q", notice[:n], want)
			}
		}
	}
	hear("WATCHDOG=1\nSTATUS=starting")
	session.Update(func(s *Status) { s.Phase, s.Group = "running", "B\nSTOPPING=1" })
	go session.Running()
	hear("READY=1\nSTATUS=running, B STOPPING=1")
	go session.End("", nil)
	hear("STOPPING=1")
	session.End("", nil)
	if os.Getenv("NOTIFY_SOCKET") != "" {
		t.Error("children would inherit NOTIFY_SOCKET")
	}
}

func TestStatusText(t *testing.T) {
	status := Status{
		Running: true, Folder: "/runs/a\x1b[2J", Phase: "running", Group: "B", Done: 12, Total: 60, Failed: 1, PID: 77, ElapsedS: 3725.4,
		LeftS: new(90.0), TTFTMS: new(812.4), TemperatureC: new(71.25), MemoryAvailableBytes: new(1.5 * (1 << 30)),
		WrittenBytes: 3 << 20, DiskFreeBytes: new(int64(20 << 30)),
	}
	const want = "run       /runs/a\uFFFD[2J\n" +
		"state     running, 1 h 2 min so far, pid 77\n" +
		"group     B, 12 of 60 requests, 1 failed, about 90 s left\n" +
		"latest    TTFT 812 ms, 71.2 °C\n" +
		"memory    1.50 GiB available\n" +
		"disk      3 MiB written, 20 GiB free\n"
	if got := status.Text(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestUnitKeepsTextAsText(t *testing.T) {
	service := Service{
		Binary: "/opt/edge soak", Args: []string{"run", `/p/100% "$HOME"\.toml`, ";"}, Dir: "/p/50%", Env: []string{"SUDO_USER=a$"},
	}
	unit, err := service.Unit()
	must(t, err)
	for _, line := range []string{
		`ExecStart="/opt/edge soak" run "/p/100%% \"$$HOME\"\\.toml" ";"`, "WorkingDirectory=/p/50%%", "Environment=SUDO_USER=a$",
	} {
		if !strings.Contains(unit, "\n"+line+"\n") {
			t.Errorf("no %s in\n%s", line, unit)
		}
	}
	for _, bad := range []Service{{Args: []string{"a\nRestart=always"}}, {Dir: `/p\`}, {Binary: `/a"b`}, {Dir: "/\xff"}} {
		if _, err := bad.Unit(); err == nil {
			t.Errorf("%+v gives a unit", bad)
		}
	}
}
