package reporttest

import (
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Soak is a run with no criteria, whose one group is timed and long enough to show a leak.
func Soak(host string, leakBytesPerS float64) *Run {
	r := New("run-" + host)
	r.Manifest.Agent.Host, r.LeakBytesPerS = host, leakBytesPerS
	r.Manifest.Channels.Columns = append(r.Manifest.Channels.Columns,
		trace.Channel{Name: "engine_main_held_bytes", Role: trace.RoleProcessHeld, Subject: "engine:main", PeriodMS: TickMS})
	r.Group(manifest.Group{Name: "B", DurationMS: 120_000}, 400, func(i int) Reply {
		return Reply{TTFTMS: float64(100 + i*7%10), TPOTMS: 20, Tokens: 11}
	})
	return r
}
