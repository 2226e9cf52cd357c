// Package remote brings runs home from a board with the system's ssh and scp,
// so that the user's keys, agent and configuration apply. It only ever reads
// on the board, and needs nothing there but a POSIX shell.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"edgesoak/internal/format/usertext"
)

// Source is a folder on a board: one run, or a folder of runs.
type Source struct {
	Login string // [USER@]HOST, as ssh takes it
	Dir   string // relative to the user's home, unless it starts with a slash
}

// ParseSource reads [USER@]HOST[:DIR], with an IPv6 address in brackets.
func ParseSource(text string) (Source, error) {
	login, dir, _ := strings.Cut(text, ":")
	if user, rest, bracketed := strings.Cut(text, "["); bracketed && !strings.Contains(user, ":") {
		address, after, _ := strings.Cut(rest, "]")
		login, dir = user+address, strings.TrimPrefix(after, ":")
	}
	host := login[strings.LastIndex(login, "@")+1:]
	unusable := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '/' }
	if host == "" || host[0] == '-' || login[0] == '-' || login[0] == '@' || strings.ContainsFunc(login, unusable) ||
		strings.ContainsFunc(dir, unicode.IsControl) || strings.HasPrefix(dir, "//") {
		return Source{}, fmt.Errorf("%q is not USER@HOST[:DIR]; give a port with --port", text)
	}
	switch {
	case dir == "":
		dir = "runs"
	case dir == "~" || strings.HasPrefix(dir, "~/"):
		dir = "." + dir[1:]
	case dir[0] == '-':
		dir = "./" + dir
	}
	return Source{login, dir}, nil
}

func (s Source) String() string { return s.Login + ":" + s.Dir }

// Link is the way to a board.
type Link struct {
	Source
	// Options go to both ssh and scp, so they are of the kinds both take: -F, -i and -o.
	Options []string
	// Messages gets what ssh and scp have to say.
	Messages io.Writer
}

// remoteRun is a run folder on the board, with the sizes of its files.
type remoteRun struct {
	path  string
	sizes map[string]int64
	// private is set if not everyone may read the folder there.
	private bool
	// A search has runs of its own.
	search bool
	runs   []remoteRun
}

// listScript prints lines that begin with listMark, because login scripts print too.
const (
	listMark   = "edgesoak-list "
	listScript = `
say() { printf '` + listMark + `%s\n' "$*"; }
mode() { case $(ls -ld .) in d???r??r*) ;; *) say private ;; esac; }
list() (
	[ -f "$1/events.jsonl.zst" ] || exit 1
	case $1 in *"$newline"*) exit 1 ;; esac
	cd "$1" || exit 1
	say run "$PWD"
	mode
	for file in * derived/*; do
		[ -f "$file" ] && size=$(stat -L -c %s -- "$file" 2>/dev/null || wc -c <"$file") && say file $size "$file"
	done
	exit 0
)
search() (
	[ -f "$1/series.json" ] || exit 1
	case $1 in *"$newline"*) exit 1 ;; esac
	cd "$1" || exit 1
	say search "$PWD"
	mode
	for run in ./*; do list "$run"; done
	say searched
)
newline='
'
CDPATH=
if cd "$dir" 2>/dev/null; then
	list . || search . || for run in ./*; do list "$run" || search "$run"; done
	for run in runs/*; do [ -f "$run/events.jsonl.zst" -o -f "$run/series.json" ] && say below && break; done
	say end
else
	say absent
fi
`
	maxListBytes = 16 << 20
	// pipeGrace ends the wait for a shared connection that ssh leaves in the background.
	pipeGrace = 5 * time.Second
)

// ErrNoFolder is the error for a source that the board does not have.
var ErrNoFolder = errors.New("no such folder, or one that this user may not read")

// ErrRunsBelow is the error for a source that has no runs itself, but a folder "runs" that has.
var ErrRunsBelow = errors.New("it holds no runs, but its folder runs does")

func listScriptFor(dir string) string { return "dir=" + quote(dir) + listScript }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// shell runs a script on the board. It comes on stdin, so that the user's login shell has nothing to parse.
func (l Link) shell(ctx context.Context, script string, output io.Writer) error {
	return l.run(ctx, "ssh", []string{"-T", "--", l.Login, "sh", "-s"}, script, output)
}

