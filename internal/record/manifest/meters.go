package manifest

import "edgesoak/trace"

// metersInConfig returns a run's meters as [Config] holds them, which is as the
// board and the plan set them up. How edgesoak reads them must not change config_id.
func metersInConfig(meters []trace.Meter, hasSystemMeter bool) []trace.Meter {
	inConfig := meters[:0:0]
	for _, m := range meters {
		// Every Pi 5 has this meter, so it tells no two set-ups apart. A plan that names meters has a system meter.
		if !hasSystemMeter && m.Driver == "pi5_pmic" {
			continue
		}
		// A slow filter stands here as the kernel states it: an update interval.
		if m.FilterMS > 0 && m.FilterMS >= m.PeriodMS {
			m.PeriodMS, m.Averages = m.FilterMS, true
		}
		m.FilterMS = 0
		inConfig = append(inConfig, m)
	}
	return inConfig
}
