//go:build bench && linux

package bench

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/search/decide"
	"edgesoak/internal/sim/landscape"
)

var (
	optuna      = flag.String("optuna", "", "a Python that has Optuna")
	searchSeeds = flag.Int("search-seeds", 1000, "on how many made-up boards the search benchmark runs")
	peerSeeds   = flag.Int("peer-seeds", 100, "on how many of them the peers run too; Optuna takes about a second for each")
)

//go:embed tpe.py
var tpeScript string

// proposer names the candidate to try, after a trial or, with nil, at the start of a seed's search.
type proposer func(seed uint64, last *decide.Trial) int

// firstSeed is the first of the boards that count. The search's rules were developed, and are unit-tested, on those from 0 on.
const firstSeed = 2_000_000

// searchScore is how a way of searching did over some boards.
type searchScore struct{ right, forbidden, wronglyNothing, overAThird, meanH, longestH float64 }

func scoreSearch(seeds int, search func(l *landscape.Landscape, seed uint64) (winner int, nothingToShip bool)) (s searchScore) {
	for i := range uint64(seeds) {
		l := landscape.New(firstSeed + i)
		switch winner, nothingToShip := search(l, firstSeed+i); {
		case l.Right(winner):
			s.right++
		case nothingToShip:
			s.wronglyNothing++
		case winner >= 0 && l.Forbidden(winner):
			s.forbidden++
		}
		if l.Spent > landscape.ThirdS {
			s.overAThird++
		}
		s.meanH, s.longestH = s.meanH+l.Spent/3600/float64(seeds), max(s.longestH, l.Spent/3600)
	}
	return s
}

// TestSearch counts how often each way of searching ends within 3 % of the best, on a virtual clock.
func TestSearch(t *testing.T) {
	peers := map[string]proposer{"random search": randomSearch()}
	if installed("Optuna", *optuna) {
		peers["Optuna's TPE"] = startTPE(t)
	}
	var (
		of     = fmt.Sprint("of ", *searchSeeds)
		most   = target{"≥ 95 %", func(ours, _ float64) bool { return ours >= 0.95*float64(*searchSeeds) }}
		never  = target{"0", func(ours, _ float64) bool { return ours == 0 }}
		aThird = target{"≤ 16", func(ours, _ float64) bool { return ours <= landscape.ThirdS/3600 }}
	)
	for _, budgetS := range []float64{0, landscape.ThirdS, landscape.ThirdS / 2} {
		search := func(l *landscape.Landscape, seed uint64) (int, bool) { return l.Search(seed, budgetS) }
		name := fmt.Sprintf("Search of 48 with %g h", budgetS/3600)
		if budgetS == 0 {
			name = "Search of 48 with no budget"
		}
		if budgetS != landscape.ThirdS/2 {
			ours := scoreSearch(*searchSeeds, search)
			figure{name + ": winner within 3 %", of, ours.right}.alone(most)
			figure{name + ": winner breaks the limit", of, ours.forbidden}.alone(never)
			figure{name + `: "Nothing to ship" though one passes`, of, ours.wronglyNothing}.alone(never)
			figure{name + ": mean time", "h", ours.meanH}.alone(aThird)
			note("%s: %.0f took over 16 h, and the longest %.1f h.", name, ours.overAThird, ours.longestH)
		}
		if budgetS == 0 {
			continue // the peers need a budget
		}
		ours := scoreSearch(*peerSeeds, search)
		for _, peer := range slices.Sorted(maps.Keys(peers)) {
			theirs := scoreSearch(*peerSeeds, func(l *landscape.Landscape, seed uint64) (int, bool) {
				return searchWith(peers[peer], l, seed, budgetS), false
			})
			figure{name + ": winner within 3 %", fmt.Sprint("of ", *peerSeeds), ours.right}.beside(peer, theirs.right, target{})
			wins := map[int]string{1: "more often than", 0: "as often as", -1: "LESS often than"}[cmp.Compare(ours.right, theirs.right)]
			note("With %g h, edgesoak finds it %s %s, in %.1f h against %.1f h on average.",
				budgetS/3600, wins, peer, ours.meanH, theirs.meanH)
		}
	}
}

// searchWith gives a peer what edgesoak has: short runs until only the time for two whole runs is left,
// and then the whole plan for its best candidates in turn, until the time is up. The best that passes wins.
// A run that fails is made again, and a candidate counts by the median of its runs.
func searchWith(propose proposer, l *landscape.Landscape, seed uint64, budgetS float64) (winner int) {
	run := func(step decide.Step) (trial decide.Trial) {
		for trial = l.Run(step); trial.Cut; {
			trial = l.Run(step)
		}
		return trial
	}
	values, overs := map[int][]float64{}, map[int][]float64{}
	clock := l.Time(budgetS)
	var last *decide.Trial
	for l.Spent+clock.Short+2*clock.Whole <= budgetS {
		id := propose(seed, last)
		last = new(run(decide.Step{Candidate: id, Round: 1}))
		values[id], overs[id] = append(values[id], last.Value), append(overs[id], last.Limits[0].Over)
	}
	middle := func(of []float64) float64 { return slices.Sorted(slices.Values(of))[(len(of)-1)/2] }
	winner, best := -1, math.Inf(1)
	for _, id := range slices.SortedFunc(maps.Keys(values), func(a, b int) int {
		return cmp.Or(cmp.Compare(max(middle(overs[a]), 0), max(middle(overs[b]), 0)), cmp.Compare(middle(values[a]), middle(values[b])), a-b)
	}) {
		if l.Spent+clock.Whole > budgetS {
			break
		}
		if trial := run(decide.Step{Candidate: id, Round: decide.Whole}); trial.Passed && trial.Value < best {
			winner, best = id, trial.Value
		}
	}
	return winner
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
