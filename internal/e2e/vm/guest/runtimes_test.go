//go:build vm

package guest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// enterDisk makes the disk the root, since a runtime cannot start a container from the kernel's first file system.
func enterDisk() {
	must(os.MkdirAll("/mnt", 0o755))
	must(unix.Mount("none", "/dev", "devtmpfs", 0, ""))
	mountDisk()
	must(loadModules("overlay", "bridge", "veth", "tun"))
	must(exec.Command("/bin/busybox", "cp", self, "/bin/edgesoak", "/mnt/bin/").Run())
	must(os.RemoveAll("/mnt/run/lock"))
	must(os.Chdir("/mnt"))
	must(unix.Mount(".", "/", "", unix.MS_MOVE, ""))
	must(unix.Chroot("."))
}

// The image holds only a shell. Each container is lent the binary, which is also the simulated server.
const imageFiles = `mkdir -p /tmp/image/bin; cp /bin/busybox /tmp/image/bin/; ln -sf busybox /tmp/image/bin/sh
tar -C /tmp/image -cf /tmp/image.tar .
echo 127.0.0.1 localhost >/etc/hosts; : >/etc/resolv.conf
`

// Docker's proxy carries connections from this machine, so it needs no firewall.
// Docker would start containerd itself, but gives it less time than an emulator needs.
const startDocker = imageFiles + `echo docker:x:999:tester >>/etc/group
await() { until grep -q "$1" /tmp/daemons.log; do kill -0 $! || { tail /tmp/daemons.log; exit 1; }; sleep 1; done; }
echo 'disabled_plugins = ["cri"]' >/tmp/containerd.toml
containerd --config /tmp/containerd.toml >>/tmp/daemons.log 2>&1 &
await 'successfully booted'
dockerd --iptables=false --containerd /run/containerd/containerd.sock >>/tmp/daemons.log 2>&1 &
await 'API listen'
docker import /tmp/image.tar localhost/llm:1`

const startPodman = imageFiles + `cat >/etc/containers/containers.conf <<END
[containers]
netns = "slirp4netns"
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
END
printf '[storage]\ndriver = "overlay"\ngraphroot = "/var/lib/containers"\nrunroot = "/run/containers"\n' >/etc/containers/storage.conf
podman import -q /tmp/image.tar localhost/llm:1`

// startRuntime returns the id of the image.
func startRuntime(t *testing.T, script string) string {
	t.Helper()
	t.Setenv("PATH", "/bin:/usr/bin:/sbin:/usr/sbin")
	printed := shell(t, script)
	return printed[strings.LastIndexByte(printed, '\n')+1:]
}
