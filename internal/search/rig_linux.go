package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"edgesoak/internal/format/human"
	"edgesoak/internal/plan"
	"edgesoak/internal/run"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/search/standings"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// modelFiles lists the model files of a plan's engines. Other kinds of server know their models by name.
func modelFiles(p *plan.Plan) (paths []string) {
	for _, engine := range p.Engines {
		if engine.Kind == plan.KindLlamaCpp && engine.URL == "" && engine.Model != "" {
			paths = append(paths, engine.Model)
		}
	}
	return paths
}

// checkModels finds the model files that are missing. One that has been missing from the
// start fails its own candidates. One that has gone since is a fault of the rig, and so is having none at all.
func (s *Search) checkModels(paths []string, say func(string)) error {
	var faults []error
	isNew := len(s.File.Runs) == 0
	for _, path := range paths {
		_, err := os.Stat(path)
		switch {
		case err == nil:
		case isNew || slices.Contains(s.File.Search.Absent, path):
			say(fmt.Sprintf("warning: the candidates with the model %s will fail: %v", path, errors.Unwrap(err)))
			if !slices.Contains(s.File.Search.Absent, path) {
				s.File.Search.Absent = append(s.File.Search.Absent, path)
			}
		default:
			faults = append(faults, fmt.Errorf("the model %s has gone since the search began (%w); mount its disk, or put it back",
				path, errors.Unwrap(err)))
		}
	}
	if absent := s.File.Search.Absent; isNew && len(absent) > 0 && len(absent) == len(paths) {
		return fmt.Errorf("no model of the search can be read, such as %s; mount its disk, or mend the plan", absent[0])
	}
	return errors.Join(faults...)
}

// checkSameModels refuses to go on with a model file that is not the one that the earlier runs measured.
func (r *searcher) checkSameModels(ctx context.Context) error {
	checked := map[string]bool{}
	for _, earlier := range r.found.Runs {
		p, err := r.Grid.Candidate(earlier.Candidate)
		if err != nil {
			return err
		}
		for _, engine := range p.Engines {
			if !slices.Contains(modelFiles(p), engine.Model) {
				continue
			}
			for _, file := range earlier.Engines[engine.Name].Files {
				// The other parts of a split model stand beside the first. A projector need not.
				path := filepath.Join(filepath.Dir(engine.Model), file.Name)
				if _, err := os.Stat(path); err != nil || checked[path] {
					continue
				}
				now, err := fileio.Hash(ctx, path)
				if checked[path] = true; err != nil {
					return err
				} else if now.SHA256 != file.SHA256 {
					return changed("the model " + path)
				}
			}
		}
	}
	return nil
}

func changed(what string) error {
	return fmt.Errorf("%s has changed since the search began, so new runs cannot be compared with the earlier ones; "+
		"put it back, or search again", what)
}

// rigFault says why the run just made is not its candidate's doing, or is nil if it is.
func (r *searcher) rigFault(p *plan.Plan, made standings.Run, runErr error) error {
	if errors.As(runErr, new(run.RigError)) || errors.Is(runErr, knobs.ErrNeedsRoot) {
		return runErr
	}
	if made.Cut || made.Fault != "" || made.Out != "" {
		if err := errors.Join(r.checkDisk(), r.checkModels(modelFiles(p), func(string) {}), r.checkPrograms()); err != nil {
			return err
		}
	}
	return r.checkSameServers(p, made)
}

// checkDisk finds a disk that has filled up or gone, which would fail every run after it too.
func (r *searcher) checkDisk() error {
	const least = 1 << 20
	var disk unix.Statfs_t
	if err := unix.Statfs(r.Dir(), &disk); err != nil {
		return fmt.Errorf("the search's folder %s cannot be reached: %w", r.Dir(), err)
	}
	// A file system with no size of its own, such as ramfs, reports none.
	if free := float64(disk.Bavail) * float64(disk.Bsize); disk.Blocks > 0 && free < least {
		return fmt.Errorf("the disk of %s is full, with %s free; free some space", r.Dir(), human.Bytes(free))
	}
	return nil
}

// checkSameServers finds a model or a server that was replaced between two runs.
func (r *searcher) checkSameServers(p *plan.Plan, made standings.Run) error {
	for _, earlier := range r.found.Runs {
		if len(earlier.Engines) == 0 || earlier.ID == made.ID {
			continue
		}
		other, err := r.Grid.Candidate(earlier.Candidate)
		if err != nil {
			return err
		}
		for i, engine := range p.Engines {
			now, then := made.Engines[engine.Name], earlier.Engines[engine.Name]
			if engine.Model == other.Engines[i].Model && differs(now.Files, then.Files) {
				return changed("the model " + now.Model)
			}
			if made.Candidate == earlier.Candidate && now.Build != "" && then.Build != "" && now.Build != then.Build {
				return changed(fmt.Sprintf("the server, from %s to %s,", then.Build, now.Build))
			}
		}
	}
	return nil
}

// differs reports whether two lists hold a file of one name with unlike content.
func differs(now, then []trace.File) bool {
	return slices.ContainsFunc(now, func(a trace.File) bool {
		return slices.ContainsFunc(then, func(b trace.File) bool { return a.Name == b.Name && a.SHA256 != b.SHA256 })
	})
}

// lostStarts returns the number of the first of the latest runs, if none of them started although
// two of their set-ups had started before. Something that they all share has then broken. Otherwise it is -1.
func lostStarts(runs []standings.Run) int {
	first := len(runs)
	for first > 0 && runs[first-1].NotStarted {
		first--
	}
	worked := map[int]bool{}
	for _, run := range runs[first:] {
		worked[run.Candidate] = slices.ContainsFunc(runs[:first], func(earlier standings.Run) bool {
			return earlier.Candidate == run.Candidate && !earlier.Cut
		})
	}
	// Two in a row can be chance.
	if maps.DeleteFunc(worked, func(_ int, before bool) bool { return !before }); len(worked) < 2 || len(runs)-first < 3 {
		return -1
	}
	return first
}
