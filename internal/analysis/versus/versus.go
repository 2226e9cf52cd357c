// Package versus decides whether one set-up is better than another, beyond the
// noise. It is the only place that does: compare, the gate, rankings, batches and
// the search all ask it. It reads no clock and no file.
//
// A figure is first put on a [Scale], where it becomes a cost: lower is better.
// The [Gap] between two costs has a [Noise], and [Gap.Decide] gives the answer.
package versus

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// Risk is the chance, for one whole report or search, of seeing a difference where there is none.
const Risk = 0.05

// Result is how A stands against B.
type Result string

// The results.
const (
	Better Result = "better"
	Worse  Result = "worse"
	// Tie means that any difference is too small to matter.
	Tie Result = "tie"
	// Unknown means that the noise could hide a difference that matters. More runs would tell.
	Unknown Result = "not known"
)

// Gap is how far A is from B.
type Gap struct {
	// Size is A's cost less B's. It is below 0 when A is ahead.
	Size  float64
	Noise Noise
}

// Reversed is the gap of B against A.
func (g Gap) Reversed() Gap { return Gap{-g.Size, g.Noise} }

// Interval returns the least and the most that the gap may truly be.
//
// Whoever asks many questions will meet a rare accident. So questions counts all
// that are asked together, such as the figures of a report or the rivals of a
// leader, and their intervals share the [Risk] (Bonferroni's method).
func (g Gap) Interval(questions int) (least, most float64) {
	reach := g.Noise.reach(Risk / float64(max(questions, 1)))
	return g.Size - reach, g.Size + reach
}

// Bounds returns the least and the most that the gap may be, each with a [Risk]
// of its own. They answer a question that has one side, such as "is it at most 10 % worse?".
func (g Gap) Bounds() (least, most float64) {
	reach := g.Noise.reach(2 * Risk)
	return g.Size - reach, g.Size + reach
}

// Decide says how A stands against B. See [Gap.Interval] for questions.
func (g Gap) Decide(questions int) Result {
	least, most := g.Interval(questions)
	beyondNoise := least > 0 || most < 0
	switch {
	case beyondNoise && g.Size <= -SmallestShare:
		return Better
	case beyondNoise && g.Size >= SmallestShare:
		return Worse
	case beyondNoise, least > -SmallestShare && most < SmallestShare:
		return Tie
	}
	return Unknown
}

// MayBeBetter reports whether A could still prove to be ahead by enough to matter.
// When it is false, more runs of A are wasted.
func (g Gap) MayBeBetter() bool {
	least, _ := g.Bounds()
	return least < -SmallestShare
}

// Within reports whether the evidence shows that A is worse by at most the allowance, which is a cost.
// It takes no count of questions: where many figures must all hold, each one more makes a pass harder.
func (g Gap) Within(allowance float64) bool {
	_, most := g.Bounds()
	return most <= allowance
}

// Exceeds reports whether A is worse beyond the noise, and by more than the allowance,
// which takes the place of the smallest difference that matters.
func (g Gap) Exceeds(allowance float64, questions int) bool {
	least, _ := g.Interval(questions)
	return g.Size > allowance && least > 0
}

// reach is the distance from a value that its noise exceeds, to either side, with the given chance.
func (n Noise) reach(chance float64) float64 {
	if !n.Known() {
		return math.Inf(1)
	}
	// The two tails of Student's distribution beyond t hold I_x(f/2, 1/2), at x = f/(f+t²).
	x := mathext.InvRegIncBeta(n.Freedom/2, 0.5, chance)
	return math.Sqrt(n.Freedom * (1 - x) / x * n.Variance)
}
