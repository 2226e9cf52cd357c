// Package landscape simulates the candidates of a search on a virtual clock, so
// that ways of searching can be tried on a board whose best set-up is known.
package landscape

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"edgesoak/internal/search/decide"
)

// Size is the number of candidates: every combination of Levels.
const Size = 48

// Levels is the number of values of each setting.
var Levels = []int{3, 4, 2, 2}

// What things take, in seconds. The short run is what a search makes of a
// one-hour plan, and the pauses are the longest that it takes.
const (
	PlanS       = 3600
	ShortS      = 200
	LoadS       = 30
	ShortPauseS = 60
	CoolDownS   = 1800
	// QuarterS is a quarter of giving each candidate the whole plan, even with no load and no cool-down.
	QuarterS = Size * PlanS / 4
)

const (
	noise = 0.03
	// Each run's figures rise with the heat of the enclosure, which takes about an hour to follow the load.
	drift, enclosureS = 0.10, 3600
)

// Landscape is one board with its candidates.
type Landscape struct {
	// True is each candidate's objective, to be minimized. The best that is allowed has 1.
	True [Size]float64
	// Hot is each candidate's figure under the plan's limit, as a share of the
	// limit, at the end of the whole plan. Cool is the same in a short run.
	Hot, Cool [Size]float64
	// Spent is the virtual clock.
	Spent float64

	heat   float64 // from 0 to 1
	random *rand.Rand
}

// LevelsOf gives a candidate's value of each setting.
func LevelsOf(candidate int) []int {
	levels := make([]int, len(Levels))
	for i := len(Levels) - 1; i >= 0; i-- {
		levels[i], candidate = candidate%Levels[i], candidate/Levels[i]
	}
	return levels
}

// New makes a landscape that spans 3 to 1, with runners-up 2, 5 and 8 % behind
// the best. A still better one breaks the limit: with an odd seed, only when hot.
// Each setting has an effect of its own, so good candidates are neighbours.
func New(seed uint64) *Landscape {
	l := &Landscape{random: rand.New(rand.NewPCG(seed, 1))}
	var merit [Size]float64
	for setting, count := range Levels {
		for level := range count {
			effect := l.random.NormFloat64()
			for id := range Size {
				if LevelsOf(id)[setting] == level {
					merit[id] += effect + 0.25*l.random.NormFloat64()
				}
			}
		}
	}
	ids := l.random.Perm(Size)
	slices.SortFunc(ids, func(a, b int) int { return cmp.Compare(merit[a], merit[b]) })
	front := []float64{0.9, 1, 1.02, 1.05, 1.08}
	for rank, id := range ids {
		if rank < len(front) {
			l.True[id] = front[rank]
		} else {
			l.True[id] = 1.1 * math.Pow(3/1.1, float64(rank-len(front))/float64(Size-1-len(front)))
		}
		l.Cool[id] = 0.4 + 0.35*l.random.Float64()
		l.Hot[id] = l.Cool[id] * 1.15
	}
	l.Cool[ids[0]], l.Hot[ids[0]] = 1.2, 1.38
	if seed%2 == 1 {
		l.Cool[ids[0]] = 0.8
	}
	return l
}

// Good reports whether a candidate is allowed, and within 3 % of the best.
func (l *Landscape) Good(candidate int) bool {
	return !l.Forbidden(candidate) && l.True[candidate] <= 1.03
}

// Forbidden reports whether a candidate clearly breaks the limit.
func (l *Landscape) Forbidden(candidate int) bool { return l.Hot[candidate] > 1.1 }

func (l *Landscape) pass(seconds, load float64) {
	l.Spent += seconds
	l.heat = load + (l.heat-load)*math.Exp(-seconds/enclosureS)
}

func (l *Landscape) read(value float64) float64 { return value * (1 + noise*l.random.NormFloat64()) }

// Run makes a run, and moves the clock on.
func (l *Landscape) Run(step decide.Step) decide.Trial {
	id := step.Candidate
	trial := decide.Trial{Candidate: id, Round: step.Round}
	if step.Round == decide.Whole {
		l.pass(CoolDownS, 0)
		trial.Value = l.read(l.True[id] * (1 + drift*l.heat))
		l.pass(LoadS+PlanS, 1)
		if trial.Passed = l.read(l.Hot[id]) <= 1; !trial.Passed {
			trial.Out, trial.Reason = decide.Rejected, "it broke the limit"
		}
		return trial
	}
	l.pass(ShortPauseS, 0)
	warmth := 1 + drift*l.heat
	over := l.read(l.Cool[id]*warmth) - 1
	trial.Value, trial.Limits = l.read(l.True[id]*warmth), []decide.Limit{{Name: "limit", Over: over, Surely: over}}
	l.pass(LoadS+ShortS, 1)
	return trial
}

// Time is the clock as a search sees it.
func (l *Landscape) Time(budgetS float64) decide.Time {
	return decide.Time{Spent: l.Spent, Budget: budgetS, Screen: ShortPauseS + LoadS + ShortS, Whole: CoolDownS + LoadS + PlanS, LeastWhole: CoolDownS + LoadS + PlanS}
}

// Search runs edgesoak's own search, and returns its winner or -1.
func (l *Landscape) Search(seed uint64, budgetS float64) (winner int, result decide.Result) {
	ids := make([]int, Size)
	for id := range ids {
		ids[id] = id
	}
	r := decide.Race{Size: Size, Levels: LevelsOf, Own: l.random.IntN(Size), Order: decide.Spread(ids, LevelsOf, int64(seed))}
	var trials []decide.Trial
	for {
		step, more, _ := r.Next(trials, l.Time(budgetS))
		if !more {
			break
		}
		trials = append(trials, l.Run(step))
	}
	if result = r.Result(trials); result.Standings[0].State != decide.Winner {
		return -1, result
	}
	return result.Standings[0].Candidate, result
}
