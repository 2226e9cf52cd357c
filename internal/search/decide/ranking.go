package decide

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/versus"
)

// candidate is what the trials say of one set-up.
type candidate struct {
	id     int
	shorts []*Trial
	wholes []*Trial
	last   *Trial
	faults int
	out    State
	reason string

	// score is its objective in the short runs, as a cost: lower is better, and
	// 0.01 is about 1 %. It rests on so many runs, and is NaN with none.
	score  float64
	scored int
	// limits are what its short runs showed of each limit.
	limits []shortLimit
	// doubt is the limit that it is most likely to break in the whole plan, if there is one.
	doubt *shortLimit
}

// whole is its latest run of the whole plan that came to a result, or nil.
func (c *candidate) whole() *Trial {
	if n := len(c.wholes); n > 0 && (c.wholes[n-1].Fault == "" || c.out != "" || n == mostWholeRuns) {
		return c.wholes[n-1]
	}
	return nil
}

func (c *candidate) passed() bool {
	whole := c.whole()
	return c.out == "" && whole != nil && whole.Passed && known(whole.Value)
}

// ranking is all the candidates, with what their runs show together.
type ranking struct {
	*Race
	trials     []Trial
	candidates []*candidate // by number, and then the plan's own set-up
	scale      versus.Scale
	noise      versus.Noise // of one run
	forecast   forecast
	winner     *candidate // nil until one has passed the whole plan
	// quiet is set when most runs are undisturbed. Otherwise disturbance is this machine's usual noise.
	quiet bool
}

func (r *Race) rank(trials []Trial) *ranking {
	k := &ranking{Race: r, trials: trials, candidates: make([]*candidate, r.Size+1)}
	for id := range k.candidates {
		k.candidates[id] = &candidate{id: id, score: math.NaN()}
	}
	values, disturbed := make([]float64, len(trials)), 0
	for i := range trials {
		k.candidates[trials[i].Candidate].add(&trials[i])
		if values[i] = trials[i].Value; trials[i].Disturbed {
			disturbed++
		}
	}
	better := metrics.Lower
	if r.Maximize {
		better = metrics.Higher
	}
	k.scale, k.quiet = versus.ScaleFor(r.Unit, better, values...), 2*disturbed <= len(trials)
	k.fitScores()
	k.forecast = k.newForecast()
	k.winner = k.bestThatPassed()
	k.weighLimits()
	return k
}

func (c *candidate) add(trial *Trial) {
	if !trial.counts() {
		return
	}
	if c.last = trial; trial.Round == Whole {
		c.wholes = append(c.wholes, trial)
	} else {
		c.shorts = append(c.shorts, trial)
	}
	switch {
	case trial.Out != "":
		c.out, c.reason = trial.Out, trial.Reason
	case trial.Fault == "":
		c.faults = 0 // the last one was an accident
	case !trial.Warm:
		if c.faults++; c.faults == 2 {
			c.out, c.reason = trial.Fault, trial.Reason
		}
	}
}

// open reports whether c may still run the whole plan.
func (k *ranking) open(c *candidate) bool {
	if c.id == k.Size || c.out != "" {
		return false
	}
	whole := c.whole()
	return whole == nil || whole.Disturbed && k.quiet && len(c.wholes) == 1 && c != k.winner
}

// undecided counts the candidates that the whole plan could neither accept nor reject.
func (k *ranking) undecided() (n int) {
	for _, c := range k.candidates[:k.Size] {
		if c.out == "" && !k.open(c) && !c.passed() {
			n++
		}
	}
	return n
}

// wholeCost is the objective of c's run of the whole plan, as a cost.
func (k *ranking) wholeCost(c *candidate) float64 { return k.scale.Cost(c.whole().Value) }

// wholeGap and shortGap are how far a is behind b, each from runs of one kind.
func (k *ranking) wholeGap(a, b *candidate) versus.Gap {
	return versus.Gap{Size: k.wholeCost(a) - k.wholeCost(b), Noise: k.noise.Between(1, 1)}
}

func (k *ranking) shortGap(a, b *candidate) versus.Gap {
	return versus.Gap{Size: a.score - b.score, Noise: k.noise.Between(a.scored, b.scored)}
}

// widestCloseCall is the largest gap between two whole runs that can be called close on a quiet board.
const widestCloseCall = 0.05

// bestThatPassed goes by the whole plan. Where that is too close to call, the short runs have a say too.
func (k *ranking) bestThatPassed() *candidate {
	var best *candidate
	passed := slices.DeleteFunc(slices.Clone(k.candidates[:k.Size]), func(c *candidate) bool { return !c.passed() })
	for _, c := range passed {
		if best == nil || k.wholeCost(c) < k.wholeCost(best) {
			best = c
		}
	}
	winner := best
	for _, c := range passed {
		gap := k.wholeGap(c, best)
		if gap.Size < min(gap.Noise.Deviation(), widestCloseCall) && k.shortRunsHeld(c) && k.shortRunsHeld(winner) &&
			k.wholeCost(c)+c.score < k.wholeCost(winner)+winner.score {
			winner = c
		}
	}
	return winner
}
