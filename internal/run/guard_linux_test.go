package run

import (
	"math"
	"testing"
	"time"

	"edgesoak/trace"
)

func TestTheHeatGuardAllowsOnlyAShortGap(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		interval time.Duration
		samples  []float64
		want     string // after the last sample
	}{
		"at the limit":           {time.Second, []float64{94.9, 95}, endTooHot},
		"gaps that end in time":  {time.Second, []float64{90, nan, nan, nan, 90, nan, nan, nan}, ""},
		"three seconds of gap":   {time.Second, []float64{90, nan, nan, nan, nan}, endNoTemperature},
		"one of few samples":     {time.Minute, []float64{90, nan}, ""},
		"two of few samples":     {time.Minute, []float64{90, nan, nan}, endNoTemperature},
		"a jump to 0":            {time.Second, []float64{90, 0, 0, 0, 0}, endNoTemperature},
		"a cold board":           {time.Second, []float64{10, 0, -5, -10, -20, -30}, ""},
		"hot when it comes back": {time.Second, []float64{90, nan, 99}, endTooHot},
	} {
		guard, got := newHeatGuard(95, c.interval), ""
		for i, celsius := range c.samples {
			if end := guard.check(celsius); end != nil {
				if got = end.reason; i < len(c.samples)-1 {
					t.Errorf("%s: stopped at sample %d", name, i)
				}
			}
		}
		if got != c.want {
			t.Errorf("%s: ended as %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyALateHeartbeatIsAStall(t *testing.T) {
	var stalls []trace.Event
	watch := stallWatch{period: 100 * time.Millisecond, emit: func(e trace.Event) { stalls = append(stalls, e) }}
	for _, ms := range []float64{5000, 5100, 5290, 5300, 6600, 6700} {
		watch.beat(ms)
	}
	if len(stalls) != 1 || stalls[0].ElapsedMS != 6600 || stalls[0].Values["since_ms"] != 5300 || stalls[0].Values["late_ms"] != 1200 {
		t.Errorf("got %+v", stalls)
	}
}
