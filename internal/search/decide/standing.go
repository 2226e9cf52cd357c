package decide

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Standing is how one candidate has done.
type Standing struct {
	Candidate int
	State     State
	Reason    string
	// Screened is its objective in the short runs, and Confirmed that in the whole plan. Each may be NaN.
	Screened, Confirmed float64
	Screens             int
}

// Result is how a race stands.
type Result struct {
	// Standings are ranked, best first.
	Standings []Standing
	Own       Standing
	// Leader is the best so far while there is no winner, and otherwise -1.
	Leader int
	// Noise is the spread between runs, as a share. Few repeats leave it near 3 %.
	Noise float64
}

// Result ranks the candidates by these trials.
func (r *Race) Result(trials []Trial) Result {
	f := r.ranking(trials)
	result := Result{Leader: -1, Noise: f.noise}
	best := f.winner()
	if best == nil && len(f.ranked) > 0 {
		best = f.ranked[0]
		result.Leader = best.id
	}
	for _, e := range f.candidates {
		s := Standing{Candidate: e.id, Screened: f.scale.value(e.score), Confirmed: math.NaN(), Screens: len(e.screens)}
		if e.whole != nil {
			s.Confirmed = e.whole.Value
		}
		if s.State, s.Reason = f.judge(e, best); e.id == r.Own {
			result.Own = s
		}
		if e.id < r.Size {
			result.Standings = append(result.Standings, s)
		}
	}
	// Those still in the race stand next to the winner.
	place := func(s Standing) (int, float64) {
		e := f.candidates[s.Candidate]
		place := slices.Index([]State{Winner, Tied, Beaten, Rejected, Failed, Untested}, s.State)
		if s.State == Untested && f.open(e) && known(e.score) {
			place = min(len(f.accepted), 1)
		}
		switch {
		case known(e.score):
			return place, e.score
		case known(s.Confirmed):
			return place, f.wholeScore(e)
		}
		return place, math.Inf(1)
	}
	slices.SortStableFunc(result.Standings, func(a, b Standing) int {
		placeA, scoreA := place(a)
		placeB, scoreB := place(b)
		return cmp.Or(cmp.Compare(placeA, placeB), cmp.Compare(scoreA, scoreB))
	})
	return result
}

// judge holds e against best, which is the winner or else the leader.
func (f *ranking) judge(e, best *candidate) (State, string) {
	switch {
	case e.out != "":
		return e.out, e.reason
	case e.whole != nil && !slices.Contains(f.accepted, e):
		return Untested, "the whole plan could not confirm it: " + e.whole.Reason
	case e == best && e.whole != nil:
		return Winner, "it passed the whole plan in a fresh run"
	case e == best:
		return Untested, "the best so far, but unconfirmed: it has not been through the whole plan"
	case e.whole != nil:
		gap := f.gapText(e.whole.Value, best.whole.Value)
		if f.wholeScore(e)-f.wholeScore(best) > sigmas*f.pairError() {
			return Beaten, gap + " the winner in the whole plan, which it also passed"
		}
		return Tied, gap + " the winner in the whole plan, which it also passed; that is within the noise"
	case len(e.screens) == 0:
		return Untested, ""
	case !known(e.score):
		return Untested, "its short runs gave no figure: " + e.screens[len(e.screens)-1].Reason
	case best == nil || !known(best.score):
		return Untested, "it has not been through the whole plan"
	}
	whom, runs := "the winner", "one short run"
	if best.whole == nil {
		whom = "the best so far"
	}
	if len(e.screens) > 1 {
		runs = fmt.Sprintf("%d short runs", len(e.screens))
	}
	gap := fmt.Sprintf("%s %s in %s", f.gapText(f.scale.value(e.score), f.scale.value(best.score)), whom, runs)
	switch {
	case f.clearlyAhead(best, e):
		return Beaten, gap
	case f.clearlyAhead(e, best):
		return Untested, gap + ", but unconfirmed: it has not been through the whole plan"
	case best.whole == nil:
		return Untested, "still in the race: " + gap
	case e.suspect:
		return Tied, gap + ", which is within the noise; it was just beyond a limit there, and has not been through the whole plan"
	}
	return Tied, gap + ", which is within the noise; it has not been through the whole plan"
}

// gapText words a value against another, to be followed by whose that is.
func (f *ranking) gapText(value, other float64) string {
	side := "behind"
	if f.scale.score(value) < f.scale.score(other) {
		side = "ahead of"
	}
	percent := 100 * math.Abs(value-other) / math.Abs(other)
	switch {
	case value == other || percent < 0.05:
		return "level with"
	case other == 0:
		return side
	case percent < 10:
		return fmt.Sprintf("%.1f %% %s", percent, side)
	}
	return fmt.Sprintf("%.0f %% %s", percent, side)
}
