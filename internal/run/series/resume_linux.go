package series

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
)

// Unfinished returns the repeats and searches in dir that were cut off, each
// with its plan loaded again and ready to [Series.Run]. Beside an error it still
// returns those that can go on. A series that is running now looks the same, so
// the caller has to claim the board before it runs one.
func Unfinished(dir, sysroot string) (found []*Series, err error) {
	paths, err := seriesfile.Find(dir)
	for _, path := range paths {
		file, readErr := seriesfile.Read(path)
		if readErr != nil || file.End != "" {
			err = errors.Join(err, readErr)
			continue
		}
		p, loadErr := reload(file.Source, sysroot)
		if loadErr != nil {
			err = errors.Join(err, fmt.Errorf("the %s in %s cannot go on: %w", file.Kind, path, loadErr))
			continue
		}
		found = append(found, &Series{Plan: p, path: path, file: file})
	}
	return found, err
}

// Describe says in a few words what the series is and how far it has come.
func (s *Series) Describe() string {
	if s.file.Kind == seriesfile.KindRepeat {
		return fmt.Sprintf("the repeats of %s, after run %d of %d", s.file.Name, len(s.file.Runs), s.file.Repeats)
	}
	return fmt.Sprintf("the search %s, after run %d", s.file.ID, len(s.file.Runs))
}

// reload refuses a plan that has changed, since its runs could not be compared with the earlier ones.
func reload(source seriesfile.Source, sysroot string) (p *plan.Plan, err error) {
	switch {
	case sameFolder(source.Sysroot, sysroot):
	case source.Sysroot == "":
		return nil, errors.New("it ran on the real board; leave out --sysroot")
	default:
		return nil, fmt.Errorf("it ran on a simulated board; add --sysroot %s", source.Sysroot)
	}
	switch {
	case source.Model != "":
		p, err = plan.ForModel(source.Model)
	case source.Plan != "":
		p, err = plan.Load(source.Plan, plan.Options{Site: source.Site})
	default:
		err = errors.New("it has no plan file; start it again")
	}
	if err != nil {
		return nil, err
	}
	now := hashes(p)
	for _, name := range slices.Sorted(maps.Keys(source.SHA256)) {
		if now[name] != source.SHA256[name] {
			return nil, fmt.Errorf("a file has changed since it began; put it back from the copy %s in one of its run folders, or start again", name)
		}
	}
	return p, nil
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(first, second)
}
