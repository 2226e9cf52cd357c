package source

import (
	"math"
	"strconv"
	"strings"
)

// Number reads a decimal value from a meter's text. It gives +Inf for the marks
// of over-range (INF, 9.9E+37), and NaN for those of no data (NAN, 9.91E+37).
func Number(text string) (value float64, ok bool) {
	text = strings.TrimSpace(text)
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || strings.ContainsAny(text, "xX_"):
		return math.NaN(), false
	case math.IsInf(value, 0) || math.Abs(value) == 9.9e37:
		return math.Inf(1), true
	case math.Abs(value) > 1e30:
		return math.NaN(), true
	}
	return value, true
}

// Settle turns the marks that [Number] found into a gap, or into NaN where they spoil only volts or amps.
func Settle(r Reading) (Reading, error) {
	// Power that was worked out from a saturated input is too low.
	over := false
	for _, value := range []*float64{&r.Watts, &r.Volts, &r.Amps} {
		if math.IsInf(*value, 0) {
			over, *value = true, math.NaN()
		}
	}
	if over {
		return r, Gapf(Clipped, "the meter is over its range; choose a wider one")
	}
	if math.IsNaN(r.Watts) {
		return r, Gapf(Invalid, "the meter has no value for the power, as happens while it changes range")
	}
	return r, nil
}
