package human

import (
	"math"
	"strconv"
	"testing"
)

func TestExactIsTheShortestTextOfANumber(t *testing.T) {
	values := []float64{-1.5, 1e11, 99999999999.999, 1e22, 1.0 / 3, math.NaN(), math.Inf(1)}
	for i := range 20_000 {
		values = append(values, float64(i)/1000, float64(i)/10_000, float64(i*4_321_987)/1000)
	}
	for _, value := range values {
		if got, want := Exact(value), strconv.FormatFloat(value, 'f', -1, 64); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
