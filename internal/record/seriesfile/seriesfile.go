// Package seriesfile holds the record of several runs that belong together:
// series.json in a search's folder, and a dot file beside the runs of a repeat.
// It says which runs were made and what for. Their figures are in the runs.
package seriesfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/fileio"
)

// Format is the version of the layout that this build writes.
const Format = 1

// Name is the file in a search's folder.
const Name = "series.json"

const (
	repeatPrefix = ".repeat-"
	maxBytes     = 32 << 20
)

// The kinds of series.
const (
	KindRepeat = "repeat"
	KindSearch = "search"
)

// How a series ended.
const (
	EndDone        = "done"
	EndStopped     = "stopped"
	EndBudget      = "budget"
	EndSetupFailed = "setup_failed"
)

// Series is the whole file.
type Series struct {
	Format   int            `json:"format"`
	Kind     string         `json:"kind"`
	ID       string         `json:"series_id"`
	Name     string         `json:"name"`
	StartUTC string         `json:"start_utc"`
	Agent    manifest.Agent `json:"agent"`
	Source   Source         `json:"source"`
	// Repeats is the number of runs that a repeat is to make.
	Repeats int     `json:"repeats,omitempty"`
	Search  *Search `json:"search,omitempty"`
	// SpentS is the time that a search has taken, without any in which it was cut off or stopped.
	SpentS float64 `json:"spent_s,omitempty"`
	// StartC is the temperature before the first run; nil without a sensor.
	StartC *float64 `json:"start_temperature_c"`
	Runs   []Run    `json:"runs"`
	// End is empty while the series goes on, and after it was cut off.
	End        string `json:"end"`
	EndMessage string `json:"end_message,omitempty"`
}

// Source says where the plan came from, so that it can be loaded again. Its
// paths are absolute.
type Source struct {
	Plan        string `json:"plan,omitempty"`
	Site        string `json:"site,omitempty"`
	Model       string `json:"model,omitempty"`        // of "run --model", which has no plan file
	InputTokens []int  `json:"input_tokens,omitempty"` // that go with Model
	Sysroot     string `json:"sysroot,omitempty"`
	// SHA256 holds the hash of the plan and of each file that it brings, by its name in a run folder.
	SHA256 map[string]string `json:"sha256"`
}

// Run is one run of a series. It is entered as soon as its folder exists.
type Run struct {
	// ID is the name of its folder, which stands beside the series' file.
	ID string `json:"run_id"`
	// Ended is false while it goes on, and after it was cut off.
	Ended bool `json:"ended"`

	// The rest belongs to a search.
	Candidate *int   `json:"candidate,omitempty"`
	Stage     string `json:"stage,omitempty"`
	Round     int    `json:"round,omitempty"` // of screening, from 1
	// Rested is set when the board was left to cool for as long as it would before this run.
	Rested bool `json:"rested,omitempty"`
	// Void says why the run's failure is not the candidate's, as when a meter is missing.
	Void string `json:"void,omitempty"`
}

// RepeatPath is where a repeat keeps its file, among the runs in out.
func RepeatPath(out, id string) string { return filepath.Join(out, repeatPrefix+id+".json") }

// Write replaces the file, so that a power cut leaves the old one or the new one.
func Write(path string, s *Series) error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return fileio.Write(path, append(text, '\n'))
}

// Read reads and checks a series' file.
func Read(path string) (*Series, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil, fmt.Errorf("%s is not a regular file of up to %d MiB", path, maxBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parse(text []byte) (*Series, error) {
	s := new(Series)
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), s)
	if s.Format > Format {
		return nil, fmt.Errorf("it has format %d, and this edgesoak reads up to %d; use a newer one", s.Format, Format)
	}
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the file is damaged: %w; each run's own folder can still be read", err)
	}
	return s, nil
}

func (s *Series) check() error {
	if s.Format < 1 || s.Kind != KindRepeat && s.Kind != KindSearch {
		return errors.New("it has no format or no known kind")
	}
	for _, run := range s.Runs {
		if !filepath.IsLocal(run.ID) || strings.ContainsAny(run.ID, `/\`) {
			return fmt.Errorf("%q cannot name a run's folder", run.ID)
		}
	}
	if s.Kind == KindSearch {
		return s.Search.check(s.Runs)
	}
	return nil
}

// Find lists the files of the series in dir: its repeats, the searches whose
// folders it holds, and itself if it is a search's folder.
func Find(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if name == Name || strings.HasPrefix(name, repeatPrefix) && strings.HasSuffix(name, ".json") {
			paths = append(paths, filepath.Join(dir, name))
		} else if inner := filepath.Join(dir, name); IsSearch(inner) {
			paths = append(paths, filepath.Join(inner, Name))
		}
	}
	return paths, err
}

// IsSearch reports whether dir is a search's folder.
func IsSearch(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, Name))
	return err == nil && info.Mode()&fs.ModeType == 0
}
