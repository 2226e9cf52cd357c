package procfs

import (
	"math"
	"testing"
)

func TestTheLeastBoundOnMemoryCounts(t *testing.T) {
	files := map[string]string{
		"/proc/self/status": "VmSize:\t 300 kB\nRssAnon:\t 10 kB\nVmData:\t 100 kB\n", "/proc/self/cgroup": "0::/a.slice\n",
	}
	for _, step := range []struct {
		file, text string
		want       int64
	}{
		{"/proc/self/limits", "Max data size   unlimited   unlimited   bytes\nMax stack size   8   8   bytes\n", math.MaxInt64},
		{"/sys/fs/cgroup/a.slice/memory.max", "max\n", math.MaxInt64},
		{"/proc/meminfo", "MemAvailable:   9000 kB\nSwapFree:   24 kB\n", 9024 << 10},
		{"/sys/fs/cgroup/a.slice/memory.max", "2097152\n", (2048 + 24 - 10) << 10},
		{"/proc/self/limits", "Max data size   1048576   unlimited   bytes\n", (1024 - 100) << 10},
		{"/proc/self/limits", "Max address space   1048576   1048576   bytes\n", (1024 - 300) << 10},
	} {
		files[step.file] = step.text
		if got := memoryRoom(func(name string) string { return files[name] }); got != step.want {
			t.Errorf("with %q: got %d, want %d", step.text, got, step.want)
		}
	}
}
