package line

import (
	"math"
	"testing"
)

func FuzzParse(f *testing.F) {
	pattern, err := Compile(`^(?P<tick>[^,]*),(?P<millivolts>[^,]*),[^,]*,(?P<watts>[^,]*)`)
	if err != nil {
		f.Fatal(err)
	}
	f.Add("0094016085,19143,0055,01052,0,05011,0015,00075,1,00,00005,0000,00000,0,00,f8,14")
	f.Add("1,,,nan")
	f.Fuzz(func(t *testing.T, text string) {
		m := meter{Options: Options{Pattern: pattern, Scale: 1, MinWatts: math.Inf(-1), MaxWatts: math.Inf(1)}}
		if len(text)%2 == 1 {
			m.Checksum = SumXOR
		}
		if r, err := m.parse(text); err == nil && !(math.Abs(r.Watts) <= 1e30) {
			t.Fatalf("%q gave %v W", text, r.Watts)
		}
	})
}
