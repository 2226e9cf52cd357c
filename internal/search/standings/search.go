// Package standings works out how a search stands from its folder, which holds
// series.json and the runs, and writes its report. It reads no clock and no device.
package standings

import (
	"fmt"
	"path/filepath"
	"slices"

	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/search/decide"
)

// Search is a search's file with what each of its runs showed.
type Search struct {
	*seriesfile.Search
	File *seriesfile.Series
	Dir  string
	Runs []Run
}

// Read analyses the search in dir, which may be unfinished or still going.
func Read(dir string) (*Search, error) {
	path := filepath.Join(dir, seriesfile.Name)
	file, err := seriesfile.Read(path)
	if err != nil {
		return nil, err
	}
	if file.Kind != seriesfile.KindSearch {
		return nil, fmt.Errorf("%s is not the file of a search", path)
	}
	s := New(dir, file)
	s.Update()
	return s, nil
}

// New returns a search of which no run has been read yet.
func New(dir string, file *seriesfile.Series) *Search {
	return &Search{Search: file.Search, File: file, Dir: dir}
}

// Update reads the runs that the file has gained.
func (s *Search) Update() {
	for _, entry := range s.File.Runs[len(s.Runs):] {
		s.Runs = append(s.Runs, s.readRun(entry))
	}
}

// Race returns the search's race with its trials. Order is left to whoever runs it.
func (s *Search) Race() (*decide.Race, []decide.Trial) {
	trials := make([]decide.Trial, len(s.Runs))
	for i, run := range s.Runs {
		trials[i] = run.Trial
	}
	return &decide.Race{Size: s.Size(), Levels: s.Levels, Own: s.Own, Maximize: s.Maximize, Hot: s.Hot}, trials
}

func (s *Search) whyNotRun(candidate int) string {
	if why := s.WhySkipped(candidate); why != "" {
		return why
	}
	for _, run := range slices.Backward(s.RunsOf(candidate)) {
		if run.Unread {
			return run.Reason
		}
	}
	switch s.File.End {
	case "":
		return "the search has not come to it"
	case seriesfile.EndStopped:
		return "the search was stopped first"
	case seriesfile.EndSetupFailed:
		return "the search could not go on"
	}
	return "the budget left no time for it"
}

// RunsOf returns a candidate's runs in the order in which they were made.
func (s *Search) RunsOf(candidate int) (runs []Run) {
	for _, run := range s.Runs {
		if run.Candidate == candidate {
			runs = append(runs, run)
		}
	}
	return runs
}
