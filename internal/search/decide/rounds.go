package decide

import (
	"slices"

	"edgesoak/internal/analysis/versus"
)

// need is why a candidate should have another short run.
type need int

const (
	// closeCall is a candidate that cannot yet be told from the leader.
	closeCall need = iota + 1
	// yardstick is one that others are measured against: the leader, or the plan's own set-up.
	yardstick
	// secondTry is one whose place rests on a single run, which may have been an accident.
	secondTry
)

// affords reports whether there is time for a need. A second try can prevent a wrong winner, so only a budget denies it.
func (k *ranking) affords(n need, t Time) bool {
	switch n {
	case closeCall:
		return t.saves(t.Short+t.Whole, closeCallShare, k.setUps())
	case yardstick:
		return t.saves(t.Short+t.Whole, nearlyAllShare, k.setUps()) || t.Short < quickS
	}
	return n == secondTry
}

// nextOfLaterRounds returns the next short run, unless it is time for the whole plan.
func (k *ranking) nextOfLaterRounds(queue []*candidate, t Time) (step Step, more bool) {
	round, last, reserve := 0, 0, t.reserve()
	for _, trial := range k.trials {
		if trial.Round == Whole {
			reserve, last = min(reserve, t.Whole), Whole // it is now enough to keep the time for one more try
		} else if trial.counts() {
			round, last = max(round, trial.Round), trial.Round
		}
	}
	if !t.fits(t.Short + reserve) {
		return Step{}, false
	}
	if last > 1 {
		// Who runs in a round is settled when it begins, so that all of them are compared.
		before := k.rank(slices.DeleteFunc(slices.Clone(k.trials), func(trial Trial) bool { return trial.Round == last }))
		for _, id := range before.lineUp(before.queue(t), last, t) {
			if c := k.candidates[id]; c.out == "" && (c.last == nil || c.last.Round != last) {
				return k.step(id, last), true
			}
		}
	}
	if next := k.lineUp(queue, round+1, t); len(next) > 0 {
		return k.step(next[0], round+1), true
	}
	return Step{}, false
}

// lineUp lists who runs in a further round. Each round has the opposite order of the one before.
func (k *ranking) lineUp(queue []*candidate, round int, t Time) []int {
	var leader *candidate
	if len(queue) > 0 && queue[0].doubt == nil && known(queue[0].score) {
		leader = queue[0]
	}
	needs := k.secondTries(leader)
	for place, c := range queue {
		if leader != nil && c != leader && k.challenges(c, leader, place) {
			if len(c.shorts) == 1 {
				needs[c.id] = secondTry
			}
			needs[c.id] = max(needs[c.id], closeCall)
		}
	}
	if own := k.candidates[k.Own]; own.out == "" && len(own.wholes) == 0 && len(own.shorts) < 2 && leader != nil && own != leader &&
		(k.Own == k.Size || slices.Contains(k.Order, k.Own)) {
		needs[k.Own] = max(needs[k.Own], yardstick) // the headline compares with it
	}

	order := slices.Clone(k.Order)
	if k.Own == k.Size {
		order = slices.Insert(order, len(order)/2, k.Own)
	}
	if round%2 == 0 {
		slices.Reverse(order)
	}
	left := func(id int) bool { return !k.affords(needs[id], t) }
	if leader != nil && len(leader.shorts) < mostShortRuns && slices.ContainsFunc(order, func(id int) bool { return !left(id) }) {
		needs[leader.id] = max(needs[leader.id], yardstick)
	}
	return slices.DeleteFunc(order, left)
}

// secondTries finds those whose place rests on one run, which a pause or another process may have spoilt.
func (k *ranking) secondTries(leader *candidate) map[int]need {
	needs := map[int]need{}
	// toBeat is the score with which a candidate would come first.
	toBeat, hasBest := 0.0, leader != nil || k.winner != nil
	if leader != nil {
		toBeat = leader.score
	} else if k.winner != nil {
		toBeat = k.wholeCost(k.winner) - k.forecast.shift
	}
	var byOthers map[int]float64
	asked := false
	for _, c := range k.candidates[:k.Size] {
		if !k.open(c) || len(c.wholes) > 0 || len(c.shorts) == 0 || len(c.shorts) >= mostShortRuns {
			continue
		}
		allDisturbed := k.quiet && !slices.ContainsFunc(c.shorts, func(trial *Trial) bool { return !trial.Disturbed })
		switch {
		case c.last.Fault != "":
			needs[c.id] = secondTry
		case c == leader, len(c.shorts) > 2, len(c.shorts) == 2 && c.scored != 1 && !allDisturbed:
		case len(c.shorts) == 2 && !allDisturbed && known(c.shorts[0].Value) && known(c.shorts[1].Value):
			// The second try has shown that one of the two was an accident.
		case !known(c.score), c.doubt != nil && (!hasBest || c.score < toBeat+warming):
			needs[c.id] = secondTry // without it, this would cost a whole run
		case !hasBest:
		case allDisturbed:
			needs[c.id] = secondTry
		case c.score > toBeat+warming:
			// In a large grid, the runs of its neighbours can stand in for a second try.
			if !asked {
				byOthers, asked = k.bestByOthers(), true
			}
			if best, said := byOthers[c.id]; !said || best < toBeat {
				needs[c.id] = secondTry
			}
		}
	}
	return needs
}

// challenges reports whether more short runs of c could show that it is better than the leader.
func (k *ranking) challenges(c, leader *candidate, place int) bool {
	runs := len(c.shorts)
	if c.doubt != nil || !known(c.score) || len(c.wholes) > 0 || runs >= mostShortRuns {
		return false
	}
	// Where many are alike, each round takes half as many.
	if runs > 1 && place >= max(4, k.Size>>(runs-1)) {
		return false
	}
	gap := versus.Gap{Size: k.expected(c) - k.expected(leader), Noise: k.shortGap(c, leader).Noise}
	if runs == 1 {
		gap.Size -= warming
	}
	return gap.MayBeBetter()
}
