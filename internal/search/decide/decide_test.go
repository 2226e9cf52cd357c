package decide

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// bench is a board without noise. Its runs take 1 s when short and 20 s when whole, unless it says otherwise.
type bench struct {
	short, whole   []float64 // each candidate's objective; whole is like short if it is nil
	alter          func(*Trial)
	budget         float64
	shortS, wholeS float64
	total          bool

	steps  []Step
	trials []Trial
	spent  float64
}

func (b *bench) run(t interface{ Fatal(...any) }) Result {
	r := Race{Size: len(b.short), Total: b.total, Levels: func(id int) []int { return []int{id} }}
	for id := range b.short {
		r.Order = append(r.Order, id)
	}
	shortS, wholeS := cmp.Or(b.shortS, 1), cmp.Or(b.wholeS, 20)
	for len(b.trials) < 20*len(b.short) {
		step, more, _ := r.Next(b.trials, Time{Spent: b.spent, Budget: b.budget, Short: shortS, Whole: wholeS, LeastWhole: wholeS})
		if !more {
			return r.Result(b.trials)
		}
		trial := Trial{Candidate: step.Candidate, Round: step.Round, Value: b.short[step.Candidate]}
		if trial.Passed = step.Round == Whole; !trial.Passed {
			b.spent += shortS
		} else if b.spent += wholeS; b.whole != nil {
			trial.Value = b.whole[step.Candidate]
		}
		if b.steps = append(b.steps, step); b.alter != nil {
			b.alter(&trial)
		}
		b.trials = append(b.trials, trial)
	}
	t.Fatal("the search does not end")
	return Result{}
}

func (b *bench) wholeRuns() (n int) {
	for _, trial := range b.trials {
		if trial.Round == Whole {
			n++
		}
	}
	return n
}

func states(result Result) []State {
	byNumber := make([]State, len(result.Standings))
	for _, s := range result.Standings {
		byNumber[s.Candidate] = s.State
	}
	return byNumber
}

type change = func(*Trial)

// on changes a candidate's short or whole runs: the first so many, or all if times is 0.
func on(id int, whole bool, times int, how change) change {
	done := 0
	return func(trial *Trial) {
		if trial.Candidate == id && whole == (trial.Round == Whole) && (times == 0 || done < times) {
			done++
			how(trial)
		}
	}
}

// limited gives each candidate's figure as a share of a limit, in short runs and in the whole plan.
func limited(short, whole []float64) change {
	return func(trial *Trial) {
		figure := short[trial.Candidate]
		if trial.Round == Whole {
			if figure = whole[trial.Candidate]; figure > 1 {
				trial.Passed, trial.Out = false, Rejected
			}
		}
		trial.Limits = []Limit{{Name: "ttft", Over: math.Log(figure)}}
	}
}

func all(changes ...change) change {
	return func(trial *Trial) {
		for _, how := range changes {
			how(trial)
		}
	}
}

