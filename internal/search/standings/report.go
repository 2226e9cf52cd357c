package standings

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/decide"
	"edgesoak/internal/sys/fileio"
)

// Report is a search's result, and its JSON.
type Report struct {
	Kind     string `json:"kind"`
	ID       string `json:"series_id"`
	Name     string `json:"name"`
	Headline string `json:"headline"`
	// Verdict is accepted with a winner (measured, if the plan has no criteria),
	// rejected when every candidate is out, and otherwise inconclusive.
	Verdict summary.Verdict `json:"verdict"`
	// Complete is set when the search came to its end with no candidate untested.
	Complete  bool    `json:"complete"`
	End       string  `json:"end"`
	Simulated bool    `json:"simulated"`
	Group     string  `json:"group"`
	Metric    string  `json:"metric"`
	Maximize  bool    `json:"maximize"`
	SpentS    float64 `json:"spent_s"`
	// Winner lists only its run of the whole plan, which its value is from.
	Winner *Candidate `json:"winner"`
	// BestSoFar is unconfirmed, and null when there is a winner.
	BestSoFar *Candidate `json:"best_so_far"`
	// Own is the plan's own set-up, whether or not it is a candidate.
	Own        Candidate   `json:"own"`
	Candidates []Candidate `json:"candidates"`
	Effects    []Effect    `json:"effects"`
	Notes      []string    `json:"notes"`

	search *Search
	result decide.Result
}

// Candidate is one set-up and how it did.
type Candidate struct {
	Settings map[string]any `json:"settings"`
	Label    string         `json:"label"`
	State    decide.State   `json:"state,omitempty"`
	Reason   string         `json:"reason"`
	// Value is Confirmed if there is that, and otherwise Screened.
	Value *float64 `json:"value"`
	// Screened is the mean of its short runs, and Confirmed is from the whole plan.
	Screened  *float64 `json:"screened"`
	Confirmed *float64 `json:"confirmed"`
	ConfigID  string   `json:"config_id,omitempty"`
	Runs      []string `json:"runs"`

	standing decide.Standing
	runs     []Run
}

// Report ranks the candidates by the runs that have been read.
func (s *Search) Report() *Report {
	contest, trials := s.Race()
	r := &Report{
		Kind: seriesfile.KindSearch, ID: s.File.ID, Name: s.File.Name, End: s.File.End, SpentS: s.File.SpentS,
		Group: s.Group, Metric: s.Metric, Maximize: s.Maximize, Verdict: summary.Inconclusive,
		Simulated: s.File.Source.Sysroot != "" || slices.ContainsFunc(s.Runs, func(run Run) bool { return run.Simulated }),
		search:    s, result: contest.Result(trials),
	}
	for _, standing := range r.result.Standings {
		r.Candidates = append(r.Candidates, s.candidate(standing))
	}
	if r.Own = s.candidate(r.result.Own); s.Own == s.Size() {
		r.Own.Settings = map[string]any{}
		if !isOut(r.Own) {
			r.Own.State, r.Own.Reason = "", "it is no candidate, and ran only for comparison"
		}
	}
	r.Complete = s.File.End == seriesfile.EndDone && r.count(decide.Untested) == 0
	switch first := r.Candidates[0]; {
	case first.State == decide.Winner:
		first.Runs = []string{first.whole().ID}
		if r.Winner, r.Verdict = &first, summary.Accepted; len(s.Criteria) == 0 {
			r.Verdict = summary.Measured
		}
	case r.result.Leader >= 0:
		r.BestSoFar = &first
	case r.count(decide.Rejected)+r.count(decide.Failed) == len(r.Candidates):
		r.Verdict = summary.Rejected
	}
	r.Headline, r.Effects, r.Notes = r.headline(), r.effects(), append(r.notes(), r.lengthNote()...)
	return r
}

