package decide

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/versus"
)

// forecast is what the runs of the whole plan say of the objective in short runs.
// A shift is a candidate's cost in the whole plan less that in its short runs.
type forecast struct {
	// shift is the most hopeful one that a candidate may have. It is 0 unless one did better than that.
	shift float64
	// worsened did clearly worse in the whole plan than that shift foretold, and held did not.
	worsened, held []*candidate
}

func (k *ranking) shiftOf(c *candidate) float64 {
	if whole := c.whole(); whole == nil || whole.Disturbed && k.quiet {
		return math.NaN()
	}
	return k.wholeCost(c) - c.score
}

func (k *ranking) newForecast() (f forecast) {
	both := slices.DeleteFunc(slices.Clone(k.candidates), func(c *candidate) bool { return !known(k.shiftOf(c)) })
	if k.Total && len(both) > 0 {
		f.shift = math.Inf(1) // a short run's total says nothing of the size of a whole one's
	}
	for _, c := range both {
		f.shift = min(f.shift, k.shiftOf(c))
	}
	for _, c := range both {
		gap := versus.Gap{Size: k.shiftOf(c) - f.shift, Noise: k.noise.Between(1, c.scored)}
		if gap.Exceeds(2*warming, 1) {
			f.worsened = append(f.worsened, c)
		} else {
			f.held = append(f.held, c)
		}
	}
	return f
}

// shortRunsHeld reports whether c's run of the whole plan bore out its short runs.
func (k *ranking) shortRunsHeld(c *candidate) bool { return slices.Contains(k.forecast.held, c) }

// hoped is the best that c can be expected to do in the whole plan, as a cost.
func (k *ranking) hoped(c *candidate) float64 { return c.score + k.forecast.shift }

// expected is like hoped, but allows for the loss that set-ups like c have shown in the whole plan.
func (k *ranking) expected(c *candidate) float64 {
	if !k.explains(k.forecast.worsened, k.forecast.held, c) {
		return k.hoped(c)
	}
	least := math.Inf(1)
	for _, other := range k.forecast.worsened {
		least = min(least, k.shiftOf(other))
	}
	return c.score + least
}

// explains reports whether c is likely to go the way of the bad candidates: each of its
// values is found among them, and that is true of none of the good ones. Whichever
// value was the cause, c then has it, or one that is just as bad.
func (k *ranking) explains(bad, good []*candidate, c *candidate) bool {
	const fewest = 3
	if len(bad) < fewest || k.Levels == nil || c.id == k.Size {
		return false
	}
	madeOfBad := func(c *candidate) bool {
		if c.id == k.Size {
			return false
		}
		for setting, level := range k.Levels(c.id) {
			if !slices.ContainsFunc(bad, func(b *candidate) bool { return b.id < k.Size && k.Levels(b.id)[setting] == level }) {
				return false
			}
		}
		return true
	}
	return madeOfBad(c) && !slices.ContainsFunc(good, madeOfBad)
}

// againstWinner is how far a candidate with this cost in the whole plan would be behind the winner.
func (k *ranking) againstWinner(c *candidate, cost float64) versus.Gap {
	return versus.Gap{Size: cost - k.wholeCost(k.winner), Noise: k.noise.Between(c.scored, 1)}
}
