package metrics

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
)

// DistributionOf describes the samples that are not NaN, and returns nil if there
// are none. It reorders the slice.
func DistributionOf(samples []float64) *summary.Distribution {
	samples = slices.DeleteFunc(samples, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
	n := len(samples)
	if n == 0 {
		return nil
	}
	slices.Sort(samples)
	d := &summary.Distribution{N: n, Min: samples[0], Mean: mean(samples), Max: samples[n-1], Upper95: map[string]float64{}}
	percentile := func(name string, percent int) float64 {
		if rank := upperRank(n, percent); rank <= n {
			d.Upper95[name] = samples[rank-1]
		}
		// Nearest rank, in integers: 0.95 × 60 is not 57 in binary.
		return samples[(int64(percent)*int64(n)+99)/100-1]
	}
	d.P50, d.P95, d.P99 = percentile("p50", 50), percentile("p95", 95), percentile("p99", 99)
	return d
}

func mean(samples []float64) float64 {
	var sum float64
	for _, v := range samples {
		sum += v / float64(len(samples))
	}
	return summary.Round(sum)
}

// upperRank returns the least rank whose sample lies at or above the true
// percentile 95 times in 100; it is n+1 when even the largest does not.
//
// That is where the binomial distribution's upper tail falls to 5 %. Its terms
// are built outwards from the mode by ratios, since math.Exp and math.Lgamma
// differ in their last digits between processors.
func upperRank(n, percent int) int {
	const negligible = 1e-18
	odds := float64(percent) / float64(100-percent)
	mode := min(n, int(int64(n+1)*int64(percent)/100))
	total := 1.0
	for k, term := mode, 1.0; k > 0 && term > negligible; k-- {
		term = term * float64(k) / float64(n-k+1) / odds
		total += term
	}
	above := []float64{1} // the terms from the mode up
	for k, term := mode, 1.0; k < n && term > negligible; k++ {
		term = term * odds * float64(n-k) / float64(k+1)
		total += term
		above = append(above, term)
	}
	var tail float64
	for i, term := range slices.Backward(above) {
		if tail += term; tail/total > 0.05 {
			return mode + i + 1
		}
	}
	return mode
}

// Distribute describes one figure of the successful requests.
func Distribute(requests List, figure func(*Request) float64) *summary.Distribution {
	var samples []float64
	for _, r := range requests.All() {
		if v := figure(r); r.Succeeded() && known(v) {
			if samples == nil {
				samples = make([]float64, 0, requests.Len())
			}
			samples = append(samples, v)
		}
	}
	return DistributionOf(samples)
}

// Median is NaN without a distribution.
func Median(d *summary.Distribution) float64 {
	if d == nil {
		return math.NaN()
	}
	return d.P50
}

// Repeats describes one figure of an engine tool. It needs at least one value.
func Repeats(values []float64) *summary.Repeats {
	r := &summary.Repeats{N: len(values), Mean: mean(values), Min: slices.Min(values), Max: slices.Max(values), Values: values}
	if r.N > 1 {
		var squares float64
		for _, v := range values {
			squares += float64((v - r.Mean) * (v - r.Mean))
		}
		r.StdDev = summary.Number(math.Sqrt(squares / float64(r.N-1)))
	}
	return r
}
