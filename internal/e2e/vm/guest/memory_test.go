//go:build vm

package guest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func init() { roles["hog"] = hog }

// hog writes to every page of 24 MiB twice. The bytes are not zero, because
// recent kernels leave zero pages out of their swap counts.
// With an argument it asks for huge pages.
func hog(huge []string) {
	memory, err := unix.Mmap(-1, 0, 24<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	must(err)
	if len(huge) > 0 {
		must(unix.Madvise(memory, unix.MADV_HUGEPAGE))
		for i := range memory {
			memory[i] = 1
		}
		must(unix.Madvise(memory, unix.MADV_PAGEOUT))
		return
	}
	for range 2 {
		for i := 0; i < len(memory); i += os.Getpagesize() {
			memory[i]++
		}
	}
}

// cage makes a control group that anyone may join, and returns the shell
// command that joins it. Its limit is quicker to reach than the machine's.
func cage(t *testing.T, limit string) (join string) {
	t.Helper()
	group, err := os.MkdirTemp("/sys/fs/cgroup", "cage")
	if err != nil {
		t.Fatal(err)
	}
	shell(t, fmt.Sprintf("cd %s; chmod 755 .; echo %s >memory.max; chmod 666 cgroup.procs ../cgroup.procs", group, limit))
	return "echo $$ >" + group + "/cgroup.procs"
}

// withSwap swaps to zram until the test ends.
func withSwap(t *testing.T) {
	t.Helper()
	load(t, "zram")
	// A hook sees a huge page once, so only without them do a process's counts equal the kernel's.
	shell(t, `echo never >/sys/kernel/mm/transparent_hugepage/enabled
		echo 256M >/sys/block/zram0/disksize; mkswap /dev/zram0; swapon /dev/zram0`)
	t.Cleanup(func() { shell(t, "swapoff /dev/zram0; echo 1 >/sys/block/zram0/reset") })
}

// vmstat reads the kernel's counters, by other code than that under test.
func vmstat(t *testing.T) map[string]float64 {
	t.Helper()
	text, err := os.ReadFile("/proc/vmstat")
	if err != nil {
		t.Fatal(err)
	}
	counters := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		counters[fields[0]], _ = strconv.ParseFloat(fields[1], 64)
	}
	return counters
}
