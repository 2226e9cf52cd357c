package capacity

import (
	"math"
	"slices"

	"edgesoak/internal/record/manifest"
)

// RequestsNeeded is how many requests a step must offer before it can hold. It
// is the rule of three: if that many all meet the SLO, the true share is above
// the attainment 95 times in 100.
func RequestsNeeded(step *manifest.Group) int {
	const fewest, forAll = 20, 300
	need := forAll
	if step.Range.Attainment < 1 {
		// The nudge keeps a quotient such as 3 ÷ 0.1 from being rounded up past 30.
		need = int(math.Ceil(3/(1-step.Range.Attainment) - 1e-6))
	}
	// The first request of each client meets an empty queue.
	return max(need, fewest, 3*step.Concurrency)
}

// plannedRequests is how many a step offers in its planned length, at one in eachMS.
func plannedRequests(step *manifest.Group, eachMS float64) float64 {
	n := float64(step.Requests)
	if timed := step.DurationMS / eachMS; step.DurationMS > 0 && (n == 0 || timed < n) {
		n = timed
	}
	return max(n, float64(RequestsNeeded(step)))
}

// PlannedArrivals is how many arrivals a step of an open loop has, unless it ends early or runs on.
func PlannedArrivals(step *manifest.Group) int { return int(plannedRequests(step, 1000/step.Rate)) }

// Tally counts the requests that were offered, and those that missed the SLO or were dropped.
type Tally struct{ Offered, Missed int }

// Keeps reports whether the share that met the SLO is at least the attainment.
func (t Tally) Keeps(attainment float64) bool {
	return t.Offered == 0 || float64(t.Offered-t.Missed)/float64(t.Offered) >= attainment
}

// State is how a step stands.
type State int

// A step goes on until it is over or lost.
const (
	GoesOn State = iota
	Over
	Lost
)

// mostRounds is how many times its length a step may last while its queue grows.
const mostRounds = 3

// Step follows one step while it runs. Its times count from the step's start.
type Step struct {
	Tally
	group  *manifest.Group
	rounds int
	// waits holds every stride-th wait, so that a long step takes no more memory than a short one.
	waits        []float64
	stride, seen int
}

// NewStep takes a step of a range.
func NewStep(step *manifest.Group) *Step { return &Step{group: step, rounds: 1, stride: 1} }

// AddWait takes the time that a request needed, in the order in which they end.
func (s *Step) AddWait(ms float64) {
	const mostKept = 512
	if s.seen++; s.seen%s.stride != 0 {
		return
	}
	if s.waits = append(s.waits, ms); len(s.waits) == mostKept {
		for i := range mostKept / 2 {
			s.waits[i] = s.waits[2*i+1]
		}
		s.waits, s.stride = s.waits[:mostKept/2], 2*s.stride
	}
}

// State says whether to go on. A step is lost once it has more misses than its
// whole length allows. It is over when it has its length and the requests that it
// needs. But if its queue is still growing then, it holds only because it is
// short, and it is given another round.
func (s *Step) State(elapsedMS float64) State {
	g, rounds := s.group, float64(s.rounds)
	eachMS := elapsedMS / float64(max(1, s.Offered))
	if g.Rate > 0 {
		eachMS = 1000 / g.Rate
	}
	whole := max(s.Offered, int(min(rounds*plannedRequests(g, max(eachMS, 1e-3)), math.MaxInt32)))
	if !(Tally{whole, s.Missed}).Keeps(g.Range.Attainment) && s.Offered >= 2*g.Concurrency {
		return Lost
	}
	longEnough := g.Requests > 0 && s.Offered >= s.rounds*g.Requests || g.DurationMS > 0 && elapsedMS >= rounds*g.DurationMS
	switch {
	case !longEnough || s.Offered < s.rounds*RequestsNeeded(g):
		return GoesOn
	case g.Rate > 0 && s.rounds < mostRounds && s.Keeps(g.Range.Attainment) && s.queueGrows():
		s.rounds++
		return GoesOn
	}
	return Over
}

// queueGrows reports whether the median wait rose from each third of the step to the next.
func (s *Step) queueGrows() bool {
	const fewest, rise = 12, 1.1
	n := len(s.waits)
	if n < fewest {
		return false
	}
	var medians [3]float64
	for i := range medians {
		third := slices.Sorted(slices.Values(s.waits[i*n/3 : (i+1)*n/3]))
		medians[i] = third[len(third)/2]
	}
	return medians[1] > rise*medians[0] && medians[2] > rise*medians[1]
}
