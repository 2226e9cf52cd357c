package batch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/report"
	"edgesoak/trace"
)

// Options say what a batch must hold.
type Options struct {
	// Expected names the units that must each have been tested.
	Expected []string
	// Golden names runs of good units. No unit may be worse than they are by more than the share Within.
	Golden  []string
	Within  float64
	Reading report.Options
}

// Read reads the runs that paths name or hold.
func Read(paths []string, options Options) (*Batch, error) {
	dirs, err := findRuns(paths, len(options.Expected) > 0)
	if err != nil {
		return nil, err
	}
	var golden *Golden
	read := func(dir string) *Unit { return readUnit(dir, options.Reading) }
	if len(options.Golden) > 0 {
		if golden, err = readGolden(options.Golden, options.Within); err != nil {
			return nil, err
		}
		read = func(dir string) *Unit { return golden.readUnit(dir, options.Reading) }
	}
	runs := readAll(dirs, read)
	missing, err := matchHosts(runs, options.Expected)
	if err != nil {
		return nil, err
	}
	if len(options.Expected) > 0 {
		markUntested(runs, golden)
	} else if golden != nil {
		markMisfiled(runs)
	}
	b := newBatch(append(runs, missing...), golden)
	b.reading = options.Reading
	return b, nil
}

func readAll(dirs []string, read func(dir string) *Unit) []*Unit {
	runs := make([]*Unit, len(dirs))
	jobs := make(chan int)
	var readers sync.WaitGroup
	// More readers would hold more long runs in memory at once.
	for range min(runtime.GOMAXPROCS(0), 4) {
		readers.Go(func() {
			for i := range jobs {
				runs[i] = read(dirs[i])
			}
		})
	}
	for i := range dirs {
		jobs <- i
	}
	close(jobs)
	readers.Wait()
	return runs
}

// findRuns lists each run once. A folder with no run is an error, unless it may be that of a missing host.
func findRuns(paths []string, emptyAllowed bool) (dirs []string, err error) {
	seen := map[string]bool{}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		found := rundirs.Find(path)
		if info, err := os.Stat(path); len(found) == 0 && (!emptyAllowed || err != nil || !info.IsDir()) {
			_, err := trace.Open(path)
			return nil, cmp.Or(err, fmt.Errorf("%s holds no run", path))
		}
		for _, dir := range found {
			if id := realPath(dir); !seen[id] {
				seen[id], dirs = true, append(dirs, dir)
			}
		}
	}
	return dirs, nil
}

func realPath(dir string) string {
	absolute, _ := filepath.Abs(dir)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, dir)
}

// readUnit never fails: one bad copy must not hide the other units.
func readUnit(dir string, reading report.Options) *Unit {
	s, m, err := reading.Summarize(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	return NewUnit(dir, s, m)
}

func unreadable(dir string, err error) *Unit {
	return &Unit{Dir: dir, Verdict: Unreadable, Reason: err.Error() + ".", Next: "Fetch the run again."}
}
