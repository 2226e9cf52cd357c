package decide

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// bench is a board without noise. Its runs take 1 s when short, and 10 s when whole.
type bench struct {
	cool, hot []float64
	alter     func(*Trial)
	budget    float64
	isHot     bool

	trials    []Trial
	spent     float64
	outOfTime bool
}

func (b *bench) run(t interface{ Fatal(...any) }) Result {
	r := Race{Size: len(b.cool), Hot: b.isHot}
	for id := range b.cool {
		r.Order = append(r.Order, id)
	}
	for len(b.trials) < 20*len(b.cool) {
		step, more, outOfTime := r.Next(b.trials, Time{Spent: b.spent, Budget: b.budget, Screen: 1, Whole: 10, LeastWhole: 10})
		if b.outOfTime = outOfTime; !more {
			return r.Result(b.trials)
		}
		trial := Trial{Candidate: step.Candidate, Round: step.Round, Value: b.cool[step.Candidate]}
		if b.spent++; step.Round == Whole {
			if b.spent, trial.Passed = b.spent+9, true; b.hot != nil {
				trial.Value = b.hot[step.Candidate]
			}
		}
		if b.alter != nil {
			b.alter(&trial)
		}
		b.trials = append(b.trials, trial)
	}
	t.Fatal("the search does not end")
	return Result{}
}

func states(result Result) []State {
	byNumber := make([]State, len(result.Standings))
	for _, s := range result.Standings {
		byNumber[s.Candidate] = s.State
	}
	return byNumber
}

func TestHowASearchEnds(t *testing.T) {
	on := func(id int, whole bool, change func(*Trial)) func(*Trial) {
		return func(trial *Trial) {
			if trial.Candidate == id && whole == (trial.Round == Whole) {
				change(trial)
			}
		}
	}
	over := func(share float64) func(*Trial) {
		return func(trial *Trial) { trial.Limits = []Limit{{Name: "ttft", Over: share, Surely: share}} }
	}
	cool := []float64{2, 1, 1.005, 1.3}
	for name, c := range map[string]struct {
		bench
		want []State
	}{
		"the best wins, and its like is tied": {bench{}, []State{Beaten, Winner, Tied, Beaten}},
		"the next is tried when the best fails hot": {
			bench{alter: on(1, true, func(trial *Trial) { trial.Passed, trial.Out = false, Rejected })}, []State{Beaten, Rejected, Winner, Beaten}},
		"a pass with no evidence for the objective does not win": {
			bench{alter: on(1, true, func(trial *Trial) { trial.Value = math.NaN() })}, []State{Beaten, Untested, Winner, Beaten}},
		"a run with no verdict does not win": {
			bench{alter: on(1, true, func(trial *Trial) { trial.Passed = false })}, []State{Beaten, Untested, Winner, Beaten}},
		"a clear breach is out":                     {bench{alter: on(1, false, over(0.3))}, []State{Beaten, Rejected, Winner, Beaten}},
		"a steady breach is out":                    {bench{alter: on(1, false, over(0.07))}, []State{Beaten, Rejected, Winner, Beaten}},
		"a narrow breach is left to the whole plan": {bench{alter: on(1, false, over(0.02))}, []State{Beaten, Winner, Tied, Beaten}},
		"the best when cool loses when hot":         {bench{isHot: true, hot: []float64{2, 1.9, 1.9, 1.3}}, []State{Beaten, Beaten, Beaten, Winner}},
		"too little time to confirm":                {bench{budget: 8}, []State{Beaten, Untested, Untested, Beaten}},
		"with no short figure, all get the whole plan": {
			bench{hot: cool, alter: func(trial *Trial) {
				if trial.Round != Whole {
					trial.Value = math.NaN()
				}
			}}, []State{Beaten, Winner, Tied, Beaten}},
	} {
		c.cool = cool
		if got := states(c.run(t)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestALargeGridLeavesTimeToConfirm(t *testing.T) {
	b := bench{budget: 60}
	for id := range 200 {
		b.cool = append(b.cool, 1+float64(id*37%200)/100)
	}
	got := states(b.run(t))
	if tested := slices.Index(got, Untested); !slices.Contains(got, Winner) || tested < 20 || b.spent > b.budget {
		t.Errorf("%d tested in %v s: %v", tested, b.spent, got)
	}
}

func TestOnlyAPassWithEvidenceEverWins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := bench{
			cool:   rapid.SliceOfN(rapid.SampledFrom([]float64{1, 1.01, 1.1, 3, 0, -1}), 1, 6).Draw(t, "values"),
			budget: rapid.SampledFrom([]float64{0, 5, 15, 50}).Draw(t, "budget"),
			isHot:  rapid.Bool().Draw(t, "hot"),
		}
		cuts := 0
		b.alter = func(trial *Trial) {
			switch rapid.IntRange(0, 9).Draw(t, "event") {
			case 5:
				trial.Value = math.NaN()
			case 6:
				trial.Passed = false
			case 7:
				trial.Out = Failed
			case 8:
				trial.Cut, cuts = cuts < 3, cuts+1
			case 9:
				trial.Value *= 1.5
			}
		}
		for place, s := range b.run(t).Standings {
			passed := slices.ContainsFunc(b.trials, func(trial Trial) bool {
				return trial.Candidate == s.Candidate && trial.Passed && !trial.Cut && trial.Out == "" && trial.Value == s.Confirmed
			})
			if s.State == Winner && (place > 0 || !passed) {
				t.Fatalf("%+v wins after %+v", s, b.trials)
			}
		}
	})
}

func TestAnyFirstPartOfTheOrderIsEvenlySpread(t *testing.T) {
	levels := func(id int) []int { return []int{id % 4, id / 4 % 3, id / 12} }
	var ids []int
	for id := range 60 {
		ids = append(ids, id)
	}
	order := Spread(ids, levels, 1)
	if !slices.Equal(slices.Sorted(slices.Values(order)), ids) || slices.Equal(order, Spread(ids, levels, 2)) || !slices.Equal(order, Spread(ids, levels, 1)) {
		t.Fatalf("the order is not a shuffle that follows its seed: %v", order)
	}
	counts := [][]int{make([]int, 4), make([]int, 3), make([]int, 5)}
	for n, id := range order {
		for setting, level := range levels(id) {
			counts[setting][level]++
			if slices.Max(counts[setting])-slices.Min(counts[setting]) > 2 {
				t.Fatalf("after %d candidates, setting %d has been tried %v times", n+1, setting, counts[setting])
			}
		}
	}
}
