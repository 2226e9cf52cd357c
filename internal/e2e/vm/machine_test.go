//go:build vm

package vm

import (
	"bufio"
	"context"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/sys/child"
)

var (
	kernel    = flag.String("kernel", "", "the `folder` that fetch-kernel.sh made")
	programs  = flag.String("programs", "", "the `folder` with edgesoak and guest.test, built for arm64")
	native    = flag.String("native", "", "edgesoak built for this machine")
	powerCuts = flag.Int("power-cuts", 2, "how often to cut the power")
)

// longestLife ends a machine that has hung.
var longestLife = 12 * time.Minute

// machine is a running virtual machine.
type machine struct {
	qemu    *child.Process
	console <-chan string // closed when the machine is off
}

// boot starts a machine whose first process is the guest's test program.
// Its two processors share one thread, since on a busy host two threads mostly wait for each other.
// A third is offline, for the test that needs a hole among them.
func boot(t *testing.T, guestArgs []string, qemuArgs ...string) *machine {
	t.Helper()
	reader, writer := io.Pipe()
	qemu, err := child.Start(child.Spec{Stdout: writer, Stderr: writer, Command: append([]string{
		"qemu-system-aarch64", "-M", "virt", "-accel", "tcg,thread=single", "-cpu", "cortex-a72", "-smp", "3", "-m", "512",
		"-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", filepath.Join(*kernel, "vmlinuz"), "-initrd", initrd(t),
		"-append", "console=ttyAMA0 quiet loglevel=1 panic=-1 maxcpus=2 cryptomgr.notests rdinit=/bin/guest.test -- " +
			strings.Join(guestArgs, " "),
	}, qemuArgs...)})
	if err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(longestLife, func() { qemu.Stop(0) })
	console := make(chan string)
	go func() {
		<-qemu.Done()
		watchdog.Stop()
		writer.Close()
	}()
	go func() {
		defer close(console)
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			console <- lines.Text()
		}
	}()
	m := &machine{qemu: qemu, console: console}
	t.Cleanup(m.cutPower)
	return m
}

// cutPower ends the machine at once, and returns when it is off.
func (m *machine) cutPower() {
	go m.qemu.Stop(0)
	for on := true; on; {
		_, on = <-m.console
	}
}

// initrd adds our programs to the fetched archive; the kernel unpacks one after the other.
func initrd(t *testing.T) string {
	t.Helper()
	base, err := os.ReadFile(filepath.Join(*kernel, "base.cpio"))
	if err != nil {
		t.Fatalf("%v: run these tests with make test-vm", err)
	}
	root := t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "bin"), os.DirFS(*programs)); err != nil {
		t.Fatal(err)
	}
	cpio := exec.Command("sh", "-c", "chmod -R 755 bin && find bin | cpio -o -H newc -R 0:0 --quiet")
	cpio.Dir = root
	ours, err := cpio.Output()
	if err != nil {
		t.Fatalf("cpio: %v", err)
	}
	path := filepath.Join(root, "initrd")
	if err := os.WriteFile(path, append(base, ours...), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// tool runs a program on the host and returns its output and exit status.
func tool(t *testing.T, command ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	result, err := child.Run(ctx, child.Spec{Command: command}, 1<<20)
	if result.Exit.Code < 0 {
		t.Fatal(err)
	}
	return string(result.Stdout) + string(result.Stderr), result.Exit.Code
}
