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

// newSetup puts the runs in order of their ids, which begin with the time.
func newSetup(number int, runs ...*Run) *Setup {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b *Run) int { return cmp.Compare(a.RunID, b.RunID) })
	m := runs[0].manifest
	s := &Setup{
		Number: number, TestID: m.TestID, ConfigID: m.ConfigID, Device: report.Device(m), Models: report.Models(m), Runs: runs,
		load: m.LoadID(),
	}
	worstLast := []summary.Verdict{"", summary.Accepted, summary.Measured, summary.Inconclusive, summary.Rejected}
	for _, run := range runs {
		if slices.Index(worstLast, run.Verdict) > slices.Index(worstLast, s.Verdict) {
			s.Verdict = run.Verdict
		}
	}
	return s
}

// byName puts set-ups in an order that does not depend on the order of the arguments.
func byName(setups ...*Setup) []*Setup {
	return slices.SortedFunc(slices.Values(setups), func(a, b *Setup) int { return cmp.Compare(a.Name, b.Name) })
}

// folders lists those that hold the set-up's runs.
func (s *Setup) folders() (folders []string) {
	for _, run := range s.Runs {
		folders = append(folders, run.folder)
	}
	slices.Sort(folders)
	return slices.Compact(folders)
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
	tone := cmp.Or(s.verdictCell().Tone, layout.Doubt)
	return layout.List{{Label: s.Name, Tone: tone, Text: text + ". " + why[0].Text, Then: "Next: " + why[0].Then}}
}
