package wattsup

import (
	"math"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("#d,-,18,610,1186,545,45,_,_,_,610,_,_,_,_,_,94,_,_,_,_")
	f.Add("#d,-,18,_,1186,545,45,_,_,_,610,_,_,_,_,_,94,_,_,_,_")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parse(text); err == nil && (math.IsNaN(r.Watts) || r.Watts < 0 || r.Watts > maxWatts) {
			t.Fatalf("%q gave %v W", text, r.Watts)
		}
	})
}
