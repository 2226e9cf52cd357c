package sensors

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// perProcess keeps something open for each process of a tree, so that a reading allocates nothing.
type perProcess[T interface{ Close() error }] struct {
	tree *tree
	open func(pid int) (T, error)

	pids   []int
	opened map[int]T
	// hidden are the processes that may not be read.
	hidden []int
}

// update follows the processes that have come and gone.
func (p *perProcess[T]) update() {
	p.pids = p.tree.appendPIDs(p.pids[:0])
	p.hidden = slices.DeleteFunc(p.hidden, func(pid int) bool { return !slices.Contains(p.pids, pid) })
	for pid, file := range p.opened {
		if !slices.Contains(p.pids, pid) {
			file.Close()
			delete(p.opened, pid)
		}
	}
	for _, pid := range p.pids {
		if _, isOpen := p.opened[pid]; isOpen || slices.Contains(p.hidden, pid) {
			continue
		}
		if file, err := p.open(pid); err == nil {
			p.opened[pid] = file
		} else {
			p.hidden = append(p.hidden, pid)
		}
	}
}

func (p *perProcess[T]) close() {
	for _, file := range p.opened {
		file.Close()
	}
	clear(p.opened)
}

// heldMemory is what a tree holds and cannot give back: its anonymous memory, in RAM or in swap, and
// the shared memory that it maps. RSS will not do, since it counts a mapped model and falls when pages are swapped out.
type heldMemory struct {
	perProcess[*sysfs.File]
	buf   [4096]byte
	bytes int64
}

func openStatus(pid int) (*sysfs.File, error) { return sysfs.Open(procfs.Path(pid, "status")) }

func (h *heldMemory) fetch() error {
	h.update()
	h.bytes = 0
	for _, status := range h.opened {
		text, _ := status.Read(h.buf[:]) // one that has just ended holds nothing
		inRAM, _ := sysfs.IntAfter(text, "\nRssAnon:")
		inSwap, _ := sysfs.IntAfter(text, "\nVmSwap:")
		shared, _ := sysfs.IntAfter(text, "\nRssShmem:")
		h.bytes += (inRAM + inSwap + shared) * 1024
	}
	return nil
}

func (s *Sampler) addHeldMemory(subject string, t *tree) {
	held := &heldMemory{perProcess: perProcess[*sysfs.File]{tree: t, open: openStatus, opened: map[int]*sysfs.File{}}}
	src := s.addSource(held, "/proc/PID/status", often)
	column := s.addColumn(src, trace.Channel{Name: subject + "_held_bytes", Unit: "bytes", Role: trace.RoleProcessHeld, Subject: subject})
	src.apply = func() error {
		if held.bytes > 0 {
			s.row[column] = float64(held.bytes)
		}
		return nil
	}
}

// fileTable lists the open files of one process, and says how many it may have.
type fileTable struct {
	folder int
	limits *sysfs.File
}

func openFileTable(pid int) (fileTable, error) {
	folder, err := unix.Open(procfs.Path(pid, "fd"), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fileTable{}, err
	}
	limits, err := sysfs.Open(procfs.Path(pid, "limits"))
	if err != nil {
		unix.Close(folder)
	}
	return fileTable{folder, limits}, err
}

func (t fileTable) Close() error {
	unix.Close(t.folder)
	return t.limits.Close()
}

// count gives 0 for a process that has just ended.
func (t fileTable) count(buf []byte) (open int) {
	_, _ = unix.Seek(t.folder, 0, io.SeekStart) // if this fails, so does the read
	for {
		n, err := unix.ReadDirent(t.folder, buf)
		if err != nil || n == 0 {
			return open
		}
		// unix.ParseDirent would allocate each name.
		const lengthAt, nameAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Name)
		for entry := buf[:n]; len(entry) > 0; entry = entry[binary.NativeEndian.Uint16(entry[lengthAt:]):] {
			if entry[nameAt] != '.' {
				open++
			}
		}
	}
}

// openFiles counts a tree's open files and sockets. Those of another user's process are hidden.
type openFiles struct {
	perProcess[fileTable]
	buf [4096]byte
	// left is for the process that is nearest its limit.
	count, left float64
}

func (o *openFiles) fetch() error {
	o.update()
	o.count, o.left = 0, math.Inf(1)
	for _, table := range o.opened {
		count := float64(table.count(o.buf[:]))
		o.count += count
		text, _ := table.limits.Read(o.buf[:])
		if limit, ok := sysfs.IntAfter(text, "\nMax open files"); ok {
			o.left = min(o.left, float64(limit)-count)
		}
	}
	return nil
}

func (s *Sampler) addOpenFiles(subject string, t *tree) {
	files := &openFiles{perProcess: perProcess[fileTable]{tree: t, open: openFileTable, opened: map[int]fileTable{}}}
	src := s.addSource(files, "/proc/PID/fd", seldom)
	open := s.addColumn(src, trace.Channel{Name: subject + "_open_files_count", Unit: "count", Role: trace.RoleProcessFiles, Subject: subject})
	left := s.addColumn(src,
		trace.Channel{Name: subject + "_files_left_count", Unit: "count", Role: trace.RoleProcessFilesLeft, Subject: subject})
	src.apply = func() error {
		if files.count > 0 {
			s.row[open] = files.count
		}
		if !math.IsInf(files.left, 1) {
			s.row[left] = files.left
		}
		// A long list takes long to read, so there is a second's rest for each thousand files.
		src.dueTick = max(src.dueTick, s.tick+int64(files.count/1000*float64(seldom)/float64(s.options.Interval)))
		return nil
	}
}
