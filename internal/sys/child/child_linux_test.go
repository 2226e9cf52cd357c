package child

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// family prints the ids of descendants that have each slipped one of the ties
// to their ancestor, once they have done so, and then "ready".
const family = `sleep 300 & echo $!
(env -i sleep 300 & echo $!)
echo $(setsid sh -c 'sleep 300 >/dev/null & echo $!')
echo ready
`

func TestMain(m *testing.M) {
	if script := os.Getenv("CHILD_TEST_SCRIPT"); script != "" {
		process, err := Start(Spec{Command: []string{"sh", "-c", script}, Stdout: os.Stdout})
		if err != nil {
			panic(err)
		}
		os.Exit(process.Exit().Code)
	}
	os.Exit(m.Run())
}

func readPIDs(t *testing.T, output io.Reader) (pids []int) {
	t.Helper()
	for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != "ready"; {
		pid, err := strconv.Atoi(lines.Text())
		if err != nil {
			t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	return pids
}

// startScript returns once the script has printed "ready", with the ids that it printed before.
func startScript(t *testing.T, script string) (*Process, []int) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	process, err := Start(Spec{Command: []string{"sh", "-c", script}, Stdout: writer})
	writer.Close()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Stop(0)
		reader.Close()
	})
	return process, readPIDs(t, reader)
}

func living(pids []int) []int {
	return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		return err != nil || strings.Contains(string(status), "(zombie)") || strings.Contains(string(status), "(dead)")
	})
}

func TestWhatAProcessLeavesIsKilled(t *testing.T) {
	process, pids := startScript(t, family+"exit 3")
	exit := process.Exit()
	if exit.Code != 3 || exit.Asked || exit.Leftovers != 3 || len(pids) != 3 || len(living(pids)) > 0 {
		t.Errorf("%+v; of %v, %v still run", exit, pids, living(pids))
	}
}

func TestStopKillsWhatIgnoresSIGTERM(t *testing.T) {
	process, pids := startScript(t, "trap '' TERM\nenv -i setsid sleep 300 & echo $!\n"+family+"wait")
	process.Stop(50 * time.Millisecond)
	exit := process.Exit()
	if exit.Signal != syscall.SIGKILL || !exit.Asked || len(pids) != 4 || len(living(pids)) > 0 {
		t.Errorf("%+v; of %v, %v still run", exit, pids, living(pids))
	}
}

func TestTheProgramUnderAWrapperGetsItsGrace(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "saved")
	process, _ := startScript(t, `sh -c 'trap "sleep 0.2; echo >`+saved+`; exit" TERM; echo ready; while :; do sleep 0.05; done'; true`)
	process.Stop(time.Minute)
	if _, err := os.Stat(saved); err != nil || process.Exit().Signal != syscall.SIGTERM {
		t.Errorf("%v, %+v", err, process.Exit())
	}
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	parent := exec.Command(Self()[0], Self()[1:]...)
	parent.Env = append(os.Environ(), "CHILD_TEST_SCRIPT=echo $$\n"+family+"wait")
	output, err := parent.StdoutPipe()
	if err = errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	pids := readPIDs(t, output)
	if len(living(pids)) != 4 {
		t.Fatalf("of %v, only %v run", pids, living(pids))
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	for start := time.Now(); len(living(pids)) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("of %v, %v still run", pids, living(pids))
		}
	}
}

func TestAChildOutlivesTheThreadThatStartedIt(t *testing.T) {
	started := make(chan *Process)
	go func() {
		runtime.LockOSThread() // so the thread ends with this goroutine
		process, _ := Start(Spec{Command: []string{"sleep", "0.3"}})
		started <- process
	}()
	if exit := (<-started).Exit(); !exit.Success() {
		t.Error(exit)
	}
}

