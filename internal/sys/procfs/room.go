package procfs

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"
)

// MemoryRoom is how many more bytes this process can take, by the machine's
// free memory and swap and by its own limits. Without /proc there is no bound.
func MemoryRoom() int64 {
	return memoryRoom(func(name string) string {
		text, _ := os.ReadFile(name) // a file that is not there sets no bound
		return string(text)
	})
}

func memoryRoom(read func(name string) string) int64 {
	// after gives the number that follows a label, and -1 for "unlimited" or none.
	after := func(text, label string) int64 {
		_, rest, _ := strings.Cut(text, label)
		for word := range strings.FieldsSeq(rest) {
			if n, err := strconv.ParseInt(word, 10, 64); err == nil {
				return n
			}
			break
		}
		return -1
	}
	room := int64(math.MaxInt64)
	bound := func(limit, used int64) {
		if limit >= 0 {
			room = min(room, max(0, limit-max(0, used)))
		}
	}
	machine, limits, status := read("/proc/meminfo"), read("/proc/self/limits"), read("/proc/self/status")
	swap := 1024 * max(0, after(machine, "SwapFree:"))
	if available := after(machine, "MemAvailable:"); available >= 0 {
		bound(1024*available+swap, 0)
	}
	bound(after(limits, "Max data size"), 1024*after(status, "VmData:"))
	bound(after(limits, "Max address space"), 1024*after(status, "VmSize:"))
	if _, group, found := strings.Cut(read("/proc/self/cgroup"), "0::"); found {
		if limit := after(read(path.Join("/sys/fs/cgroup", strings.TrimSpace(group), "memory.max")), ""); limit >= 0 {
			bound(limit+swap, 1024*after(status, "RssAnon:"))
		}
	}
	return room
}
