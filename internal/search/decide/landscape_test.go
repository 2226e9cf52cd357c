package decide_test

import (
	"testing"

	"edgesoak/internal/search/decide"
	"edgesoak/internal/sim/landscape"
)

const seeds = 100

func TestTheSearchFindsTheBestInAQuarterOfTheTime(t *testing.T) {
	for name, budget := range map[string]float64{"no budget": 0, "a budget": landscape.QuarterS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var good, bestBeaten int
			var longest, total float64
			for seed := range uint64(seeds) {
				l := landscape.New(seed)
				winner, result := l.Search(seed, budget)
				if winner < 0 || l.Forbidden(winner) {
					t.Fatalf("seed %d: the winner is %d", seed, winner)
				}
				if l.Good(winner) {
					good++
				}
				for _, s := range result.Standings {
					if l.True[s.Candidate] == 1 && s.State != decide.Winner && s.State != decide.Tied {
						bestBeaten++
					}
				}
				longest, total = max(longest, l.Spent), total+l.Spent
			}
			t.Logf("%d of %d within 3 %%; the best was called beaten %d times; %.1f h on average, %.1f h at most", good, seeds, bestBeaten, total/seeds/3600, longest/3600)
			if good < seeds*95/100 || bestBeaten > seeds*2/100 || longest > landscape.QuarterS {
				t.Error("want 95 % within 3 %, the best beaten in at most 2 %, and at most 12 h")
			}
		})
	}
}

func TestHalfThatTimeStillFindsItMostly(t *testing.T) {
	good := 0
	for seed := range uint64(seeds) {
		l := landscape.New(seed)
		winner, _ := l.Search(seed, landscape.QuarterS/2)
		if winner >= 0 && l.Good(winner) {
			good++
		}
		if winner >= 0 && l.Forbidden(winner) || l.Spent > landscape.QuarterS/2 {
			t.Fatalf("seed %d: %d wins after %v s", seed, winner, l.Spent)
		}
	}
	if t.Logf("%d of %d within 3 %%", good, seeds); good < seeds*80/100 {
		t.Error("want 80 %")
	}
}
