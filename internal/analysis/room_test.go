package analysis

import (
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestAHeavyEnclosureThatStillClimbsGivesNoWarmestRoom(t *testing.T) {
	for name, c := range map[string]struct {
		lengthMS float64
		rise     signal
		settled  bool
	}{
		"15 °C in hours":              {10 * minuteMS, warmUp(15, 3*hourMS), false},
		"a quick chip in a slow case": {4 * minuteMS, sum(warmUp(20, 10e3), warmUp(15, hourMS)), false},
		"a quick chip alone":          {4 * minuteMS, warmUp(20, 10e3), true},
		"a lab that warms a little":   {2 * hourMS, sum(warmUp(30, 10*minuteMS), perHour(0.4)), true},
	} {
		f := timedRun(t, c.lengthMS)
		f.m.Config.Environment = map[string]any{"ambient_c": 23}
		f.m.Test.Groups[0].Steady = &manifest.SteadyRule{AfterMS: new(0.75 * c.lengthMS)}
		f.column(trace.RoleTemperature, "", sum(always(35), c.rise))
		f.column(trace.RoleZone, "cpu", sum(always(35), c.rise)).ThrottleC = new(85.0)
		if room := f.analyse().Groups[0].MaxAmbientC; (room != nil) != c.settled {
			t.Errorf("%s: the warmest room is %v", name, orNaN(room))
		}
	}
}
