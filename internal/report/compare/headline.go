package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/batch"
	"edgesoak/internal/report/layout"
)

const (
	nextRepeat      = "Next: Repeat them ('edgesoak run PLAN --repeat 3'), and compare again."
	nextChoose      = "Next: Choose the figure that matters most to the product, and use --rank GROUP:METRIC."
	nextSameTest    = "Next: Run one plan to its end on each, and change one thing at a time."
	nextFixLength   = "Next: Set length = \"fixed\" under [workload], so that all do the same work, and run them again."
	nextOtherFigure = "Next: Choose by another figure, or by price."
)

// answer fills the verdict box: the verdicts, then who leads, by how much, and how sure that is.
func (c *Comparison) answer(d *layout.Document) {
	var lead string
	var leads layout.List
	switch {
	case c.Ranking != nil:
		headline, item := c.Ranking.lead()
		lead, leads = headline, append(c.Ranking.leftOut(), item)
		if !c.Ranking.named {
			d.Summary = append(d.Summary, "--rank GROUP:METRIC puts them in order of any other figure.")
		}
	case len(c.Setups) == 1:
		lead, leads = c.Setups[0].repeatsOrUnits()
	case len(c.Setups) == 2:
		lead, leads = c.Pairs[0].answer()
	default:
		lead = "no figure could be compared"
	}
	d.Headline = c.verdicts() + ": " + lead

	const shown = 3
	var troubles layout.List
	for _, verdict := range []summary.Verdict{summary.Rejected, summary.Inconclusive} {
		for _, s := range byName(c.Setups...) {
			if s.Verdict == verdict {
				d.Tone, troubles = cmp.Or(d.Tone, s.verdictCell().Tone), append(troubles, s.trouble()...)
			}
		}
	}
	// Among many, of which one passed, the next step is to choose, and not to mend the others.
	if slices.ContainsFunc(c.Setups, func(s *Setup) bool { return s.Verdict == summary.Accepted }) && len(c.Setups) > 2 {
		d.Tone = ""
		for i := range troubles {
			troubles[i].Then = ""
		}
	}
	d.Findings = slices.Concat(troubles[:min(len(troubles), shown)], unlikeLengths(c.Setups...), c.keptApart(), leads)
	if c.qualityUnknown() {
		d.Headline += "; " + qualityNotChecked
	}
}

// qualityUnknown reports whether two quantizations stand side by side with nothing to say which answers better.
func (c *Comparison) qualityUnknown() bool {
	setups := byName(c.Setups...)
	return slices.ContainsFunc(setups, func(s *Setup) bool {
		return quantizations(s) != quantizations(setups[0]) && !checksAnswers(setups[0], s)
	})
}

// keptApart explains set-ups that are the same on record.
func (c *Comparison) keptApart() layout.List {
	setups := byName(c.Setups...)
	for i, s := range setups {
		if twin := slices.IndexFunc(setups[:i], s.isTwinOf); twin >= 0 {
			return layout.List{{Tone: layout.Doubt, Text: fmt.Sprintf("%s and %s have the same set-up on record, but differ too much "+
				"to be repeats. Something that edgesoak cannot see has changed, so they are kept apart.", setups[twin].Name, s.Name)}}
		}
	}
	return nil
}

