package runs

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const twoGroups = `
[[group]]
name = "first"
classes = ["short"]
duration = "3s"
[[group]]
name = "second"
classes = ["short"]
duration = "2s"
[[criterion]]
group = "second"
metric = "ttft_ms.p50"
max = 60000
min_samples = 1
`

// onTerminal starts a run on a real terminal of 80 columns. It returns the side that the user's screen reads, and the program's.
func (b bench) onTerminal(env ...string) (command *exec.Cmd, screen, line *os.File) {
	b.write("plan.toml", base()+twoGroups)
	screen, line, err := pty.Open()
	rig.Must(b, err)
	b.Cleanup(func() { screen.Close() })
	rig.Must(b, pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 80}))
	command = exec.CommandContext(b.Context(), binary, "run", "plan.toml")
	command.Dir, command.Stdout, command.Stderr = b.dir, line, line
	command.Env = append(append(os.Environ(), b.env()...), append(env, "TERM=xterm")...)
	return command, screen, line
}

// readToEnd closes the program's side, since a terminal ends only when all have done so.
func readToEnd(command *exec.Cmd, screen, line *os.File) string {
	line.Close()
	written, _ := io.ReadAll(screen) // it ends with EIO
	_ = command.Wait()               // the tests look at what was written
	return string(written)
}

func TestATerminalShowsProgressAndThenAShortEnding(t *testing.T) {
	b := newBench(t)
	command, screen, line := b.onTerminal("NO_COLOR=1")
	began := time.Now()
	rig.Must(t, command.Start())
	written := readToEnd(command, screen, line)

	const redraw = "\r\x1b[K"
	draws := strings.Split(written, redraw)
	ending := draws[len(draws)-1]
	for _, want := range []string{`group first \(1 of 2\): running.* left, about \S+ s in all`, `group second \(2 of 2\): running.* left`} {
		if !regexp.MustCompile(want).MatchString(written) {
			t.Errorf("no line matches %s:\n%q", want, written)
		}
	}
	// One line a second and one for each phase cost the measurement nothing.
	if most := int(time.Since(began).Seconds()) + 20; len(draws) > most {
		t.Errorf("the line was drawn %d times, for hundreds of requests; at most %d are needed", len(draws), most)
	}
	for text := range strings.Lines(strings.ReplaceAll(written, redraw, "\n")) {
		if utf8.RuneCountInString(strings.TrimRight(text, "\r\n")) > 80 || strings.Contains(text, "\x1b") {
			t.Errorf("too wide, or in colour: %q", text)
		}
	}
	lines := strings.Split(strings.TrimSpace(ending), "\r\n")
	if len(lines) > 40 || strings.Count(ending, "scope: server") != 1 || !strings.Contains(ending, "Main figures") {
		t.Errorf("the ending has %d lines:\n%s", len(lines), ending)
	}
	b.read(lines[len(lines)-1], ending) // the last line is the folder
}

// Ctrl-S, or an SSH link that hangs, must not hold the load up.
func TestATerminalThatTakesNothingDoesNotHoldTheRunUp(t *testing.T) {
	b := newBench(t)
	command, screen, line := b.onTerminal()
	rig.Must(t, unix.IoctlSetInt(int(line.Fd()), unix.TCXONC, unix.TCOOFF))
	rig.Must(t, command.Start())
	b.awaitEvent(trace.EventGroupEnd, "second")
	rig.Must(t, unix.IoctlSetInt(int(line.Fd()), unix.TCXONC, unix.TCOON))
	if written := readToEnd(command, screen, line); !strings.Contains(written, "Main figures") {
		t.Errorf("the ending was lost:\n%s", written)
	}
}
