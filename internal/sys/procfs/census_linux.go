package procfs

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/sysfs"
)

// Census knows each process's parent. Stock kernels do not list a process's
// children, so finding a tree means looking at every process; a census looks
// at each only once. Its zero value is ready.
type Census struct {
	pids   []int
	listed [8192]byte

	mu      sync.Mutex
	parents map[int]int
	version int
}

// Update takes note of the processes that have come and gone, and allocates
// only for new ones. It must not run beside itself.
func (c *Census) Update() error {
	var err error
	if c.pids, err = appendPIDs(c.pids[:0], c.listed[:]); err != nil {
		return err
	}
	for _, pid := range c.pids {
		if _, known := c.parents[pid]; known {
			continue
		}
		if stat, err := ReadStat(pid); err == nil {
			c.add(pid, stat.Parent)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.parents, func(pid, _ int) bool {
		_, alive := slices.BinarySearch(c.pids, pid)
		return !alive
	})
	return nil
}

func (c *Census) add(pid, parent int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parents == nil {
		c.parents = map[int]int{}
	}
	c.parents[pid] = parent
	c.version++
}

// Version changes whenever a process is added.
func (c *Census) Version() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version
}

// AppendChildren appends the processes whose parent was pid when first seen.
func (c *Census) AppendChildren(children []int, pid int) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for child, parent := range c.parents {
		if parent == pid {
			children = append(children, child)
		}
	}
	return children
}

// PIDs lists every process that this user may see, in rising order.
func PIDs() ([]int, error) { return appendPIDs(nil, make([]byte, 8192)) }

func appendPIDs(pids []int, buf []byte) ([]int, error) {
	fd, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	const lengthAt, nameAt = 16, 19 // in struct linux_dirent64
	for {
		n, err := unix.Getdents(fd, buf)
		if err != nil || n == 0 {
			slices.Sort(pids)
			return pids, err
		}
		for entry := buf[:n]; len(entry) > nameAt; entry = entry[binary.NativeEndian.Uint16(entry[lengthAt:]):] {
			if pid, _, ok := sysfs.CutInt(entry[nameAt:]); ok {
				pids = append(pids, int(pid))
			}
		}
	}
}
