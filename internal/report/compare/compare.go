// Package compare sets runs side by side and tells a difference from noise.
package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/report"
)

// Options say what to compare, and how to show it.
type Options struct {
	// Rank, if set, is the figure to put the set-ups in order of.
	Rank    *Subject
	Reading report.Options
}

// Folders compares the runs that paths name or hold.
func Folders(paths []string, options Options) (*Comparison, error) {
	runs, err := readRuns(paths, options.Reading, func(*summary.Summary) []Subject {
		if options.Rank == nil {
			return nil
		}
		return []Subject{*options.Rank}
	})
	if err != nil {
		return nil, err
	}
	return compare(runs, options)
}

// compare holds every set-up among the runs against that of the first, and ranks them if there are more than two.
func compare(runs []*Run, options Options) (*Comparison, error) {
	if err := admit(runs); err != nil {
		return nil, err
	}
	c := &Comparison{
		Format: 1, Simulated: runs[0].summary.Simulated, Confidence: 1 - versus.Risk, Setups: setupsOf(runs), Pairs: []Pair{},
		options: options,
	}
	c.Criteria, c.Differences = criteria(c.Setups), differences(c.Setups)
	nameSetups(c.Setups, c.Differences)
	c.questions = c.countQuestions()
	for _, setup := range c.Setups {
		if setup.Spreads = spreads(setup); setup != c.Setups[0] {
			p := c.pair(c.Setups[0], setup)
			c.Pairs, c.FiguresTested = append(c.Pairs, p), c.FiguresTested+p.tested()
		}
	}
	if options.Rank != nil {
		better, err := checkNamed(*options.Rank, runs)
		if err != nil {
			return nil, err
		}
		c.Ranking = c.rank(*options.Rank, better)
	} else if subject, found := c.chiefFigure(); found && len(c.Setups) > 2 {
		c.Ranking = c.rank(subject, traitsOf(subject.Metric).better)
	}
	return c, nil
}

// pairCount is the number of pairs that could be drawn. Any of them may come to decide who leads.
func (c *Comparison) pairCount() int { return len(c.Setups) * (len(c.Setups) - 1) / 2 }

// countQuestions counts the figures of all pairs, whichever set-up was named first.
func (c *Comparison) countQuestions() (n int) {
	if len(c.Setups) == 2 {
		return newPair(c.Setups[0], c.Setups[1]).tested()
	}
	for _, subject := range subjects(c.Setups...) {
		if traitsOf(subject.Metric).hasRatio || answerFigureOf(subject.Metric) != nil {
			n++
		}
	}
	return n * c.pairCount()
}

func (c *Comparison) pair(base, other *Setup) Pair {
	p := newPair(base, other)
	p.judge(c.questions)
	return p
}

// criteria lists the plans' own criteria, and the implicit ones that did not pass everywhere.
func criteria(setups []*Setup) []Criterion {
	all := []Criterion{}
	for i, setup := range setups {
		for _, run := range setup.Runs {
			for _, judged := range run.summary.Criteria {
				at := slices.IndexFunc(all, func(c Criterion) bool {
					return c.Group == judged.Group && c.Metric == judged.Metric && c.Implicit == judged.Implicit &&
						report.CriterionLimit(c.bound()) == report.CriterionLimit(judged)
				})
				if at < 0 {
					at = len(all)
					outcomes := make([]*Outcome, len(setups))
					all = append(all, Criterion{judged.Group, judged.Metric, judged.Min, judged.Max, judged.Implicit, outcomes})
				}
				if o := outcome(run, judged); o.worseThan(all[at].Outcomes[i]) {
					all[at].Outcomes[i] = o
				}
			}
		}
	}
	return slices.DeleteFunc(all, func(c Criterion) bool {
		return c.Implicit && !slices.ContainsFunc(c.Outcomes, func(o *Outcome) bool { return o != nil && o.Result != summary.Pass })
	})
}

func (c Criterion) bound() summary.Criterion {
	return summary.Criterion{Group: c.Group, Metric: c.Metric, Min: c.Min, Max: c.Max}
}

func outcome(run *Run, c summary.Criterion) *Outcome {
	o := &Outcome{RunID: run.RunID, Value: c.Value, N: c.N, Result: c.Result}
	if c.Value == nil {
		return o
	}
	margin, bound := report.Margin(c)
	o.Margin, o.MarginShare = summary.Number(margin), summary.Number(margin/math.Abs(bound))
	return o
}

func (o *Outcome) worseThan(other *Outcome) bool {
	if other == nil {
		return true
	}
	rank := map[summary.Result]int{summary.Undecided: 1, summary.Fail: 2}
	if o.Result != other.Result || o.Margin == nil || other.Margin == nil {
		return rank[o.Result] > rank[other.Result]
	}
	return *o.Margin < *other.Margin
}

// differences lists the keys of config, then of test, that are not equal in all set-ups.
func differences(setups []*Setup) []Difference {
	values := map[string][]*string{}
	for i, setup := range setups {
		m := setup.manifest()
		for key, value := range report.Flatten(map[string]any{"config": m.Config.WithoutSerial(), "test": m.FrozenTest()}) {
			if values[key] == nil {
				values[key] = make([]*string, len(setups))
			}
			values[key][i] = &value
		}
	}
	all := []Difference{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		first := values[key][0]
		if slices.ContainsFunc(values[key], func(v *string) bool { return v == nil || first == nil || *v != *first }) {
			all = append(all, Difference{key, values[key]})
		}
	}
	return all
}

// subjects lists the figures that any run of the set-ups has, in report order.
func subjects(setups ...*Setup) (all []Subject) {
	seen, place := map[Subject]bool{}, map[string]int{}
	for _, setup := range setups {
		for _, run := range setup.Runs {
			for _, subject := range run.subjects {
				if !seen[subject] {
					seen[subject], all = true, append(all, subject)
					place[subject.Group] = cmp.Or(place[subject.Group], len(all))
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Subject) int { return place[a.Group] - place[b.Group] })
	return all
}
