//go:build vm

package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	self = "/bin/guest.test"
	// The plain user, who is also in the group dialout.
	userName, userID, dialoutID = "tester", 1000, 20
)

// roles are the other programs that this one stands in for: guest.test ROLE ARG...
var roles = map[string]func(args []string){}

func TestMain(m *testing.M) {
	commandLine, _ := os.ReadFile("/proc/cmdline")
	switch {
	case os.Getpid() == 1 && os.Args[0] == self && commandLine == nil: // /proc is not mounted yet
		runMachine()
	case !bytes.Contains(commandLine, []byte("rdinit="+self)):
		fmt.Println("these tests run only inside the virtual machine: use make test-vm")
		os.Exit(1)
	case len(os.Args) > 1 && roles[os.Args[1]] != nil:
		roles[os.Args[1]](os.Args[2:])
	default:
		os.Exit(m.Run())
	}
}

// An empty folder hides BTF, as on a Jetson. tracefs is left unmounted.
const setUp = `/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /run /etc /mnt /root /home/tester
chmod 755 /; chmod 1777 /tmp; chown 1000:1000 /home/tester
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
mkdir -m 1777 /run/lock; mkdir /dev/pts /dev/shm; mount -t devpts none /dev/pts; mount -t tmpfs none /dev/shm
mount -t cgroup2 none /sys/fs/cgroup; echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mount -t tmpfs none /sys/kernel/btf
printf 'root:x:0:0::/root:/bin/sh\ntester:x:1000:1000::/home/tester:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\ndialout:x:20:tester\ntester:x:1000:\n' >/etc/group
echo 'PATH=/opt/tester/bin:$PATH' >/home/tester/.profile
echo 1 >/proc/sys/kernel/dmesg_restrict
ip link set lo up
uname -srm`

// runMachine is the first process: it prepares the system, runs the tests,
// collects orphans meanwhile, and powers off.
func runMachine() {
	defer func() { _ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF) }() // if not, the kernel panics when we exit
	if len(os.Args) == 3 && os.Args[1] == "systemd" {
		becomeSystemd(os.Args[2])
	}
	if len(os.Args) > 1 && os.Args[1] == "containers" {
		enterDisk()
		os.Args = slices.Delete(os.Args, 1, 2)
	}
	os.Setenv("PATH", "/bin")
	os.Setenv("HOME", "/root")
	for _, command := range []*exec.Cmd{
		exec.Command("/bin/busybox", "sh", "-ec", setUp), exec.Command(self, os.Args[1:]...),
	} {
		command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err := command.Start(); err != nil {
			fmt.Println("guest:", err)
			return
		}
		var status syscall.WaitStatus
		for pid := 0; pid != command.Process.Pid; {
			pid, _ = syscall.Wait4(-1, &status, 0, nil)
		}
		if status.ExitStatus() != 0 {
			fmt.Println("guest: exit", status.ExitStatus())
			return
		}
	}
	fmt.Println("guest: exit 0")
}

// shell runs a script that must succeed, and returns its output.
func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// must is for a role, which has no test to fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func load(t *testing.T, modules ...string) {
	t.Helper()
	if err := loadModules(modules...); err != nil {
		t.Fatal(err)
	}
}

// loadModules loads each after those that it depends on. One with no file is built in.
func loadModules(modules ...string) error {
	for _, name := range modules {
		image, err := os.ReadFile(filepath.Join("/modules", strings.ReplaceAll(name, "-", "_")+".ko"))
		if err != nil {
			continue
		}
		_, needs, _ := bytes.Cut(image, []byte("\x00depends="))
		if err := loadModules(strings.Split(unix.ByteSliceToString(needs), ",")...); err != nil {
			return err
		}
		if err := unix.InitModule(image, ""); err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("load %s: %w", name, err)
		}
	}
	return nil
}

// asUser is what makes a command run as the plain user.
func asUser() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: userID, Gid: userID, Groups: []uint32{dialoutID}}}
}
