package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// locate follows a folder that was renamed or moved, so that the files which
// are written by name still reach it. It returns an error if the folder or one
// of its growing files has been removed: rows written from then on are lost.
func (s *store) locate() error {
	var absent string
	for range 2 { // a rename may fall between two questions
		path, known := pathOf(s.files[eventStream].file)
		if !known {
			return nil
		}
		dir := filepath.Dir(path)
		if absent = firstAbsent(dir); filepath.Base(path) != EventsFile {
			absent = EventsFile
		}
		if absent == "" {
			s.dir = dir
			s.located.Store(&dir)
			return nil
		}
	}
	if _, err := os.Stat(s.dir); err != nil {
		return fmt.Errorf("the run folder %s was removed, or moved to another disk", s.dir)
	}
	return fmt.Errorf("%s was removed from the run folder %s", absent, s.dir)
}

func firstAbsent(dir string) string {
	for _, name := range streamFiles {
		if _, err := os.Lstat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			return name
		}
	}
	return ""
}

// Dir returns the absolute path at which the folder was last seen. On Linux, a
// rename of the folder or of one above it is followed within two seconds.
func (w *Writer) Dir() string { return *w.store.located.Load() }
