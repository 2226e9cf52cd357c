package versus

import (
	"math"
	"math/rand/v2"
	"testing"

	"edgesoak/internal/analysis/metrics"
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

func TestReachMatchesStudentsPrintedTables(t *testing.T) {
	for _, c := range []struct{ alpha, df, want float64 }{
		{0.05, 1, 12.706}, {0.05, 2, 4.303}, {0.05, 10, 2.228}, {0.05, 120, 1.980}, {0.01, 4, 4.604}, {0.001, 1, 636.619}, {0.001, 30, 3.646},
	} {
		if got := (Noise{1, c.df}).reach(c.alpha); math.Abs(got-c.want) > 0.001 {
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
			variances[i] = OfMean(alike(random, 200, 50, correlation)).Variance
		}
		if got := Mean(variances); math.Abs(got/want-1) > 0.08 {
			t.Errorf("correlation %v: variance %v, want %v", correlation, got, want)
		}
	}
}

func TestTooFewSamplesGiveNoNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	if OfMean(alike(random, 4, 50, 0)).Known() || OfQuantile(alike(random, 58, 50, 0), 0.95).Known() {
		t.Error("noise from too few samples")
	}
	if !OfMean(alike(random, 5, 50, 0)).Known() || !OfQuantile(alike(random, 59, 50, 0), 0.95).Known() {
		t.Error("no noise from enough samples")
	}
}

func TestRepeatsGiveThePooledVarianceOfStudentsTest(t *testing.T) {
	// Sums of squares 2 and 8 on 3 degrees of freedom, times 1/3 + 1/2.
	got := Runs([]float64{1, 2, 3}, []float64{4, 8})
	if got.Size != -4 || math.Abs(got.Noise.Variance-10.0/3*5/6) > 1e-9 || got.Noise.Freedom != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestDecide(t *testing.T) {
	type runs = []float64
	for name, c := range map[string]struct {
		unit   metrics.Unit
		better metrics.Direction
		a, b   runs
		want   Result
	}{
		"faster":                    {metrics.Millis, metrics.Lower, runs{10, 10.1, 10.2}, runs{12, 12.1, 12.2}, Better},
		"a lower rate":              {metrics.PerSecond, metrics.Higher, runs{10, 10.1, 10.2}, runs{12, 12.1, 12.2}, Worse},
		"sure, but too small":       {metrics.Bytes, metrics.Lower, runs{21, 21, 21}, runs{20.9, 20.9, 20.9}, Tie},
		"equal and quiet":           {metrics.Millis, metrics.Lower, runs{10, 10.01, 10.02}, runs{10, 10.01, 10.02}, Tie},
		"equal and noisy":           {metrics.Millis, metrics.Lower, runs{9, 10, 11}, runs{9, 10, 11}, Unknown},
		"one run a side":            {metrics.Millis, metrics.Lower, runs{10}, runs{30}, Unknown},
		"no runs":                   {metrics.Millis, metrics.Lower, nil, runs{30, 30}, Unknown},
		"a degree warmer":           {metrics.Celsius, metrics.Lower, runs{21, 21}, runs{20, 20}, Tie},
		"three degrees warmer":      {metrics.Celsius, metrics.Lower, runs{83, 83}, runs{80, 80}, Worse},
		"a share that fell":         {metrics.Share, metrics.Higher, runs{0.75, 0.75}, runs{1, 1}, Worse},
		"a count that left zero":    {metrics.Count, metrics.Lower, runs{7, 8, 9}, runs{0, 0, 0}, Worse},
		"a count that stayed there": {metrics.Count, metrics.Lower, runs{0, 0}, runs{0, 0}, Tie},
	} {
		scale := ScaleFor(c.unit, c.better, append(c.a, c.b...)...)
		gap := Runs(scale.Costs(c.a), scale.Costs(c.b))
		opposite := map[Result]Result{Better: Worse, Worse: Better, Tie: Tie, Unknown: Unknown}[c.want]
		if gap.Decide(1) != c.want || gap.Reversed().Decide(1) != opposite {
			t.Errorf("%s: got %s, and %s the other way", name, gap.Decide(1), gap.Reversed().Decide(1))
		}
	}
}

func TestEqualSetUpsRarelyDiffer(t *testing.T) {
	const reports, figures = 2000, 8
	random := rand.New(rand.NewPCG(5, 5))
	draw := func() []float64 { return Scale{}.Costs(alike(random, 3, 100, 0)) }
	alarms := 0
	for range reports {
		for range figures {
			if result := Runs(draw(), draw()).Decide(figures); result == Better || result == Worse {
				alarms++
				break
			}
		}
	}
	if share := float64(alarms) / reports; share < Risk/2 || share > Risk+0.01 {
		t.Errorf("%v of the reports name a difference", share)
	}
}

func TestAnAllowance(t *testing.T) {
	noise := Noise{Variance: 0.01 * 0.01, Freedom: 10} // its one-sided bound is 0.018 away
	for size, want := range map[float64][3]bool{
		-0.01: {true, false, true}, 0: {true, false, false}, 0.08: {true, false, false}, 0.09: {}, 0.11: {false, true, false},
	} {
		g := Gap{size, noise}
		if got := [3]bool{g.Within(0.1), g.Exceeds(0.1, 1), g.MayBeBetter()}; got != want {
			t.Errorf("at %v: within, exceeds and may be better are %v", size, got)
		}
	}
}

func TestShareBoundsMatchNewcombesExamples(t *testing.T) {
	for _, c := range []struct {
		of, n       int
		least, most float64
	}{{81, 263, 0.2553, 0.3662}, {0, 20, 0, 0.1611}, {1, 29, 0.0061, 0.1718}} {
		if least, most := ShareBounds(float64(c.of)/float64(c.n), c.n, 1); math.Abs(least-c.least)+math.Abs(most-c.most) > 2e-4 {
			t.Errorf("%d of %d: %v to %v", c.of, c.n, least, most)
		}
	}
}
