package wattsup

import (
	"math"
	"testing"
)

func TestALostDigitIsNoReading(t *testing.T) {
	for record, sound := range map[string]bool{
		"#d,-,18,972,2277,433,5,0,70035,5602,973,2280,435,972,2274,432,95,0,0,500,1020": true,
		"#d,-,18,97,2277,433,5,0,70035,5602,973,2280,435,972,2274,432,95,0,0,500,1020":  false,
		"#d,-,18,124,1191,97,0,_,_,_,124,_,_,_,_,_,100,_,_,_,_":                         true,
		"#d,-,18,24,1191,97,0,_,_,_,124,_,_,_,_,_,100,_,_,_,_":                          false,
		"#d,-,18,99,1200,276,0,_,_,_,_,_,_,_,_,_,60,_,_,_,_":                            false, // it was 199
		"#d,-,18,50,1191,127,0,_,_,_,50,_,_,_,_,_,100,_,_,_,_":                          true,  // the amps have risen first
		"#d,-,18,356,2300,186,_,_,_,_,_,_,_,_,_,_,_,_,_,_,_":                            true,
		"#d,-,18,0,1201,0,0,0,2,0,0,1202,0,0,1201,0,100,0,0,600,0":                      true,
	} {
		if _, err := parse(record); err == nil != sound {
			t.Errorf("%s: %v", record, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("#d,-,18,610,1186,545,45,_,_,_,610,_,_,_,_,_,94,_,_,_,_")
	f.Add("#d,-,18,_,1186,545,45,_,_,_,610,_,_,_,_,_,94,_,_,_,_")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parse(text); err == nil && (math.IsNaN(r.Watts) || r.Watts < 0 || r.Watts > maxWatts) {
			t.Fatalf("%q gave %v W", text, r.Watts)
		}
	})
}
