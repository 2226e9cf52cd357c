package reset

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
)

// wtmpFile is the login record, to which each boot adds an entry. Its order needs no clock.
const wtmpFile = "var/log/wtmp"

// bootEntry is the id and the user of a boot's entry. They stand side by side on every architecture.
const bootEntry = "~~\x00\x00reboot\x00"

// WtmpSize is the length of the login record, for the manifest of a run that begins. It is 0 if there is none.
func WtmpSize(sysroot string) int64 {
	info, err := os.Stat(filepath.Join(cmp.Or(sysroot, "/"), wtmpFile))
	if err != nil {
		return 0
	}
	return info.Size()
}

// bootsSince counts the boots since the login record had that size. It counts too few if the record was rotated.
func bootsSince(root string, size int64) int {
	const longest = 16 << 20
	if size <= 0 {
		return 0
	}
	file, err := os.Open(filepath.Join(root, wtmpFile))
	if err != nil {
		return 0
	}
	defer file.Close()
	added, _ := io.ReadAll(io.NewSectionReader(file, size, longest)) // a part of it still counts
	return bytes.Count(added, []byte(bootEntry))
}