func TestHowASearchEnds(t *testing.T) {
	const short, whole = false, true
	var (
		rejected = func(trial *Trial) { trial.Passed, trial.Out = false, Rejected }
		noStart  = func(trial *Trial) {
			trial.Passed, trial.Cut, trial.Value, trial.Fault = false, true, math.NaN(), Failed
		}
		slowed  = func(trial *Trial) { trial.Value *= 3 }
		refused = func(trial *Trial) { trial.Limits = []Limit{{Name: "failures", Over: 0.2, Final: true}} }
		served  = func(trial *Trial) { trial.Limits = []Limit{{Name: "failures"}} }
		fine    = []float64{0.5, 0.5, 0.5, 0.5}
		usual   = []State{Beaten, Winner, Tied, Beaten}
		bestOut = []State{Beaten, Rejected, Winner, Beaten}
	)
	for name, c := range map[string]struct {
		bench
		want []State
	}{
		"the best wins, and its like is tied":       {bench{}, usual},
		"the next is tried when the best fails hot": {bench{alter: on(1, whole, 0, rejected)}, bestOut},
		"a pass with no evidence for the objective does not win": {
			bench{alter: on(1, whole, 0, func(trial *Trial) { trial.Value = math.NaN() })}, []State{Beaten, Unconfirmed, Winner, Beaten}},
		"a run with no verdict does not win": {
			bench{alter: on(1, whole, 0, func(trial *Trial) { trial.Passed = false })}, []State{Beaten, Unconfirmed, Winner, Beaten}},
		"too little time to confirm": {bench{budget: 18}, []State{Beaten, Unconfirmed, Unconfirmed, Beaten}},
		"with no short figure, all get the whole plan": {bench{whole: []float64{2, 1, 1.005, 1.3}, alter: func(trial *Trial) {
			if trial.Round != Whole {
				trial.Value = math.NaN()
			}
		}}, usual},

		"the best in short runs wilt late":  {bench{whole: []float64{2, 6, 6, 6}}, []State{Winner, Beaten, Beaten, Beaten}},
		"all are worse in the whole plan":   {bench{whole: []float64{2.4, 1.2, 1.206, 1.56}}, usual},
		"a total wilts late":                {bench{total: true, whole: []float64{20, 30, 10, 13}}, []State{Beaten, Beaten, Winner, Beaten}},
		"a pause spoils the best's one run": {bench{alter: on(1, short, 1, slowed)}, usual},
		"another process spoils its whole run": {
			bench{alter: on(1, whole, 1, all(slowed, func(trial *Trial) { trial.Disturbed = true })), whole: []float64{2, 1, 1.2, 1.3}},
			[]State{Beaten, Winner, Beaten, Beaten}},
		"one refused probe":               {bench{alter: on(1, short, 1, noStart)}, usual},
		"one refused probe at each stage": {bench{alter: all(on(1, short, 1, noStart), on(1, whole, 1, noStart))}, usual},
		"it never starts":                 {bench{alter: on(1, short, 0, noStart)}, []State{Beaten, Failed, Winner, Beaten}},
		"one refused request":             {bench{alter: all(served, on(1, short, 1, refused))}, usual},
		"it keeps refusing requests":      {bench{alter: all(served, on(1, short, 0, refused))}, bestOut},

		"short runs break a limit that the plan keeps": {bench{alter: limited([]float64{3, 3, 3, 3}, fine)}, usual},
		"only the best is slow to start":               {bench{alter: limited([]float64{0.5, 3, 3, 0.5}, fine)}, usual},
		"the whole plan bears a breach out": {bench{
			alter: limited([]float64{0.5, 2, 0.5, 0.5}, []float64{0.5, 2, 0.5, 0.5}), whole: []float64{2, 1, 1.2, 1.3},
		},
			[]State{Beaten, Rejected, Winner, Beaten}},
		"nothing passes": {bench{alter: limited([]float64{2, 3, 4, 5}, []float64{2, 3, 4, 5})}, []State{Rejected, Rejected, Rejected, Rejected}},
		"only the furthest from the limit passes": {
			bench{alter: limited([]float64{2, 3, 4, 5}, []float64{2, 3, 4, 0.5})}, []State{Rejected, Rejected, Rejected, Winner}},
	} {
		c.short = []float64{2, 1, 1.005, 1.3}
		if got := states(c.run(t)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v, after %v", name, got, c.want, c.steps)
		}
	}
}

func TestInheritedHeatIsNotACandidatesOwn(t *testing.T) {
	b := bench{short: []float64{2, 1}}
	b.alter = func(trial *Trial) {
		if trial.Candidate == 1 && !b.steps[len(b.steps)-1].Rested {
			trial.Passed, trial.Cut, trial.Value, trial.Fault, trial.Warm = false, true, math.NaN(), Rejected, true
		}
	}
	if got := states(b.run(t)); got[1] != Winner {
		t.Errorf("%v after %v", got, b.steps)
	}
}

func TestWholeRunsOfOthersRuleOutThoseFurtherFromALimit(t *testing.T) {
	b, figures := bench{}, []float64{}
	for id := range 20 {
		b.short, figures = append(b.short, 1+float64(id)/10), append(figures, 3.7-float64(id)/10)
	}
	b.alter = limited(figures, figures)
	result := b.run(t)
	if slices.ContainsFunc(states(result), func(s State) bool { return s != Rejected }) ||
		b.wholeRuns() != witnessesWithout || result.NearestMiss != 19 {
		t.Errorf("%d whole runs give %+v", b.wholeRuns(), result)
	}

	figures[19] = 0.5
	b = bench{short: b.short, alter: b.alter}
	if got := states(b.run(t)); got[19] != Winner || slices.Contains(got, Unconfirmed) || b.wholeRuns() != 1+witnessesWithWinner {
		t.Errorf("with one that passes, %d whole runs give %v", b.wholeRuns(), got)
	}
}

