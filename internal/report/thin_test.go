package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edgesoak/internal/report/layout"
)

func times(series layout.Series) (at []float64) {
	var clock int64
	for _, step := range series.Steps {
		clock += step
		at = append(at, float64(clock))
	}
	return at
}

func TestThinningKeepsPeaksAndGaps(t *testing.T) {
	const n, period = 200_000, 100.0
	random := rand.New(rand.NewPCG(1, 1))
	line := thinner{sliceMS: n * period / 200, gapMS: 2 * period}
	for i := 1; i <= n; i++ {
		value := 10 + random.Float64()
		switch {
		case i == 12_345:
			value = 99
		case i == 150_001:
			value = -3
		case i > 70_010 && i < 70_020: // far shorter than a slice
			value = math.NaN()
		}
		line.add(float64(i)*period, value)
	}
	series := line.series(500)
	at := times(series)
	if len(at) > 500 || len(at) < 400 {
		t.Fatalf("%d points", len(at))
	}
	for value, want := range map[float64]float64{99: 1_234_500, -3: 15_000_100} {
		if i := slices.Index(series.Values, value); i < 0 || at[i] != want {
			t.Errorf("the extreme %v is not at %v", value, want)
		}
	}
	if len(series.Means) != len(at) || math.Abs(series.Means[len(at)/2]-10.5) > 0.05 {
		t.Errorf("the means are not those of all the readings")
	}
	gap := slices.IndexFunc(series.Values, math.IsNaN)
	if gap < 0 || at[gap-1] != 7_001_000 || at[gap+1] != 7_002_000 || slices.ContainsFunc(series.Values[gap+1:], math.IsNaN) {
		t.Errorf("the one gap is not between its two neighbours")
	}
}

func TestThinningBoundsAFlickeringSensorAndBridgesNoGap(t *testing.T) {
	line := thinner{sliceMS: 1000, gapMS: 150}
	for i := range 30_000 {
		line.add(float64(200*i+200), float64(i%7))
	}
	values := line.series(300).Values
	if len(values) > 300 {
		t.Fatalf("%d points", len(values))
	}
	for i, value := range values {
		if math.IsNaN(value) != (i%2 == 1) {
			t.Fatalf("readings %d and %d are joined across a gap", i-1, i)
		}
	}
}
