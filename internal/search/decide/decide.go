// Package decide chooses which candidate of a search to run next, and says how
// they stand. It reads no clock and no file, and keeps no state: every answer
// follows from the runs so far. So a search can go on after a reboot, and its
// report can be worked out again anywhere.
//
// Short runs put the candidates in a queue, and the first in the queue gets the
// whole plan. A short run can be wrong in many ways, so it rules a candidate out
// only on evidence that a whole run could not overturn. Whether one figure is
// better than another is left to package versus.
package decide

import (
	"math"

	"edgesoak/internal/analysis/metrics"
)

// Race is what is fixed about a search. Candidates are numbered from 0.
type Race struct {
	// Order lists every candidate that may run, in the order of the first round.
	Order []int
	// Levels gives a candidate's value of each setting, as an index.
	Levels func(candidate int) []int
	// Size is the number of candidates, those that cannot run included.
	Size int
	// Own is the plan's own set-up. If it is no candidate it is Size, and runs only for comparison.
	Own int

	// The rest describes the objective.
	Maximize bool
	Unit     metrics.Unit
	// Repeatable is set for a figure that hardly differs from run to run, such as memory.
	Repeatable bool
	// Total is set for a figure that grows with a run's length, such as energy_j.
	Total bool
}

// Whole stands in place of a round for a run of the whole plan.
const Whole = 0

// Trial is what one run showed.
type Trial struct {
	Candidate int
	Round     int // from 1, or Whole
	// Value is the objective. It is NaN when the run has no sound evidence for it.
	Value float64
	// Passed is set when the whole plan accepted the candidate.
	Passed bool
	// Cut is set when the run did not finish. It then shows nothing but Out or Fault.
	Cut bool
	// Out is Rejected or Failed when this run alone rules the candidate out.
	Out State
	// Fault is like Out, but may have been an accident. It takes two to rule the candidate out.
	Fault State
	// Warm marks a Fault that the heat of earlier runs can explain. It is not counted.
	Warm bool
	// Disturbed is set when the record shows that something other than the candidate slowed the run.
	Disturbed bool
	// Reason says why it is out, did not pass or has no value.
	Reason string
	Limits []Limit
}

// counts is false for a run that was stopped or lost, which is simply made again.
func (t Trial) counts() bool { return !t.Cut || t.Out != "" || t.Fault != "" }

// Limit is how a run did against one criterion.
type Limit struct {
	// Name is the same in a short run and in the whole plan.
	Name string
	// Over is by how much the figure broke the bound, and is 0 or less if it held. 0.01 is about 1 %, or 1 °C.
	Over float64
	// Final marks a breach that a longer run cannot make up for, such as that of a maximum.
	Final bool
	// Text words the figure and its bound, and Remedy says what to try.
	Text, Remedy string
}

// State is how a candidate stands.
type State string

// The states, in the order of a ranking.
const (
	Winner State = "winner"
	Tied   State = "tied"
	// Unconfirmed is a candidate that ran and may be the best, but has not passed the whole plan.
	Unconfirmed State = "unconfirmed"
	Beaten      State = "beaten"
	Rejected    State = "rejected"
	Failed      State = "failed"
	Untested    State = "untested"
)

const (
	// mostShortRuns and mostWholeRuns bound the runs of one candidate.
	mostShortRuns, mostWholeRuns = 7, 3
	// mostUndecided ends a search whose plan keeps giving no verdict.
	mostUndecided = 3
)

func known(value float64) bool { return !math.IsNaN(value) }
