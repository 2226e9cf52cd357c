package source

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// AccessFix says how to gain the right to read and write a device node.
func AccessFix(path string) string {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o060 == 0o060 {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Gid != 0 {
			name := strconv.FormatUint(uint64(stat.Gid), 10)
			if group, err := user.LookupGroupId(name); err == nil {
				name = group.Name
			}
			return fmt.Sprintf("join its group with 'sudo usermod -aG %s $USER' and log in again, or run with sudo", name)
		}
	}
	return "run with sudo, or give it a group of yours with a udev rule"
}
