package compare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/report"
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
	return human.Optional(value, func(v float64) string { return report.Amount(s.Metric, v) })
}

// explained adds what the figure means, for a reader who has not seen the plan.
func (s Subject) explained() string { return s.String() + report.Gloss(s.Metric) }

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

// doubt returns what keeps a figure from passing a criterion in some run, whatever the limit.
func (s *Setup) doubt(subject Subject) (summary.Finding, bool) {
	for _, run := range s.Runs {
		if finding, found := run.doubts[subject]; found {
			return finding, true
		}
	}
	return summary.Finding{}, false
}

func (run *Run) has(subject Subject) bool { _, has := run.readings[subject]; return has }

// checkNamed refuses a figure that the user cannot have meant, and returns which way it is better.
func checkNamed(subject Subject, runs []*Run) (metrics.Direction, error) {
	var names []string
	var exists, measured, troubled bool
	for _, run := range runs {
		for _, g := range run.summary.Groups {
			names = append(names, g.Name)
		}
		exists = exists || run.figuresOf(subject.Group) != nil || run.summary.Range(subject.Group) != nil
		measured = measured || run.has(subject)
		troubled = troubled || !run.Complete || run.Verdict == summary.Rejected
	}
	slices.Sort(names)
	switch better := direction(subject, runs); {
	case !exists:
		return 0, fmt.Errorf("no run has a group %q; %s", subject.Group, usertext.Suggest(subject.Group, slices.Compact(names)))
	case better == metrics.Neither:
		return 0, fmt.Errorf("neither more nor less of %s is better; choose another metric", subject.Metric)
	case !measured && !troubled:
		return 0, fmt.Errorf("no run has a sound value of %s; 'edgesoak report RUN --format json' shows what there is", subject)
	default:
		return better, nil
	}
}

// direction is the metric's own. Where it has none, whoever names watts wants fewer, and a criterion tells the rest.
func direction(subject Subject, runs []*Run) metrics.Direction {
	if better := traitsOf(subject.Metric).better; better != metrics.Neither {
		return better
	}
	if report.Unit(subject.Metric) == string(metrics.Watts) {
		return metrics.Lower
	}
	var hasMin, hasMax bool
	for _, run := range runs {
		for _, c := range run.summary.Criteria {
			if c.Metric == subject.Metric {
				hasMin, hasMax = hasMin || c.Min != nil, hasMax || c.Max != nil
			}
		}
	}
	switch {
	case hasMin == hasMax:
		return metrics.Neither
	case hasMin:
		return metrics.Higher
	}
	return metrics.Lower
}
