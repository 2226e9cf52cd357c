// Package landscape simulates the candidates of a search on a virtual clock, so
// that ways of searching can be tried on a board whose best set-up is known.
package landscape

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Size is the number of candidates: every combination of Levels.
const Size = 48

// Levels is the number of values of each setting.
var Levels = []int{3, 4, 2, 2}

// Trouble is a way in which a board misleads a search.
type Trouble string

// The troubles. A board has each with its chance in [Troubles], whatever others it has.
const (
	// Dependent settings act in pairs, so that a good candidate's neighbours need not be good.
	Dependent Trouble = "settings that depend on each other"
	// Wilting set-ups are 10 to 200 % worse in the whole plan than in a short run.
	Wilting Trouble = "set-ups that wilt late"
	// InheritedHeat raises the limit's figure by up to 40 % in a short run, and 20 % in a whole one.
	InheritedHeat Trouble = "inherited heat"
	// Pauses make one short run in 20 up to three times worse, and leave no sign. One whole run in 30 suffers too, and shows it.
	Pauses Trouble = "pauses"
	// MixedPrompts make short runs unlike the plan, in the objective and in the limit.
	MixedPrompts Trouble = "mixed prompts"
	// RigFaults cut one run in 30 off, and keep one server in 30 from starting.
	RigFaults Trouble = "rig faults"
	// TightLimit is broken by all but three candidates at most, and sometimes by all.
	TightLimit Trouble = "a tight limit"
)

// Troubles gives the share of the boards that have each.
var Troubles = []struct {
	Trouble
	Chance float64
}{{Dependent, 0.5}, {Wilting, 0.3}, {InheritedHeat, 0.3}, {Pauses, 0.5}, {MixedPrompts, 0.3}, {RigFaults, 0.3}, {TightLimit, 0.15}}

// Landscape is one board with its candidates.
type Landscape struct {
	Has map[Trouble]bool
	// True is each candidate's objective in the whole plan, to be minimized. Early is the same in a short run.
	True, Early [Size]float64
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
// Its troubles then change that.
func New(seed uint64) *Landscape {
	l := &Landscape{Has: map[Trouble]bool{}, random: rand.New(rand.NewPCG(seed, 1))}
	for _, t := range Troubles {
		l.Has[t.Trouble] = l.random.Float64() < t.Chance
	}
	ids := l.byMerit()
	front := []float64{0.9, 1, 1.02, 1.05, 1.08}
	for rank, id := range ids {
		if rank < len(front) {
			l.True[id] = front[rank]
		} else {
			l.True[id] = 1.1 * math.Pow(3/1.1, float64(rank-len(front))/float64(Size-1-len(front)))
		}
		l.Cool[id] = l.between(0.4, 0.75)
		l.Hot[id] = l.Cool[id] * 1.15
	}
	l.Early = l.True
	l.Cool[ids[0]], l.Hot[ids[0]] = 1.2, 1.38
	if seed%2 == 1 {
		l.Cool[ids[0]] = 0.8
	}
	if l.Has[TightLimit] {
		l.tighten()
	}
	if l.Has[Wilting] {
		l.wilt(ids)
	}
	if l.Has[MixedPrompts] {
		l.mixPrompts()
	}
	return l
}

func (l *Landscape) between(least, most float64) float64 {
	return least * math.Pow(most/least, l.random.Float64())
}

// byMerit lists the candidates, best first. Each value of a setting has an effect of its own.
func (l *Landscape) byMerit() []int {
	var effects [4][4]float64
	var pairs [4][4][4]float64 // of each setting's value with the next setting's
	for setting := range effects {
		for level := range effects[setting] {
			effects[setting][level] = l.random.NormFloat64()
			for other := range pairs[setting][level] {
				pairs[setting][level][other] = l.random.NormFloat64()
			}
		}
	}
	var merit [Size]float64
	for id := range Size {
		levels := LevelsOf(id)
		for setting, level := range levels {
			merit[id] += effects[setting][level] + 0.25*l.random.NormFloat64()
			if l.Has[Dependent] {
				merit[id] += pairs[setting][level][levels[(setting+1)%len(levels)]]
			}
		}
	}
	ids := l.random.Perm(Size)
	slices.SortFunc(ids, func(a, b int) int { return cmp.Compare(merit[a], merit[b]) })
	return ids
}

// tighten lets up to three candidates pass, with a margin of 10 to 20 %.
func (l *Landscape) tighten() {
	passing := l.random.IntN(4)
	for i, id := range l.random.Perm(Size) {
		if l.Hot[id] = l.between(1.15, 2.5); i < passing {
			l.Hot[id] = l.between(0.8, 0.9)
		}
		l.Cool[id] = l.Hot[id] / l.between(1, 1.15)
	}
}

// wilt spoils either three of the six best, or all that share one value with the best.
func (l *Landscape) wilt(ids []int) {
	if l.random.IntN(2) == 0 {
		for _, rank := range l.random.Perm(6)[:3] {
			l.True[ids[rank]] *= l.between(1.1, 3)
		}
		return
	}
	setting, factor := l.random.IntN(len(Levels)), l.between(1.1, 3)
	for id := range Size {
		if LevelsOf(id)[setting] == LevelsOf(ids[1])[setting] {
			l.True[id] *= factor
		}
	}
}

// mixPrompts gives short runs prompts that are longer or shorter than the plan's.
// That moves every candidate's figures, and those of some a little more than others'.
func (l *Landscape) mixPrompts() {
	objective, limit := l.between(0.8, 1.5), l.between(0.8, 2.5)
	for id := range Size {
		l.Early[id] *= objective * (1 + 0.01*l.random.NormFloat64())
		l.Cool[id] *= limit * (1 + 0.05*l.random.NormFloat64())
	}
}

// Best is the objective of the best candidate that keeps the limit. It is infinite if none does.
// Every candidate either keeps the limit or breaks it by at least 10 %.
func (l *Landscape) Best() float64 {
	best := math.Inf(1)
	for id := range Size {
		if !l.Forbidden(id) {
			best = min(best, l.True[id])
		}
	}
	return best
}

// Right reports whether a search's winner keeps the limit and is within 3 % of
// the best. No winner, which is -1, is right only if nothing keeps the limit.
func (l *Landscape) Right(winner int) bool {
	if winner < 0 {
		return math.IsInf(l.Best(), 1)
	}
	return !l.Forbidden(winner) && l.True[winner] <= 1.03*l.Best()
}

// Forbidden reports whether a candidate breaks the limit.
func (l *Landscape) Forbidden(candidate int) bool { return l.Hot[candidate] > 1 }
