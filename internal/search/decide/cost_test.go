package decide

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// noisyBench has 2 to 8 candidates, short runs of 6 to 35 s and a plan of 60 s. One short run in five meets a pause.
func noisyBench(seed uint64) (*bench, *rand.Rand) {
	random := rand.New(rand.NewPCG(seed, 3))
	b := &bench{shortS: float64(6 + random.IntN(30)), wholeS: 60, total: random.IntN(4) == 0}
	spread, noise := []float64{0, 0.1, 1}[random.IntN(3)], []float64{0.01, 0.03, 0.1}[random.IntN(3)]
	for range 2 + random.IntN(7) {
		b.short = append(b.short, math.Exp(spread*random.Float64()))
	}
	b.alter = func(trial *Trial) {
		if trial.Value *= math.Exp(noise * random.NormFloat64()); trial.Round != Whole && random.IntN(5) == 0 {
			trial.Value *= 2
		}
	}
	return b, random
}

func TestSecondTriesFitInTheTimeOfTheWholePlanForEach(t *testing.T) {
	t.Parallel()
	for seed := range uint64(1000) {
		b, _ := noisyBench(seed)
		if got := states(b.run(t)); b.spent > b.wholeS*float64(len(b.short)) || !slices.Contains(got, Winner) {
			t.Fatalf("seed %d, short runs of %v s: %v after %v s: %v", seed, b.shortS, got, b.spent, b.steps)
		}
	}
}

func TestASearchThatMustTryAllTakesLessThanTwiceThat(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		b, random := noisyBench(seed)
		b.alter = all(b.alter, func(trial *Trial) {
			if trial.Round != Whole {
				return
			}
			if trial.Value *= 1 + 2*random.Float64(); seed%2 == 0 && random.IntN(4) > 0 {
				trial.Passed, trial.Out = false, Rejected
			}
		})
		if b.run(t); b.spent >= 2*b.wholeS*float64(len(b.short)) || b.wholeRuns() > len(b.short) {
			t.Fatalf("seed %d, short runs of %v s: %v s: %v", seed, b.shortS, b.spent, b.steps)
		}
	}
}
