package analysis

import (
	"math"

	"edgesoak/internal/analysis/metrics"
)

// A number that is not known is NaN.

func known(v float64) bool { return !math.IsNaN(v) }

func orNaN[T int | int64 | float64](p *T) float64 {
	if p == nil {
		return math.NaN()
	}
	return float64(*p)
}

// least, most and plus pass over an operand that is not known.

func least(a, b float64) float64 { return -most(-a, -b) }

func most(a, b float64) float64 {
	if b > a || !known(a) {
		return b
	}
	return a
}

func plus(a, b float64) float64 {
	if known(a) && known(b) {
		return a + b
	}
	return most(a, b)
}

func ttft(r *Request) float64    { return r.TTFTMS }
func tpot(r *Request) float64    { return r.TPOTMS }
func latency(r *Request) float64 { return r.LatencyMS }

// total is NaN if the figure of any chosen request is.
func total(requests metrics.List, chosen func(*Request) bool, figure func(*Request) float64) float64 {
	var sum float64
	for _, r := range requests.All() {
		if chosen(r) {
			sum += figure(r)
		}
	}
	return sum
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
