package metrics

import (
	"math"
	"strconv"

	"edgesoak/internal/analysis/summary"
)

func exact(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func known(v float64) bool { return !math.IsNaN(v) }

// Between is NaN unless both moments are known and in order.
func Between(fromMS, toMS float64) float64 {
	if ms := summary.Round(toMS - fromMS); ms >= 0 && !math.IsInf(ms, 0) {
		return ms
	}
	return math.NaN()
}

func orNaN[T int | int64 | float64](p *T) float64 {
	if p == nil {
		return math.NaN()
	}
	return float64(*p)
}

// Ratio is nil where the quotient has no meaning.
func Ratio(a, b float64) *float64 {
	if q := a / b; b > 0 && known(q) && !math.IsInf(q, 0) {
		return &q
	}
	return nil
}

// Whole rounds a count, and is nil for NaN.
func Whole[T int | int64](v float64) *T {
	if !(math.Abs(v) < 1<<62) {
		return nil
	}
	return new(T(math.Round(v)))
}

// Rate is a ratio that keeps twelve digits, so that 18.5 a second is not a hair below 18.5.
func Rate(amount, windowS float64) *float64 {
	q := Ratio(amount, windowS)
	if q != nil {
		*q, _ = strconv.ParseFloat(strconv.FormatFloat(*q, 'g', 12, 64), 64)
	}
	return q
}

func one(condition bool) float64 { return only(condition, 1) }

func only(condition bool, v float64) float64 {
	if condition {
		return v
	}
	return 0
}
