package decide

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/versus"
)

// point is the objective of one short run, as a cost.
type point struct {
	c     *candidate
	round int
	cost  float64
}

// usualNoise stands in for the noise of one run until runs have been repeated.
func (k *ranking) usualNoise() versus.Noise {
	if k.Repeatable {
		return versus.Noise{Variance: 0.003 * 0.003, Freedom: versus.Usual.Freedom}
	}
	return versus.Usual
}

// points lists the short runs that have a figure. A pause or another process can only
// make a run worse, so a run far worse than the same candidate's best is left out.
func (k *ranking) points() []point {
	const farDeviations = 3
	var points []point
	best := make([]float64, len(k.candidates))
	// The median step between repeats is about the deviation of a gap, and a few bad runs do not move it.
	usualStep := k.usualNoise().Between(1, 1).Deviation()
	steps := []float64{usualStep, usualStep}
	for _, c := range k.candidates {
		best[c.id] = math.Inf(1)
		for _, trial := range c.shorts {
			if !known(trial.Value) {
				continue
			}
			cost := k.scale.Cost(trial.Value)
			if !math.IsInf(best[c.id], 1) {
				steps = append(steps, 1.5*math.Abs(cost-points[len(points)-1].cost))
			}
			points, best[c.id] = append(points, point{c, trial.Round, cost}), min(best[c.id], cost)
		}
	}
	slices.Sort(steps)
	far := farDeviations * max(usualStep, steps[(len(steps)-1)/2])
	return slices.DeleteFunc(points, func(p point) bool { return p.cost-best[p.c.id] > far+warming })
}

// warming is how much worse a run may be only because the board has warmed up since the search began.
const warming = 0.05

// fitScores takes each figure as its candidate's score plus an effect of its round,
// by least squares. So a board that warms up from round to round favours nobody.
func (k *ranking) fitScores() {
	points, rounds := k.points(), 0
	for _, p := range points {
		p.c.scored, rounds = p.c.scored+1, max(rounds, p.round)
	}
	inRound, effects := make([]float64, rounds+1), make([]float64, rounds+1)
	for _, p := range points {
		inRound[p.round]++
	}
	for range 20 {
		for _, p := range points {
			p.c.score = 0
		}
		for _, p := range points {
			p.c.score += (p.cost - effects[p.round]) / float64(p.c.scored)
		}
		clear(effects)
		for _, p := range points {
			// The added 1 keeps a round of one or two runs from explaining them away.
			effects[p.round] += (p.cost - p.c.score) / (inRound[p.round] + 1)
		}
	}

	var squares, freedom float64
	for _, p := range points {
		residual := p.cost - p.c.score - effects[p.round]
		squares, freedom = squares+float64(residual*residual), freedom+1-1/float64(p.c.scored)
	}
	for round := 2; round <= rounds; round++ {
		freedom -= inRound[round] / (inRound[round] + 1)
	}
	k.noise = k.usualNoise().Pooled(versus.Residual(squares, freedom))
}