func (l Link) list(ctx context.Context) ([]remoteRun, error) {
	output := cappedBuffer{limit: maxListBytes}
	if err := l.shell(ctx, listScriptFor(l.Dir), &output); err != nil {
		return nil, err
	}
	runs, err := parseList(output.text.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Source, err)
	}
	return runs, nil
}

func parseList(text string) ([]remoteRun, error) {
	var runs []remoteRun
	search := -1 // the one whose runs are being listed
	for line := range strings.Lines(text) {
		_, line, marked := strings.Cut(strings.TrimRight(line, "\r\n"), listMark)
		switch kind, rest, _ := strings.Cut(line, " "); {
		case !marked:
		case kind == "absent":
			return nil, ErrNoFolder
		case kind == "below" && len(runs) == 0:
			return nil, ErrRunsBelow
		case kind == "end":
			return runs, nil
		case kind == "run":
			runs = append(runs, remoteRun{path: rest, sizes: map[string]int64{}})
		case kind == "search":
			search, runs = len(runs), append(runs, remoteRun{path: rest, sizes: map[string]int64{}, search: true})
		case kind == "searched" && search >= 0:
			runs[search].runs = slices.Clone(runs[search+1:])
			search, runs = -1, runs[:search+1]
		case kind == "private" && len(runs) > 0:
			runs[len(runs)-1].private = true
		case kind == "file" && len(runs) > 0:
			digits, name, _ := strings.Cut(rest, " ")
			if size, err := strconv.ParseInt(digits, 10, 64); err == nil {
				runs[len(runs)-1].sizes[name] = size
			}
		}
	}
	return nil, errors.New("the board's list of runs is cut short, or its login has no shell")
}

// copy brings the folder at a path on the board to the local path, which is absolute.
// Where scp fails, the board's shell is tried, and scp's complaints are shown only if that fails too.
func (l Link) copy(ctx context.Context, path, to string) error {
	quiet, complaints := l, cappedBuffer{limit: 1 << 20}
	quiet.Messages = &complaints
	err := quiet.scp(ctx, path, to)
	if err != nil && ctx.Err() == nil {
		if err = os.RemoveAll(to); err == nil {
			err = l.copyByShell(ctx, path, to)
		}
	}
	if err != nil {
		_, _ = complaints.text.WriteTo(l.Messages)
	}
	return err
}

func (l Link) scp(ctx context.Context, path, to string) error {
	login := l.Login
	if at := strings.LastIndex(login, "@") + 1; strings.Contains(login[at:], ":") {
		login = login[:at] + "[" + login[at:] + "]"
	}
	return l.run(ctx, "scp", []string{"-r", "--", login + ":" + escape(path), to}, "", io.Discard)
}

// escape uses backslashes, which both the shell of the old scp protocol and
// the patterns of the SFTP one understand. Windows' scp takes them for
// slashes, so there a pattern's "any character" stands in.
func escape(path string) string {
	var escaped strings.Builder
	for _, b := range []byte(path) {
		switch {
		case b >= 0x80 || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) || strings.IndexByte("/._-+", b) >= 0:
			escaped.WriteByte(b)
		case runtime.GOOS == "windows":
			escaped.WriteByte('?')
		default:
			escaped.Write([]byte{'\\', b})
		}
	}
	return escaped.String()
}

func (l Link) run(ctx context.Context, program string, args []string, input string, output io.Writer) error {
	// The first value of an option wins, so the user's own come first. A link
	// that has gone quiet ends the copy after a minute.
	command := exec.CommandContext(ctx, program, slices.Concat(l.Options, []string{"-o", "ServerAliveInterval=20"}, args)...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), output, safeText{l.Messages}
	command.WaitDelay = pipeGrace
	err := command.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%s is not on PATH: install an OpenSSH client", program)
	}
	return fmt.Errorf("%s %s: %w", program, l.Login, err)
}

// safeText keeps what a board prints from steering the terminal.
type safeText struct{ to io.Writer }

func (s safeText) Write(text []byte) (int, error) {
	_, err := io.WriteString(s.to, usertext.SafeLines(strings.ReplaceAll(string(text), "\r\n", "\n")))
	return len(text), err
}

type cappedBuffer struct {
	text  bytes.Buffer
	limit int
}

func (b *cappedBuffer) Write(text []byte) (int, error) {
	if b.text.Len()+len(text) > b.limit {
		return 0, fmt.Errorf("more than %d MiB of output", b.limit>>20)
	}
	return b.text.Write(text)
}