func (s *Search) candidate(standing decide.Standing) Candidate {
	c := Candidate{
		Settings: s.Settings(standing.Candidate), Label: s.Label(standing.Candidate), State: standing.State, Reason: standing.Reason,
		Confirmed: summary.Number(standing.Confirmed), Runs: []string{}, standing: standing, runs: s.RunsOf(standing.Candidate),
	}
	if c.Reason == "" {
		c.Reason = s.whyNotRun(standing.Candidate)
	}
	var sum, count float64
	for _, run := range c.runs {
		if c.Runs = append(c.Runs, run.ID); !run.Cut {
			c.ConfigID = run.ConfigID
		}
		if run.Round != decide.Whole && !math.IsNaN(run.Value) {
			sum, count = sum+run.Value, count+1
		}
	}
	if c.Screened, c.Value = summary.Number(sum/count), c.Confirmed; c.Value == nil {
		c.Value = c.Screened
	}
	return c
}

// whole is the candidate's finished run of the whole plan, or nil.
func (c *Candidate) whole() *Run {
	if at := slices.IndexFunc(c.runs, func(run Run) bool { return run.Round == decide.Whole && !run.Cut }); at >= 0 {
		return &c.runs[at]
	}
	return nil
}

func isOut(c Candidate) bool { return c.State == decide.Rejected || c.State == decide.Failed }

func (r *Report) count(state decide.State) (n int) {
	for _, c := range r.Candidates {
		if c.State == state {
			n++
		}
	}
	return n
}

// Write writes the report in one of [report.Formats]. A brief one has no tables.
func (r *Report) Write(w io.Writer, format string, brief bool, screen layout.Screen) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case "csv":
		return r.csv(w)
	case "junit":
		return r.opening().JUnit(w, r.suite())
	}
	if brief {
		return r.opening().Write(w, format, screen)
	}
	return r.document(format).Write(w, format, screen)
}

// Save puts report.html into the search's folder, and the winner's site file if there is one.
func (r *Report) Save() error {
	var page bytes.Buffer
	err := r.Write(&page, "html", false, layout.Screen{})
	if err == nil {
		err = fileio.WriteWithSum(filepath.Join(r.search.Dir, seriesfile.ReportFile), page.Bytes())
	}
	if r.Winner == nil {
		return err
	}
	site, siteErr := r.BestSite()
	if siteErr == nil {
		siteErr = fileio.Write(filepath.Join(r.search.Dir, seriesfile.BestFile), site)
	}
	return errors.Join(err, siteErr)
}

// BestSite returns the site file with which the winner passed.
func (r *Report) BestSite() ([]byte, error) {
	site, err := os.ReadFile(filepath.Join(r.search.Dir, r.Winner.Runs[0], "site.toml"))
	if err != nil {
		return nil, fmt.Errorf("read the winner's site file: %w", err)
	}
	return site, nil
}

func (r *Report) csv(w io.Writer) error {
	header := []string{"rank", "state", "label"}
	for _, setting := range r.search.Vary {
		header = append(header, report.CSVText("settings."+setting.Key))
	}
	rows := [][]string{append(header, "value", "screened", "confirmed", "reason", "config_id", "runs")}
	for i, c := range r.Candidates {
		row := []string{"", string(c.State), report.CSVText(c.Label)}
		if ranked(c) {
			row[0] = strconv.Itoa(i + 1)
		}
		for _, setting := range r.search.Vary {
			text := seriesfile.ValueText(c.Settings[setting.Key])
			if _, err := strconv.ParseFloat(text, 64); err != nil {
				text = report.CSVText(text)
			}
			row = append(row, text)
		}
		for _, value := range []*float64{c.Value, c.Screened, c.Confirmed} {
			row = append(row, human.Optional(value, human.Exact))
		}
		rows = append(rows, append(row, report.CSVText(c.Reason), report.CSVText(c.ConfigID), report.CSVText(strings.Join(c.Runs, " "))))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// ranked reports whether a candidate has a place in the ranking.
func ranked(c Candidate) bool {
	return !isOut(c) && c.Value != nil && (c.State != decide.Untested || c.whole() == nil)
}
