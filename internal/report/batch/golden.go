package batch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/trace"
)

// withinDegrees is how much hotter than the golden runs a unit may be, in °C. A share of a temperature means nothing.
const withinDegrees = 5

// UsualWithin is the share by which a figure may be worse than theirs, unless the user gives another.
const UsualWithin = 0.10

// Golden is the runs of units that are known to be good, with the limits that they set for every other.
type Golden struct {
	Dirs []string `json:"dirs"`
	// Within is the share by which a figure may be worse than theirs.
	Within float64 `json:"within"`
	Limits []Limit `json:"limits"`

	runs []*Unit
}

// Limit is the worst value of a figure that a unit may have.
type Limit struct {
	subject
	// Golden is the mean of the golden runs, and Worst is the worst of them.
	Golden float64  `json:"golden"`
	Worst  float64  `json:"worst_golden"`
	Min    *float64 `json:"min,omitempty"`
	Max    *float64 `json:"max,omitempty"`
}

func readGolden(paths []string, within float64) (*Golden, error) {
	dirs, err := findRuns(paths, false)
	if err != nil {
		return nil, fmt.Errorf("--golden: %w", err)
	}
	g := &Golden{Dirs: dirs, Within: within, runs: readAll(dirs, analyseUnit)}
	for _, run := range g.runs {
		if why := g.whyNotGolden(run); why != "" {
			return nil, fmt.Errorf("--golden: %s cannot be a golden run. %s Take it out, or make it again", run.Dir, why)
		}
	}
	if g.Limits, err = limitsOf(g.runs, within); err != nil {
		return nil, err
	}
	if len(g.Limits) == 0 {
		return nil, fmt.Errorf("--golden: %s has no temperature, power or speed to hold a unit against", dirs[0])
	}
	return g, nil
}

func limitsOf(runs []*Unit, within float64) (limits []Limit, err error) {
	for _, f := range runs[0].figures {
		// A latency is TTFT and TPOT again, mixed with the answer's length, which chance decides.
		if f.Metric == latency && runs[0].figure(subject{f.Group, pace}) != nil {
			continue
		}
		var values []float64
		for _, run := range runs {
			value := run.figure(f.subject)
			if value == nil {
				return nil, lacksFigure(run, runs[0], f.subject)
			}
			values = append(values, *value)
		}
		limits = append(limits, newLimit(f.subject, values, within))
	}
	for _, run := range runs {
		for _, f := range run.figures {
			if runs[0].figure(f.subject) == nil {
				return nil, lacksFigure(runs[0], run, f.subject)
			}
		}
	}
	return limits, nil
}

// couldBeGolden reports whether these runs would be taken as golden ones, and would agree with each other.
func couldBeGolden(runs []*Unit) bool {
	g := &Golden{runs: runs}
	if len(runs) == 0 || slices.ContainsFunc(runs, func(run *Unit) bool { return g.whyNotGolden(run) != "" }) {
		return false
	}
	limits, err := limitsOf(runs, UsualWithin)
	return err == nil && len(limits) > 0 && !slices.ContainsFunc(limits, Limit.isDisputed)
}

// mishapOf words what any criterion would have rejected a run for. A plan with no criteria only measures it.
func mishapOf(s *summary.Summary, m *manifest.Manifest) string {
	switch {
	case len(m.Test.Criteria) > 0:
		return ""
	case s.Run.OOMKills != nil && *s.Run.OOMKills > 0:
		return "It ran out of memory, and a process was killed."
	case s.Run.UnplannedExits != nil && *s.Run.UnplannedExits > 0:
		return "Its server died during the test."
	}
	for _, g := range s.Groups {
		plan := m.Test.Find(g.Name)
		findsALimit := plan != nil && m.Test.Outermost(plan).Role == manifest.RoleStep || s.Range(g.Parent) != nil
		// Requests that were open where a record ends count as errors, but say nothing of the device.
		if failed := g.Timeout + g.Error - g.Errors[string(trace.ErrorInterrupted)]; failed > 0 && !findsALimit {
			return fmt.Sprintf("It lost requests: %d of %d failed in %s.", failed, g.Attempts, g.Name)
		}
	}
	return ""
}

