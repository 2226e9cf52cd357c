package series

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
)

// Unfinished returns the repeats and searches in dir that were cut off, each
// with its plan loaded again and ready to go on. Beside an error it still
// returns those that can go on. A series that is running now looks the same, so
// the caller has to claim the board before it runs one.
func Unfinished(dir, sysroot string) (found []*Series, err error) {
	paths, err := seriesfile.Find(dir)
	for _, path := range paths {
		file, readErr := seriesfile.Read(path)
		if readErr != nil || !resumable(file, filepath.Dir(path) == filepath.Clean(dir)) {
			err = errors.Join(err, readErr)
			continue
		}
		s := &Series{Path: path, File: file}
		if loadErr := s.reload(sysroot); loadErr != nil {
			err = errors.Join(err, fmt.Errorf("the %s in %s cannot go on: %w", file.Kind, path, loadErr))
			continue
		}
		found = append(found, s)
	}
	return found, err
}

// resumable holds for a series that was cut off. A search that was stopped, or
// that could not go on, only goes on when its own folder is named.
func resumable(file *seriesfile.Series, named bool) bool {
	if file.Source.Plan == "" && file.Source.Model == "" {
		return false // the demo, whose simulated board has gone
	}
	return file.End == "" || named && (file.End == seriesfile.EndStopped || file.End == seriesfile.EndSetupFailed)
}

// Describe says in a few words what the series is and how far it has come.
func (s *Series) Describe() string {
	if s.File.Kind == seriesfile.KindRepeat {
		return fmt.Sprintf("the repeats of %s, after run %d of %d", s.File.Name, len(s.File.Runs), s.File.Repeats)
	}
	return fmt.Sprintf("the search %s, after run %d", s.File.ID, len(s.File.Runs))
}

// Holds reports whether the run in that folder is one of the series.
func (s *Series) Holds(runDir string) bool {
	return slices.ContainsFunc(s.File.Runs, func(run seriesfile.Run) bool { return run.ID == filepath.Base(runDir) })
}

// reload refuses a plan that has changed, since its runs could not be compared with the earlier ones.
func (s *Series) reload(sysroot string) (err error) {
	source := s.File.Source
	switch {
	case sameFolder(source.Sysroot, sysroot):
	case source.Sysroot == "":
		return errors.New("it ran on the real board; leave out --sysroot")
	default:
		return fmt.Errorf("it ran on a simulated board; add --sysroot %s", source.Sysroot)
	}
	switch {
	case source.Model != "":
		s.Plan, err = plan.ForModel(source.Model, source.InputTokens...)
	case s.File.Search != nil:
		if s.Grid, err = plan.ReloadSearch(source.Plan, plan.Options{Site: source.Site}); err == nil {
			s.Plan = s.Grid.Plan
		}
	default:
		s.Plan, err = plan.Load(source.Plan, plan.Options{Site: source.Site})
	}
	if err != nil {
		return err
	}
	now := hashes(s.Plan)
	for _, name := range slices.Sorted(maps.Keys(source.SHA256)) {
		if now[name] != source.SHA256[name] {
			return fmt.Errorf("a file has changed since it began; put it back from the copy %s in one of its run folders, or start again "+
				"(if that copy has hidden values, write them back and remove its last note)", name)
		}
	}
	return nil
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(first, second)
}
