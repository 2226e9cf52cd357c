package growth

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

func TestPortableArithmeticAgreesWithTheLibraries(t *testing.T) {
	for _, x := range []float64{0.01, 0.5, 1, 4} {
		if math.Abs(exp(-x)/math.Exp(-x)-1) > 0.003 || math.Abs(log(x)-math.Log(x)) > 0.003 {
			t.Errorf("at %v, exp gives %v and log %v", x, exp(-x), log(x))
		}
	}
	for z, share := range map[float64]float64{z95: 0.975, z99: 0.995} {
		for freedom, tolerance := range map[int]float64{2: 0.05, 4: 0.005, 22: 0.001} {
			want := distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(share)
			if got := student(z, freedom); math.Abs(got/want-1) > tolerance {
				t.Errorf("t(%v, %d) is %v, want %v", share, freedom, got, want)
			}
		}
	}
}

// noisy has one reading a slice, each of which keeps this share of the noise of the one before.
func noisy(seed int, slope, correlation float64) *Series {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	s, noise := &Series{FromMS: 12, ToMS: 12 + sliceCount}, 0.0
	for ms := -50.0; ms < s.ToMS; ms++ {
		noise = correlation*noise + random.NormFloat64()
		s.Add(ms, slope*ms+noise)
	}
	return s
}

func TestTheIntervalAllowsForNeighboursBeingAlike(t *testing.T) {
	const seeds, slope = 200, 2
	for _, correlation := range []float64{0, 0.5, 0.8} {
		held, shown := 0, 0
		for seed := range seeds {
			if fit, _ := noisy(seed, slope, correlation).Fit(Options{Grain: 0.01}); fit.Low <= slope && slope <= fit.High {
				held++
			}
			if fit, _ := noisy(seed, 0, correlation).Fit(Options{Grain: 0.01}); fit.Shape == Growing {
				shown++
			}
		}
		t.Logf("at a correlation of %v, %d of %d intervals hold the slope, and %d level series seem to grow", correlation, held, seeds, shown)
		if held < seeds*90/100 || shown > seeds*2/100 {
			t.Fail()
		}
	}
}

func TestReadingsThatEndEarlyGiveNoFit(t *testing.T) {
	s := &Series{ToMS: 100}
	for ms := range 80 {
		s.Add(float64(ms), 1)
	}
	if fit, found := s.Fit(Options{Grain: 1}); found {
		t.Errorf("%+v", fit)
	}
}
