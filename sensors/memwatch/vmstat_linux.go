package memwatch

import (
	"bytes"
	"os"
	"strconv"
)

// counters are the kernel's totals since boot.
type counters struct {
	oomKills    uint64
	hasOOMKills bool // since Linux 4.13
	activity    activity
}

func parseVmstat(text []byte) counters {
	var c counters
	for line := range bytes.Lines(text) {
		name, number, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		var total *uint64
		switch {
		case string(name) == "oom_kill":
			total, c.hasOOMKills = &c.oomKills, true
		case string(name) == "pswpout":
			total = &c.activity.swapOut
		case string(name) == "pswpin":
			total = &c.activity.swapIn
		case bytes.HasPrefix(name, []byte("allocstall")): // one for each zone
			total = &c.activity.stalls
		default:
			continue
		}
		value, _ := strconv.ParseUint(string(number), 10, 64)
		*total += value
	}
	return c
}

// vmstat keeps /proc/vmstat open, since it is read most when memory is shortest.
type vmstat struct {
	file   *os.File
	buffer []byte
}

func openVmstat() (*vmstat, error) {
	file, err := os.Open("/proc/vmstat")
	if err != nil {
		return nil, err
	}
	return &vmstat{file: file, buffer: make([]byte, 16<<10)}, nil
}

func (v *vmstat) read() (counters, bool) {
	n, _ := v.file.ReadAt(v.buffer, 0) // the file is shorter than the buffer, so this ends in io.EOF
	return parseVmstat(v.buffer[:n]), n > 0
}
