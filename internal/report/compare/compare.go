// Package compare sets runs side by side and tells a difference from noise.
package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
)

// alpha is the chance that any figure at all shows a difference where there is none.
const alpha = 0.05

// compare holds every set-up among the runs against that of the first.
func compare(runs []*Run) (*Comparison, error) {
	c := &Comparison{Format: 1, Simulated: runs[0].summary.Simulated, Confidence: 1 - alpha, Pairs: []Pair{}}
	for i, run := range runs {
		if err := admit(run, runs[:i]); err != nil {
			return nil, err
		}
		c.place(run)
	}
	c.Criteria, c.Differences = criteria(c.Setups), differences(c.Setups)
	nameSetups(c.Setups, c.Differences)
	for _, setup := range c.Setups {
		setup.Spreads = spreads(setup)
		if setup != c.Setups[0] {
			c.Pairs = append(c.Pairs, pair(c.Setups[0], setup))
		}
	}
	for _, p := range c.Pairs {
		for _, figure := range p.Figures {
			if figure.noise.known() {
				c.FiguresTested++
			}
		}
	}
	for i := range c.Pairs {
		// Bonferroni's share of the chance holds however the figures depend on each other.
		c.Pairs[i].judge(alpha / float64(max(c.FiguresTested, 1)))
	}
	return c, nil
}

func admit(run *Run, earlier []*Run) error {
	if run.summary.Mode == manifest.ModeTrial {
		return fmt.Errorf("%s is a trial, and two requests a group compare nothing; run the plan in full", run.Dir)
	}
	for _, other := range earlier {
		if other.RunID == run.RunID {
			return fmt.Errorf("%s and %s are the same run, which is no repeat of itself; name it once", other.Dir, run.Dir)
		}
		if simulated, measured := other, run; simulated.summary.Simulated != measured.summary.Simulated {
			if run.summary.Simulated {
				simulated, measured = run, other
			}
			return fmt.Errorf("%s is SIMULATED and %s is not; a simulated run is never compared with a real one", simulated.Dir, measured.Dir)
		}
	}
	return nil
}

func (c *Comparison) place(run *Run) {
	m := run.manifest
	at := slices.IndexFunc(c.Setups, func(s *Setup) bool { return s.TestID == m.TestID && s.ConfigID == m.ConfigID })
	if at < 0 {
		c.Setups = append(c.Setups, newSetup(len(c.Setups)+1, run))
	} else {
		c.Setups[at].add(run)
	}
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
					all = append(all, Criterion{judged.Group, judged.Metric, judged.Min, judged.Max, judged.Implicit, make([]*Outcome, len(setups))})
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
		for key, value := range report.Flatten(map[string]any{"config": m.Config, "test": m.FrozenTest()}) {
			if values[key] == nil {
				values[key] = make([]*string, len(setups))
			}
			values[key][i] = &value
		}
	}
	all := []Difference{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if first := values[key][0]; slices.ContainsFunc(values[key], func(v *string) bool { return v == nil || first == nil || *v != *first }) {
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

// readings returns the figure in each run that has it and in which its group ran as declared.
func (s *Setup) readings(subject Subject) (readings []reading) {
	for _, run := range s.Runs {
		if r, ok := run.readings[subject]; ok && !run.voided(subject.Group) {
			readings = append(readings, r)
		}
	}
	return readings
}

func positive(readings []reading) bool {
	return !slices.ContainsFunc(readings, func(r reading) bool { return r.value <= 0 })
}

func values(readings []reading) []float64 {
	all := make([]float64, len(readings))
	for i, r := range readings {
		all[i] = r.value
	}
	return all
}

// level is the geometric mean of readings, or the plain mean where they have no ratio.
func level(subject Subject, readings []reading) *float64 {
	if traitsOf(subject.Metric).hasRatio && positive(readings) {
		return summary.Number(math.Exp(logMean(readings)))
	}
	return summary.Number(mean(values(readings)))
}

func spreads(setup *Setup) (all []Spread) {
	for _, subject := range subjects(setup) {
		if readings := setup.readings(subject); len(readings) > 1 {
			spread := Spread{Subject: subject, Values: values(readings)}
			if positive(readings) && traitsOf(subject.Metric).hasRatio {
				spread.Relative = summary.Number(math.Sqrt(squares(readings) / float64(len(readings)-1)))
			}
			all = append(all, spread)
		}
	}
	return all
}
