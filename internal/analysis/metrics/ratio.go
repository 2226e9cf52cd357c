package metrics

import (
	"math"
	"math/rand/v2"
	"slices"

	"edgesoak/internal/analysis/summary"
)

// ratio is a ratio of sums on its way. It keeps the sums of each prompt apart: asking
// the same prompt again says little that is new, so the evidence is the distinct prompts.
type ratio struct {
	row     *Figure
	own     bool
	prompts []fraction // in the order in which they were first seen
	index   map[string]int
}

type fraction struct{ amount, base float64 }

func (f *fraction) add(other fraction) { f.amount, f.base = f.amount+other.amount, f.base+other.base }

func (q *ratio) add(r *Request) {
	amount, base := q.row.Ratio(r)
	if !r.Succeeded() && !q.row.OfAttempts || !known(amount) || !known(base) {
		return
	}
	i, seen := q.index[r.PromptID]
	if !seen {
		i, q.prompts = len(q.prompts), append(q.prompts, fraction{})
		q.index[r.PromptID] = i
	}
	q.prompts[i].add(fraction{amount, base})
}

func (q *ratio) store(f *summary.Requests) {
	var all fraction
	for _, prompt := range q.prompts {
		all.add(prompt)
	}
	value := Ratio(all.amount, all.base)
	if q.row.Store(f, value); value == nil {
		return
	}
	if f.Intervals == nil {
		f.Intervals = map[string]summary.Interval{}
	}
	low, high := resample(q.prompts)
	if low != nil && high != nil {
		factor := widening(len(q.prompts))
		*low = summary.Round(max(0, *value-float64(factor*(*value-*low))))
		*high = summary.Round(*value + float64(factor*(*high-*value)))
		if !slices.ContainsFunc(q.prompts, func(p fraction) bool { return p.amount > p.base }) && q.row.Unit == Share {
			*high = min(1, *high)
		}
	}
	f.Intervals[q.row.Name] = summary.Interval{Prompts: len(q.prompts), Low: low, High: high}
}

// widening makes up for what resampling cannot see: a few prompts spread less than all do, and show their spread only roughly.
func widening(prompts int) float64 {
	n := float64(prompts)
	studentOverNormal := (n - 1) / (n - 2.2) // within 1 % from 5 prompts on
	return studentOverNormal * math.Sqrt(n/(n-1))
}

// resample draws as many prompts as there are, with replacement, many times over, and returns
// the ends of the middle 95 % of their ratios. The seed is fixed, so a run always gives the same.
func resample(prompts []fraction) (low, high *float64) {
	const fewestPrompts = 5
	if len(prompts) < fewestPrompts {
		return nil, nil
	}
	const leastRounds, mostRounds, mostDraws = 200, 2000, 10_000_000
	random := rand.NewPCG(1, 1)
	var ratios []float64
	for range min(max(mostDraws/len(prompts), leastRounds), mostRounds) {
		var drawn fraction
		for range prompts {
			drawn.add(prompts[random.Uint64()%uint64(len(prompts))])
		}
		if drawn.base > 0 {
			ratios = append(ratios, drawn.amount/drawn.base)
		}
	}
	if len(ratios) == 0 {
		return nil, nil
	}
	slices.Sort(ratios)
	tail := len(ratios) / 40
	return summary.Number(ratios[tail]), summary.Number(ratios[len(ratios)-1-tail])
}
