// Package batch reports on the runs of many units at once: how many were accepted,
// which were not tested, which is unlike the rest, and which is worse than the golden units.
package batch

import (
	"cmp"
	"path/filepath"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
)

// What a unit can have in place of a run's verdict. Both make the batch inconclusive at best.
const (
	Missing    summary.Verdict = "missing"
	Unreadable summary.Verdict = "unreadable"
)

// Batch is what report --format json prints for several runs.
type Batch struct {
	Kind string `json:"kind"`
	// Verdict is the worst of the units'.
	Verdict   summary.Verdict `json:"verdict"`
	Simulated bool            `json:"simulated"`
	Golden    *Golden         `json:"golden,omitempty"`
	Units     []*Unit         `json:"units"`

	// scattered holds the figures that differ widely among the units, with no one unit standing out.
	scattered []scatter
	// copies counts the folders that only repeat another folder's run.
	copies  int
	reading report.Options
}

// Unit is one device, with the run that decides its verdict, or a host that sent none.
type Unit struct {
	// Host is the expected host that the run answers for, or else the board's own name.
	Host    string          `json:"host"`
	Serial  string          `json:"serial,omitempty"`
	Site    string          `json:"site_name,omitempty"`
	RunID   *string         `json:"run_id"`
	Dir     string          `json:"dir,omitempty"`
	Verdict summary.Verdict `json:"verdict"`
	// Untested is set when the run is no test of this unit. The verdict is then inconclusive.
	Untested bool `json:"untested,omitempty"`
	// Reason says why the unit was not accepted, and Next what to do.
	Reason  string `json:"reason,omitempty"`
	Next    string `json:"next,omitempty"`
	Outlier bool   `json:"outlier"`
	// Unlike holds the figures that make it an outlier, the plainest first.
	Unlike []Deviation `json:"unlike,omitempty"`
	// AgainstGolden holds each main figure against the limit that the golden runs set.
	AgainstGolden []summary.Criterion `json:"against_golden,omitempty"`
	// OtherRuns are the unit's further runs, if it was tested more than once.
	OtherRuns []*Unit `json:"other_runs,omitempty"`

	// name tells the unit from the others.
	name string
	// expected is set when Host is a name from --expect.
	expected bool
	// ownHost is the name that the board gave itself.
	ownHost                 string
	plan, mode              string
	testID, loadID, setupID string
	criteria                []manifest.Criterion
	complete, simulated     bool
	// mishap is a death or a lost request that the plan did not judge, having no criteria.
	mishap string
	// leak is one that the plan did not judge, for the same reason.
	leak *summary.Finding
	// neverStarted is set when no load was sent. The record of the set-up is then only a part.
	neverStarted bool
	config       *manifest.Config
	tightest     *summary.Criterion
	figures      []figure
	spans        []string
}

// NewUnit keeps what a batch needs of a run, so that a thousand fit in little memory.
func NewUnit(dir string, s *summary.Summary, m *manifest.Manifest) *Unit {
	u := &Unit{
		Host: m.Agent.Host, Serial: m.Config.Serial(), Site: m.SiteName, RunID: new(s.RunID), Dir: dir, Verdict: s.Verdict,
		ownHost: m.Agent.Host, plan: s.Name, mode: s.Mode, testID: s.TestID, loadID: m.LoadID(), setupID: m.SetupID(),
		criteria: m.Test.Criteria, complete: s.Complete, simulated: s.Simulated, config: new(m.Config.WithoutSerial()),
		figures: figuresOf(s), spans: report.SpanNames(s), mishap: mishapOf(s, m), neverStarted: report.NeverStarted(s),
		leak: s.UnjudgedLeak(),
	}
	if c := report.Tightest(s); c != nil {
		u.tightest = new(*c)
	}
	if s.Mode == manifest.ModeTrial && !s.Complete {
		u.Verdict = summary.Inconclusive
	}
	if why := report.Why(s); len(why) > 0 {
		u.Reason, u.Next = why[0].Text, why[0].Then
	}
	return u
}

// New judges runs together. Their order does not matter.
func New(runs []*Unit) *Batch { return newBatch(runs, nil) }

func newBatch(runs []*Unit, golden *Golden) *Batch {
	b := &Batch{Kind: "batch", Verdict: summary.Accepted, Golden: golden}
	slices.SortFunc(runs, func(x, y *Unit) int { return cmp.Or(cmp.Compare(x.Dir, y.Dir), cmp.Compare(x.Host, y.Host)) })
	for _, run := range runs {
		b.Simulated = b.Simulated || run.simulated
	}
	b.Units, b.copies = unitsOf(runs, golden != nil)
	for _, u := range b.Units {
		if severity(u.outcome()) > severity(b.Verdict) {
			b.Verdict = u.outcome()
		}
	}
	b.nameUnits()
	b.findOutliers()
	return b
}

// outcome is what the unit means for the batch's verdict.
func (u *Unit) outcome() summary.Verdict {
	switch u.Verdict {
	case Missing, Unreadable:
		return summary.Inconclusive
	case "":
		return summary.Measured
	}
	return u.Verdict
}

func severity(verdict summary.Verdict) int {
	return slices.Index([]summary.Verdict{summary.Accepted, summary.Measured, summary.Inconclusive, summary.Rejected}, verdict)
}

// nameUnits calls a unit by its serial number or its host. Where units share
// a name, it adds the site's name, the folder or the run.
func (b *Batch) nameUnits() {
	namesakes := groupBy(b.Units, func(u *Unit) string {
		if u.expected {
			return u.Host
		}
		return cmp.Or(u.Serial, u.Host)
	})
	marks := []func(*Unit) string{
		func(u *Unit) string { return u.Site }, (*Unit).folder, func(u *Unit) string { return filepath.Base(u.Dir) },
	}
	for name, units := range namesakes {
		at := slices.IndexFunc(marks, func(mark func(*Unit) string) bool { return len(groupBy(units, mark)) == len(units) })
		for _, u := range units {
			mark := u.Dir
			if at >= 0 {
				mark = marks[at](u)
			}
			switch {
			case name == "":
				u.name = cmp.Or(mark, u.Dir)
			case u.Serial != "" && !sameName(u.Serial, name):
				u.name = name + " (" + u.Serial + ")"
			case mark == "" || mark == name || u.Serial != "":
				u.name = name
			default:
				u.name = name + " (" + mark + ")"
			}
		}
	}
}

func groupBy(units []*Unit, key func(*Unit) string) map[string][]*Unit {
	groups := map[string][]*Unit{}
	for _, u := range units {
		groups[key(u)] = append(groups[key(u)], u)
	}
	return groups
}

func where(units []*Unit, keep func(*Unit) bool) []*Unit {
	return slices.DeleteFunc(slices.Clone(units), func(u *Unit) bool { return !keep(u) })
}

// runs returns every run, also the further ones of a unit that was tested twice.
func (b *Batch) runs() (runs []*Unit) {
	for _, u := range b.Units {
		runs = append(append(runs, u), u.OtherRuns...)
	}
	return where(runs, (*Unit).hasRun)
}

func (u *Unit) hasRun() bool { return u.RunID != nil }

// isTest reports whether the run shows how this unit does under the plan.
func (u *Unit) isTest() bool { return u.hasRun() && u.mode == manifest.ModeRun && !u.Untested }

// folder names the folder that a unit's run is in.
func (u *Unit) folder() string {
	absolute, _ := filepath.Abs(u.Dir)
	return filepath.Base(filepath.Dir(absolute))
}
