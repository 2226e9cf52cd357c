package inference

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// mapWindow is how much of a file is mapped at once; a 32-bit process could not map a whole model.
	mapWindow = 256 << 20
	// A page that is being read or freed at that moment survives one try.
	evictTries = 5
	// spotChecks is how many pages are tried where mincore will not tell.
	spotChecks = 64
)

// evict drops a file from the page cache, and fails if over 1 % of it stays.
func evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	// Pages not yet written, of a model just copied, cannot be dropped.
	_ = file.Sync() // read-only file systems refuse this, and have none
	var share float64
	for range evictTries {
		if err := drop(file); err != nil {
			return err
		}
		if share, err = cachedShare(file, info); err != nil || share <= 0.01 {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("%.0f %% of it stayed in memory: another process has it mapped, or it is on a file system in RAM", share*100)
}

func drop(file *os.File) error {
	return os.NewSyscallError("fadvise", unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// cachedShare returns how much of a file is in the page cache.
func cachedShare(file *os.File, info os.FileInfo) (float64, error) {
	// mincore calls every page resident unless the caller owns the file or could write to it.
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) == nil && os.Geteuid() != 0 && int(stat.Uid) != os.Geteuid() &&
		unix.Access(file.Name(), unix.W_OK) != nil {
		return spotCheck(file, info.Size())
	}
	pageSize := os.Getpagesize()
	pages := make([]byte, mapWindow/pageSize)
	var cached, total int
	for offset := int64(0); offset < info.Size(); offset += mapWindow {
		mapped, err := unix.Mmap(int(file.Fd()), offset, int(min(mapWindow, info.Size()-offset)), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			return 0, os.NewSyscallError("mmap", err)
		}
		_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])),
			uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0])))
		count := (len(mapped) + pageSize - 1) / pageSize
		if err := unix.Munmap(mapped); err != nil {
			return 0, os.NewSyscallError("munmap", err)
		}
		if errno != 0 {
			return 0, os.NewSyscallError("mincore", errno)
		}
		for _, page := range pages[:count] {
			cached += int(page & 1)
		}
		total += count
	}
	return float64(cached) / float64(total), nil
}

// spotCheck reads pages spread over a file, and counts those that the kernel
// did not have to fetch from storage. Then it drops them again.
func spotCheck(file *os.File, size int64) (float64, error) {
	// Reading ahead would bring in the pages still to be tried.
	if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM); err != nil {
		return 0, os.NewSyscallError("fadvise", err)
	}
	step := max(size/spotChecks, 64<<10)
	var cached, total float64
	for offset := int64(0); offset < size; offset += step {
		fetched, err := readsStorage(file, offset)
		if err != nil {
			return 0, errors.Join(errors.New("it cannot be checked without owning the file"), err)
		}
		if total++; !fetched {
			cached++
		}
	}
	return cached / total, drop(file)
}

// readsStorage reads one byte, and reports whether that made this thread read from a device.
func readsStorage(file *os.File, offset int64) (bool, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Rusage
	if err := unix.Getrusage(unix.RUSAGE_THREAD, &before); err != nil {
		return false, err
	}
	if _, err := file.ReadAt(make([]byte, 1), offset); err != nil {
		return false, err
	}
	err := unix.Getrusage(unix.RUSAGE_THREAD, &after)
	return after.Inblock > before.Inblock || after.Nvcsw > before.Nvcsw, err
}
