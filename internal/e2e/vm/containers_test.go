//go:build vm

package vm

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
)

var runtimes = flag.String("runtimes", "", "the `folder` with Debian's Docker and Podman")

// TestContainers runs the guest's tests of that name on a disk with Debian's Docker and Podman.
func TestContainers(t *testing.T) {
	if *runtimes == "" {
		t.Fatal("run this test with make test-containers")
	}
	longestLife = 28 * time.Minute // on a busy host, each container takes a minute to start
	image := filepath.Join(t.TempDir(), "root.img")
	rig.Run(t, ".", nil, "mkfs.ext4", "-q", "-F", "-b", "4096", "-d", *runtimes, image, "2G").Want(0)
	runGuest(t, []string{"containers", "-test.run=^TestContainers" + guestPattern("/")},
		"-drive", "file="+image+",format=raw,if=virtio,cache=unsafe", "-m", "1024")
}
