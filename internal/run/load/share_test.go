package load

import (
	"math"
	"testing"
)

func TestAShareIsExactAndFallsOnEveryPrompt(t *testing.T) {
	for _, share := range []float64{0.01, 0.2, 0.29, 0.5, 0.7, 1} {
		picked, prompts := 0, map[int]bool{}
		for n := range 10_000 {
			if InShare(share, 1, n) {
				picked++
				prompts[n%5] = true
			}
			if want := share * float64(n+1); math.Abs(float64(picked)-want) > 1 || (n+1)%100 == 0 && picked != int(math.Round(want)) {
				t.Fatalf("share %v: %d of the first %d", share, picked, n+1)
			}
		}
		if len(prompts) != 5 {
			t.Errorf("share %v falls only on the prompts %v", share, prompts)
		}
	}
}
