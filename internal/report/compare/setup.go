package compare

import (
	"cmp"
	"fmt"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

func newSetup(number int, runs ...*Run) *Setup {
	m := runs[0].manifest
	s := &Setup{Number: number, TestID: m.TestID, ConfigID: m.ConfigID, Device: report.Device(m), Models: report.Models(m), load: loadID(m)}
	for _, run := range runs {
		s.add(run)
	}
	return s
}

func (s *Setup) add(run *Run) {
	worstLast := []summary.Verdict{"", summary.Accepted, summary.Measured, summary.Inconclusive, summary.Rejected}
	if slices.Index(worstLast, run.Verdict) > slices.Index(worstLast, s.Verdict) {
		s.Verdict = run.Verdict
	}
	s.Runs = append(s.Runs, run)
}

// loadID is the test_id without the criteria, which judge a run but do not change it.
func loadID(m *manifest.Manifest) string {
	bare := *m
	bare.Test = m.FrozenTest()
	bare.Test.Criteria = nil
	if err := bare.Stamp(); err != nil {
		return m.TestID
	}
	return bare.TestID
}

func (s *Setup) manifest() *manifest.Manifest { return s.Runs[0].manifest }

func (s *Setup) rejected() bool { return s.Verdict == summary.Rejected }

func (s *Setup) unfinished() bool {
	return slices.ContainsFunc(s.Runs, func(r *Run) bool { return !r.Complete })
}

// broke reports whether a run failed in a way that no limit allows, such as a server that died.
func (s *Setup) broke() bool {
	return slices.ContainsFunc(s.Runs, func(r *Run) bool {
		return slices.ContainsFunc(r.summary.Criteria, func(c summary.Criterion) bool { return c.Implicit && c.Result == summary.Fail })
	})
}

// hosts counts the machines that made the set-up's runs.
func (s *Setup) hosts() int {
	var names facet
	for _, run := range s.Runs {
		names = append(names, run.manifest.Agent.Host)
	}
	return names.distinct()
}

func (s *Setup) verdictCell() layout.Cell {
	return layout.Cell{Text: string(s.Verdict), Tone: report.VerdictTone(s.Verdict)}
}

// trouble says why a set-up was rejected or is inconclusive, and is empty for any other.
func (s *Setup) trouble() layout.List {
	alike := slices.DeleteFunc(slices.Clone(s.Runs), func(r *Run) bool { return r.Verdict != s.Verdict })
	why := report.Why(alike[0].summary)
	if len(why) == 0 {
		return nil
	}
	text := string(s.Verdict)
	if len(s.Runs) > 1 {
		text += fmt.Sprintf(" in %d of %d runs", len(alike), len(s.Runs))
	}
	return layout.List{{Label: s.Name, Tone: cmp.Or(s.verdictCell().Tone, layout.Doubt), Text: text + ". " + why[0].Text, Then: "Next: " + why[0].Then}}
}
