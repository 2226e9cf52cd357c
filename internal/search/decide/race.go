// Package decide decides which candidate of a search to run next, and how they
// stand. It reads no clock and no file, and keeps no state: every answer follows
// from the trials so far. So a search can go on after a reboot, and its report
// can be worked out again anywhere.
//
// Every candidate gets one short run. Those that cannot be told from the leader
// get more, in rounds. The leader then has to pass the whole plan. If it fails,
// the race goes on without it.
package decide

import "math"

// Race is what is fixed about a search. Candidates are numbered from 0.
type Race struct {
	// Order lists every candidate that may run, in the order of the first round.
	Order []int
	// Levels gives a candidate's value of each setting, as an index.
	Levels func(candidate int) []int
	// Size is the number of candidates, those that cannot run included.
	Size int
	// Own is the plan's own set-up. If it is no candidate it is Size, and runs only for comparison.
	Own      int
	Maximize bool
	// Hot is set when the whole plan takes the objective on a board that has
	// warmed up, which a short run cannot.
	Hot bool
}

// Whole stands in place of a round for a run of the whole plan.
const Whole = 0

// Trial is what one run showed.
type Trial struct {
	Candidate int
	Round     int // from 1, or Whole
	// Value is the objective. It is NaN when the run has no sound evidence for it.
	Value float64
	// Out is Rejected or Failed when this run alone rules the candidate out.
	Out State
	// Passed is set when the whole plan accepted the candidate.
	Passed bool
	// Cut is set when the run did not finish. It then shows nothing but Out.
	Cut bool
	// Reason says why it is out, did not pass or has no value.
	Reason string
	Limits []Limit
}

// Limit is how a short run did against one criterion. Its figures are shares of
// the bound, and are above 0 for a breach.
type Limit struct {
	Name string
	// Over is by how much the figure broke the bound.
	Over float64
	// Surely is the same for a figure that allows for how few requests there were.
	Surely float64
	// Text words the figure and its bound.
	Text string
}

// State is how a candidate stands.
type State string

// The states, in the order of a ranking.
const (
	Winner   State = "winner"
	Tied     State = "tied"
	Beaten   State = "beaten"
	Rejected State = "rejected"
	Failed   State = "failed"
	Untested State = "untested"
)

const (
	// sigmas is how many standard errors make a difference clear.
	sigmas = 2.5
	// warming allows for a board that heats up during the first round. A second
	// round in the opposite order takes its place.
	warming = 0.08
	// closeEnough is a lead that is not worth more runs.
	closeEnough = 0.02
	// mostScreens bounds the short runs of one candidate.
	mostScreens = 7
	// mostFinalists bounds the accepted runs of the whole plan, when the objective needs a hot board.
	mostFinalists = 3
	// mostUndecided ends a search whose plan keeps giving no verdict.
	mostUndecided = 3

	// A short run is out when it is this far beyond a limit: at once, in the mean
	// of two, or in the mean of three that all break it.
	overInOne, overInTwo, overInThree = 0.25, 0.10, 0.05
)

func known(value float64) bool { return !math.IsNaN(value) }
