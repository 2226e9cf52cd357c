package compare

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
)

// Ranking puts the set-ups in order of one figure: best first, then those that
// cannot be placed, and the rejected ones last.
type Ranking struct {
	Subject
	Rows []*Standing `json:"rows"`

	// named is set when the user chose the figure. Nothing else then moves a set-up up.
	named bool
}

// Standing is a set-up's row. Its ratio and result are against the first row.
type Standing struct {
	// Rank is nil for a set-up that has no place. Those that are level with the first share its place.
	Rank    *int            `json:"rank"`
	Setup   int             `json:"setup"`
	Name    string          `json:"name"`
	Verdict summary.Verdict `json:"verdict"`
	Value   *float64        `json:"value"`
	Ratio   *float64        `json:"ratio"`
	Low     *float64        `json:"low"`
	High    *float64        `json:"high"`
	Result  Judgement       `json:"result,omitempty"`
	Tie     bool            `json:"tie"`
	Reason  string          `json:"reason,omitempty"`

	setup *Setup
	// damaged is set when it has no place because of its answers.
	damaged bool
	// pair and figure hold it against the first row.
	pair   Pair
	figure Figure
}

// chiefFigures are those that people choose a set-up by, in that order.
var chiefFigures = []string{capacity, "latency_ms.p50", "tpot_ms.mean", "cold_wait_ms.p50", ".mean", "j_per_token", "j_per_request"}

// chiefFigure is the figure to rank by when the user names none. It is the first of [chiefFigures]
// that means the same in the most set-ups. Of several groups it takes the one with the most requests.
func (c *Comparison) chiefFigure() (chief Subject, found bool) {
	setups := byName(c.Setups...)
	var best []int
	for _, subject := range subjects(setups...) {
		order := slices.IndexFunc(chiefFigures, func(suffix string) bool { return strings.HasSuffix(subject.Metric, suffix) })
		having := slices.DeleteFunc(slices.Clone(setups), func(s *Setup) bool { return s.level(subject) == nil })
		if order < 0 || len(having) == 0 || traitsOf(subject.Metric).better == metrics.Neither {
			continue
		}
		alikeIn, requests := len(having), 0
		if traitsOf(subject.Metric).wholeRequest && unlikeLengths(having...) != nil {
			alikeIn = 1
		}
		if g := having[0].group(subject.Group); g != nil && g.Kind != "" && g.Kind != "fidelity" {
			requests = g.Attempts
		}
		if merit := []int{alikeIn, -order, requests}; slices.Compare(merit, best) > 0 {
			chief, best = subject, merit
		}
	}
	return chief, best != nil
}

func (c *Comparison) rank(subject Subject, better metrics.Direction) *Ranking {
	r := &Ranking{Subject: subject, named: c.options.Rank != nil}
	for _, s := range byName(c.Setups...) {
		row := &Standing{Setup: s.Number, Name: s.Name, Verdict: s.Verdict, Value: s.level(subject), setup: s}
		switch {
		case s.rejected():
			row.Reason = "it was rejected"
		case row.Value == nil:
			row.Reason = "it has no sound value of this figure"
		case s.unfinished():
			row.Reason = "a run is unfinished"
		}
		r.Rows = append(r.Rows, row)
	}
	if answerFigureOf(subject.Metric) == nil {
		r.leaveOutWorseAnswers()
	}
	r.sort(better)

	placed := r.placed()
	questions := c.pairCount() // the first was picked from all, so every pair shares the risk
	if !r.named {
		c.putUnbeatenFirst(placed)
		questions = c.questions
	}
	for i, row := range placed {
		if row.Rank = new(i + 1); i == 0 {
			continue
		}
		first := placed[0].setup
		row.pair, row.figure = c.pair(first, row.setup), newFigure(subject, better, first, row.setup)
		f := &row.figure
		f.judge(questions)
		if unlike := whyUnlike(first, row.setup); unlike != "" {
			f.Result, f.Reason, f.Tie, f.Ratio, f.Low, f.High = Withheld, unlike, false, nil, nil, nil
		}
		row.Ratio, row.Low, row.High, row.Result, row.Tie, row.Reason = f.Ratio, f.Low, f.High, f.Result, f.Tie, f.Reason
		if f.isLevel() && *placed[i-1].Rank == 1 && (r.named || row.pair.leader != first) {
			row.Rank = new(1)
		}
	}
	return r
}

// placed returns the rows at the top, which get a place.
func (r *Ranking) placed() []*Standing {
	if end := slices.IndexFunc(r.Rows, func(row *Standing) bool { return row.Rank == nil && row.Reason != "" }); end >= 0 {
		return r.Rows[:end]
	}
	return r.Rows
}

// leaveOutWorseAnswers gives no place to a set-up whose answers are worse than those of another that could be chosen.
func (r *Ranking) leaveOutWorseAnswers() {
	rivals := slices.DeleteFunc(slices.Clone(r.Rows), func(row *Standing) bool { return row.Reason != "" })
	for _, row := range rivals {
		for _, rival := range rivals {
			if worse := worseAnswers(row.setup, rival.setup); worse != "" {
				row.Reason, row.damaged = "its answers are worse: "+worse, true
				break
			}
		}
	}
}

func (r *Ranking) sort(better metrics.Direction) {
	class := func(row *Standing) int {
		if row.setup.rejected() {
			return 2
		}
		return min(len(row.Reason), 1)
	}
	cost := func(row *Standing) float64 {
		switch {
		case row.Value == nil:
			return math.Inf(1)
		case better == metrics.Higher:
			return -*row.Value
		}
		return *row.Value
	}
	slices.SortStableFunc(r.Rows, func(a, b *Standing) int { return cmp.Or(class(a)-class(b), cmp.Compare(cost(a), cost(b))) })
}

// putUnbeatenFirst moves a set-up to the top if it is ahead of the first in some figure, and behind it in none.
// The first's lead in the chief figure was then only noise.
func (c *Comparison) putUnbeatenFirst(placed []*Standing) {
	for range placed { // three could beat each other in a ring
		at := slices.IndexFunc(placed[1:], func(row *Standing) bool { return c.pair(placed[0].setup, row.setup).leader == row.setup })
		if at < 0 {
			return
		}
		better := placed[at+1]
		copy(placed[1:], placed[:at+1])
		placed[0] = better
	}
}
