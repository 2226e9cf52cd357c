package standings

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	// Complete is set when the search came to its end with no candidate untested or unconfirmed.
	Complete  bool    `json:"complete"`
	End       string  `json:"end"`
	Simulated bool    `json:"simulated"`
	Group     string  `json:"group"`
	Metric    string  `json:"metric"`
	Maximize  bool    `json:"maximize"`
	SpentS    float64 `json:"spent_s"`
	// Winner lists only its run of the whole plan, which its value is from.
	Winner *Candidate `json:"winner"`
	// CommandsToShip are shell commands that start the winner's engines, by their names.
	CommandsToShip map[string]string `json:"commands_to_ship,omitempty"`
	// BestSoFar is unconfirmed, and null when there is a winner.
	BestSoFar *Candidate `json:"best_so_far"`
	// NearestMiss is the candidate that came nearest to passing. It is null when there is a winner or a best so far.
	NearestMiss *Candidate `json:"nearest_miss"`
	// AnswersUnchecked is set when the candidates may answer differently, and no criterion limits that.
	AnswersUnchecked bool `json:"answers_unchecked"`
	// Own is the plan's own set-up, whether or not it is a candidate.
	Own        Candidate   `json:"own"`
	Candidates []Candidate `json:"candidates"`
	Effects    []Effect    `json:"effects"`
	Notes      []string    `json:"notes"`

	search *Search
	race   *decide.Race
	// rows are the ranking: the candidates, and among them the plan's own set-up even if it is none.
	rows []Candidate
}

// Candidate is one set-up and how it did.
type Candidate struct {
	Settings map[string]any `json:"settings"`
	Label    string         `json:"label"`
	State    decide.State   `json:"state,omitempty"`
	Reason   string         `json:"reason"`
	// Value is Confirmed if there is that, and otherwise Screened.
	Value *float64 `json:"value"`
	// Screened is its usual figure in short runs, and Confirmed is from the whole plan.
	Screened  *float64 `json:"screened"`
	Confirmed *float64 `json:"confirmed"`
	ConfigID  string   `json:"config_id,omitempty"`
	Runs      []string `json:"runs"`

	standing decide.Standing
	runs     []Run
}

// Report ranks the candidates by the runs that have been read.
func (s *Search) Report() *Report {
	race, trials := s.Race()
	r := &Report{
		Kind: seriesfile.KindSearch, ID: s.File.ID, Name: s.File.Name, End: s.File.End, SpentS: s.File.SpentS,
		Group: s.Group, Metric: s.Metric, Maximize: s.Maximize, Verdict: summary.Inconclusive,
		Simulated:        s.File.Source.Sysroot != "" || slices.ContainsFunc(s.Runs, func(run Run) bool { return run.Simulated }),
		AnswersUnchecked: s.LeavesAnswersUnchecked(), search: s, race: race,
	}
	result := race.Result(trials)
	for _, standing := range result.Standings {
		c := s.candidate(standing)
		if r.rows = append(r.rows, c); standing.Candidate < s.Size() {
			r.Candidates = append(r.Candidates, c)
		}
		switch {
		case standing.State == decide.Winner:
			r.Winner = new(c)
			r.Winner.Runs, r.CommandsToShip = []string{c.whole().ID}, c.whole().CommandsToShip
		case standing.Candidate == result.Leader:
			r.BestSoFar = &c
		case standing.Candidate == result.NearestMiss:
			r.NearestMiss = &c
		}
		if standing.Candidate == s.Own {
			r.Own = c
		}
	}
	r.Complete = s.File.End == seriesfile.EndDone && r.count(decide.Untested)+r.count(decide.Unconfirmed) == 0
	switch {
	case r.Winner != nil && len(s.Criteria) == 0:
		r.Verdict = summary.Measured
	case r.Winner != nil:
		r.Verdict = summary.Accepted
	case r.count(decide.Rejected)+r.count(decide.Failed) == len(r.Candidates):
		r.Verdict = summary.Rejected
	}
	if r.Winner != nil && r.Winner.whole().AnswersUnchecked && slices.ContainsFunc(s.Vary, seriesfile.Setting.ChangesAnswers) {
		r.AnswersUnchecked = r.AnswersUnchecked || s.LimitsAnswers() // the limit is on checks that cannot see damage
	}
	r.Headline, r.Effects, r.Notes = r.headline(), r.effects(), append(r.notes(), r.lengthNote()...)
	return r
}

func (s *Search) candidate(standing decide.Standing) Candidate {
	c := Candidate{
		Settings: s.Settings(standing.Candidate), Label: s.Label(standing.Candidate), State: standing.State, Reason: s.reason(standing),
		Screened: summary.Number(standing.Short), Confirmed: summary.Number(standing.Whole),
		Runs: []string{}, standing: standing, runs: s.RunsOf(standing.Candidate),
	}
	for _, run := range c.runs {
		if c.Runs = append(c.Runs, run.ID); !run.Cut {
			c.ConfigID = run.ConfigID
		}
	}
	if c.Value = cmp.Or(c.Confirmed, c.Screened); standing.Candidate == s.Size() {
		if c.Settings = map[string]any{}; !isOut(c) {
			c.State = ""
		}
	}
	return c
}

// whole is the candidate's latest finished run of the whole plan, or nil.
func (c *Candidate) whole() *Run {
	for i, run := range slices.Backward(c.runs) {
		if run.Round == decide.Whole && !run.Cut {
			return &c.runs[i]
		}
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
	err := r.Write(&page, "html", false, layout.Screen{Dir: r.search.Dir})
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
	return !isOut(c) && c.State != "" && c.Value != nil && (c.standing.Passed || c.Confirmed == nil)
}
