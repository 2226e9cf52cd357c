package decide

// Time is where a search stands against its budget, in seconds.
type Time struct {
	Spent float64
	// Budget is 0 for none.
	Budget float64
	// Short and Whole are what a short run and a run of the whole plan are
	// expected to take, with their loading and their cool-down.
	Short, Whole float64
	// LeastWhole is the time below which the whole plan cannot finish.
	LeastWhole float64
	// Guessed is set until a run has been timed.
	Guessed bool

	// owed is kept for the runs that may still be needed to avoid a wrong winner.
	owed float64
}

func (t Time) fits(seconds float64) bool { return t.Budget == 0 || t.Spent+seconds <= t.Budget }

// reserve is the time that the short runs leave for the whole plan.
func (t Time) reserve() float64 {
	switch {
	case t.Budget >= 3*t.Whole:
		return 2 * t.Whole // the first to try may fail
	case t.Budget >= t.LeastWhole+t.Short:
		return max(t.LeastWhole, min(t.Whole, t.Budget*3/4))
	}
	return 0
}

// Where the budget cannot hold every candidate, these shares of the time for short
// runs have gone when the evenly spread ones end, and when the first round does.
const spreadShare, firstRoundShare = 0.45, 0.8

// triesAnother reports whether the first round goes on with so many
// candidates left, while it may take a share of the time for short runs.
func (t Time) triesAnother(left int, share float64) bool {
	return t.fits(float64(float64(left)*t.Short)+t.reserve()) || t.Spent+t.Short <= share*(t.Budget-t.reserve())
}

// quickS is a short run that is too quick to be worth saving, in seconds.
const quickS = 5

// worthShortRuns is false when short runs could take longer than a whole run of each candidate.
// Each may need a second try, and then the best one or two need the whole plan: at least so many.
func (t Time) worthShortRuns(candidates, wholes int) bool {
	n, tries := float64(candidates), 2.0
	if t.Guessed {
		tries = 1 // unless the case is plain, one short run is worth its time to find out
	}
	withShortRuns, without := float64(tries*n*t.Short)+float64(max(min(n/2, 2), float64(wholes))*t.Whole), float64(n*t.Whole)
	return n > 1 && withShortRuns < without || t.Short < quickS || !t.fits(without)
}

// saves reports whether the search, with so many seconds more and all that it owes, still takes
// at most a share of the time of running each candidate through the whole plan.
func (t Time) saves(seconds, share float64, candidates int) bool {
	return t.Spent+t.owed+seconds <= share*float64(candidates)*t.Whole
}

// The shares for [Time.saves]. Further rounds only choose among close candidates, and so get less.
const nearlyAllShare, closeCallShare = 0.9, 0.7

// Project returns the runs that a usual search of so many candidates makes: how
// many candidates it tries, its short runs, and its runs of the whole plan.
func (t Time) Project(candidates int) (tried, shorts, wholes int) {
	if !t.worthShortRuns(candidates, 1) {
		return candidates, 0, candidates
	}
	for ; tried < candidates && (tried == 0 || t.triesAnother(candidates-tried, firstRoundShare)); tried++ {
		t.Spent += t.Short
	}
	// Later rounds take about as many runs again.
	for shorts = tried; shorts < 2*tried && t.fits(t.Short+t.reserve()); shorts++ {
		t.Spent += t.Short
	}
	if tried > 0 && t.fits(t.LeastWhole) {
		wholes = 1
	}
	return tried, shorts, wholes
}