func TestAChildHasItsOwnGroupAndAStrangerIsSpared(t *testing.T) {
	first, _ := startScript(t, "echo ready; exec sleep 300")
	second, pids := startScript(t, family+"wait")
	if group, _ := syscall.Getpgid(first.PID()); group != first.PID() {
		t.Errorf("process %d is in group %d", first.PID(), group)
	}
	first.Stop(time.Minute)
	if len(living(append(pids, second.PID()))) != 4 {
		t.Error("stopping one process ended part of another")
	}
}

func TestEnvironmentFolderAndStreams(t *testing.T) {
	dir := t.TempDir()
	script := "#!/bin/sh\necho \"$KEPT,$LLAMA_A,$LLAMA_B,$NOTIFY_SOCKET,$(cat)\"; ls >&2\n"
	if err := os.WriteFile(filepath.Join(dir, "ask"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"KEPT", "LLAMA_A", "LLAMA_B", "NOTIFY_SOCKET"} {
		t.Setenv(name, "old")
	}
	user, err := LookupUser(strconv.Itoa(os.Geteuid()))
	if err != nil {
		user = currentUser() // an id with no account, as in some containers
	}
	user.Path += ":" + dir
	for _, program := range []string{"./ask", "ask"} {
		result, err := Run(t.Context(), Spec{
			Command: []string{program}, Dir: dir, User: user, Stdin: strings.NewReader("input"),
			DropEnv: []string{"LLAMA_"}, Env: []string{"LLAMA_B=new"},
		}, 100)
		if err != nil || string(result.Stdout) != "old,,new,,input\n" || string(result.Stderr) != "ask\n" {
			t.Errorf("%s: %q, %q, %v", program, result.Stdout, result.Stderr, err)
		}
	}
}

func TestRunIsBounded(t *testing.T) {
	result, err := Run(t.Context(), Spec{Command: []string{"head", "-c", "1000000", "/dev/zero"}}, 10)
	if err != nil || len(result.Stdout) != 10 || !result.Cut {
		t.Errorf("%d bytes, cut %v, %v", len(result.Stdout), result.Cut, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Run(ctx, Spec{Command: []string{"sleep", "300"}}, 10); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAProgramThatCannotStartIsExplained(t *testing.T) {
	dir := t.TempDir()
	for _, test := range []struct {
		program, text string
		mode          os.FileMode
		want          string
	}{
		{"./plain", "#!/bin/sh\n", 0o644, "chmod +x"},
		{"./windows", "#!/bin/sh\r\n", 0o755, "CRLF"},
		{"./bare", "echo\n", 0o755, "#! line"},
		{"beside-the-plan", "#!/bin/sh\n", 0o755, "write ./beside-the-plan"},
	} {
		if err := os.WriteFile(filepath.Join(dir, test.program), []byte(test.text), test.mode); err != nil {
			t.Fatal(err)
		}
		if _, err := Start(Spec{Command: []string{test.program}, Dir: dir}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q in it", test.program, err, test.want)
		}
	}
	if _, err := LookupUser("no such user"); err == nil {
		t.Error("an unknown user was found")
	}
}

func TestWhoIsAskedAboutAnOOMKill(t *testing.T) {
	for script, want := range map[string]string{"kill -KILL $$": "own", "exit 137": "unknown", "exit 1": "", "kill -TERM $$": ""} {
		process, _ := startScript(t, script)
		asked := ""
		oom := process.Exit().OOMKilled(func(pid int) bool {
			asked = map[int]string{process.PID(): "own", 0: "unknown"}[pid]
			return true
		})
		if asked != want || oom != (want != "") {
			t.Errorf("%s: asked about %q and got %v, want %q", script, asked, oom, want)
		}
	}
}

func TestTailKeepsTheEnd(t *testing.T) {
	var tail Tail
	for _, text := range []string{"start", strings.Repeat("é", 1000), "end\n", "!"} {
		_, _ = io.WriteString(&tail, text)
	}
	if got, want := tail.String(), strings.Repeat("é", (tailBytes-5)/2)+"end\n!"; got != want {
		t.Errorf("got %q", got)
	}
}
