// Package standings works out how a search stands from its folder, which holds
// series.json and the runs, and writes its report. It reads no clock and no device.
package standings

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/search/decide"
)

// Search is a search's file with what each of its runs showed.
type Search struct {
	*seriesfile.Search
	File *seriesfile.Series
	Dir  string
	Runs []Run

	reading report.Options
}

// Read analyses the search in dir, which may be unfinished or still going.
func Read(dir string, reading report.Options) (*Search, error) {
	path := filepath.Join(dir, seriesfile.Name)
	file, err := seriesfile.Read(path)
	if err != nil {
		return nil, err
	}
	if file.Kind != seriesfile.KindSearch {
		return nil, fmt.Errorf("%s is not the file of a search", path)
	}
	s := New(dir, file)
	s.reading = reading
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

// Void records that a run's failure was not its candidate's. The caller saves the file.
func (s *Search) Void(run int, why string) {
	s.File.Runs[run].Void = why
	s.Runs[run] = s.readRun(s.File.Runs[run])
}

// Race returns the search's race with its trials. Order is left to whoever runs it.
func (s *Search) Race() (*decide.Race, []decide.Trial) {
	trials := make([]decide.Trial, len(s.Runs))
	for i, run := range s.Runs {
		trials[i] = run.Trial
	}
	race := &decide.Race{Size: s.Size(), Levels: s.Levels, Own: s.Own, Maximize: s.Maximize}
	if metric, err := metrics.Parse(s.Metric); err == nil {
		race.Unit, race.Repeatable, race.Total = metric.Unit(), isRepeatable(metric), metric.Accumulates()
	}
	return race, trials
}

// stored gives a message that the search wrote down. It may quote what a server was sent.
func (s *Search) stored(message string) string {
	if s.reading.NoText {
		return analysis.LeftOut
	}
	return oneLine(message)
}

// reason says why a candidate stands as it does.
func (s *Search) reason(standing decide.Standing) string {
	reason := standing.Reason
	if reason == "" {
		reason = s.whyNotRun(standing.Candidate)
	}
	// The other rows' gaps are against the winner's short runs, so that figure has to be on the page.
	if whole, short := standing.Whole, standing.Short; !math.IsNaN(whole) && !math.IsNaN(short) &&
		(standing.State == decide.Winner || standing.Worsened) && s.Amount(whole) != s.Amount(short) {
		reason += "; its short runs gave " + s.Amount(short)
	}
	if standing.Candidate == s.Size() {
		return "it is no candidate; " + reason
	}
	return reason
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
	case seriesfile.EndBudget:
		return "the budget left no time for it"
	}
	return "the search ended before it came to it"
}

// Unscored lists the runs of the whole plan that wait for "edgesoak score".
func (s *Search) Unscored() (ids []string) {
	for _, run := range s.Runs {
		if run.Round == decide.Whole && run.AwaitsScore {
			ids = append(ids, run.ID)
		}
	}
	return ids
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
