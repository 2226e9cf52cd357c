package analysis

import (
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// healthy is one group well inside its SLO, on a board with every sensor.
func healthy(t *testing.T, pace func(sentMS float64) float64) *fixture {
	f := newFixture(t)
	f.idle(900)
	f.plan("B", slo(manifest.SLO{TTFTMS: new(300.0), MaxGapMS: new(200.0)}))
	for i := range 20 {
		sentMS := 1000 + 1000*float64(i)
		f.reply("B", sentMS, 100, pace(sentMS), 10).Server = &trace.ServerTimings{PromptTokens: 100, PromptMS: 90}
	}
	f.column(trace.RoleFrequency, "", always(1728))
	f.column(trace.RoleThrottle, "over_current", always(0))
	f.column(trace.RoleSwapOut, "", always(0))
	f.column(trace.RoleProcessRSS, "engine:main", always(2e9))
	f.column(trace.RoleProcessMajorFaults, "engine:main", rising(0, 20000, 20))
	f.column(trace.RoleProcessDiskRead, "engine:main", rising(0, 20000, 2e6))
	return f
}

func TestEachPatternIsNamed(t *testing.T) {
	const clock, overCurrent, swap, faults, reads = 0, 1, 2, 4, 5
	even, slowing := always(50), during(12000, 1e9, 80, 50)
	second := func(ttftMS, apartMS float64, change func(*manifest.Group)) func(*fixture) {
		return func(f *fixture) {
			f.plan("D", slo(f.m.Test.Groups[0].SLO), change)
			for i := range 10 {
				f.reply("D", 22000+apartMS*float64(i), ttftMS, 50, 10)
			}
		}
	}
	twoClients := func(g *manifest.Group) { g.Concurrency = 2 }
	for name, c := range map[string]struct {
		pace       func(float64) float64
		change     func(*fixture)
		code, says string
	}{
		"healthy":                    {even, second(200, 400, twoClients), "", ""},
		"a healthy product":          {even, second(150, 2000, viaProduct), "", ""},
		"slower with no evidence":    {slowing, func(*fixture) {}, "", ""},
		"lower clocks, and no worse": {even, func(f *fixture) { f.columns[clock] = during(12000, 1e9, 1100, 1728) }, "", ""},
		"slow first token":           {even, func(f *fixture) { f.atMost("B", "ttft_ms.p50", 50) }, "slow_first_token", "Shorten the prompt"},
		"clocks": {slowing, func(f *fixture) { f.columns[clock] = during(12000, 1e9, 1100, 1728) }, "clocks_fall",
			"from 1728 to 1100 MHz"},
		"over-current": {slowing, func(f *fixture) { f.columns[overCurrent] = during(12000, 1e9, 0.5, 0) },
			"clocks_fall", "lower power mode"},
		"swap": {slowing, func(f *fixture) { f.columns[swap] = rising(12000, 20000, 8000) }, "swap_rises",
			"from 50 ms to 80 ms"},
		"concurrency": {even, second(900, 700, twoClients), "concurrency", "900 ms here and 100 ms there"},
		"other prompts, not concurrency": {even, func(f *fixture) {
			second(200, 400, twoClients)(f)
			for range 4 {
				f.failure("D", 23000, 23100, trace.StatusError, trace.ErrorHTTP).Class = "long"
			}
		}, "", "no_success"},
		"product": {even, second(900, 2000, viaProduct), "product_path", "900 ms through the product"},
		"a quick product that fails": {even, func(f *fixture) {
			second(50, 2000, viaProduct)(f)
			for _, atMS := range []float64{23000, 25000} {
				f.failure("D", atMS, atMS+100, trace.StatusError, trace.ErrorHTTP)
			}
		}, "product_path", "the product's failures"},
		"cache": {even, func(f *fixture) { f.requests[3].CachedTokens = new(99) }, "cache_hit", "1 of 20 prompts"},
		"weights": {even, func(f *fixture) {
			f.columns[faults], f.columns[reads] = rising(2000, 20000, 5000), rising(2000, 20000, 600<<20)
		}, "weights_reread", "600 MiB"},
		"idle, with nobody to name": {even, func(f *fixture) { f.column(trace.RoleLoad, "cpu", always(60)) }, "idle_busy", "60 % busy"},
		"idle": {even, func(f *fixture) {
			f.event(trace.Event{Kind: trace.EventWarning, Reason: "idle_busy", Message: "apt used 80 % of a core"})
		}, "idle_busy", "apt"},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthy(t, c.pace)
			c.change(f)
			r := f.analyse()
			if c.code == "" {
				r.expectLeads()
				r.expectWarnings(strings.Fields(c.says)...)
			} else if r.expectLeads(c.code); !t.Failed() {
				r.expectText(r.Leads[0].Evidence+r.Leads[0].Next, c.says)
			}
		})
	}
}
