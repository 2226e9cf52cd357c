package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// Ranking puts the set-ups in order of one figure: best first, then those that
// cannot be placed, and the rejected ones last.
type Ranking struct {
	Subject
	Rows []*Standing `json:"rows"`
}

// Standing is a set-up's row. Its ratio and finding are against the first row.
type Standing struct {
	// Rank is nil for a set-up that has no place.
	Rank    *int            `json:"rank"`
	Setup   int             `json:"setup"`
	Name    string          `json:"name"`
	Verdict summary.Verdict `json:"verdict"`
	Value   *float64        `json:"value"`
	Ratio   *float64        `json:"ratio"`
	Low     *float64        `json:"low"`
	High    *float64        `json:"high"`
	Result  Finding         `json:"result,omitempty"`
	Reason  string          `json:"reason,omitempty"`

	setup  *Setup
	figure Figure
}

// Ranked is [Folders], with the set-ups in order of one figure.
func Ranked(dirs []string, subject Subject) (*Comparison, error) {
	runs := make([]*Run, len(dirs))
	for i, dir := range dirs {
		var err error
		if runs[i], err = readNamed(dir, func(*summary.Summary) []Subject { return []Subject{subject} }); err != nil {
			return nil, err
		}
	}
	c, err := compare(runs)
	if err != nil {
		return nil, err
	}
	better, err := checkNamed(subject, runs)
	if err != nil {
		return nil, err
	}
	c.Ranking = rank(c.Setups, subject, better)
	return c, nil
}

func rank(setups []*Setup, subject Subject, better metrics.Direction) *Ranking {
	r := &Ranking{Subject: subject}
	for _, s := range setups {
		row := &Standing{Setup: s.Number, Name: s.Name, Verdict: s.Verdict, Value: level(subject, s.readings(subject)), setup: s}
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

	best := r.Rows[0].setup
	for i, row := range r.Rows {
		if row.Reason != "" {
			break
		}
		if row.Rank = new(i + 1); i == 0 {
			continue
		}
		f := figure(subject, best, row.setup)
		f.better = better
		// The best was picked from all, so every pair of set-ups has its share of the chance.
		f.judge(alpha / float64(len(setups)*(len(setups)-1)/2))
		if barred := noWinner(best, row.setup); barred != "" {
			f.Result, f.Reason, f.Ratio, f.Low, f.High = Withheld, barred, nil, nil, nil
		}
		row.figure, row.Ratio, row.Low, row.High, row.Result, row.Reason = f, f.Ratio, f.Low, f.High, f.Result, f.Reason
	}
	return r
}

// lead says who is first, by how much, and how sure that is: in short, and in full.
func (r *Ranking) lead() (headline string, finding layout.Item) {
	first := r.Rows[0]
	if first.Rank == nil {
		return "none can be ranked", layout.Item{Tone: layout.Doubt, Text: fmt.Sprintf("No set-up that finished and was not rejected has %s.", r.Subject)}
	}
	text := fmt.Sprintf("In %s, %s has %s", r.explained(), first.Name, r.amount(first.Value))
	if len(r.Rows) == 1 || r.Rows[1].Rank == nil {
		return first.Name + " is the only one to rank", layout.Item{Text: text + "."}
	}
	second := r.Rows[1]
	text += fmt.Sprintf(", and the next, %s, has %s", second.Name, r.amount(second.Value))
	for _, row := range r.Rows[1:] {
		if row.Result == Withheld {
			return "no leader can be named", layout.Item{Tone: layout.Doubt, Text: fmt.Sprintf("%s. But %s cannot be held against it: %s.", text, row.Name, row.Reason), Then: nextSameTest}
		}
	}
	both := pair(second.setup, first.setup)
	if handicap := both.handicap(first.setup, second.setup); handicap != "" {
		return "no leader can be named", layout.Item{Tone: layout.Doubt, Text: text + ". But " + handicap + ".", Then: "Next: Add a criterion for that, and run again."}
	}
	if second.Ratio != nil {
		text += ": the first " + second.figure.lead()
	}
	unsure := slices.IndexFunc(r.Rows[1:], func(row *Standing) bool { return row.Rank != nil && row.Result != Worse })
	switch doubt := first.setup.doubt(r.Subject); {
	case doubt != "":
		return first.Name + " is first, but in doubt", layout.Item{Tone: layout.Doubt, Text: text + ". But " + doubt + ".", Then: "Next: Mend that, and run it again."}
	case unsure < 0:
		return first.Name + " leads", layout.Item{Tone: layout.Good, Text: text + ". Repeats confirm its lead over every other.", Then: "Next: Run it for as long as the product must last, on more than one unit."}
	case r.Rows[1+unsure].Result == NoClearDifference:
		return first.Name + " is first, but not clearly", layout.Item{
			Tone: layout.Doubt, Text: fmt.Sprintf("%s. Its lead over %s is within the noise.", text, r.Rows[1+unsure].Name), Then: "Next: Choose between them by another figure, or make more repeats of both.",
		}
	}
	return first.Name + " leads, unconfirmed", layout.Item{Tone: layout.Doubt, Text: text + ". Without repeats that is " + string(Unconfirmed) + ".", Then: nextRepeat}
}

func (r *Ranking) blocks() []layout.Block {
	var rows []layout.Ranked
	chart := layout.Intervals{Title: r.String() + ", against the first", Note: "with 95 % intervals", Ratios: true, Levels: []layout.Level{{Name: "equal", Value: 1}}}
	for _, row := range r.Rows {
		standing := row.figure.finding()
		if row.Rank != nil && *row.Rank == 1 {
			standing = layout.Cell{Text: "first"}
		} else if row.Reason != "" {
			standing = layout.Cell{Text: row.Reason, Tone: layout.Quiet}
		}
		rows = append(rows, layout.Ranked{
			Name: row.Name, Out: row.Rank == nil, Result: row.setup.verdictCell(), Value: row.Value, Text: r.amount(row.Value),
			More: append(layout.Cells(strconv.Itoa(len(row.setup.Runs)), human.Optional(row.Ratio, times)), standing),
		})
		if row.Ratio != nil {
			chart.Rows = append(chart.Rows, row.figure.interval(row.Name))
		}
	}
	more := append(layout.Columns(layout.Number, "runs", "ratio"), layout.Column{Title: "against the first", Kind: layout.Prose})
	return []layout.Block{layout.Ranking("set-up", r.String(), rows, more...), chart}
}
