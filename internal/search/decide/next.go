package decide

import "slices"

// Time is where a search stands against its budget, in seconds.
type Time struct {
	Spent float64
	// Budget is 0 for none.
	Budget float64
	// Screen and Whole are what a short run and a run of the whole plan are
	// expected to take, with their loading and their cool-down.
	Screen, Whole float64
	// LeastWhole is the time below which the whole plan cannot finish.
	LeastWhole float64
}

func (t Time) fits(seconds float64) bool { return t.Budget == 0 || t.Spent+seconds <= t.Budget }

// reserve is the time that the short runs leave for the whole plan.
func (t Time) reserve() float64 {
	switch {
	case t.Budget >= 3*t.Whole:
		return 2 * t.Whole // the first to try may fail
	case t.Budget >= t.LeastWhole+t.Screen:
		return max(t.LeastWhole, min(t.Whole, t.Budget*3/4))
	}
	return 0
}

// Where the budget cannot hold every candidate, these shares of the time for short
// runs have gone when the evenly spread ones end, and when the first round does.
const spreadShare, firstRoundShare = 0.45, 0.8

// screensAnother reports whether the first round goes on with so many
// candidates left, while it may take a share of the time for short runs.
func (t Time) screensAnother(left int, share float64) bool {
	return t.fits(float64(float64(left)*t.Screen)+t.reserve()) || t.Spent+t.Screen <= share*(t.Budget-t.reserve())
}

// Project returns the runs that a usual search of so many candidates makes: in
// its first round, in all its rounds, and of the whole plan.
func (t Time) Project(candidates int) (first, screens, wholes int) {
	for ; first < candidates && (first == 0 || t.screensAnother(candidates-first, firstRoundShare)); first++ {
		t.Spent += t.Screen
	}
	// Later rounds take about two thirds as many runs again.
	for screens = first; first > 1 && screens < first+max(4, first*2/3) && t.fits(t.Screen+t.reserve()); screens++ {
		t.Spent += t.Screen
	}
	if first > 0 && t.fits(t.LeastWhole) {
		wholes = 1
	}
	return first, screens, wholes
}

// Step is a run to make.
type Step struct {
	Candidate int
	Round     int // from 1, or Whole
}

// Next returns the run to make after these trials, or false if there is none to
// make. outOfTime then says whether more budget would have been used.
func (r *Race) Next(trials []Trial, t Time) (step Step, more, outOfTime bool) {
	f := r.ranking(trials)
	finalist := f.finalist()
	fresh := slices.DeleteFunc(slices.Clone(r.Order), func(id int) bool { return !f.open(f.candidates[id]) || len(f.candidates[id].screens) > 0 })
	switch {
	case f.undecided >= mostUndecided:
		return Step{}, false, false
	case len(f.accepted) > 0:
		// With a winner in hand, a run is only started if it is likely to finish.
		if finalist != nil && t.fits(t.Whole) {
			return Step{finalist.id, Whole}, true, false
		}
		if len(fresh) > 0 && t.fits(t.Screen) {
			return Step{f.promising(fresh), 1}, true, false
		}
		return Step{}, false, finalist != nil || len(fresh) > 0
	case finalist == nil && len(fresh) > 0:
		return Step{fresh[0], 1}, t.fits(0), !t.fits(0)
	case finalist == nil:
		return Step{}, false, false
	}
	if step, more := f.nextScreen(trials, fresh, t); more {
		return step, true, false
	}
	return Step{finalist.id, Whole}, t.fits(t.LeastWhole), !t.fits(t.LeastWhole)
}

