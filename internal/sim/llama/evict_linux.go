package llama

import (
	"errors"
	"hash/crc32"
	"os"

	"golang.org/x/sys/unix"
)

// rereadWeights does to one file what memory pressure does to mapped weights:
// its pages leave the cache, and major faults bring them back.
func rereadWeights(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Only pages that are on the disk can be dropped.
	if err := file.Sync(); err != nil {
		return err
	}
	weights, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	if err = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED); err == nil {
		// However far the disk reads ahead, the pages of the first MiB are then a fault each.
		err = unix.Madvise(weights[:min(len(weights), 1<<20)], unix.MADV_RANDOM)
		crc32.ChecksumIEEE(weights)
	}
	return errors.Join(err, unix.Munmap(weights))
}
