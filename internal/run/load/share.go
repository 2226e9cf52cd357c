package load

import (
	"math"
	"math/rand/v2"
)

// InShare reports whether the n-th request, from 0, is among a share of them all.
// One is picked from each run of 1 ÷ share requests, so the share is exact. The seed
// decides which, so that the picks do not fall on the same prompt in every round.
func InShare(share float64, seed int64, n int) bool {
	const nudge = 1e-9 // keeps a product such as 0.29 × 100 from falling short of 29
	run := math.Floor(float64(n)*share + nudge)
	first, next := math.Ceil((run-nudge)/share), math.Ceil((run+1-nudge)/share)
	random := rand.New(rand.NewPCG(uint64(seed), uint64(run)))
	return n == int(first)+random.IntN(max(1, int(next-first)))
}
