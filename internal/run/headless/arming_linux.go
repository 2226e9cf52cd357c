package headless

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/fileio"
)

// MaxResumes is how often one arming of the unit goes on after a reset.
const MaxResumes = 3

// startsFile has a line for each start of the unit, which names the arming.
const startsFile = "var/lib/edgesoak/starts"

// CountStart notes on disk that the unit has started, and returns how often it
// had before in this arming. After [MaxResumes] resumes, or if it cannot count,
// it disarms the unit, so that a board which always resets does not loop.
func CountStart(sysroot string) (earlier int, err error) {
	wants := filepath.Join(filepath.Dir(UnitPath(sysroot)), "multi-user.target.wants")
	var link unix.Stat_t
	if unix.Lstat(filepath.Join(wants, UnitName), &link) != nil {
		return 0, nil // started by hand, and not armed
	}
	// Each "systemctl enable" makes a new link, and so a new arming.
	arming := fmt.Sprintln("armed", link.Ino, link.Mtim.Nano())
	path := filepath.Join(realRoot(sysroot), startsFile)
	text, _ := os.ReadFile(path) // there is none before the first start
	earlier = strings.Count(string(text), arming)

	if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
		err = fileio.Write(path, []byte(strings.Repeat(arming, earlier+1)))
		fileio.SyncDir(filepath.Dir(filepath.Dir(path)))
	}
	if err != nil || earlier > MaxResumes {
		if err = os.Remove(filepath.Join(wants, UnitName)); err != nil {
			return earlier, fmt.Errorf("the unit could start at every boot, so it sends no load: %w", err)
		}
		fileio.SyncDir(wants)
	}
	return earlier, nil
}
