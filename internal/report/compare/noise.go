package compare

import (
	"math"
	"math/cmplx"
	"slices"
)

// noise is the variance of a figure's logarithm, with the degrees of freedom
// that it was estimated on. The zero value means that it is not known.
type noise struct{ variance, df float64 }

func (n noise) known() bool { return n.df > 0 }

// plus is the noise of a sum or difference, by Welch and Satterthwaite.
func (n noise) plus(other noise) noise {
	sum := n.variance + other.variance
	if sum == 0 {
		return noise{0, n.df + other.df}
	}
	return noise{sum, sum * sum / (n.variance*n.variance/n.df + other.variance*other.variance/other.df)}
}

// minSeries is the shortest series that says anything about its own noise.
const minSeries = 5

// seriesNoise is the variance of the mean of a series whose neighbours may be
// alike. It projects the series on its slowest cosines, as in Lazarus, Lewis,
// Stock and Watson's equal-weighted cosine estimator: each projection is an
// all but independent draw of what the mean itself is subject to.
func seriesNoise(series []float64) noise {
	if len(series) < minSeries {
		return noise{}
	}
	n := float64(len(series))
	// The cap makes a slow wander, as from heat, count as noise however long the run.
	cosines := min(max(math.Floor(0.4*math.Pow(n, 2.0/3)), minSeries-1), 20)
	var energy float64
	for k := 1.0; k <= cosines; k++ {
		var projection float64
		wave, turn := cmplx.Rect(1, math.Pi*k/n/2), cmplx.Rect(1, math.Pi*k/n)
		for _, value := range series {
			projection += (value - series[0]) * real(wave)
			wave *= turn
		}
		energy += 2 / n * projection * projection
	}
	return noise{energy / cosines / n, cosines}
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// meanNoise is the noise of the mean of samples, which are in order of time.
func meanNoise(samples []float64) noise {
	level := mean(samples)
	if !(level > 0) {
		return noise{}
	}
	absolute := seriesNoise(samples)
	return noise{absolute.variance / (level * level), absolute.df}
}

// quotientNoise is the noise of Σtop ÷ Σbottom, such as tokens over time.
func quotientNoise(top, bottom []float64) noise {
	topLevel, bottomLevel := mean(top), mean(bottom)
	if !(topLevel > 0 && bottomLevel > 0) {
		return noise{}
	}
	influence := make([]float64, len(top))
	for i := range top {
		influence[i] = top[i]/topLevel - bottom[i]/bottomLevel
	}
	return seriesNoise(influence)
}

// quantileNoise is the noise of a percentile, after Woodruff: the noise of the
// share of samples below it, times the slope of the distribution there.
func quantileNoise(samples []float64, p float64) noise {
	n := float64(len(samples))
	if n < max(minSeries, math.Log(0.05)/math.Log(p)) {
		return noise{}
	}
	sorted := slices.Sorted(slices.Values(samples))
	rank := int(math.Ceil(p*n)) - 1
	reach := int(math.Ceil(2 * math.Sqrt(n*p*(1-p))))
	low, high := max(rank-reach, 0), min(rank+reach, len(sorted)-1)
	if sorted[low] <= 0 {
		return noise{}
	}
	below := make([]float64, len(samples))
	for i, value := range samples {
		if value <= sorted[rank] {
			below[i] = 1
		}
	}
	share := seriesNoise(below)
	// Ties can hide the share's noise, and it is never less than that of independent samples.
	share.variance = max(share.variance, p*(1-p)/n)
	steps := float64(high - low)
	slope := math.Log(sorted[high]/sorted[low]) / (steps / n)
	// The slope is itself an estimate, worth half a degree of freedom a step.
	return noise{share.variance * slope * slope, 1 / (1/share.df + 2/steps)}
}

// reading is one run's value of a figure, with the noise seen inside that run.
type reading struct {
	value  float64
	within noise
}

// logMean is the logarithm of the readings' geometric mean.
func logMean(readings []reading) float64 {
	var sum float64
	for _, r := range readings {
		sum += math.Log(r.value)
	}
	return sum / float64(len(readings))
}

// squares sums the squared deviations of the readings' logarithms.
func squares(readings []reading) (sum float64) {
	centre := logMean(readings)
	for _, r := range readings {
		sum += math.Pow(math.Log(r.value)-centre, 2)
	}
	return sum
}

// leastVariance keeps readings that happen to be equal, as those of a coarse
// sensor are, from making any difference at all look certain. It is (0.01 %)².
const leastVariance = 1e-8

// ratioNoise is the noise of the ratio between two sets of repeats, whose
// values are all above zero. The spread of repeats holds the noise inside each
// and the effect of the run itself, so it is used wherever there is one.
func ratioNoise(a, b []reading) (n noise) {
	switch df := float64(len(a) + len(b) - 2); {
	case df > 0:
		n = noise{(squares(a) + squares(b)) / df * (1/float64(len(a)) + 1/float64(len(b))), df}
	case a[0].within.known() && b[0].within.known():
		n = a[0].within.plus(b[0].within)
	}
	n.variance = max(n.variance, leastVariance)
	return n
}
