package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/format/human"
)

// readings returns the figure in each run that has it and in which its group ran as declared.
func (s *Setup) readings(subject Subject) (readings []reading) {
	for _, run := range s.Runs {
		if r, ok := run.readings[subject]; ok && !run.voided(subject.Group) {
			readings = append(readings, r)
		}
	}
	return readings
}

func (s *Setup) values(subject Subject) (values []float64) {
	for _, r := range s.readings(subject) {
		values = append(values, r.value)
	}
	return values
}

func positive(values []float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return value <= 0 })
}

// level is the geometric mean over the repeats, or the plain mean of a figure that has no ratio.
func (s *Setup) level(subject Subject) *float64 {
	values := s.values(subject)
	if traitsOf(subject.Metric).hasRatio && positive(values) {
		return summary.Number(versus.Scale{}.Level(values))
	}
	return summary.Number(versus.Mean(values))
}

func spreads(setup *Setup) (all []Spread) {
	for _, subject := range subjects(setup) {
		if values := setup.values(subject); len(values) > 1 {
			spread := Spread{Subject: subject, Values: values}
			if positive(values) && traitsOf(subject.Metric).hasRatio {
				spread.Relative = summary.Number(versus.Spread(versus.Scale{}.Costs(values)).Deviation())
			}
			all = append(all, spread)
		}
	}
	return all
}

// gapIn is how far one set-up is from the baseline in a figure. Its noise comes from the repeats, or for answers from the prompts.
func gapIn(subject Subject, better metrics.Direction, base, other *Setup) (versus.Gap, versus.Scale) {
	if figure := answerFigureOf(subject.Metric); figure != nil {
		return figure.gap(base.byPrompt(subject), other.byPrompt(subject)), figure.scale()
	}
	from, to := base.values(subject), other.values(subject)
	scale := versus.ScaleFor(traitsOf(subject.Metric).unit, better, slices.Concat(from, to)...)
	return versus.Runs(scale.Costs(to), scale.Costs(from)), scale
}

func newFigure(subject Subject, better metrics.Direction, base, other *Setup) Figure {
	a, b := base.readings(subject), other.readings(subject)
	f := Figure{
		Subject: subject, Baseline: base.level(subject), Value: other.level(subject), Result: NotTested,
		better: better, confirmed: min(len(a), len(b)) > 1,
	}
	if f.Reason = obstacle(subject, base, other); f.Reason != "" {
		f.Result, f.Baseline, f.Value = Withheld, nil, nil
		return f
	}
	switch lacking := len(a) == 0 || len(b) == 0; {
	case lacking && base.steady(subject.Group) != other.steady(subject.Group):
		f.Reason = "only one set-up reached a steady state"
	case lacking && subject.Point != "":
		f.Reason = "only one set-up has this figure at this point"
	case lacking && subject.Metric == metrics.HoursToFull:
		f.Reason = "in one set-up, no growth was found or none could be measured"
	case lacking:
		f.Reason = "only one set-up has this figure"
	case answerFigureOf(subject.Metric) != nil:
		f.gap, f.scale = gapIn(subject, better, base, other)
		f.confirmed, f.prompts = true, promptCount(subject, base, other)
	case traitsOf(subject.Metric).hasRatio && positive(base.values(subject)) && positive(other.values(subject)):
		f.gap, f.scale = gapIn(subject, better, base, other)
		f.Ratio = summary.Number(f.scale.Value(f.gap.Size))
		// With a single run on a side the result is only a hint, so the noise may rest on less than repeats.
		switch len(a) + len(b) {
		case 2:
			f.gap.Noise = a[0].within.Plus(b[0].within)
		case 3: // one repeat alone leaves room for any difference at all
			f.gap.Noise = f.gap.Noise.Pooled(versus.Usual.Between(len(a), len(b)))
		}
		if !f.gap.Noise.Known() {
			f.Reason = "one run does not show this figure's noise"
		}
	}
	return f
}

// judge gives the figure its interval and its result, as one of so many questions.
func (f *Figure) judge(questions int) {
	if !f.gap.Noise.Known() {
		return
	}
	if f.Ratio != nil {
		least, most := f.gap.Interval(questions)
		one, other := f.scale.Value(least), f.scale.Value(most)
		f.Low, f.High = summary.Number(min(one, other)), summary.Number(max(one, other))
	}
	switch result := f.gap.Decide(questions); {
	case result == versus.Tie || result == versus.Unknown:
		f.Result, f.Tie = NoClearDifference, result == versus.Tie
		return
	case f.better == metrics.Neither:
		f.favourNeither()
	case result == versus.Better:
		f.favours, f.Result = 1, Better
	default:
		f.favours, f.Result = -1, Worse
	}
	if !f.confirmed {
		f.Result = Unconfirmed
	}
}

// isLevel reports whether the values that were measured are too close to matter.
// That is less than a proven tie, since the noise may still hide a larger difference.
func (f Figure) isLevel() bool {
	return f.Result == NoClearDifference && math.Abs(f.gap.Size) < versus.SmallestShare
}

// favourNeither words a clear difference without praise.
func (f *Figure) favourNeither() {
	switch f.favours, f.Leader = 0, nil; {
	case !f.confirmed:
		f.Result = Unconfirmed
	case *f.Value > *f.Baseline:
		f.Result = Higher
	default:
		f.Result = Lower
	}
}

// obstacle says why a figure does not mean the same in two set-ups.
func obstacle(subject Subject, base, other *Setup) string {
	for _, setup := range byName(base, other) {
		if !slices.ContainsFunc(setup.Runs, func(r *Run) bool { return !r.voided(subject.Group) }) {
			return "the group did not run as declared in " + setup.Name
		}
	}
	a, b := base.group(subject.Group), other.group(subject.Group)
	ofPower := subject.Point == "" && strings.Contains(subject.Metric, "power.")
	switch {
	case a == nil || b == nil:
		return ""
	case a.Via != b.Via || a.Kind != b.Kind:
		return "the group measures another layer or kind of work"
	case a.Start != b.Start:
		return "the group starts " + a.Start + " against " + b.Start
	case strings.Contains(subject.Metric, "max_gap_ms") && a.GapUnit != nil && b.GapUnit != nil && *a.GapUnit != *b.GapUnit:
		return "chunk gaps are not token gaps"
	case ofPower && a.Power != nil && b.Power != nil && a.Power.Point != b.Power.Point:
		return "the meter is at " + a.Power.Point + " against " + b.Power.Point
	case !traitsOf(subject.Metric).wholeRequest:
		return ""
	}
	if from, to := base.outputLength(subject), other.outputLength(subject); lengthsDiffer(from, to) {
		return fmt.Sprintf("median output lengths differ by over 10 %%: %s and %s tokens", human.Against(from, 0), human.Against(to, 0))
	}
	return ""
}

// group returns the group as the first run that started it has it.
func (s *Setup) group(name string) *summary.Group {
	for _, run := range s.Runs {
		if g := run.summary.Group(name); g != nil && g.State != summary.StateNotStarted {
			return g
		}
	}
	return nil
}

func (s *Setup) steady(group string) bool {
	return slices.ContainsFunc(s.Runs, func(run *Run) bool { g := run.summary.Group(group); return g != nil && g.Steady != nil })
}
