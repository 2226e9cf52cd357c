package pmic

import "testing"

func FuzzSum(f *testing.F) {
	f.Add("  VDD_CORE_A current(7)=1.5A\n  VDD_CORE_V volt(15)=0.9V\n  EXT5V_V volt(24)=5.1V\n")
	f.Add(`error=1 error_msg="Command not registered"`)
	f.Fuzz(func(t *testing.T, answer string) {
		if watts, rails, err := sum(answer); err == nil && (rails == 0 || !(watts >= 0 && watts < 1e4*float64(rails))) {
			t.Fatalf("%q gave %v W from %d rails", answer, watts, rails)
		}
	})
}
