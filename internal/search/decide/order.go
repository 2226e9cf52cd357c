package decide

import (
	"math/rand/v2"
	"slices"
)

// Spread puts candidates in a seeded order of which any first part is evenly
// spread: each value of a setting, and each pair of values, comes about equally
// often. So no value gets the cool board, and a budget can cut the list anywhere.
// Levels gives each candidate's value of each setting, as an index.
func Spread(candidates []int, levels func(candidate int) []int, seed int64) []int {
	type pair struct{ setting, level, otherSetting, otherLevel int }
	type entry struct {
		id    int
		pairs []int // indexes into used; a value alone is paired with itself
	}
	numbers := map[pair]int{}
	left := make([]entry, len(candidates))
	for i, id := range candidates {
		left[i].id = id
		own := levels(id)
		for a := range own {
			for b := a; b < len(own); b++ {
				key := pair{a, own[a], b, own[b]}
				if _, ok := numbers[key]; !ok {
					numbers[key] = len(numbers)
				}
				left[i].pairs = append(left[i].pairs, numbers[key])
			}
		}
	}
	rand.New(rand.NewPCG(uint64(seed), 0)).Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })

	const lookAhead = 256 // keeps a large grid quick
	used := make([]int, len(numbers))
	order := make([]int, 0, len(left))
	for len(left) > 0 {
		best, least := 0, -1
		for i, e := range left[:min(len(left), lookAhead)] {
			uses := 0
			for _, p := range e.pairs {
				uses += used[p]
			}
			if least < 0 || uses < least {
				best, least = i, uses
			}
		}
		for _, p := range left[best].pairs {
			used[p]++
		}
		order, left = append(order, left[best].id), slices.Delete(left, best, best+1)
	}
	return order
}
