package scpi

import (
	"math"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("103.79E+00,1.0143E+00,105.27E+00")
	f.Add("NAN,INF,9.91E+37")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parse(text); err == nil && !(math.Abs(r.Watts) <= 1e30) {
			t.Fatalf("%q gave %v W", text, r.Watts)
		}
	})
}