// nextScreen returns the next short run, unless it is time for the whole plan.
func (f *ranking) nextScreen(trials []Trial, fresh []int, t Time) (step Step, more bool) {
	round, lastRound, reserve := 0, 0, t.reserve()
	for _, trial := range trials {
		if !trial.Cut || trial.Round == Whole {
			round, lastRound = max(round, trial.Round), trial.Round
		}
		if trial.Round == Whole {
			reserve = min(reserve, t.Whole) // it is now enough to keep the time for one more try
		}
	}
	switch {
	case len(fresh) == 0 || round > 1 || lastRound != 1:
	case t.screensAnother(len(fresh), spreadShare):
		return Step{fresh[0], 1}, true
	case t.screensAnother(len(fresh), firstRoundShare):
		return Step{f.promising(fresh), 1}, true
	}
	if lastRound > 1 && t.fits(t.Screen+reserve) {
		earlier := slices.DeleteFunc(slices.Clone(trials), func(trial Trial) bool { return trial.Round == lastRound })
		for _, id := range f.ranking(earlier).lineUp(lastRound) {
			if e := f.candidates[id]; e.out == "" && !slices.ContainsFunc(e.screens, func(screen Trial) bool { return screen.Round == lastRound }) {
				return Step{id, lastRound}, true
			}
		}
	}
	// A round is only worth starting if it can compare two.
	if next := f.lineUp(round + 1); len(next) > 0 && t.fits(float64(2*t.Screen)+reserve) {
		return Step{next[0], round + 1}, true
	}
	return Step{}, false
}

// finalist is the candidate to give the whole plan next, if any.
func (f *ranking) finalist() *candidate {
	winner := f.winner()
	switch {
	case winner == nil && len(f.ranked) > 0:
		return f.ranked[0]
	case winner == nil || !known(winner.score):
		// Short runs gave no figure, so only the whole plan can rank them.
		for _, id := range f.Order {
			if e := f.candidates[id]; f.open(e) && len(e.screens) > 0 {
				return e
			}
		}
	case len(f.ranked) == 0:
	case f.clearlyAhead(f.ranked[0], winner):
		return f.ranked[0] // it was screened after the winner had passed
	case f.Hot && len(f.accepted) < mostFinalists && f.ranked[0].score < f.wholeScore(winner)-f.pairError():
		return f.ranked[0] // it did better cool than the winner did hot, and may suffer less from the heat
	}
	return nil
}

// lineUp lists who runs in a further round. Each round has the opposite order of the one before.
func (f *ranking) lineUp(round int) []int {
	if len(f.ranked) == 0 {
		return nil
	}
	leader := f.ranked[0]
	in := map[int]bool{}
	for rank, e := range f.ranked[1:] {
		if f.challenges(e, leader, rank+1) {
			in[e.id] = true
		}
	}
	// One bad reading must not cost a candidate its place.
	for _, e := range f.candidates {
		if f.open(e) && len(e.screens) == 1 && !known(e.score) {
			in[e.id] = true
		}
	}
	own := f.candidates[f.Own]
	wantsOwn := own.out == "" && own.whole == nil && len(own.screens) < 2
	if needed := len(in) > 0 || leader.suspect && len(leader.screens) < 3 || wantsOwn && round == 2; !needed {
		return nil
	}
	in[leader.id], in[f.Own] = true, in[f.Own] || wantsOwn || own == leader

	order := slices.Clone(f.Order)
	if f.Own == f.Size {
		order = slices.Insert(order, len(order)/2, f.Own)
	}
	if round%2 == 0 {
		slices.Reverse(order)
	}
	return slices.DeleteFunc(order, func(id int) bool { return !in[id] })
}

// challenges reports whether more short runs of e could change who leads.
func (f *ranking) challenges(e, leader *candidate, rank int) bool {
	runs := min(len(e.screens), len(leader.screens))
	gap, doubt := e.score-leader.score, f.doubt(e, leader)
	switch {
	case runs >= mostScreens:
		return false
	case runs == 1:
		// The runner-up always runs again, so that the noise is measured and not guessed.
		return rank == 1 || gap <= doubt
	case rank >= max(4, f.Size>>(runs-1)):
		return false // where many are alike, each round takes half as many
	case runs >= 3:
		gap += closeEnough
	}
	return gap <= doubt
}
