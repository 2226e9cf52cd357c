package decide

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/versus"
)

// Standing is how one candidate has done.
type Standing struct {
	Candidate int
	State     State
	Reason    string
	// Short is its objective in the short runs, and Whole that in the whole plan. Each may be NaN.
	Short, Whole float64
	// Passed is set when the whole plan accepted it.
	Passed bool
	// Worsened is set when it did clearly worse in the whole plan than its short runs foretold.
	Worsened bool
	// Broke is the limit that it broke most, or nil.
	Broke *Limit
}

// Result is how a race stands.
type Result struct {
	// Standings are ranked, best first. They include the plan's own set-up, also where that is no candidate.
	Standings []Standing
	// Leader is the best so far while there is no winner, and otherwise -1.
	Leader int
	// NearestMiss is the candidate that came nearest to passing, if there is no winner and no leader. Otherwise it is -1.
	NearestMiss int
}

// Result ranks the candidates by these trials.
func (r *Race) Result(trials []Trial) Result {
	k := r.rank(trials)
	result := Result{Leader: -1, NearestMiss: -1}
	best := k.winner
	if best == nil {
		if queue := k.queue(Time{}); len(queue) > 0 && queue[0].doubt == nil && known(queue[0].score) {
			best, result.Leader = queue[0], queue[0].id
		} else {
			result.NearestMiss = k.nearestMiss()
		}
	}
	costs := make([]float64, len(k.candidates))
	for _, c := range k.candidates {
		if c.id == r.Size && r.Own != r.Size {
			break
		}
		s := Standing{
			Candidate: c.id, Short: k.scale.Value(c.score), Whole: math.NaN(), Passed: c.passed(),
			Worsened: slices.Contains(k.forecast.worsened, c), Broke: c.worstLimit(),
		}
		if costs[c.id] = k.expected(c); c.whole() != nil && known(c.whole().Value) {
			s.Whole, costs[c.id] = c.whole().Value, k.wholeCost(c)
		}
		switch {
		case c == best:
			costs[c.id] = math.Inf(-1)
		case !known(costs[c.id]):
			costs[c.id] = math.Inf(1)
		}
		s.State, s.Reason = k.judge(c, best)
		result.Standings = append(result.Standings, s)
	}
	place := func(s Standing) int {
		return slices.Index([]State{Winner, Tied, Unconfirmed, Beaten, Rejected, Failed, Untested}, s.State)
	}
	slices.SortStableFunc(result.Standings, func(a, b Standing) int {
		return cmp.Or(place(a)-place(b), cmp.Compare(costs[a.Candidate], costs[b.Candidate]))
	})
	return result
}

// nearestMiss takes one that ran the whole plan if it can, since only those figures are sure.
func (k *ranking) nearestMiss() int {
	missed := slices.DeleteFunc(slices.Clone(k.candidates[:k.Size]), func(c *candidate) bool {
		return c.out == Failed || c.worstLimit() == nil
	})
	if len(missed) == 0 {
		return -1
	}
	return slices.MinFunc(missed, func(a, b *candidate) int {
		return cmp.Or(min(len(b.wholes), 1)-min(len(a.wholes), 1), cmp.Compare(a.worstLimit().Over, b.worstLimit().Over))
	}).id
}

const notConfirmed = "it has not been through the whole plan"

// judge holds c against best, which is the winner, the leader or nil.
func (k *ranking) judge(c, best *candidate) (State, string) {
	switch {
	case c.out != "":
		return c.out, c.reason
	case c.last == nil:
		return Untested, ""
	case c == k.winner:
		return Winner, "it passed the whole plan in a fresh run"
	case c == best:
		return Unconfirmed, "the best so far, but " + notConfirmed
	case c.passed() && k.winner != nil:
		return k.judgeWhole(c)
	case c.passed():
		return Unconfirmed, "it passed the whole plan"
	case c.whole() != nil:
		return Unconfirmed, "the whole plan could not confirm it: " + c.whole().Reason
	case c.last.Warm:
		return Unconfirmed, "it needs another try on a cool board: " + c.last.Reason
	case c.last.Fault != "":
		return Unconfirmed, "it needs a second try: " + c.last.Reason
	case !known(c.score):
		return Unconfirmed, "its short runs gave no figure: " + c.last.Reason
	}
	state, reason := Unconfirmed, notConfirmed
	if best != nil && known(best.score) {
		state, reason = k.judgeShort(c, best)
	}
	if c.doubt == nil {
		return state, reason
	}
	if state != Beaten {
		state = Unconfirmed
	}
	return state, reason + "; in a short run, " + c.doubt.Text
}

