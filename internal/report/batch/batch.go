// Package batch reports on the runs of many units at once: how many were
// accepted, which sent no run, and which is unlike the rest.
package batch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/report"
	"edgesoak/trace"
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
	Units     []*Unit         `json:"units"`
}

// Unit is one run, or a host that sent none.
type Unit struct {
	// Host is the expected host that the run answers for, or else the board's own name.
	Host    string          `json:"host"`
	Site    string          `json:"site_name,omitempty"`
	RunID   *string         `json:"run_id"`
	Dir     string          `json:"dir,omitempty"`
	Verdict summary.Verdict `json:"verdict"`
	// Reason says why the unit was not accepted, and Next what to do.
	Reason  string `json:"reason,omitempty"`
	Next    string `json:"next,omitempty"`
	Outlier bool   `json:"outlier"`
	// Unlike holds the figures that make it an outlier, the plainest first.
	Unlike []Deviation `json:"unlike,omitempty"`

	// name tells the unit from the others.
	name                string
	plan, testID        string
	complete, simulated bool
	trial               bool
	config              *manifest.Config
	tightest            *summary.Criterion
	figures             []figure
	spans               []string
}

// NewUnit keeps what a batch needs of a run, so that a thousand fit in little memory.
func NewUnit(dir string, s *summary.Summary, m *manifest.Manifest) *Unit {
	u := &Unit{
		Host: m.Agent.Host, Site: m.SiteName, RunID: new(s.RunID), Dir: dir, Verdict: s.Verdict,
		plan: s.Name, testID: s.TestID, complete: s.Complete, simulated: s.Simulated, config: new(m.Config),
		figures: figuresOf(s), spans: report.SpanNames(s), trial: s.Mode == manifest.ModeTrial,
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

// Read reads the runs that paths name or hold. Each expected host with no run among them is missing.
func Read(paths, expected []string) (*Batch, error) {
	dirs, err := findRuns(paths, len(expected) > 0)
	if err != nil {
		return nil, err
	}
	units := make([]*Unit, len(dirs))
	jobs := make(chan int)
	var readers sync.WaitGroup
	// More readers would hold more long runs in memory at once.
	for range min(runtime.GOMAXPROCS(0), 4) {
		readers.Go(func() {
			for i := range jobs {
				units[i] = readUnit(dirs[i])
			}
		})
	}
	for i := range dirs {
		jobs <- i
	}
	close(jobs)
	readers.Wait()

	missing, err := matchHosts(units, expected)
	if err != nil {
		return nil, err
	}
	return New(append(units, missing...)), nil
}

// findRuns lists each run once. A folder with no run is an error, unless it may be that of a missing host.
func findRuns(paths []string, emptyAllowed bool) (dirs []string, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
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
func readUnit(dir string) *Unit {
	s, m, err := report.Summarize(dir)
	if err != nil {
		return &Unit{Dir: dir, Verdict: Unreadable, Reason: err.Error() + ".", Next: "Fetch the run again."}
	}
	return NewUnit(dir, s, m)
}

// folder names the folder that a unit's run is in.
func (u *Unit) folder() string {
	absolute, _ := filepath.Abs(u.Dir)
	return filepath.Base(filepath.Dir(absolute))
}

// matchHosts gives each run to one expected host at most, and returns a unit for each host that is left.
func matchHosts(units []*Unit, expected []string) (missing []*Unit, err error) {
	hosts, sent, tested := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, host := range expected {
		if host = strings.TrimSpace(host); host == "" {
			return nil, errors.New("--expect has an empty host name")
		}
		hosts[strings.ToLower(host)] = host
	}
	for _, u := range units {
		// The folder comes first, since boards that were flashed from one image share a host name.
		short, _, _ := strings.Cut(u.Host, ".")
		for _, name := range []string{u.folder(), u.Host, short, u.Site} {
			if host, ok := hosts[strings.ToLower(name)]; ok {
				u.Host, sent[host], tested[host] = host, true, tested[host] || !u.trial
				break
			}
		}
	}
	for _, u := range units {
		if sent[u.Host] && !tested[u.Host] {
			u.Verdict, u.Reason, u.Next = summary.Inconclusive, "It sent only a trial.", "Run the plan on it without --trial."
		}
	}
	for _, name := range expected {
		if host := hosts[strings.ToLower(strings.TrimSpace(name))]; !sent[host] {
			sent[host] = true
			missing = append(missing, &Unit{Host: host, Verdict: Missing, Reason: "It sent no run.", Next: "Check that it is on and can be reached, then fetch its run or test it again."})
		}
	}
	return missing, nil
}

// New judges units together.
func New(units []*Unit) *Batch {
	b := &Batch{Kind: "batch", Verdict: summary.Accepted, Units: units}
	worstLast := []summary.Verdict{summary.Accepted, summary.Measured, summary.Inconclusive, summary.Rejected}
	for _, u := range units {
		verdict := cmp.Or(map[summary.Verdict]summary.Verdict{Missing: summary.Inconclusive, Unreadable: summary.Inconclusive, "": summary.Measured}[u.Verdict], u.Verdict)
		if slices.Index(worstLast, verdict) > slices.Index(worstLast, b.Verdict) {
			b.Verdict = verdict
		}
		b.Simulated = b.Simulated || u.simulated
	}
	b.nameUnits()
	b.findOutliers()
	return b
}

// nameUnits calls a unit by its host. Where hosts share a name, it adds the site's name, the folder or the run.
func (b *Batch) nameUnits() {
	namesakes := map[string][]*Unit{}
	for _, u := range b.Units {
		namesakes[u.Host] = append(namesakes[u.Host], u)
	}
	for host, units := range namesakes {
		marks := []func(*Unit) string{func(u *Unit) string { return u.Site }, (*Unit).folder, func(u *Unit) string { return filepath.Base(u.Dir) }}
		at := slices.IndexFunc(marks, func(mark func(*Unit) string) bool { return distinct(units, mark) == len(units) })
		for _, u := range units {
			mark := u.Dir
			if at >= 0 {
				mark = marks[at](u)
			}
			switch {
			case host == "":
				u.name = cmp.Or(mark, u.Dir)
			case mark == "" || mark == host:
				u.name = host
			default:
				u.name = host + " (" + mark + ")"
			}
		}
	}
}

func distinct(units []*Unit, of func(*Unit) string) int {
	seen := map[string]bool{}
	for _, u := range units {
		seen[of(u)] = true
	}
	return len(seen)
}

func (b *Batch) where(keep func(*Unit) bool) []*Unit {
	return slices.DeleteFunc(slices.Clone(b.Units), func(u *Unit) bool { return !keep(u) })
}

func (u *Unit) hasRun() bool { return u.RunID != nil }
