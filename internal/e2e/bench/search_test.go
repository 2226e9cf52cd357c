//go:build bench && linux

package bench

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/search/decide"
	"edgesoak/internal/sim/landscape"
)

var optuna = flag.String("optuna", "", "a Python that has Optuna")

//go:embed tpe.py
var tpeScript string

// proposer names the candidate to try, after a trial or, with nil, at the start of a seed's search.
type proposer func(seed uint64, last *decide.Trial) int

// TestSearch counts how often each way of searching ends within 3 % of the best, on a virtual clock.
func TestSearch(t *testing.T) {
	const seeds = 100
	peers := map[string]proposer{"random search": randomSearch()}
	if installed("Optuna", *optuna) {
		peers["Optuna's TPE"] = startTPE(t)
	}
	for _, budgetS := range []float64{landscape.QuarterS, landscape.QuarterS / 2} {
		score := func(search func(*landscape.Landscape, uint64) int) (good, hours float64) {
			for seed := range uint64(seeds) {
				l := landscape.New(seed)
				if winner := search(l, seed); winner >= 0 && l.Good(winner) {
					good++
				}
				hours += l.Spent / 3600 / seeds
			}
			return good, hours
		}
		ours, hours := score(func(l *landscape.Landscape, seed uint64) int {
			winner, _ := l.Search(seed, budgetS)
			return winner
		})
		found := figure{fmt.Sprintf("Search of 48 with %g h: winner within 3 %%", budgetS/3600), fmt.Sprint("of ", seeds), ours}
		if budgetS == landscape.QuarterS {
			found.alone(target{"≥ 95", func(ours, _ float64) bool { return ours >= 95 }})
		}
		for _, name := range slices.Sorted(maps.Keys(peers)) {
			theirs, theirHours := score(func(l *landscape.Landscape, seed uint64) int { return searchWith(peers[name], l, seed, budgetS) })
			found.beside(name, theirs, target{})
			wins := map[int]string{1: "edgesoak finds it more often than", 0: "edgesoak finds it as often as", -1: "edgesoak finds it LESS often than"}
			note("With %g h, %s %s, in %.1f h against %.1f h on average.", budgetS/3600, wins[cmp.Compare(ours, theirs)], name, hours, theirHours)
		}
	}
}

// searchWith gives a peer what edgesoak has: short runs until only the time for
// the whole plan is left, and then the whole plan for the best means in turn.
func searchWith(propose proposer, l *landscape.Landscape, seed uint64, budgetS float64) int {
	type tally struct{ value, over, runs float64 }
	tallies := map[int]tally{}
	clock := l.Time(budgetS)
	var last *decide.Trial
	for l.Spent+clock.Screen+2*clock.Whole <= budgetS {
		last = new(l.Run(decide.Step{Candidate: propose(seed, last), Round: 1}))
		so := tallies[last.Candidate]
		tallies[last.Candidate] = tally{so.value + last.Value, so.over + last.Limits[0].Over, so.runs + 1}
	}
	for _, id := range slices.SortedFunc(maps.Keys(tallies), func(a, b int) int {
		return cmp.Compare(tallies[a].value/tallies[a].runs, tallies[b].value/tallies[b].runs)
	}) {
		if tallies[id].over <= 0 && l.Spent+clock.Whole <= budgetS && l.Run(decide.Step{Candidate: id, Round: decide.Whole}).Passed {
			return id
		}
	}
	return -1
}

// randomSearch tries no candidate again before it has tried them all.
func randomSearch() proposer {
	var random *rand.Rand
	var left []int
	return func(seed uint64, last *decide.Trial) (id int) {
		if last == nil {
			random, left = rand.New(rand.NewPCG(seed, 2)), nil
		}
		if len(left) == 0 {
			left = random.Perm(landscape.Size)
		}
		id, left = left[0], left[1:]
		return id
	}
}

func startTPE(t *testing.T) proposer {
	python := exec.CommandContext(t.Context(), *optuna, "-c", tpeScript)
	python.Stderr = os.Stderr
	input, err := python.StdinPipe()
	rig.Must(t, err)
	output, err := python.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, python.Start())
	t.Cleanup(func() { _ = python.Wait() }) // the test's end has killed it
	tell, hear := json.NewEncoder(input), json.NewDecoder(output)
	return func(seed uint64, last *decide.Trial) (id int) {
		message := map[string]any{"seed": seed, "levels": landscape.Levels}
		if last != nil {
			message = map[string]any{"value": last.Value, "over": last.Limits[0].Over}
		}
		var levels []int
		rig.Must(t, tell.Encode(message))
		rig.Must(t, hear.Decode(&levels))
		for setting, level := range levels {
			id = id*landscape.Levels[setting] + level
		}
		return id
	}
}
