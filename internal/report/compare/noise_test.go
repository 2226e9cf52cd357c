package compare

import (
	"math"
	"math/rand/v2"
	"testing"
)

// alike draws n samples around level with a 10 % spread and the given correlation between neighbours.
func alike(random *rand.Rand, n int, level, correlation float64) []float64 {
	samples := make([]float64, n)
	z := random.NormFloat64()
	for i := range samples {
		samples[i] = level * (1 + 0.1*z)
		z = correlation*z + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
	}
	return samples
}

func TestStudentCriticalMatchesPrintedTables(t *testing.T) {
	for _, c := range []struct{ alpha, df, want float64 }{
		{0.05, 1, 12.706}, {0.05, 2, 4.303}, {0.05, 10, 2.228}, {0.05, 120, 1.980}, {0.01, 4, 4.604}, {0.001, 1, 636.619}, {0.001, 30, 3.646},
	} {
		if got := studentCritical(c.alpha, c.df); math.Abs(got-c.want) > 0.001 {
			t.Errorf("alpha %v, df %v: got %v, want %v", c.alpha, c.df, got, c.want)
		}
	}
}

func TestMeanNoiseAllowsForNeighboursBeingAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	// In theory the variance is σ²/n × (1+ρ)/(1−ρ).
	for correlation, want := range map[float64]float64{0: 0.01 / 200, 0.5: 3 * 0.01 / 200} {
		variances := make([]float64, 1000)
		for i := range variances {
			variances[i] = meanNoise(alike(random, 200, 50, correlation)).variance
		}
		if got := mean(variances); math.Abs(got/want-1) > 0.08 {
			t.Errorf("correlation %v: variance %v, want %v", correlation, got, want)
		}
	}
}

func TestTooFewSamplesGiveNoNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	if meanNoise(alike(random, 4, 50, 0)).known() || quantileNoise(alike(random, 58, 50, 0), 0.95).known() {
		t.Error("noise from too few samples")
	}
	if !meanNoise(alike(random, 5, 50, 0)).known() || !quantileNoise(alike(random, 59, 50, 0), 0.95).known() {
		t.Error("no noise from enough samples")
	}
}

func TestRepeatsGiveThePooledVarianceOfStudentsTest(t *testing.T) {
	side := func(logs ...float64) (readings []reading) {
		for _, log := range logs {
			readings = append(readings, reading{value: math.Exp(log)})
		}
		return readings
	}
	// Sums of squares 2 and 8 on 3 degrees of freedom, times 1/3 + 1/2.
	if got := ratioNoise(side(1, 2, 3), side(4, 8)); math.Abs(got.variance-10.0/3*5/6) > 1e-9 || got.df != 3 {
		t.Errorf("got %+v", got)
	}
	if ratioNoise(side(1), side(2)).known() {
		t.Error("two lone values have a known noise")
	}
}
