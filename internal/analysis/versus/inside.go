package versus

// This file estimates noise from inside one run, for the cost of a figure that has a ratio.
// That leaves out whatever differs from run to run, so a gap that rests on it is only a hint.

import (
	"math"
	"slices"
)

// minSeries is the shortest series that says anything about its own noise.
const minSeries = 5

// ofSeries is the variance of the mean of a series whose neighbours may be
// alike. It projects the series on its slowest cosines, as in Lazarus, Lewis,
// Stock and Watson's equal-weighted cosine estimator: each projection is an
// all but independent draw of what the mean itself is subject to.
func ofSeries(series []float64) Noise {
	if len(series) < minSeries {
		return Noise{}
	}
	n := float64(len(series))
	// The cap makes a slow wander, as from heat, count as noise however long the run.
	cosines := min(max(math.Floor(0.4*math.Pow(n, 2.0/3)), minSeries-1), 20)
	var energy float64
	for k := 1.0; k <= cosines; k++ {
		var projection float64
		// The wave is turned by one step for each value, which is far cheaper than a cosine.
		sin, cos := math.Sincos(math.Pi * k / n / 2)
		stepSin, stepCos := math.Sincos(math.Pi * k / n)
		for _, value := range series {
			projection += float64((value - series[0]) * cos)
			sin, cos = float64(sin*stepCos)+float64(cos*stepSin), float64(cos*stepCos)-float64(sin*stepSin)
		}
		energy += float64(2 / n * projection * projection)
	}
	return Noise{energy / cosines / n, cosines}
}

// OfMean is the noise of the mean of samples, which are in order of time.
func OfMean(samples []float64) Noise {
	level := Mean(samples)
	if !(level > 0) {
		return Noise{}
	}
	absolute := ofSeries(samples)
	return Noise{absolute.Variance / (level * level), absolute.Freedom}
}

// OfQuotient is the noise of Σtop ÷ Σbottom, such as tokens over time.
func OfQuotient(top, bottom []float64) Noise {
	topLevel, bottomLevel := Mean(top), Mean(bottom)
	if !(topLevel > 0 && bottomLevel > 0) {
		return Noise{}
	}
	influence := make([]float64, len(top))
	for i := range top {
		influence[i] = top[i]/topLevel - bottom[i]/bottomLevel
	}
	return ofSeries(influence)
}

// OfQuantile is the noise of a percentile, after Woodruff: the noise of the
// share of samples below it, times the slope of the distribution there.
func OfQuantile(samples []float64, p float64) Noise {
	n := float64(len(samples))
	if n < max(minSeries, math.Log(0.05)/math.Log(p)) {
		return Noise{}
	}
	sorted := slices.Sorted(slices.Values(samples))
	rank := int(math.Ceil(p*n)) - 1
	reach := int(math.Ceil(2 * math.Sqrt(n*p*(1-p))))
	low, high := max(rank-reach, 0), min(rank+reach, len(sorted)-1)
	if sorted[low] <= 0 {
		return Noise{}
	}
	below := make([]float64, len(samples))
	for i, value := range samples {
		if value <= sorted[rank] {
			below[i] = 1
		}
	}
	share := ofSeries(below)
	// Ties can hide the share's noise, and it is never less than that of independent samples.
	share.Variance = max(share.Variance, p*(1-p)/n)
	steps := float64(high - low)
	slope := math.Log(sorted[high]/sorted[low]) / (steps / n)
	// The slope is itself an estimate, worth half a degree of freedom a step.
	return Noise{share.Variance * slope * slope, 1 / (1/share.Freedom + 2/steps)}
}
