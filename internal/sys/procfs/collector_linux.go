package procfs

import (
	"bufio"
	"debug/elf"
	"io"
	"os"
	"path"
	"strings"
)

// HoldsMostMemory returns the one of pids that has over half of their resident memory, or 0.
func HoldsMostMemory(pids []int) (largest int) {
	var total, most int64
	for _, pid := range pids {
		stat, _ := ReadStat(pid) // one that has ended holds nothing
		if total += stat.RSSBytes; stat.RSSBytes > most {
			largest, most = pid, stat.RSSBytes
		}
	}
	if 2*most <= total {
		return 0
	}
	return largest
}

// Collector names the runtime of a process that leaves its garbage lying until a collection: "go", "javascript",
// "java" or "dotnet". It is "" for any other, and for a process that may not be read. Python frees most things at once.
func Collector(pid int) string {
	if maps, err := os.Open(Path(pid, "maps")); err == nil {
		defer maps.Close()
		if name := mappedCollector(maps); name != "" {
			return name
		}
	}
	program, err := elf.Open(Path(pid, "exe"))
	if err != nil {
		return ""
	}
	defer program.Close()
	if program.Section(".go.buildinfo") != nil {
		return "go"
	}
	return ""
}

// collectorOf goes by the name of a runtime's program or library.
var collectorOf = map[string]string{
	"node": "javascript", "nodejs": "javascript", "libnode": "javascript", "deno": "javascript", "bun": "javascript",
	"libjvm": "java", "libcoreclr": "dotnet",
}

func mappedCollector(maps io.Reader) string {
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) > 5 && strings.Contains(fields[1], "x") {
			file, _, _ := strings.Cut(path.Base(lines.Text()), ".so")
			if name := collectorOf[strings.TrimSuffix(file, " (deleted)")]; name != "" {
				return name
			}
		}
	}
	return ""
}
