package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// lengthTolerance is how far median output lengths may differ before figures of whole requests mean little.
const lengthTolerance = 0.10

const qualityNotChecked = "quality not checked"

func pair(base, other *Setup) Pair {
	p := Pair{Baseline: base.Number, Setup: other.Number, NoWinner: noWinner(base, other), Notes: []string{}, Figures: []Figure{}}
	for _, subject := range subjects(base, other) {
		p.Figures = append(p.Figures, figure(subject, base, other))
	}
	if from, to := quantizations(base), quantizations(other); from != to {
		quality := qualityNotChecked + ": give prompts expect or forbid, and length = \"natural\""
		if slices.ContainsFunc(p.Figures, func(f Figure) bool { return isQuality(f) && f.Baseline != nil && f.Value != nil }) {
			quality = "answer_pass_rate stands beside the speed"
		}
		p.Notes = append(p.Notes, fmt.Sprintf("Quantization %s against %s; %s.", to, from, quality))
	}
	if from, to := systemPoint(base), systemPoint(other); from != to && from != "" && to != "" {
		p.Notes = append(p.Notes, fmt.Sprintf("The system meter is at %s against %s, so criteria on power do not measure the same thing.", to, from))
	}
	switch fewest := min(len(base.Runs), len(other.Runs)); {
	case len(base.Runs)+len(other.Runs) == 2:
		p.Notes = append(p.Notes, "With one run a side, the intervals hold only the noise inside each run. 'run --repeat N' measures the rest.")
	case fewest < 3:
		p.Notes = append(p.Notes, "So few repeats say little about the noise, which makes the intervals wide. Five a side narrow them much.")
	}
	return p
}

func isQuality(f Figure) bool { return strings.HasSuffix(f.Metric, "answer_pass_rate") }

func noWinner(base, other *Setup) string {
	a, b := base.manifest().Config, other.manifest().Config
	hardware := func(b trace.Board) [4]string { return [4]string{b.Family, b.Module, b.Model, b.Arch} }
	switch {
	case base.TestID != other.TestID:
		return "the tests differ"
	case hardware(a.Board) != hardware(b.Board) && models(a) != models(b):
		return "both the model and the board differ"
	case slices.ContainsFunc(slices.Concat(base.Runs, other.Runs), func(r *Run) bool { return !r.Complete }):
		return "a run is unfinished"
	}
	return ""
}