// analyseUnit takes no saved summary, so that the golden runs have every figure that a unit has.
func analyseUnit(dir string) *Unit {
	run, err := analysis.Read(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	return NewUnit(dir, run.Summary, run.Manifest)
}

func lacksFigure(run, other *Unit, of subject) error {
	return fmt.Errorf("--golden: %s has no sound value of %s, and %s has one. Take it out, or make it again", run.Dir, of, other.Dir)
}

func (g *Golden) whyNotGolden(run *Unit) string {
	switch {
	case run.outcome() == summary.Rejected || run.outcome() == summary.Inconclusive:
		return "It is " + string(run.Verdict) + ": " + run.Reason
	case !run.isTest():
		return "It is a " + run.mode + ", and not a run of the whole plan."
	case !run.complete:
		return "It is unfinished."
	case run.mishap != "":
		return run.mishap
	case run.leak != nil:
		return "It leaks: " + run.leak.Message + ". " + run.leak.Remedy
	}
	return unlikeRun(run, g.runs[0], g.runs[0].Dir)
}

// unlikeRun says why a run's figures cannot be held against those of the golden one, and is empty if they can.
func unlikeRun(run, golden *Unit, goldenName string) string {
	switch {
	case run.simulated != golden.simulated:
		return "Of this run and " + goldenName + ", one is simulated and one is real."
	case run.testID != golden.testID:
		return "It ran another plan than " + goldenName + "."
	case run.setupID != golden.setupID && !run.neverStarted:
		differences := settingsUnlike(run, report.Flatten(golden.config), true)
		return "It is set up otherwise than " + goldenName + ": " + human.Some(differences, 2) + "."
	}
	return ""
}

// settingsUnlike words the settings in which a run differs from the usual ones. With extra, also those that it alone has.
func settingsUnlike(run *Unit, usual map[string]string, extra bool) (words []string) {
	own, keys := report.Flatten(run.config), maps.Clone(usual)
	if extra {
		maps.Copy(keys, own)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if own[key] != usual[key] {
			values := human.ClipApart([]string{cmp.Or(own[key], "not set"), cmp.Or(usual[key], "not set")}, 30)
			words = append(words, fmt.Sprintf("%s is %s against %s", key, values[0], values[1]))
		}
	}
	return words
}

func newLimit(of subject, values []float64, within float64) Limit {
	scale := of.scale(values)
	l := Limit{subject: of, Golden: summary.Round(scale.Level(values)), Worst: slices.Max(values)}
	room := max(within*l.Golden, of.main().slack)
	if of.Metric == hottest {
		room = withinDegrees
	}
	if scale.HigherIsBetter {
		l.Min, l.Worst = summary.Number(l.Golden-room), slices.Min(values)
	} else {
		l.Max = summary.Number(l.Golden + room)
	}
	return l
}

func (l Limit) bound() float64 { return *cmp.Or(l.Max, l.Min) }

// isWorse reports whether a value is worse than another.
func (l Limit) isWorse(value, other float64) bool {
	scale := versus.Scale{HigherIsBetter: l.Min != nil, Unit: 1}
	return scale.Cost(value) > scale.Cost(other)
}

// isDisputed reports whether one of the golden runs is itself beyond the limit.
func (l Limit) isDisputed() bool { return l.isWorse(l.Worst, l.bound()) }

// mayBeNoise reports whether a value beyond a limit is still as near to the worst golden run as a unit may be to their mean.
// That counts only if the golden runs disagree.
func (g *Golden) mayBeNoise(l Limit, value float64) bool {
	return slices.ContainsFunc(g.Limits, Limit.isDisputed) && !l.isWorse(value, l.Worst+l.bound()-l.Golden)
}

// isCopied reports whether a unit's run is a second copy of a golden one.
func (g *Golden) isCopied(u *Unit) bool {
	return slices.ContainsFunc(g.runs, func(run *Unit) bool { return *run.RunID == *u.RunID && realPath(run.Dir) != realPath(u.Dir) })
}

const (
	setAside     = "Set this unit aside."
	thenTest     = "Let it cool, and test it again. If it fails again, send it for repair."
	callEngineer = "Do not pass this unit yet. Test it again, and call an engineer if the result is the same."
)

// readUnit judges a unit by its plan, and then by the golden limits.
func (g *Golden) readUnit(dir string, reading report.Options) *Unit {
	run, err := reading.Analyse(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	u := NewUnit(dir, run.Summary, run.Manifest)
	switch u.Verdict { // the plan's own advice is for an engineer
	case summary.Rejected:
		u.Next = setAside + " " + thenTest
	case summary.Inconclusive:
		u.Next = callEngineer
	}
	u.checkMode()
	if why := unlikeRun(u, g.runs[0], "the golden runs"); why != "" {
		u.notATest(why, "Do not pass this unit yet. Give it the same software, settings and plan as the golden units, and test it again.")
		return u
	}
	if u.Untested || u.neverStarted {
		return u
	}
	for _, l := range g.Limits {
		// The golden runs had the same number of requests, so no more are asked for.
		checked := run.Check(manifest.Criterion{Metric: l.Metric, Min: l.Min, Max: l.Max, MinSamples: new(1)}, l.Group)
		if checked.Result == summary.Fail && g.mayBeNoise(l, *checked.Value) {
			checked.Result, checked.Reason = summary.Undecided, "it is beyond the limit, but near one of the golden runs, and they disagree"
		}
		u.AgainstGolden = append(u.AgainstGolden, checked)
	}
	g.decide(u)
	return u
}

// decide gives a unit its verdict, from its own and from its figures against the golden limits.
func (g *Golden) decide(u *Unit) {
	first := func(result summary.Result) int {
		return slices.IndexFunc(u.AgainstGolden, func(c summary.Criterion) bool { return c.Result == result })
	}
	switch failed, open := first(summary.Fail), first(summary.Undecided); {
	case u.mishap != "":
		u.Verdict, u.Reason, u.Next = summary.Rejected, u.mishap, setAside+" "+checkSpeed+" "+thenTest
	case failed >= 0:
		l := g.Limits[failed]
		reason := fmt.Sprintf("%s: %s is %s. The golden runs have %s, and the limit is %s.",
			l.main().worse, l, l.amount(*u.AgainstGolden[failed].Value), l.amount(l.Golden), l.amount(l.bound()))
		if u.Verdict == summary.Rejected {
			reason += " It also failed its plan: " + u.Reason
		}
		u.Verdict, u.Reason, u.Next = summary.Rejected, reason, setAside+" "+l.main().check+" "+thenTest
	case u.Verdict == summary.Rejected || u.Verdict == summary.Inconclusive:
	case u.leak != nil:
		u.Verdict, u.Reason, u.Next = summary.Inconclusive, "It leaks: "+u.leak.Message+".", callEngineer
	case open >= 0:
		u.Verdict, u.Next = summary.Inconclusive, callEngineer
		u.Reason = fmt.Sprintf("%s cannot be held against the golden runs: %s.", g.Limits[open], u.AgainstGolden[open].Reason)
	default:
		u.Verdict = summary.Accepted
	}
}
