package board

import (
	"bufio"
	"os"
	"strings"
)

// packageVersion returns the upstream version of a Debian package, or "". The
// list is an ordinary file of several megabytes, so it is streamed.
func (b *Board) packageVersion(name string) string {
	file, err := os.Open(b.path("var/lib/dpkg/status"))
	if err != nil {
		return ""
	}
	defer file.Close()
	inside := false
	for lines := bufio.NewScanner(file); lines.Scan(); {
		line := lines.Text()
		if current, ok := strings.CutPrefix(line, "Package: "); ok {
			inside = current == name
		}
		if inside && strings.HasPrefix(line, "Version: ") {
			return between(line, " ", "-")
		}
	}
	return ""
}
