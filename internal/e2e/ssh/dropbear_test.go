//go:build ssh

package ssh

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
)

// bareDropbear is the server of a Buildroot or Yocto image. In a mount namespace
// of its own, root's home holds the test's key, and the programs that copy files are gone.
func bareDropbear(t *testing.T, keys string, port int) *exec.Cmd {
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root, to hide programs from dropbear")
	}
	rig.Run(t, keys, nil, "dropbearconvert", "openssh", "dropbear", "host", "host.dropbear").Want(0)
	const script = `set -e
chmod 700 .
install -D -m 600 user.pub .ssh/authorized_keys
echo "root:x:0:0::$PWD:/bin/sh" >passwd
mount --bind passwd /etc/passwd
for program in /usr/lib/sftp-server /usr/bin/scp; do [ ! -e $program ] || mount --bind /dev/null $program; done
exec /usr/sbin/dropbear -F -E -s -j -k -P pid -r host.dropbear -p "$1"`
	command := exec.Command("unshare", "--mount", "sh", "-c", script, "sh", fmt.Sprint("127.0.0.1:", port))
	command.Dir = keys
	return command
}

func TestFetchNeedsOnlyAShellOnTheBoard(t *testing.T) {
	t.Parallel()
	b := startBoard(t, bareDropbear)
	rig.Furnish(t, b.dir, b.binary, 2*time.Second, time.Second)
	onBoard := rig.Run(t, b.dir, []string{"EDGESOAK_RUNTIME_DIR=" + t.TempDir()}, b.binary, "run",
		"plan.toml", "--out", filepath.Join(b.dir, "it's runs")).LastLine()
	if byHand := rig.Run(t, b.laptop, nil, "scp", "-F", b.config, "board:"+b.dir+"/plan.toml", "."); byHand.Code == 0 {
		t.Fatal("scp works, so this board tests nothing")
	}

	fetched := b.fetch(filepath.Dir(onBoard)).Want(0, "new, whole")
	if strings.Contains(fetched.Stderr, "sftp") {
		t.Errorf("a fetch that worked complains:\n%s", fetched.Stderr)
	}
	rig.Run(t, b.laptop, nil, "diff", "-r", fetched.LastLine(), onBoard).Want(0)
	b.fetch(filepath.Dir(onBoard)).Want(0, "up to date")
}
