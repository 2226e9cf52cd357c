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
	"edgesoak/internal/report"
	"edgesoak/internal/report/batch"
	"edgesoak/internal/report/layout"
)

const (
	nextRepeat   = "Next: Repeat them ('edgesoak run PLAN --repeat 3'), and compare again."
	nextChoose   = "Next: Choose the figure that matters most to the product, and use --rank GROUP:METRIC."
	nextSameTest = "Next: Run one plan to its end on each, and change one thing at a time."
)

// answer fills the verdict box: the verdicts, then who leads, by how much, and how sure that is.
func (c *Comparison) answer(d *layout.Document) {
	var lead string
	var leads layout.List
	switch {
	case c.Ranking != nil:
		lead, leads = leadIn(c.Ranking)
	case len(c.Setups) == 1:
		lead, leads = c.Setups[0].repeatsOrUnits()
	case len(c.Setups) == 2:
		lead, leads = c.Pairs[0].answer()
	default:
		lead = "no figure could be compared"
		if subject, found := c.chiefFigure(); found {
			lead, leads = leadIn(rank(c.Setups, subject, traitsOf(subject.Metric).better))
			d.Summary = append(d.Summary, "That is the figure in which they differ most. --rank GROUP:METRIC puts them in order of any other.")
		}
	}
	d.Headline = c.verdicts() + ": " + lead

	const shown = 3
	var troubles layout.List
	for _, verdict := range []summary.Verdict{summary.Rejected, summary.Inconclusive} {
		for _, s := range c.Setups {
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
	d.Findings = slices.Concat(troubles[:min(len(troubles), shown)], leads)
	if slices.ContainsFunc(c.Pairs, func(p Pair) bool { return p.qualityUnknown }) {
		d.Headline += "; " + qualityNotChecked
	}
}

func leadIn(r *Ranking) (string, layout.List) {
	headline, finding := r.lead()
	if r.Rows[0].Rank != nil {
		headline += " in " + r.String()
	}
	return headline, layout.List{finding}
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
		Text: "These are different units, so a difference between them may be real.", Then: "Next: 'edgesoak report' on the same folders gives a row for each unit.",
	})
}

// prominence puts the figures that people choose by before the others, and larger differences first.
func (f Figure) prominence() float64 {
	size := math.Abs(math.Log(*f.Ratio))
	for _, usual := range []string{capacity, "tpot_ms.mean", "ttft_ms.p50", "latency_ms.p50", "cold_wait_ms.p50", "j_per_token", "j_per_request"} {
		if strings.HasSuffix(f.Metric, usual) {
			return 100 + size
		}
	}
	return size
}

func mostProminent(figures []Figure, keep func(Figure) bool) (chief *Figure) {
	for i, f := range figures {
		if f.Ratio != nil && f.better != metrics.Neither && keep(f) && (chief == nil || f.prominence() > chief.prominence()) {
			chief = &figures[i]
		}
	}
	return chief
}

func (c *Comparison) chiefFigure() (Subject, bool) {
	var all []Figure
	for _, p := range c.Pairs {
		all = append(all, p.Figures...)
	}
	if f := mostProminent(all, func(Figure) bool { return true }); f != nil {
		return f.Subject, true
	}
	return Subject{}, false
}

// lead says how far ahead the better side is: "is 3.02× faster".
func (f Figure) lead() string {
	factor := max(*f.Ratio, 1 / *f.Ratio)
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
	own, others, low, high := chief.Value, chief.Baseline, *chief.Low, *chief.High
	if leader == p.base {
		own, others = others, own
	}
	if *chief.Ratio < 1 {
		low, high = 1/high, 1/low
	}
	item = layout.Item{Tone: layout.Good, Text: fmt.Sprintf("%s %s in %s: %s against %s for %s (the factor is %s to %s). It is ahead in %s",
		leader.Name, chief.lead(), chief.explained(), chief.amount(own), chief.amount(others), other.Name, human.Against(low, 1), human.Against(high, 1), human.Count(figures, "figure"))}
	if chief.repeated {
		item.Text += fmt.Sprintf(", confirmed by %d and %d runs.", len(leader.Runs), len(other.Runs))
	} else {
		item.Text += ", but a side has only one run, so that is " + string(Unconfirmed) + "."
	}
	return item, figures, math.Abs(math.Log(*chief.Ratio))
}

func (p *Pair) has(result Finding) bool {
	return slices.ContainsFunc(p.Figures, func(f Figure) bool { return f.Result == result })
}

// answer says who leads, for a headline and in full.
func (p *Pair) answer() (string, layout.List) {
	var leads layout.List
	var leader *Setup
	var figures int
	var sizes []float64
	for _, sides := range [][2]*Setup{{p.other, p.base}, {p.base, p.other}} {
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
	switch survivor := map[bool]*Setup{true: p.other, false: p.base}[p.base.rejected()]; {
	case p.NoWinner != "" && p.base.rejected() != p.other.rejected() && p.base.TestID == p.other.TestID && survivor.Verdict == summary.Accepted:
		return "only " + survivor.Name + " meets the plan", layout.List{{Text: "No winner: " + p.NoWinner + ".", Then: "Next: Go on with " + survivor.Name + ", or mend the other and compare again."}}
	case p.NoWinner != "":
		return "no winner", layout.List{{Tone: layout.Doubt, Text: "No winner: " + p.NoWinner + ".", Then: nextSameTest}}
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
	case leader != nil:
		return fmt.Sprintf("%s is better in %s and worse in none", leader.Name, human.Count(figures, "figure")),
			then("Next: Prefer " + leader.Name + ", if its answers are good enough for the product.")
	case p.base.rejected() != p.other.rejected() && survivor.Verdict == summary.Accepted:
		return "only " + survivor.Name + " meets its plan", nil
	case p.has(Higher) || p.has(Lower) || p.has(Unconfirmed):
		return "neither leads", layout.List{{Text: "They differ only in figures that make neither better.", Then: "Next: Choose by those, in the table below."}}
	case p.has(NoClearDifference):
		return "no clear difference", layout.List{{
			Text: "No figure differs by more than the noise. That does not show that they are equal.", Then: "Next: To show that they are within 10 % of each other, repeat both and use --gate 10%.",
		}}
	}
	return "no figure could be tested", layout.List{{Tone: layout.Doubt, Text: "The runs have too few requests to show their noise.", Then: nextRepeat}}
}
