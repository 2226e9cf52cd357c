package nvsmi

import (
	"fmt"
	"math"
	"testing"
)

func values(r Reading) []float64 {
	return []float64{r.LoadPercent, r.MemoryMiB, r.ClockMHz, r.Celsius, r.Watts, r.Reasons, r.InstantWatts}
}

func TestAValueThatIsNotGivenIsNeverZero(t *testing.T) {
	for line, want := range map[string]string{
		"97, 5120, 1575, 71, 88.40, 0x0000000000000060, 91.25\r":               "[97 5120 1575 71 88.4 96 91.25]",
		"0, 0, 210, 35, 9.01, 0x0000000000000000, 8.50":                        "[0 0 210 35 9.01 0 8.5]",
		"[N/A], [Not Supported], N/A, [GPU is lost], [Unknown Error], [N/A], ": "[NaN NaN NaN NaN NaN NaN NaN]",
		"4294967295, -1, 1575, 511, Inf, 0x0000000000000001, NaN":              "[NaN NaN 1575 NaN NaN 1 NaN]",
	} {
		if reading, err := parse(line, queries[0]); err != nil || fmt.Sprint(values(reading)) != want {
			t.Errorf("%q gives %v, %v; want %s", line, values(reading), err, want)
		}
	}
	if _, err := parse("Unable to determine the device handle for GPU0: Unknown Error", queries[0]); err == nil {
		t.Error("a complaint passes for a reading")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("97, 5120, 1575, 71, 88.40, 0x0000000000000060, [N/A]")
	f.Fuzz(func(t *testing.T, line string) {
		reading, _ := parse(line, queries[0])
		for _, value := range values(reading) {
			if value < 0 || math.IsInf(value, 0) {
				t.Errorf("got %v", values(reading))
			}
		}
	})
}
