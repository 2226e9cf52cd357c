package analysis

import (
	"math"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func (f *fixture) collectedBy(runtime string) {
	if runtime != "" {
		f.event(trace.Event{ElapsedMS: f.m.Test.Groups[0].DurationMS, Kind: trace.EventCollector, Source: "product", Reason: runtime})
	}
}

// risingProduct gains so much memory in each minute, and no files.
func risingProduct(t *testing.T, runtime string, lengthMS, from, perMinute float64) *fixture {
	f := timedRun(t, lengthMS)
	viaProduct(&f.m.Test.Groups[0])
	f.m.Config.Product = &manifest.Product{Kind: "command", Resident: true}
	f.holds("product", sum(always(from), perHour(60*perMinute)), lengthMS, 2*gib)
	f.column(trace.RoleProcessHeld, "engine:main", always(18*mib))
	f.collectedBy(runtime)
	return f
}

func TestAYoungCollectedHeapIsNoLeak(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		runtime                   string
		lengthMS, from, perMinute float64
		leak                      bool
	}{
		"no collector":                 {"", minuteMS, 411 * mib, 175 * mib, true},
		"Go, before its heap doubles":  {"go", minuteMS, 411 * mib, 175 * mib, false},
		"Go, beyond that":              {"go", minuteMS, 10 * mib, 240 * mib, true},
		"JavaScript":                   {"javascript", minuteMS, 390 * mib, 180 * mib, false},
		"JavaScript, beyond that":      {"javascript", minuteMS, 80 * mib, 240 * mib, true},
		"Java, with a new heap":        {"java", minuteMS, 50 * mib, 300 * mib, false},
		"Java, after half an hour":     {"java", 30 * minuteMS, 50 * mib, 2 * mib, true},
		"Go, and full in a week":       {"go", 2 * hourMS, 3 * gib, 2 * gib / (168 * 60.0), true},
		"a runtime of a later version": {"other", minuteMS, 411 * mib, 175 * mib, true},
	} {
		r := risingProduct(t, c.runtime, c.lengthMS, c.from, c.perMinute).analyse()
		if (r.Verdict != summary.Accepted) != c.leak || (r.findingOf(summary.CodeMayBeGarbage) == nil) != c.leak {
			t.Errorf("%s: %s, %+v", name, r.Verdict, r.Findings)
		}
	}
}

func TestAHeapThatGrowsWithItsOpenFilesIsALeak(t *testing.T) {
	f := leakingProduct(t)
	f.collectedBy("go")
	if r := f.analyse(); r.findingOf("memory_leak") == nil || r.findingOf(summary.CodeMayBeGarbage) != nil {
		t.Errorf("%+v", r.Findings)
	}
}

func TestGarbageNeitherPassesNorFailsALimitOnGrowth(t *testing.T) {
	f := risingProduct(t, "go", minuteMS, 411*mib, 175*mib)
	f.atMost("soak", "trend.memory_bytes_per_request", mib)
	f.atLeast("soak", "trend.hours_to_full", 24)
	r := f.analyse()
	r.expectVerdict(summary.Inconclusive, "soak trend.memory_bytes_per_request inconclusive", "soak trend.hours_to_full inconclusive")
	if perH := *r.Groups[0].Trend.MemoryBytesPerH; math.Abs(perH/(60*175*mib)-1) > 0.01 {
		t.Errorf("the rise is given as %.0f MiB an hour", perH/mib)
	}
}