// lean is a gap's result for the page, and has no say in what runs next. With few repeats even 15 % is not
// proven, but nobody would call it a tie. Such a gap gets its side, and a caveat.
func lean(gap versus.Gap) (result versus.Result, caveat string) {
	result = gap.Decide(1)
	if result != versus.Unknown || math.Abs(gap.Size) <= max(widestCloseCall, 2*gap.Noise.Deviation()) {
		return result, ""
	}
	if result = versus.Worse; gap.Size < 0 {
		result = versus.Better
	}
	return result, "; so few runs do not prove that gap"
}

// judgeWhole is for a candidate that passed the whole plan, as the winner did.
func (k *ranking) judgeWhole(c *candidate) (State, string) {
	reason := k.gapText(k.wholeCost(c), k.wholeCost(k.winner)) + " the winner in the whole plan, which it also passed"
	switch result, caveat := lean(k.wholeGap(c, k.winner)); result {
	case versus.Worse:
		return Beaten, reason + caveat
	case versus.Better: // only the plan's own set-up can be, when it is no candidate
		return Unconfirmed, reason + caveat
	}
	return Tied, reason + "; that is too close to call"
}

// judgeShort is for a candidate that has only had short runs.
func (k *ranking) judgeShort(c, best *candidate) (State, string) {
	whom, runs := "the winner", "one short run"
	if k.winner == nil {
		whom = "the best so far"
	}
	if len(c.shorts) > 1 {
		runs = fmt.Sprintf("%d short runs", len(c.shorts))
	}
	gap := fmt.Sprintf("%s %s in %s", k.gapText(c.score, best.score), whom, runs)
	inShortRuns, caveat := lean(k.shortGap(c, best))
	if k.winner == nil {
		if inShortRuns == versus.Worse && caveat == "" {
			return Beaten, gap
		}
		return Unconfirmed, gap + "; " + notConfirmed
	}

	hoped, expected := k.againstWinner(c, k.hoped(c)), k.againstWinner(c, k.expected(c))
	if expected.Size > hoped.Size && hoped.Size < 0 {
		gap += ", and set-ups with its values did worse in the whole plan than in theirs"
	}
	switch {
	case inShortRuns == versus.Worse && expected.Size > 0:
		return Beaten, gap + caveat
	case inShortRuns == versus.Better:
		return Unconfirmed, gap + "; " + notConfirmed
	case expected.Decide(1) == versus.Better:
		return Unconfirmed, gap + ", but the winner did worse in the whole plan; " + notConfirmed
	case inShortRuns == versus.Worse:
		return Tied, gap + ", but too close to call against the winner's whole run; " + notConfirmed
	}
	return Tied, gap + ", which is too close to call; " + notConfirmed
}

// gapText words one cost against another, to be followed by whose that is.
func (k *ranking) gapText(cost, otherCost float64) string {
	side := "behind"
	if cost < otherCost {
		side = "ahead of"
	}
	value, other := k.scale.Value(cost), k.scale.Value(otherCost)
	percent := 100 * math.Abs(value-other) / math.Abs(other)
	switch {
	case value == other || percent < 0.05:
		return "level with"
	case !k.scale.HasRatio():
		return side
	case percent < 10:
		return fmt.Sprintf("%.1f %% %s", percent, side)
	}
	return fmt.Sprintf("%.0f %% %s", percent, side)
}
