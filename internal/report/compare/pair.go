package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/trace"
)

// lengthTolerance is how far median output lengths may differ before figures of whole requests mean little.
const lengthTolerance = 0.10

const qualityNotChecked = "quality not checked"

func pair(base, other *Setup) Pair {
	p := Pair{Baseline: base.Number, Setup: other.Number, NoWinner: noWinner(base, other), Notes: []string{}, Figures: []Figure{}, base: base, other: other}
	for _, subject := range subjects(base, other) {
		p.Figures = append(p.Figures, figure(subject, base, other))
	}
	if from, to := quantizations(base), quantizations(other); from != to {
		quality := qualityNotChecked + ": give prompts expect or forbid, and length = \"natural\""
		p.qualityUnknown = !slices.ContainsFunc(p.Figures, func(f Figure) bool { return isQuality(f) && f.Baseline != nil && f.Value != nil })
		if !p.qualityUnknown {
			quality = "answer_pass_rate stands beside the speed"
		}
		p.Notes = append(p.Notes, fmt.Sprintf("Quantization %s against %s; %s.", to, from, quality))
	}
	if from, to := systemPoint(base), systemPoint(other); from != to && from != "" && to != "" {
		p.Notes = append(p.Notes, fmt.Sprintf("The system meter is at %s against %s, so criteria on power do not measure the same thing.", to, from))
	}
	if base.TestID != other.TestID && base.load == other.load {
		p.Notes = append(p.Notes, "Their criteria differ. That changes the verdicts, but no figure.")
	}
	if max(base.hosts(), other.hosts()) > 1 {
		p.Notes = append(p.Notes, "The runs of a set-up come from several hosts, so the intervals also hold the differences between units.")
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
	case base.load != other.load:
		return "the tests differ"
	case hardware(a.Board) != hardware(b.Board) && models(a) != models(b):
		return "both the model and the board differ"
	case base.unfinished() || other.unfinished():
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
	f := Figure{Subject: subject, Baseline: level(subject, a), Value: level(subject, b), Result: NotTested, better: t.better, repeated: min(len(a), len(b)) > 1}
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
			return "the group did not run as declared in " + setup.Name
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
	case subject.Point == "" && strings.Contains(subject.Metric, "power.") && a.Power != nil && b.Power != nil && a.Power.Point != b.Power.Point:
		return "the meter is at " + a.Power.Point + " against " + b.Power.Point
	case !traitsOf(subject.Metric).wholeRequest:
		return ""
	}
	from, to := base.outputLength(subject), other.outputLength(subject)
	if summary.Round(math.Abs(from-to)/min(from, to)) > lengthTolerance { // NaN, where a length is not known, is not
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

// judge gives the figure its interval, at a chance alpha of missing the true ratio, and its result.
func (f *Figure) judge(alpha float64) {
	if !f.noise.known() || f.Ratio == nil {
		return
	}
	reach := math.Exp(studentCritical(alpha, f.noise.df) * math.Sqrt(f.noise.variance))
	low, high := *f.Ratio/reach, *f.Ratio*reach
	f.Low, f.High = summary.Number(low), summary.Number(high)
	if low <= 1 && high >= 1 {
		f.Result = NoClearDifference
		return
	}
	if f.favourNeither(); f.better != metrics.Neither {
		f.favours = map[bool]int{true: 1, false: -1}[low > 1 == (f.better == metrics.Higher)]
		if f.repeated {
			f.Result = map[int]Finding{1: Better, -1: Worse}[f.favours]
		}
	}
}

// favourNeither words a clear difference without praise.
func (f *Figure) favourNeither() {
	if f.favours, f.Result = 0, Unconfirmed; f.repeated {
		f.Result = map[bool]Finding{true: Higher, false: Lower}[*f.Ratio > 1]
	}
}

// judge judges each figure, and names the winner if there is one.
func (p *Pair) judge(alpha float64) {
	sides := map[int][2]*Setup{1: {p.other, p.base}, -1: {p.base, p.other}}
	ahead, confirmed := map[int]bool{}, map[int]bool{}
	for i := range p.Figures {
		f := &p.Figures[i]
		if f.judge(alpha); f.favours == 0 {
			continue
		}
		ahead[f.favours], confirmed[f.favours] = true, confirmed[f.favours] || f.repeated
		if leader, other := sides[f.favours][0], sides[f.favours][1]; p.NoWinner != "" || p.discredit(leader, other) != "" {
			f.favourNeither()
		} else {
			f.Leader = &leader.Number
		}
	}
	if p.NoWinner != "" || ahead[1] == ahead[-1] {
		return
	}
	side := map[bool]int{true: 1, false: -1}[ahead[1]]
	if p.NoWinner = p.handicap(sides[side][0], sides[side][1]); p.NoWinner == "" && confirmed[side] {
		p.Winner = &sides[side][0].Number
	}
}

// discredit says why no figure of a set-up may be praised. A rejection by
// limits that the other was not held to, or that it failed too, is no reason.
func (p *Pair) discredit(leader, other *Setup) string {
	if leader.rejected() && (leader.broke() || !other.rejected() && leader.TestID == other.TestID) {
		return leader.Name + " was rejected, and its figures do not make up for that"
	}
	if leader.Verdict == summary.Accepted {
		return ""
	}
	return p.behindIn(leader, "failure_rate", metrics.Lower)
}

// handicap keeps fast survivors, and fast wrong answers, from winning.
func (p *Pair) handicap(leader, other *Setup) string {
	return cmp.Or(p.discredit(leader, other), p.behindIn(leader, "failure_rate", metrics.Lower), p.behindIn(leader, "answer_pass_rate", metrics.Higher))
}

func (p *Pair) behindIn(leader *Setup, metric string, better metrics.Direction) string {
	for _, f := range p.Figures {
		if f.Baseline == nil || f.Value == nil || *f.Baseline == *f.Value || !strings.HasSuffix(f.Metric, metric) {
			continue
		}
		if laterIsAhead := *f.Value > *f.Baseline == (better == metrics.Higher); laterIsAhead != (leader == p.other) {
			return fmt.Sprintf("%s leads in speed or cost, but not in %s of %s", leader.Name, f.Metric, report.CriterionGroup(summary.Criterion{Group: f.Group}))
		}
	}
	return ""
}
