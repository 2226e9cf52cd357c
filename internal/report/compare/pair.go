package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/trace"
)

const (
	qualityNotChecked = "quality not checked"
	lengthsAreUnlike  = "their answers differ in length"
)

func newPair(base, other *Setup) Pair {
	p := Pair{
		Baseline: base.Number, Setup: other.Number, Notes: []string{}, Figures: []Figure{}, ChangedPrompts: changedPrompts(base, other),
		base: base, other: other, unlike: whyUnlike(base, other),
	}
	for _, subject := range subjects(byName(base, other)...) {
		p.Figures = append(p.Figures, newFigure(subject, traitsOf(subject.Metric).better, base, other))
	}
	note := func(format string, args ...any) { p.Notes = append(p.Notes, fmt.Sprintf(format, args...)) }
	if from, to := quantizations(base), quantizations(other); from != to && checksAnswers(base, other) {
		note("Quantization %s against %s; the figures on answers stand beside the speed.", to, from)
	} else if from != to {
		note("Quantization %s against %s; %s: give prompts expect or forbid, or add a fidelity group.", to, from, qualityNotChecked)
	}
	if from, to := systemPoint(base), systemPoint(other); from != to && from != "" && to != "" {
		note("The system meter is at %s against %s, so criteria on power do not measure the same thing.", to, from)
	}
	if base.TestID != other.TestID && base.load == other.load {
		note("Their criteria differ. That changes the verdicts, but no figure.")
	}
	if max(base.hosts(), other.hosts()) > 1 {
		note("The runs of a set-up come from several hosts, so the intervals also hold the differences between units.")
	}
	switch fewest := min(len(base.Runs), len(other.Runs)); {
	case len(base.Runs)+len(other.Runs) == 2:
		note("With one run a side, the intervals hold only the noise inside each run. 'run --repeat N' measures the rest.")
	case fewest < 3:
		note("So few repeats say little about the noise, which makes the intervals wide. Five a side narrow them much.")
	}
	return p
}

// tested counts the figures whose noise is known.
func (p Pair) tested() (n int) {
	for _, f := range p.Figures {
		if f.gap.Noise.Known() {
			n++
		}
	}
	return n
}

// whyUnlike says why no figure can make one of two set-ups the winner.
func whyUnlike(base, other *Setup) string {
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

// sides returns the set-up that a figure favours, and then the other.
func (p *Pair) sides(favours int) (leader, other *Setup) {
	if favours > 0 {
		return p.other, p.base
	}
	return p.base, p.other
}

// judge judges each figure, and names the winner if there is one.
func (p *Pair) judge(questions int) {
	ahead, confirmed := map[*Setup]bool{}, map[*Setup]bool{}
	for i := range p.Figures {
		f := &p.Figures[i]
		if f.judge(questions); f.favours != 0 {
			leader, _ := p.sides(f.favours)
			f.Leader, ahead[leader], confirmed[leader] = &leader.Number, true, confirmed[leader] || f.confirmed
		}
	}
	if p.unlike == "" && unlikeLengths(p.base, p.other) != nil && !p.fasterAtAnyLength() {
		p.unlike = lengthsAreUnlike
	}
	both := byName(p.base, p.other)
	var reasons []string
	for i, s := range both {
		other := both[1-i]
		if !ahead[s] {
			continue
		}
		if why := cmp.Or(p.whyCannotLead(s, other), p.unlike); why != "" {
			reasons = append(reasons, why)
			p.takePraiseFrom(s)
		} else if !ahead[other] {
			p.leader = s
		}
	}
	if p.leader != nil {
		reasons = append(reasons, p.failsMore(p.leader))
	}
	if p.NoWinner = cmp.Or(append(reasons, p.unlike)...); p.NoWinner != "" {
		p.leader = nil
	} else if p.leader != nil && confirmed[p.leader] {
		p.Winner = &p.leader.Number
	}
}

func (p *Pair) takePraiseFrom(s *Setup) {
	for i, f := range p.Figures {
		if f.Leader != nil && *f.Leader == s.Number {
			p.Figures[i].favourNeither()
		}
	}
}

// whyCannotLead says why no figure of a set-up may be praised. A rejection by
// limits that the other was not held to, or that it failed too, is no reason.
func (p *Pair) whyCannotLead(s, other *Setup) string {
	if s.rejected() && (s.broke() || !other.rejected() && s.TestID == other.TestID) {
		return s.Name + " was rejected, and its figures do not make up for that"
	}
	if worse := worseAnswers(s, other); worse != "" {
		return s.Name + " gives worse answers, and its other figures do not make up for that. Its " + worse
	}
	if s.Verdict == summary.Accepted {
		return ""
	}
	return p.failsMore(s)
}

// failsMore keeps a set-up from winning by the speed of the requests that survived.
func (p *Pair) failsMore(s *Setup) string {
	for _, f := range p.Figures {
		if f.Baseline == nil || f.Value == nil || !strings.HasSuffix(f.Metric, "failure_rate") {
			continue
		}
		if s == p.other && *f.Value > *f.Baseline || s == p.base && *f.Baseline > *f.Value {
			group := report.CriterionGroup(summary.Criterion{Group: f.Group})
			return fmt.Sprintf("%s leads in speed or cost, but not in %s of %s", s.Name, f.Metric, group)
		}
	}
	return ""
}
