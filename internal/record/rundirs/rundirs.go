// Package rundirs finds run folders, so that a folder of runs can stand for those in it.
package rundirs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/record/seriesfile"
	"edgesoak/trace"
)

// maxDepth reaches the runs of a search on each host of a rack: HOST/SERIES/RUN.
const maxDepth = 3

// IsRun reports whether dir is a run's folder, whole or not.
func IsRun(dir string) bool {
	return slices.ContainsFunc([]string{trace.ManifestFile, trace.ProvisionalFile, trace.EventsFile}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

// Find returns path if it is a run, and otherwise the runs under it, in order
// of name. It passes over hidden folders. A folder that cannot be listed is
// returned as if it were a run, so that its runs are not silently left out.
func Find(path string) []string { return find(path, maxDepth) }

func find(dir string, depth int) (runs []string) {
	if IsRun(dir) {
		return []string{dir}
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || depth == 0 {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []string{dir}
	}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && name != "lost+found" && name != "__MACOSX" {
			runs = append(runs, find(filepath.Join(dir, name), depth-1)...)
		}
	}
	return runs
}

// Expand is [Find] for each path. One that holds no run stays, so that opening it says what is wrong.
func Expand(paths ...string) (runs []string) {
	for _, path := range paths {
		found := Find(path)
		if len(found) == 0 {
			found = []string{path}
		}
		runs = append(runs, found...)
	}
	return runs
}

// ExpandToSearches is like [Expand], but gives a search's folder in place of the runs in it.
func ExpandToSearches(paths ...string) (found []string) {
	for _, path := range paths {
		for _, dir := range Expand(path) {
			if parent := filepath.Dir(dir); dir != path && seriesfile.IsSearch(parent) {
				dir = parent
			}
			found = append(found, dir)
		}
	}
	return slices.Compact(found)
}
