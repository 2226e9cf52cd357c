package landscape

import (
	"math"
	"slices"

	"edgesoak/internal/search/decide"
)

// What things take, in seconds. The short run is what a search makes of a
// one-hour plan, and the pauses are the longest that it takes.
const (
	PlanS       = 3600
	ShortS      = 200
	LoadS       = 30
	ShortPauseS = 60
	CoolDownS   = 1800
	// ThirdS is a third of giving each candidate the whole plan, even with no load and no cool-down.
	ThirdS = Size * PlanS / 3
)

const (
	noise = 0.03
	// Each run's figures rise with the heat of the enclosure, which takes about an hour to follow the load.
	drift, enclosureS = 0.10, 3600
	// cool is the heat at which the board is back at its first temperature, as far as a sensor can tell.
	cool = 0.05
)

func (l *Landscape) pass(seconds, load float64) {
	l.Spent += seconds
	l.heat = load + (l.heat-load)*math.Exp(-seconds/enclosureS)
}

func (l *Landscape) read(value float64) float64 { return value * (1 + noise*l.random.NormFloat64()) }

// strikes reports whether a trouble that the board has hits this run, which it does once in so many.
func (l *Landscape) strikes(trouble Trouble, onceIn int) bool {
	return l.Has[trouble] && l.random.IntN(onceIn) == 0
}

// Run makes a run, and moves the clock on.
func (l *Landscape) Run(step decide.Step) decide.Trial {
	pause, length := float64(ShortPauseS), float64(ShortS)
	if step.Round == decide.Whole {
		pause, length = CoolDownS, PlanS
	}
	if step.Rested && l.heat > cool {
		pause = enclosureS * math.Log(l.heat/cool)
	}
	l.pass(pause, 0)
	trial := decide.Trial{Candidate: step.Candidate, Round: step.Round, Value: math.NaN()}
	switch {
	case l.strikes(RigFaults, 30):
		trial.Cut, length = true, length*l.random.Float64()
	case l.strikes(RigFaults, 30): //nolint:gocritic // each call is a new draw
		trial.Cut, trial.Fault, trial.Reason, length = true, decide.Failed, "it did not start", 0
	case step.Round == decide.Whole:
		l.wholeRun(&trial, step.Rested)
	default:
		l.shortRun(&trial)
	}
	l.pass(LoadS+length, 1)
	return trial
}

func (l *Landscape) shortRun(trial *decide.Trial) {
	worse := 1 + drift*l.heat
	if l.strikes(Pauses, 20) {
		worse *= l.between(1.2, 3)
	}
	figure := l.Cool[trial.Candidate] * worse
	if l.Has[InheritedHeat] {
		figure *= 1 + 0.4*l.heat
	}
	trial.Value = l.read(l.Early[trial.Candidate] * worse)
	trial.Limits = []decide.Limit{{Name: "limit", Over: math.Log(l.read(figure))}}
}

func (l *Landscape) wholeRun(trial *decide.Trial, rested bool) {
	worse, inherited := 1.0, 1.0
	if trial.Disturbed = l.strikes(Pauses, 30); trial.Disturbed {
		worse = l.between(1.1, 1.5)
	}
	if l.Has[InheritedHeat] {
		inherited += 0.2 * l.heat
	}
	trial.Value = l.read(l.True[trial.Candidate] * (1 + drift*l.heat) * worse)
	figure := l.read(l.Hot[trial.Candidate] * worse * inherited)
	trial.Limits = []decide.Limit{{Name: "limit", Over: math.Log(figure)}}
	if trial.Passed = figure <= 1; trial.Passed {
		return
	}
	// As on a real board, the record shows the temperature at which the run began.
	trial.Warm, trial.Reason = !rested && figure/inherited <= 1, "it broke the limit"
	if trial.Warm || trial.Disturbed {
		trial.Fault = decide.Rejected
	} else {
		trial.Out = decide.Rejected
	}
}

// Time is the clock as a search sees it.
func (l *Landscape) Time(budgetS float64) decide.Time {
	const short, whole = ShortPauseS + LoadS + ShortS, CoolDownS + LoadS + PlanS
	return decide.Time{Spent: l.Spent, Budget: budgetS, Short: short, Whole: whole, LeastWhole: whole}
}

// Search runs edgesoak's own search. It returns its winner or -1, and whether it said "Nothing to ship".
func (l *Landscape) Search(seed uint64, budgetS float64) (winner int, nothingToShip bool) {
	ids := make([]int, Size)
	for id := range ids {
		ids[id] = id
	}
	r := decide.Race{Size: Size, Levels: LevelsOf, Own: l.random.IntN(Size), Order: decide.Spread(ids, LevelsOf, int64(seed))}
	var trials []decide.Trial
	for {
		step, more, _ := r.Next(trials, l.Time(budgetS))
		if !more {
			break
		}
		trial := l.Run(step)
		if budgetS > 0 && l.Spent > budgetS { // the budget stops a run, and a wait
			l.Spent = budgetS
			break
		}
		trials = append(trials, trial)
	}
	standings := r.Result(trials).Standings
	if standings[0].State == decide.Winner {
		return standings[0].Candidate, false
	}
	return -1, !slices.ContainsFunc(standings, func(s decide.Standing) bool { return s.State != decide.Rejected && s.State != decide.Failed })
}
