package decide

import (
	"cmp"
	"slices"

	"edgesoak/internal/analysis/versus"
)

// Step is a run to make.
type Step struct {
	Candidate int
	Round     int // from 1, or Whole
	// Rested asks for a board that has cooled fully, since its heat may have failed this candidate's last run.
	Rested bool
}

func (k *ranking) step(id, round int) Step {
	last := k.candidates[id].last
	return Step{Candidate: id, Round: round, Rested: last != nil && last.Warm}
}

// Next returns the run to make after these trials, or false if there is none to
// make. outOfTime then says whether more budget would have been used.
func (r *Race) Next(trials []Trial, t Time) (step Step, more, outOfTime bool) {
	k := r.rank(trials)
	if k.undecided() >= mostUndecided {
		return Step{}, false, false
	}
	// With a winner in hand, a run is only started if it is likely to finish.
	wholeFits := t.fits(t.Whole) || k.winner == nil && t.fits(t.LeastWhole)
	if k.skipsShortRuns(t) {
		id, left := k.nextWithoutShortRuns()
		return k.step(id, Whole), left && wholeFits, left && !wholeFits
	}

	fresh := slices.DeleteFunc(slices.Clone(r.Order), func(id int) bool { return k.candidates[id].last != nil })
	if id, more := k.nextOfFirstRound(fresh, t); more {
		return k.step(id, 1), true, false
	}
	t.owed = k.owed(t)
	queue := k.queue(t)
	if step, more := k.nextOfLaterRounds(queue, t); more {
		return step, true, false
	}
	hopeful := len(queue) > 0 && queue[0].doubt == nil
	switch {
	case len(fresh) > 0 && !hopeful && t.fits(t.Short+t.Whole):
		return k.step(k.promising(fresh), 1), true, false
	case len(queue) > 0 && wholeFits:
		return k.step(queue[0].id, Whole), true, false
	case len(fresh) > 0 && (k.winner != nil && t.fits(t.Short) || k.winner == nil && len(queue) == 0 && t.fits(0)):
		return k.step(k.promising(fresh), 1), true, false
	}
	return Step{}, false, len(queue) > 0 || len(fresh) > 0
}

// setUps counts those that would each run the whole plan if there were no search.
func (k *ranking) setUps() int {
	if k.Own == k.Size {
		return len(k.Order) + 1
	}
	return len(k.Order)
}

// leastWholes is how many candidates need the whole plan if all goes well. See [ranking.mayBeatWinner] for a total.
func (k *ranking) leastWholes() int {
	if k.Total {
		return 2
	}
	return 1
}

// owed is the time of the runs that cannot be refused later, beyond the next of the whole plan. Any candidate
// with one short run may yet need its second try, since the leader can change.
func (k *ranking) owed(t Time) (seconds float64) {
	wholes := k.leastWholes() - 1
	for _, c := range k.candidates[:k.Size] {
		if wholes -= len(c.wholes); k.open(c) && len(c.shorts) == 1 && len(c.wholes) == 0 {
			seconds += t.Short
		}
	}
	return seconds + float64(float64(max(wholes, 0))*t.Whole)
}

// skipsShortRuns is settled by the first run at the latest, and then stays as it is.
func (k *ranking) skipsShortRuns(t Time) bool {
	counted := 0
	for _, c := range k.candidates {
		if len(c.wholes) > 0 && len(c.shorts) == 0 {
			return true
		}
		counted += len(c.shorts) + len(c.wholes)
	}
	return counted <= 1 && len(k.Order) > 0 && !t.worthShortRuns(k.setUps(), k.leastWholes())
}

// nextWithoutShortRuns gives each set-up the whole plan in turn. Second tries come last.
func (k *ranking) nextWithoutShortRuns() (id int, left bool) {
	var open []*candidate
	for _, id := range k.Order {
		if k.open(k.candidates[id]) {
			open = append(open, k.candidates[id])
		}
	}
	if own := k.candidates[k.Size]; k.Own == k.Size && own.last == nil && k.winner != nil {
		open = append(open, own)
	}
	if len(open) == 0 {
		return 0, false
	}
	runs := func(c *candidate) int { return len(c.shorts) + len(c.wholes) }
	return slices.MinFunc(open, func(a, b *candidate) int { return runs(a) - runs(b) }).id, true
}

// nextOfFirstRound gives each candidate a short run, as far as the budget goes.
func (k *ranking) nextOfFirstRound(fresh []int, t Time) (id int, more bool) {
	switch {
	case len(fresh) == 0 || slices.ContainsFunc(k.trials, func(trial Trial) bool { return trial.Round != 1 }):
	case t.triesAnother(len(fresh), spreadShare):
		return fresh[0], true
	case t.triesAnother(len(fresh), firstRoundShare):
		return k.promising(fresh), true
	}
	return 0, false
}

// queue lists the candidates that are to get the whole plan, the most hopeful first.
func (k *ranking) queue(t Time) []*candidate {
	var rejected, passed, queue []*candidate
	for _, c := range k.candidates {
		if c.passed() {
			passed = append(passed, c)
		} else if c.whole() != nil && c.out != "" {
			rejected = append(rejected, c)
		}
	}
	type place struct {
		tier int
		cost float64
	}
	places := map[*candidate]place{}
	for _, c := range k.candidates {
		if !k.open(c) || c.last == nil || k.winner != nil && !k.mayBeatWinner(c, t) {
			continue
		}
		switch queue = append(queue, c); {
		case c.doubt != nil:
			places[c] = place{3, c.doubt.expectedOver}
		case !known(c.score):
			places[c] = place{2, 0}
		case k.explains(rejected, passed, c):
			places[c] = place{1, k.expected(c)}
		default:
			places[c] = place{0, k.expected(c)}
		}
	}
	slices.SortStableFunc(queue, func(a, b *candidate) int {
		return cmp.Or(places[a].tier-places[b].tier, cmp.Compare(places[a].cost, places[b].cost))
	})
	return queue
}

// mayBeatWinner reports whether c's short runs promise more than the winner's whole run gave.
func (k *ranking) mayBeatWinner(c *candidate, t Time) bool {
	// A total from one whole run cannot show whether its set-up slowed down. A second one can.
	if !known(c.score) || k.Total && len(k.forecast.held)+len(k.forecast.worsened) == 1 {
		return true
	}
	gap := k.againstWinner(c, k.expected(c))
	if gap.Size > -versus.SmallestShare {
		return false
	}
	likely := -gap.Size > gap.Noise.Deviation() || c.score < k.winner.score-versus.SmallestShare
	if likely && t.saves(t.Whole, nearlyAllShare, k.setUps()) {
		return true
	}
	// Only a winner that has plainly wilted is worth more time than the whole plan for each would have taken.
	const halfAsMuchAgain = 0.4
	t.owed = 0 // a clearly better candidate comes before second tries that may never be needed
	return gap.Decide(1) == versus.Better && (t.saves(t.Whole, 1, k.setUps()) || -gap.Size > halfAsMuchAgain || t.Short < quickS)
}
