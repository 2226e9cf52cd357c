//go:build vm

package guest

import (
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

func init() { roles["script"] = script }

func mountDisk() {
	must(loadModules("virtio_pci", "virtio_blk", "crc32c_generic", "ext4"))
	for unix.Access("/dev/vda", unix.F_OK) != nil {
		time.Sleep(100 * time.Millisecond)
	}
	must(unix.Mount("/dev/vda", "/mnt", "ext4", 0, ""))
}

// script runs one of the scripts in the disk's folder work, which is also /work here.
func script(args []string) {
	mountDisk()
	must(os.Symlink("/mnt/work", "/work"))
	shell := exec.Command("sh", "-c", "cd /work && sh -e "+args[0]+" 2>&1 | cat; sync")
	shell.Stdout, shell.Stderr = os.Stdout, os.Stderr
	must(shell.Run())
}

// becomeSystemd hands the machine to the system on its disk, where a unit runs the script.
func becomeSystemd(script string) {
	must(os.MkdirAll("/mnt", 0o755))
	must(unix.Mount("none", "/dev", "devtmpfs", 0, ""))
	mountDisk()
	must(os.Chdir("/mnt"))
	must(unix.Mount(".", "/", "", unix.MS_MOVE, ""))
	must(unix.Chroot("."))
	const systemd = "/lib/systemd/systemd"
	must(unix.Exec(systemd, []string{systemd, "--unit=multi-user.target", "--show-status=no"}, []string{"SCRIPT=" + script}))
}