func TestASearchIsNeverDearerThanTheWholePlanForEach(t *testing.T) {
	for seed := range uint64(50) {
		for _, shortS := range []float64{6, 15, 20, 25, 30, 45, 58} {
			for _, short := range [][]float64{{1, 1, 1, 1, 1, 1}, {1, 1.8, 2.5, 3.5, 5, 7}} {
				random := rand.New(rand.NewPCG(seed, 0))
				b := bench{short: short, shortS: shortS, wholeS: 60, alter: func(trial *Trial) { trial.Value *= math.Exp(0.1 * random.NormFloat64()) }}
				if got := states(b.run(t)); b.spent > 6*60 || !slices.Contains(got, Winner) {
					t.Fatalf("seed %d, short runs of %v s: %v after %v s: %v", seed, shortS, got, b.spent, b.steps)
				}
			}
		}
	}
}

func TestOneSpoiltRunDecidesNothingHoweverLongShortRunsTake(t *testing.T) {
	for _, short := range [][]float64{{2, 1}, {2, 1, 3}, {2, 3, 4, 1, 5, 6}} {
		for shortS := 6.0; shortS < 60; shortS++ {
			best := slices.Index(short, 1)
			b := bench{short: short, shortS: shortS, wholeS: 60, alter: on(best, false, 1, func(trial *Trial) { trial.Value *= 3 })}
			if got := states(b.run(t)); got[best] != Winner || b.spent > 60*float64(len(short)) {
				t.Errorf("short runs of %v s: %v after %v s: %v", shortS, got, b.spent, b.steps)
			}
		}
	}
}

func TestOnlyAPlainGuessSkipsTheShortRuns(t *testing.T) {
	r := Race{Size: 6, Order: []int{0, 1, 2, 3, 4, 5}}
	for clock, want := range map[Time]int{
		{Short: 30, Whole: 60, Guessed: true}: 1,
		{Short: 50, Whole: 60, Guessed: true}: Whole,
		{Short: 30, Whole: 60}:                Whole,
	} {
		if step, _, _ := r.Next(nil, clock); step.Round != want {
			t.Errorf("%+v begins with round %d, want %d", clock, step.Round, want)
		}
	}
}

func TestASearchStopsAtATie(t *testing.T) {
	b := bench{short: []float64{1, 1, 1, 1, 1, 1}, wholeS: 1000}
	if got := states(b.run(t)); slices.Contains(got, Beaten) || len(b.trials) > 3*6+1 {
		t.Errorf("%v after %d runs", got, len(b.trials))
	}
}

func TestALargeGridLeavesTimeToConfirm(t *testing.T) {
	b := bench{budget: 120}
	for id := range 200 {
		b.short = append(b.short, 1+float64(id*37%200)/100)
	}
	got := states(b.run(t))
	if tested := slices.Index(got, Untested); !slices.Contains(got, Winner) || tested < 20 || b.spent > b.budget {
		t.Errorf("%d tested in %v s: %v", tested, b.spent, got)
	}
}

func TestOnlyAPassWithEvidenceEverWins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := bench{
			short:  rapid.SliceOfN(rapid.SampledFrom([]float64{1, 1.01, 1.1, 3, 0, -1}), 1, 6).Draw(t, "values"),
			budget: rapid.SampledFrom([]float64{0, 5, 25, 90}).Draw(t, "budget"),
			total:  rapid.Bool().Draw(t, "total"),
		}
		cuts := 0
		b.alter = func(trial *Trial) {
			switch rapid.IntRange(0, 9).Draw(t, "event") {
			case 3:
				trial.Fault, trial.Warm, trial.Passed = Rejected, rapid.Bool().Draw(t, "warm"), false
			case 4:
				trial.Disturbed, trial.Limits = true, []Limit{{Name: "ttft", Over: 0.3, Final: true}}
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
				return trial.Candidate == s.Candidate && trial.Passed && !trial.Cut && trial.Out == "" && trial.Value == s.Whole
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
	if !slices.Equal(slices.Sorted(slices.Values(order)), ids) || slices.Equal(order, Spread(ids, levels, 2)) ||
		!slices.Equal(order, Spread(ids, levels, 1)) {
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
