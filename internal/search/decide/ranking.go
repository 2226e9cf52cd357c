package decide

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// candidate is what the trials say of one candidate.
type candidate struct {
	id      int
	screens []Trial
	whole   *Trial // its finished run of the whole plan
	out     State
	reason  string
	// suspect is set when each of its short runs broke one limit, but not clearly.
	suspect bool

	// score is its objective in the short runs, without the rounds' own effects.
	// Lower is better, and 0.01 is about 1 %. It is NaN without a value.
	score float64
	// compared counts its values from rounds in which another candidate has one too.
	compared int
}

// ranking is all the candidates, ranked by their short runs.
type ranking struct {
	*Race
	candidates []*candidate // by number, and then the plan's own set-up
	// ranked holds those that have a score and may still run the whole plan, best first.
	ranked []*candidate
	// accepted holds those that passed the whole plan, in the order in which they did.
	accepted  []*candidate
	undecided int
	scale     scale
	noise     float64 // the standard deviation between runs, in scores
}

func (r *Race) ranking(trials []Trial) *ranking {
	f := &ranking{Race: r, scale: scaleOf(trials, r.Maximize)}
	for id := range r.Size + 1 {
		f.candidates = append(f.candidates, &candidate{id: id, score: math.NaN()})
	}
	for _, trial := range trials {
		e := f.candidates[trial.Candidate]
		if trial.Out != "" {
			e.out, e.reason = trial.Out, trial.Reason
		}
		switch {
		case trial.Cut:
		case trial.Round != Whole:
			e.screens = append(e.screens, trial)
		case trial.Passed && known(trial.Value) && e.out == "":
			e.whole, f.accepted = &trial, append(f.accepted, e)
		default:
			if e.whole = &trial; e.out == "" {
				f.undecided++
			}
		}
	}
	f.fit()
	for _, e := range f.candidates {
		if e.whole == nil && e.out == "" {
			e.checkLimits()
		}
		if f.open(e) && known(e.score) {
			f.ranked = append(f.ranked, e)
		}
	}
	slices.SortStableFunc(f.ranked, func(a, b *candidate) int { return cmp.Compare(a.score, b.score) })
	return f
}

// open reports whether e may still run the whole plan.
func (f *ranking) open(e *candidate) bool { return e.id < f.Size && e.out == "" && e.whole == nil }

// checkLimits puts e out if its short runs clearly break a limit.
func (e *candidate) checkLimits() {
	if len(e.screens) == 0 {
		return
	}
	for _, limit := range e.screens[len(e.screens)-1].Limits {
		var over, surely float64
		breaches := 0
		for _, screen := range e.screens {
			if at := slices.IndexFunc(screen.Limits, func(l Limit) bool { return l.Name == limit.Name }); at >= 0 && screen.Limits[at].Over > 0 {
				over, surely, breaches = over+screen.Limits[at].Over, surely+screen.Limits[at].Surely, breaches+1
			}
		}
		if breaches < len(e.screens) {
			continue
		}
		switch n := float64(breaches); {
		case breaches == 1 && surely > overInOne:
			e.out, e.reason = Rejected, limit.Text+", in a short run"
			return
		case breaches >= 2 && surely/n > overInTwo, breaches >= 3 && over/n > overInThree:
			e.out, e.reason = Rejected, fmt.Sprintf("%s, and broke it in all %d short runs", limit.Text, breaches)
			return
		}
		e.suspect = true
	}
}

// fit takes each value as its candidate's score plus an effect of its round, by
// least squares. So only runs that were made close in time are compared, and a
// board that warms up from round to round favours nobody.
func (f *ranking) fit() {
	type point struct {
		e     *candidate
		round int
		y     float64
	}
	var points []point
	rounds := 0
	for _, e := range f.candidates {
		for _, screen := range e.screens {
			if known(screen.Value) {
				points, rounds = append(points, point{e, screen.Round, f.scale.score(screen.Value)}), max(rounds, screen.Round)
			}
		}
	}
	inRound, ofCandidate := make([]float64, rounds+1), make([]float64, len(f.candidates))
	for _, p := range points {
		inRound[p.round]++
		ofCandidate[p.e.id]++
	}
	effects, scores := make([]float64, rounds+1), make([]float64, len(f.candidates))
	for range 50 {
		clear(scores)
		for _, p := range points {
			scores[p.e.id] += (p.y - effects[p.round]) / ofCandidate[p.e.id]
		}
		clear(effects)
		for _, p := range points {
			effects[p.round] += (p.y - scores[p.e.id]) / inRound[p.round]
		}
	}

	// Until runs have been repeated, the noise is taken to be a usual one.
	const usualNoise, usualWeight = 0.03, 2
	squares, freedom := usualWeight*usualNoise*usualNoise, float64(len(points)+1)
	for _, p := range points {
		residual := p.y - scores[p.e.id] - effects[p.round]
		squares += float64(residual * residual)
		if p.e.score = scores[p.e.id]; inRound[p.round] > 1 {
			p.e.compared++
		}
	}
	for _, count := range slices.Concat(inRound, ofCandidate) {
		freedom -= min(count, 1)
	}
	f.noise = math.Sqrt(squares / (usualWeight + max(freedom, 0)))
}

// doubt is the least gap between two scores that is clear.
func (f *ranking) doubt(a, b *candidate) float64 {
	na, nb := float64(max(a.compared, 1)), float64(max(b.compared, 1))
	doubt := float64(sigmas * f.noise * math.Sqrt(1/na+1/nb))
	if min(na, nb) < 2 {
		doubt += warming
	}
	return doubt
}

func (f *ranking) clearlyAhead(a, b *candidate) bool { return b.score-a.score > f.doubt(a, b) }

// wholeScore is the objective of e's run of the whole plan, as a score.
func (f *ranking) wholeScore(e *candidate) float64 { return f.scale.score(e.whole.Value) }

// pairError is the standard error of the gap between two single runs.
func (f *ranking) pairError() float64 { return float64(f.noise * math.Sqrt2) }

// winner is the best of those that passed. A later one led less in the short
// runs, so it has to be ahead by more than the noise.
func (f *ranking) winner() (best *candidate) {
	for _, e := range f.accepted {
		if best == nil || f.wholeScore(e) < f.wholeScore(best)-f.pairError() || !known(e.score) && f.wholeScore(e) < f.wholeScore(best) {
			best = e
		}
	}
	return best
}

// scale turns values into scores: their logarithms, since noise grows with a
// figure, or shares of the largest when some are not above zero.
type scale struct {
	sign, largest float64
	linear        bool
}

func scaleOf(trials []Trial, maximize bool) scale {
	s := scale{sign: 1}
	if maximize {
		s.sign = -1
	}
	for _, trial := range trials {
		if known(trial.Value) {
			s.largest, s.linear = max(s.largest, math.Abs(trial.Value)), s.linear || trial.Value <= 0
		}
	}
	return s
}

func (s scale) score(value float64) float64 {
	if s.linear {
		return s.sign * value / cmp.Or(s.largest, 1)
	}
	return float64(s.sign * math.Log(value))
}

func (s scale) value(score float64) float64 {
	if s.linear {
		return s.sign * score * s.largest
	}
	return math.Exp(s.sign * score)
}
