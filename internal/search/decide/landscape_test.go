package decide_test

import (
	"testing"

	"edgesoak/internal/sim/landscape"
)

// The benchmark holds the search to the same targets on a thousand other boards.
func TestTheSearchFindsTheBestInAThirdOfTheTime(t *testing.T) {
	const seeds = 100
	for name, budget := range map[string]float64{"no budget": 0, "a budget": landscape.ThirdS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			right, spent, met := 0, 0.0, map[landscape.Trouble]bool{}
			for seed := range uint64(seeds) {
				l := landscape.New(seed)
				winner, nothingToShip := l.Search(seed, budget)
				if winner >= 0 && l.Forbidden(winner) || nothingToShip && !l.Right(-1) {
					t.Errorf("seed %d, with %v: the winner is %d", seed, l.Has, winner)
				}
				if spent += l.Spent; l.Right(winner) {
					right++
				}
				for trouble, has := range l.Has {
					met[trouble] = met[trouble] || has
				}
			}
			t.Logf("%d of %d within 3 %%, in %.1f h on average", right, seeds, spent/seeds/3600)
			if right < seeds*95/100 || spent/seeds > landscape.ThirdS {
				t.Error("want 95 % within 3 %, in at most 16 h")
			}
			for trouble, seen := range met {
				if !seen {
					t.Errorf("no board had %s", trouble)
				}
			}
		})
	}
}
