package summary

import "math"

// Round keeps six decimals. That is finer than any clock or sensor, and drops
// the noise of binary arithmetic, so that a figure equal to its bound meets it.
func Round(v float64) float64 {
	if math.Abs(v) >= 1e9 {
		return v
	}
	// Adding zero turns a negative zero into a plain one.
	return math.Round(v*1e6)/1e6 + 0
}

// Number returns v rounded, or nil when it is not finite.
func Number(v float64) *float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return new(Round(v))
}
