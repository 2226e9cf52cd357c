package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// ParseSubject reads GROUP:METRIC. An empty group is the whole run.
func ParseSubject(text string) (Subject, error) {
	group, path, found := strings.Cut(text, ":")
	if !found {
		return Subject{}, errors.New("write GROUP:METRIC, such as B:tpot_ms.p50")
	}
	subject := Subject{Group: strings.TrimSpace(group), Metric: strings.TrimSpace(path)}
	if _, err := metrics.Parse(subject.Metric); err != nil {
		if nearest := usertext.Nearest(subject.Metric, metrics.Paths(metrics.GroupTraits{Kind: "chat"})); nearest != "" {
			err = fmt.Errorf("%w; did you mean %s?", err, nearest)
		}
		return Subject{}, err
	}
	return subject, nil
}

func (s Subject) String() string {
	if s.Point != "" {
		return s.Group + " " + strings.Replace(s.Metric, "power.", "", 1) + " at " + s.Point
	}
	return strings.TrimSpace(s.Group + " " + s.Metric)
}

func (s Subject) amount(value *float64) string {
	return layout.Optional(value, func(v float64) string { return report.Amount(s.Metric, v) })
}

// take adds a figure that the user named to each run that has it, and returns which way it is better.
func take(subject Subject, runs []*Run) (metrics.Direction, error) {
	var names []string
	var exists, measured bool
	for _, run := range runs {
		for _, g := range run.summary.Groups {
			names = append(names, g.Name)
		}
		if g := run.figuresOf(subject.Group); g != nil {
			exists, measured = true, run.take(subject, g) || measured
		}
	}
	slices.Sort(names)
	switch better := direction(subject, runs); {
	case !exists:
		return 0, fmt.Errorf("no run has a group %q; %s", subject.Group, usertext.Suggest(subject.Group, slices.Compact(names)))
	case better == metrics.Neither:
		return 0, fmt.Errorf("neither more nor less of %s is better; choose another metric", subject.Metric)
	case !measured && !slices.ContainsFunc(runs, func(r *Run) bool { return !r.Complete || r.Verdict == summary.Rejected }):
		return 0, fmt.Errorf("no run has a sound value of %s; 'edgesoak report RUN --format json' shows what there is", subject)
	default:
		return better, nil
	}
}

func (run *Run) figuresOf(name string) *summary.Group {
	switch g := run.summary.Group(name); {
	case g == nil && name == summary.WholeRun:
		return run.summary.Run.AsGroup(name)
	case g == nil && name == summary.IdleGroup:
		return run.summary.Idle.AsGroup(name)
	default:
		return g
	}
}

func (run *Run) take(subject Subject, g *summary.Group) bool {
	if _, has := run.readings[subject]; has {
		return true
	}
	value := report.Sound(g, subject.Metric)
	if value == nil || g.State == summary.StateNotStarted {
		return false
	}
	taken := reading{value: *value}
	if g.Power != nil { // the same figure may be there under its meter's point, with its noise
		taken = cmp.Or(run.readings[Subject{subject.Group, subject.Metric, g.Power.Point}], taken)
	}
	run.readings[subject] = taken
	return true
}

// direction is the metric's own. Where it has none, whoever names watts wants fewer, and a criterion tells the rest.
func direction(subject Subject, runs []*Run) metrics.Direction {
	if better := traitsOf(subject.Metric).better; better != metrics.Neither {
		return better
	}
	if report.Unit(subject.Metric) == string(metrics.Watts) {
		return metrics.Lower
	}
	for _, c := range runs[0].summary.Criteria {
		if c.Metric == subject.Metric && (c.Min == nil) != (c.Max == nil) {
			return map[bool]metrics.Direction{true: metrics.Lower, false: metrics.Higher}[c.Min == nil]
		}
	}
	return metrics.Neither
}
