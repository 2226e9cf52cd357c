package analysis

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

func TestWhichSilentZonesLeaveTheTemperatureUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		zoneC   float64
		faulted bool
		verdict summary.Verdict
	}{
		"the hottest, out of order":   {80, true, summary.Inconclusive},
		"the hottest, powered off":    {80, false, summary.Accepted},
		"a cool one, out of order":    {40, true, summary.Accepted},
		"a near second, out of order": {55, true, summary.Inconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.plan("B")
			f.replies("B", 0, 10)
			f.atMost("B", "ttft_ms.p50", 200)
			f.m.Config.Limits.MaxTemperatureC = new(95.0)
			f.column(trace.RoleTemperature, "", during(-1, 4000, max(60, c.zoneC), 60))
			f.column(trace.RoleZone, "cpu", always(60))
			if zone := f.column(trace.RoleZone, "gpu", during(-1, 4000, c.zoneC, nan)); c.faulted {
				f.event(trace.Event{ElapsedMS: 4100, Kind: trace.EventSensorFault, Source: zone.Name})
			}
			if r := f.analyse(); c.verdict == summary.Accepted {
				r.expectVerdict(c.verdict)
			} else {
				r.expectVerdict(c.verdict, "max_temperature_c inconclusive")
			}
		})
	}
}

func TestABoardThatCoolsBelowFreezingIsNoFault(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	f.replies("B", 0, 10)
	f.column(trace.RoleTemperature, "", func(ms float64) float64 { return 25 - ms/200 })
	r := f.analyse()
	r.expect("B", figures{"temperature_c.min": -25, "temperature_c.coverage": 1})
	r.expectWarnings()
}

func TestOnlyABatteryOrAPartialRailMayReadNothing(t *testing.T) {
	for name, c := range map[string]struct {
		point   string
		partial bool
		joules  any
	}{"input": {"dc_input", false, nil}, "battery": {"battery", false, 0}, "rail": {"board_rail", true, 0}} {
		f := newFixture(t)
		f.plan("B")
		f.replies("B", 0, 5)
		f.meter(name, c.point, 100, always(0))
		f.m.Channels.Meters[0].Partial = c.partial
		f.analyse().expect("B", figures{"meters." + name + ".energy_j": c.joules})
	}
}