func (c *Comparison) verdicts() string {
	counts := map[summary.Verdict]int{}
	for _, s := range c.Setups {
		counts[s.Verdict]++
	}
	switch first, n := c.Setups[0], len(c.Setups); {
	case n == 1:
		accepted := slices.DeleteFunc(slices.Clone(first.Runs), func(r *Run) bool { return r.Verdict != first.Verdict })
		return fmt.Sprintf("%d of %d runs %s", len(accepted), len(first.Runs), first.Verdict)
	case n == 2 && len(counts) == 1:
		return "Both " + string(first.Verdict)
	case len(counts) == 1:
		return fmt.Sprintf("All %d %s", n, first.Verdict)
	}
	var parts []string
	for _, verdict := range []summary.Verdict{summary.Rejected, summary.Inconclusive, summary.Accepted, summary.Measured} {
		if at := slices.IndexFunc(c.Setups, func(s *Setup) bool { return s.Verdict == verdict }); at >= 0 && len(c.Setups) == 2 {
			parts = append(parts, c.Setups[at].Name+" is "+string(verdict))
		} else if at >= 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	return strings.Join(parts, map[bool]string{true: "; ", false: ", "}[len(c.Setups) == 2])
}

// repeatsOrUnits tells repeats on one host, whose spread is the noise, from units, whose spread is the finding.
func (s *Setup) repeatsOrUnits() (string, layout.List) {
	if spread, isWide := s.widestSpread(); isWide && s.hosts() == 1 {
		return "one set-up on record, but the runs differ widely", layout.List{{
			Tone: layout.Doubt, Then: "Next: Find what changed between them, and compare each kind in a folder of its own.",
			Text: fmt.Sprintf("%s goes from %s to %s. That is too much for noise.", spread.explained(),
				spread.amount(new(slices.Min(spread.Values))), spread.amount(new(slices.Max(spread.Values)))),
		}}
	}
	if s.hosts() == 1 {
		return "repeats of one set-up, whose spread is the noise", layout.List{{
			Text: "There is nothing else to hold them against.", Then: "Next: Change one thing, repeat that too, and compare both folders.",
		}}
	}
	var units []*batch.Unit
	for _, run := range s.Runs {
		units = append(units, batch.NewUnit(run.Dir, run.summary, run.manifest))
	}
	return fmt.Sprintf("one set-up on %d different hosts", s.hosts()), append(batch.New(units).Outliers(), layout.Item{
		Text: "These are different units, so a difference between them may be real.",
		Then: "Next: 'edgesoak report' on the same folders gives a row for each unit.",
	})
}

// prominence puts answers first, then the figures that people choose by. Among those, larger differences come first.
func (f Figure) prominence() float64 {
	size := math.Abs(f.gap.Size)
	if answerFigureOf(f.Metric) != nil {
		return 200 + size
	}
	for _, usual := range []string{
		capacity, "first_audio_ms.p50", "tpot_ms.mean", "ttft_ms.p50", "latency_ms.p50", "cold_wait_ms.p50", "j_per_token", "j_per_request",
	} {
		if strings.HasSuffix(f.Metric, usual) {
			return 100 + size
		}
	}
	return size
}

func mostProminent(figures []Figure, keep func(Figure) bool) (chief *Figure) {
	for i, f := range figures {
		if keep(f) && (chief == nil || f.prominence() > chief.prominence()) {
			chief = &figures[i]
		}
	}
	return chief
}

// lead says how far ahead the better side is: "is 3.02× faster".
func (f Figure) lead() string {
	factor := math.Exp(math.Abs(f.gap.Size))
	switch unit := metrics.Unit(report.Unit(f.Metric)); {
	case unit == metrics.Millis || unit == metrics.PerSecond:
		return "is " + times(factor) + " as fast"
	case f.better == metrics.Higher:
		return "has " + times(factor) + " as much"
	}
	return "needs " + human.Percent(1-1/factor) + " less"
}

func times(ratio float64) string { return human.Against(summary.Round(ratio), 1) + "×" }

// advantage words the figures in which one side of the pair is ahead. It counts them, and gives
// the size of the chief one's lead as a logarithm.
func (p *Pair) advantage(leader, other *Setup) (item layout.Item, figures int, size float64) {
	ahead := func(f Figure) bool { return f.Leader != nil && *f.Leader == leader.Number }
	chief := mostProminent(p.Figures, ahead)
	if chief == nil {
		return item, 0, 0
	}
	for _, f := range p.Figures {
		if ahead(f) {
			figures++
		}
	}
	own, others := chief.Value, chief.Baseline
	if leader == p.base {
		own, others = others, own
	}
	size = math.Abs(chief.gap.Size)
	values := fmt.Sprintf("in %s: %s against %s for %s", chief.explained(), chief.amount(own), chief.amount(others), other.Name)
	if chief.Ratio == nil {
		prompts := human.Count(promptCount(chief.Subject, leader, other), "distinct prompt")
		return layout.Item{Tone: layout.Good, Text: fmt.Sprintf("%s answers better %s, over %s.", leader.Name, values, prompts)}, figures, size
	}
	reach := math.Sqrt(*chief.High / *chief.Low)
	item = layout.Item{Tone: layout.Good, Text: fmt.Sprintf("%s %s %s (the factor is %s to %s). It is ahead in %s", leader.Name, chief.lead(),
		values, human.Against(math.Exp(size)/reach, 1), human.Against(math.Exp(size)*reach, 1), human.Count(figures, "figure"))}
	if chief.confirmed {
		item.Text += fmt.Sprintf(", confirmed by %d and %d runs.", len(leader.Runs), len(other.Runs))
	} else {
		item.Text += ", but a side has only one run, so that is " + string(Unconfirmed) + "."
	}
	return item, figures, size
}

// tie words a pair whose figures of speed are all level. It is empty for any other.
func (p *Pair) tie() string {
	speeds := slices.DeleteFunc(slices.Clone(p.Figures), func(f Figure) bool { return !isSpeed(f.Subject) })
	if len(speeds) == 0 || slices.ContainsFunc(speeds, func(f Figure) bool { return !f.isLevel() }) {
		return ""
	}
	text := fmt.Sprintf("Their speeds are within %s of each other, which is too little to matter. There is no clear difference in any figure.",
		human.Percent(versus.SmallestShare))
	if slices.ContainsFunc(speeds, func(f Figure) bool { return !f.Tie || !f.confirmed }) {
		text += " The noise could still hide a larger one, which more repeats would show."
	}
	return text
}

func (p *Pair) has(result Judgement) bool {
	return slices.ContainsFunc(p.Figures, func(f Figure) bool { return f.Result == result })
}

// answer says who leads, for a headline and in full.
func (p *Pair) answer() (string, layout.List) {
	var leads layout.List
	var leader *Setup
	var figures int
	var sizes []float64
	both := byName(p.base, p.other)
	for _, sides := range [][2]*Setup{{both[0], both[1]}, {both[1], both[0]}} {
		switch item, n, size := p.advantage(sides[0], sides[1]); {
		case n == 0:
		case leader == nil || size > sizes[0]:
			leads, sizes, leader, figures = slices.Insert(leads, 0, item), slices.Insert(sizes, 0, size), sides[0], n
		default:
			leads, sizes = append(leads, item), append(sizes, size)
		}
	}
	// A slight lead the other way is told, but does not make it a draw.
	mixed := len(leads) == 2 && sizes[1] > min(0.05, sizes[0]/5)
	then := func(next string) layout.List {
		leads[len(leads)-1].Then = next
		return leads
	}
	survivor := p.base
	if p.base.rejected() {
		survivor = p.other
	}
	onlyOneMeetsIt := p.base.rejected() != p.other.rejected() && survivor.Verdict == summary.Accepted
	noWinner := func(tone layout.Tone, next string) layout.List {
		return layout.List{{Tone: tone, Text: "No winner: " + p.NoWinner + ".", Then: next}}
	}
	switch {
	case p.NoWinner != "" && onlyOneMeetsIt && p.base.TestID == p.other.TestID:
		return "only " + survivor.Name + " meets the plan", noWinner("",
			"Next: Go on with "+survivor.Name+", or mend the other and compare again.")
	case p.NoWinner == lengthsAreUnlike:
		return "no winner", noWinner(layout.Doubt, nextFixLength)
	case p.NoWinner != "" && worseAnswers(p.base, p.other)+worseAnswers(p.other, p.base) != "":
		return "no winner", noWinner(layout.Doubt, "Next: Read the answers of both, and decide whether the product can bear the difference.")
	case p.NoWinner != "":
		return "no winner", noWinner(layout.Doubt, nextSameTest)
	case mixed && p.has(Unconfirmed):
		return "each leads in some figures, unconfirmed", then(nextRepeat)
	case mixed:
		return "each is better in some figures", then(nextChoose)
	case leader != nil && p.has(Unconfirmed) && p.Winner == nil:
		return leader.Name + " leads, unconfirmed", then(nextRepeat)
	case leader != nil && p.Winner == nil:
		return leader.Name + " leads, with slight losses", then(nextChoose)
	case leader != nil && leader.rejected():
		return fmt.Sprintf("%s is better in %s, and still not good enough", leader.Name, human.Count(figures, "figure")), leads
	case leader != nil && checksAnswers(p.base, p.other):
		return fmt.Sprintf("%s is better in %s and worse in none", leader.Name, human.Count(figures, "figure")),
			then("Next: Prefer " + leader.Name + ".")
	case leader != nil:
		return fmt.Sprintf("%s is better in %s and worse in none", leader.Name, human.Count(figures, "figure")),
			then("Next: Prefer " + leader.Name + ", if its answers are good enough for the product.")
	case onlyOneMeetsIt:
		return "only " + survivor.Name + " meets its plan", nil
	case p.has(Higher) || p.has(Lower) || p.has(Unconfirmed):
		return "neither leads", layout.List{{
			Text: "They differ only in figures that make neither better.", Then: "Next: Choose by those, in the table below.",
		}}
	case p.base.isTwinOf(p.other):
		return "they differ, unconfirmed", layout.List{{Text: "The runs are too few to show which is better.", Then: nextRepeat}}
	case p.tie() != "":
		return "a tie", layout.List{{Text: p.tie(), Then: nextOtherFigure}}
	case p.has(NoClearDifference):
		return "no clear difference", layout.List{{
			Text: "No figure differs by more than the noise. That does not show that they are equal.",
			Then: "Next: To show that they are within 10 % of each other, repeat both and use --gate 10%.",
		}}
	}
	return "no figure could be tested", layout.List{{
		Tone: layout.Doubt, Text: "The runs have too few requests to show their noise.", Then: nextRepeat,
	}}
}
