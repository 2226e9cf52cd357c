//go:build ssh

package ssh

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/run/headless"
	"edgesoak/trace"
)

// startAndDropTheLink starts a run from a terminal, and kills the client while it is logged in.
func (b board) startAndDropTheLink() (folder string) {
	client := exec.CommandContext(b.t.Context(), "ssh", "-tt", "-F", b.config, "board",
		b.remote("run plan.toml --detach")+"; echo exit $?; sleep 60")
	terminal, err := client.StdoutPipe()
	rig.Must(b.t, err)
	rig.Must(b.t, client.Start())
	var lines []string
	for screen := bufio.NewScanner(terminal); screen.Scan(); {
		if lines = append(lines, screen.Text()); strings.HasPrefix(screen.Text(), "exit ") {
			break
		}
	}
	_ = client.Process.Kill()
	_ = client.Wait()
	if len(lines) < 2 || lines[len(lines)-1] != "exit 0" {
		b.t.Fatalf("the terminal shows:\n%s", strings.Join(lines, "\n"))
	}
	return lines[len(lines)-2]
}

func (b board) awaitRecorded(folder string, requests int) {
	rig.Await(b.t, "requests are on the disk", func() bool {
		record, err := trace.Open(folder)
		rig.Must(b.t, err)
		n := 0
		for request := range record.Requests() {
			if request.Group == "E" {
				n++
			}
		}
		return n >= requests
	})
}

func TestRunComesHomeAfterTheLinkDrops(t *testing.T) {
	b := newBoard(t)
	rig.Furnish(t, b.dir, b.binary, 20*time.Second, time.Second)
	onBoard := b.startAndDropTheLink()
	runs, home := filepath.Dir(onBoard), filepath.Join("runs", filepath.Base(onBoard))
	b.awaitRecorded(onBoard, 3)

	var status headless.Status
	b.ssh("status --json").Want(0).Decode(&status)
	if !status.Running || status.Folder != onBoard || status.Group != "E" || status.Done < 1 || status.LeftS == nil ||
		status.TTFTMS == nil || status.DiskFreeBytes == nil {
		t.Errorf("status: %+v", status)
	}
	b.ssh("run plan.toml --detach").Want(4, "another run is in progress")

	b.fetch(runs).Want(0, home+": new, incomplete")
	rig.Run(t, b.laptop, nil, "scp", "-F", b.config, "-r", "board:"+onBoard, "by-hand").Want(0)
	for _, folder := range []string{home, "by-hand"} {
		var live summary.Summary
		b.local("report", folder, "--format", "json").Want(3).Decode(&live)
		if live.Complete || live.Group("E").Success < 3 {
			t.Errorf("%s in mid-run: complete %v, %d successes", folder, live.Complete, live.Group("E").Success)
		}
		b.local("verify", folder).Want(3, "incomplete")
	}

	b.ssh("status --watch").Want(0, "No run is in progress", "accepted")
	before := rig.Run(t, runs, nil, "ls", "-lRA", "--full-time").Stdout
	b.fetch(runs).Want(0, home+": updated, whole")
	b.fetch(onBoard).Want(0, home+": up to date")
	if after := rig.Run(t, runs, nil, "ls", "-lRA", "--full-time").Stdout; after != before {
		t.Errorf("fetch changed the board:\n%s", cmp.Diff(before, after))
	}
	b.local("verify", home).Want(0, "summary.json follows from the raw files")
	rig.Run(t, b.laptop, nil, "diff", "-r", home, onBoard).Want(0)
	rig.Run(t, filepath.Join(b.laptop, home), nil, "sh", "-c", "sha256sum --check --strict SHA256SUMS && zstd --test *.zst").Want(0)
	there, here := b.ssh("report --format json '"+onBoard+"'").Want(0), b.local("report", home, "--format", "json").Want(0)
	if d := cmp.Diff(there.Stdout, here.Stdout); d != "" {
		t.Error(d)
	}
}

func TestStopSealsAndFetchMendsButNeverHarms(t *testing.T) {
	b := newBoard(t)
	rig.Furnish(t, b.dir, b.binary, time.Hour, time.Second)
	b.ssh("run absent.toml --detach").Want(2, "absent.toml")
	// Without a terminal, ssh returns only when nothing holds its pipes.
	onBoard := b.ssh(`run plan.toml --detach --out 'odd [dir] $HOME;"é*'`).Want(0).LastLine()
	b.awaitRecorded(onBoard, 1)
	if stopped := b.ssh("stop").Want(0).LastLine(); stopped != onBoard {
		t.Errorf("stop printed %q", stopped)
	}
	runs, home := filepath.Dir(onBoard), filepath.Join(b.laptop, "runs", filepath.Base(onBoard))
	b.fetch(runs).Want(0, "new, whole")

	flipByte(t, home)
	b.local("verify", home).Want(2, "damaged")
	// Before OpenSSH 9, and with -O after it, scp hands the path to the board's shell.
	scp, err := exec.LookPath("scp")
	rig.Must(t, err)
	old := t.TempDir()
	script := "#!/bin/sh\ncase $(" + scp + " -O 2>&1) in *option*' -- O'*) ;; *) set -- -O \"$@\" ;; esac\nexec " + scp + " \"$@\"\n"
	rig.Must(t, os.WriteFile(filepath.Join(old, "scp"), []byte(script), 0o755))
	rig.Run(t, b.laptop, []string{"PATH=" + old + ":" + os.Getenv("PATH")}, b.binary, "fetch", "-F", b.config, "board:"+runs).Want(0,
		"updated, whole")

	flipByte(t, onBoard)
	rig.Must(t, os.Remove(filepath.Join(home, "report.html")))
	b.fetch(runs).Want(0, "kept")
	b.local("verify", home).Want(0)
	b.local("fetch", "-F", b.config, "--out", "again", "board:"+runs).Want(2, "new, damaged")
	b.fetch(runs+"/absent").Want(2, "no such folder")
	b.local("fetch", "-F", b.config, "-o", "PubkeyAuthentication=no", "board:"+runs).Want(4, "Permission denied")
}

func flipByte(t *testing.T, folder string) {
	path := filepath.Join(folder, trace.TelemetryFile)
	data, err := os.ReadFile(path)
	rig.Must(t, err)
	data[len(data)/2] ^= 0xff
	rig.Must(t, os.WriteFile(path, data, 0o644))
}

func TestDeployPutsAWorkingBinaryOnTheBoard(t *testing.T) {
	b := newBoard(t)
	rig.Run(t, "../../..", []string{"MAKEFLAGS="}, "make", "deploy", "HOST=board", "SSH_CONFIG="+b.config,
		"TO="+b.dir, "DIST="+b.laptop, "VERSION=9.9").Want(0)
	rig.Run(t, b.dir, nil, "./edgesoak", "--version").Want(0, "9.9")
}
