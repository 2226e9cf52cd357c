package sensors

import (
	"math"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/procfs"
)

func TestHeldMemoryCountsAHeapAndSharedMemoryButNoMappedFile(t *testing.T) {
	const size, slack = 64 << 20, 24 << 20
	file, err := os.Create(t.TempDir() + "/model")
	if err != nil || file.Truncate(size) != nil {
		t.Fatal(err)
	}
	defer file.Close()
	touch := func(fd, flags int) {
		pages, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags)
		if err != nil {
			t.Error(err)
		}
		for i := 0; i < len(pages); i += 4096 {
			pages[i] = 1
		}
		t.Cleanup(func() { _ = unix.Munmap(pages) })
	}
	r := newRig(t, "generic-arm64")
	r.options = Options{Processes: []string{"product", "background:never-found"}, Interval: time.Minute}
	r.run(21, map[int]func(){
		0:  func() { r.sampler.Track("product", os.Getpid()) },
		5:  func() { touch(int(file.Fd()), unix.MAP_SHARED) },
		10: func() { touch(-1, unix.MAP_PRIVATE|unix.MAP_ANON) },
		15: func() { touch(-1, unix.MAP_SHARED|unix.MAP_ANON) },
	})
	before, mapped, heap := r.cell(4, "product_held_bytes"), r.cell(9, "product_held_bytes"), r.cell(14, "product_held_bytes")
	if shared := r.cell(20, "product_held_bytes"); !(math.Abs(shared-heap-size) < slack) {
		t.Errorf("it held %.0f bytes, then %.0f with shared memory", heap, shared)
	}
	if disk := new(unix.Statfs_t); unix.Statfs(file.Name(), disk) == nil && disk.Type == unix.TMPFS_MAGIC {
		before += size // a file there is shared memory
	}
	if !(math.Abs(mapped-before) < slack) || !(math.Abs(heap-mapped-size) < slack) {
		t.Errorf("it held %.0f bytes, then %.0f with a mapped file, then %.0f with a heap", before, mapped, heap)
	}
	r.expect("background_never_found_held_bytes", "-*21")
}

func TestOpenFilesAreCountedAgainstTheLimit(t *testing.T) {
	s := startServer(t)
	defer s.end()
	if err := unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 50, Max: 50}, nil); err != nil {
		t.Fatal(err)
	}
	ofShell, _ := os.ReadDir(procfs.Path(s.cmd.Process.Pid, "fd"))
	r := newRig(t, "generic-arm64")
	r.options = Options{Processes: []string{"product"}, Interval: time.Minute}
	r.run(5, map[int]func(){0: func() { r.sampler.Track("product", s.cmd.Process.Pid) }})
	open, left := r.cell(4, "product_open_files_count"), r.cell(4, "product_files_left_count")
	if shell := float64(len(ofShell)); !(open >= shell+3 && open < shell+20) || left != 50-shell {
		t.Errorf("%v files were open and %v left; the shell alone has %v", open, left, shell)
	}
}