// models identifies the weights by their hashes, and by name where there are none.
func models(config manifest.Config) string {
	var ids []string
	for _, engine := range config.Engines {
		for _, file := range engine.Files {
			ids = append(ids, file.SHA256)
		}
		if len(engine.Files) == 0 {
			ids = append(ids, engine.Model+" "+engine.Quantization)
		}
	}
	if config.Product != nil && len(config.Engines) == 0 { // the model lives inside it
		for _, file := range config.Product.Files {
			ids = append(ids, file.SHA256)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func quantizations(s *Setup) string {
	var names []string
	for _, engine := range s.manifest().Config.Engines {
		names = append(names, engine.Quantization)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " and ")
}

func systemPoint(s *Setup) string {
	if power := s.Runs[0].summary.Run.Power; power != nil {
		return power.Point
	}
	return ""
}

func figure(subject Subject, base, other *Setup) Figure {
	a, b := base.readings(subject), other.readings(subject)
	t := traitsOf(subject.Metric)
	hasRatio := t.hasRatio && positive(a) && positive(b)
	level := func(readings []reading) *float64 {
		if hasRatio {
			return summary.Number(math.Exp(logMean(readings)))
		}
		return summary.Number(mean(values(readings)))
	}
	f := Figure{Subject: subject, Baseline: level(a), Value: level(b), Result: NotTested, better: t.better, repeated: min(len(a), len(b)) > 1}
	if f.Reason = obstacle(subject, base, other); f.Reason != "" {
		f.Result, f.Baseline, f.Value = Withheld, nil, nil
		return f
	}
	switch {
	case (len(a) == 0 || len(b) == 0) && base.steady(subject.Group) != other.steady(subject.Group):
		f.Reason = "only one set-up reached a steady state"
	case (len(a) == 0 || len(b) == 0) && subject.Point != "":
		f.Reason = "only one set-up has this figure at this point"
	case len(a) == 0 || len(b) == 0:
		f.Reason = "only one set-up has this figure"
	case hasRatio:
		f.Ratio, f.noise = summary.Number(math.Exp(logMean(b)-logMean(a))), ratioNoise(a, b)
		if !f.noise.known() {
			f.Reason = "one run does not show this figure's noise"
		}
	}
	return f
}

// obstacle says why a figure does not mean the same in two set-ups.
func obstacle(subject Subject, base, other *Setup) string {
	for _, setup := range []*Setup{base, other} {
		if !slices.ContainsFunc(setup.Runs, func(r *Run) bool { return !r.voided(subject.Group) }) {
			return fmt.Sprintf("the group did not run as declared in set-up %d", setup.Number)
		}
	}
	a, b := base.group(subject.Group), other.group(subject.Group)
	switch {
	case a == nil || b == nil:
		return ""
	case a.Via != b.Via || a.Kind != b.Kind:
		return "the group measures another layer or kind of work"
	case a.Start != b.Start:
		return "the group starts " + a.Start + " against " + b.Start
	case strings.Contains(subject.Metric, "max_gap_ms") && a.GapUnit != nil && b.GapUnit != nil && *a.GapUnit != *b.GapUnit:
		return "chunk gaps are not token gaps"
	case !traitsOf(subject.Metric).wholeRequest:
		return ""
	}
	from, to := base.outputLength(subject), other.outputLength(subject)
	if summary.Round(math.Abs(from-to)/min(from, to)) > lengthTolerance { // NaN, where a length is not known, is not
		return fmt.Sprintf("median output lengths differ by over 10 %%: %s and %s tokens", layout.Against(from, 0), layout.Against(to, 0))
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

// outputLength is the mean over the repeats of the median output length behind a figure.
func (s *Setup) outputLength(subject Subject) float64 {
	var medians []float64
	for _, run := range s.Runs {
		if median, ok := run.outputLength(subject); ok {
			medians = append(medians, median)
		}
	}
	return mean(medians)
}

// judge gives each figure its interval, at a chance alpha of missing the true ratio.
func (p *Pair) judge(alpha float64, setups []*Setup) {
	counts := map[Finding]int{}
	for i := range p.Figures {
		f := &p.Figures[i]
		if !f.noise.known() || f.Ratio == nil {
			continue
		}
		reach := math.Exp(studentCritical(alpha, f.noise.df) * math.Sqrt(f.noise.variance))
		low, high := *f.Ratio/reach, *f.Ratio*reach
		f.Low, f.High = summary.Number(low), summary.Number(high)
		rose := low > 1
		switch {
		case !rose && high >= 1:
			f.Result = NoClearDifference
		case !f.repeated:
			f.Result = Unconfirmed
		case f.better == metrics.Neither || p.NoWinner != "":
			f.Result = map[bool]Finding{true: Higher, false: Lower}[rose]
		default:
			f.Result = map[bool]Finding{true: Better, false: Worse}[rose == (f.better == metrics.Higher)]
		}
		counts[f.Result]++
	}
	winner, loser := setups[p.Setup-1], setups[p.Baseline-1]
	if (counts[Better] > 0) == (counts[Worse] > 0) {
		return
	}
	if counts[Worse] > 0 {
		winner, loser = loser, winner
	}
	if p.NoWinner = p.handicap(winner, loser); p.NoWinner == "" {
		p.Winner = &winner.Number
	}
}

// handicap keeps fast survivors, and fast wrong answers, from winning.
func (p *Pair) handicap(winner, loser *Setup) string {
	rejected := func(r *Run) bool { return r.Verdict == summary.Rejected }
	if slices.ContainsFunc(winner.Runs, rejected) && !slices.ContainsFunc(loser.Runs, rejected) {
		return fmt.Sprintf("set-up %d leads in the figures but was rejected", winner.Number)
	}
	for _, f := range p.Figures {
		if f.Baseline == nil || f.Value == nil {
			continue
		}
		own, others := *f.Value, *f.Baseline
		if winner.Number == p.Baseline {
			own, others = others, own
		}
		if isQuality(f) && own < others || strings.HasSuffix(f.Metric, "failure_rate") && own > others {
			return fmt.Sprintf("set-up %d leads in the other figures but not in %s of %s", winner.Number, f.Metric, report.CriterionGroup(summary.Criterion{Group: f.Group}))
		}
	}
	return ""
}
